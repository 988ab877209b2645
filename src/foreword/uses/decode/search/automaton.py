"""Hotwords as an Aho-Corasick automaton, so that a byte costs the same however many there are.

A phrase earns its weight bit by bit as it is spelt, which keeps it in the beam, and pays that back if it breaks off.
"""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from foreword.jit.kernels import inline, kernel
from foreword.runtime.arrays import Floats, Ints
from foreword.uses.decode.search.byte_trie import NOWHERE, ROOT, ByteTrie, build_trie, child


class Automaton(NamedTuple):
    """Its strings have a space at each end, so only whole words match."""

    trie: ByteTrie
    fallbacks: Ints  # for each node, that of its longest proper suffix
    earned: Floats  # the weights of the phrases that end at each node
    advanced: Floats  # what has been paid ahead at each node


@inline
def next_node(automaton: Automaton, node: int, byte: int) -> int:
    while True:
        found = child(automaton.trie, node, byte)
        if found != NOWHERE:
            return found
        if node == ROOT:
            return ROOT
        node = automaton.fallbacks[node]


@kernel
def _link(automaton: Automaton, parents: Ints) -> None:
    for node in range(1, len(parents)):
        if parents[node] != ROOT:
            suffix = next_node(automaton, automaton.fallbacks[parents[node]], automaton.trie.last_bytes[node])
            automaton.fallbacks[node] = suffix
            automaton.earned[node] += automaton.earned[suffix]
            automaton.advanced[node] = max(automaton.advanced[node], automaton.advanced[suffix])


def build_automaton(weights: Mapping[bytes, float]) -> Automaton:
    """`weights` has each phrase in UTF-8, with one space between its words."""
    built = build_trie(b"".join(b" %b \n" % phrase for phrase in weights))
    nodes = len(built.parents)
    values = np.array(list(weights.values()), np.float32)
    earned = np.zeros(nodes, np.float32)
    earned[built.ends] = values
    lengths = np.array([len(phrase) + 1 for phrase in weights], np.float32)
    per_byte = built._replace(ends=built.parents[built.ends]).best_below(values / lengths)
    advanced = np.zeros(nodes, np.float32)
    for depth, level in enumerate(built.levels):
        advanced[level] = depth * np.maximum(per_byte[level], 0)
    automaton = Automaton(built.trie, np.full(nodes, ROOT), earned, advanced)
    if weights:
        _link(automaton, built.parents)
    return automaton
