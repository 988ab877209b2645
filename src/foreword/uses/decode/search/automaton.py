"""Hotwords as an Aho-Corasick automaton, so that a byte costs the same however many there are.

A partial match gets its share of the phrase's weight, which keeps it in the beam, and loses it if the match fails.
"""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from foreword.jit.kernels import gil_kernel, inline, kernel
from foreword.runtime.arrays import Bytes, Floats, Ints
from foreword.uses.decode.search.byte_trie import NOT_FOUND, ROOT, ByteTrie, build_trie, child


class Automaton(NamedTuple):
    """Its strings have a space at each end, so only whole words match."""

    trie: ByteTrie
    failure_links: Ints  # for each node, that of its longest proper suffix
    match_bonus: Floats  # the weights of the phrases that end at each node
    partial_bonus: Floats  # for the partial match at each node


@inline
def next_node(automaton: Automaton, node: int, byte: int) -> int:
    while True:
        found = child(automaton.trie, node, byte)
        if found != NOT_FOUND:
            return found
        if node == ROOT:
            return ROOT
        node = automaton.failure_links[node]


@gil_kernel
def advance(automaton: Automaton, node: int, text: Bytes) -> tuple[float, int]:
    """The change in the bonus over these bytes, and the node after them."""
    gain = -np.float64(automaton.partial_bonus[node])
    for byte in text:
        node = next_node(automaton, node, byte)
        gain += automaton.match_bonus[node]
    return gain + automaton.partial_bonus[node], node


@kernel
def _set_failure_links(automaton: Automaton, parents: Ints) -> None:
    for node in range(1, len(parents)):
        if parents[node] != ROOT:
            suffix = next_node(automaton, automaton.failure_links[parents[node]], automaton.trie.last_bytes[node])
            automaton.failure_links[node] = suffix
            automaton.match_bonus[node] += automaton.match_bonus[suffix]
            automaton.partial_bonus[node] = max(automaton.partial_bonus[node], automaton.partial_bonus[suffix])


def build_automaton(weights: Mapping[bytes, float]) -> Automaton:
    """`weights` has each phrase in UTF-8, with one space between its words."""
    built = build_trie(b"".join(b" %b \n" % phrase for phrase in weights))
    nodes = len(built.parents)
    values = np.array(list(weights.values()), np.float32)
    match_bonus = np.zeros(nodes, np.float32)
    match_bonus[built.ends] = values
    lengths = np.array([len(phrase) + 1 for phrase in weights], np.float32)
    per_byte = built._replace(ends=built.parents[built.ends]).subtree_max(values / lengths)
    partial_bonus = np.zeros(nodes, np.float32)
    for depth, level in enumerate(built.levels):
        partial_bonus[level] = depth * np.maximum(per_byte[level], 0)
    automaton = Automaton(built.trie, np.full(nodes, ROOT), match_bonus, partial_bonus)
    if weights:
        _set_failure_links(automaton, built.parents)
    return automaton
