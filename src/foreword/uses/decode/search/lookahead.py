"""Unigram lookahead: a partial word scores as its likeliest completion, or as an unknown word."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from foreword.jit.kernels import gil_kernel
from foreword.runtime.arrays import Bytes, Floats, Ints
from foreword.text.spelling.unknown import SpellingModel
from foreword.uses.decode.search.byte_trie import NOT_FOUND, ROOT, ByteTrie, build_trie, child


class Lookahead(NamedTuple):
    trie: ByteTrie
    tokens: Ints  # for each node, the model's id of the word that ends there, or `NOT_FOUND`
    best: Floats  # for each node, the highest log10 unigram probability of a word with that prefix
    spelling: SpellingModel  # of unknown words, learnt from these


@gil_kernel
def best_completion(lookahead: Lookahead, start: Bytes) -> float:
    """The highest log10 unigram probability of a word that starts with these bytes."""
    node = ROOT
    for byte in start:
        node = child(lookahead.trie, node, byte)
    return -np.inf if node == NOT_FOUND else np.float64(lookahead.best[node])


def build_lookahead(words: Sequence[bytes], tokens: Ints, log10_unigrams: Floats) -> Lookahead:
    """Of words with the same spelling, the likeliest is kept."""
    lines = b"".join(word + b"\n" for word in words)
    built = build_trie(lines)
    at_node = np.full(len(built.parents), NOT_FOUND)
    likeliest_first = np.argsort(-log10_unigrams, kind="stable")
    nodes, firsts = np.unique(built.ends[likeliest_first], return_index=True)
    at_node[nodes] = tokens[likeliest_first[firsts]]
    return Lookahead(built.trie, at_node, built.subtree_max(log10_unigrams), SpellingModel.of(lines))
