"""N-grams as rows of word ids, with their values."""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from foreword.ngram.trie.plain import Trie
from foreword.runtime.arrays import Array, Floats, Ids


class Entries(NamedTuple):
    """Some n-grams, as three columns.

    An n-gram is first a row of word ids and, once its parent is known, the key `parent << 32 | word`.
    """

    ngrams: Array
    log10_probs: Floats
    log10_backoffs: Floats

    @classmethod
    def of(cls, trie: Trie, order: int, nodes: slice) -> "Entries":
        rows = trie.ngrams(order, nodes)
        backoffs = trie.log10_backoffs[nodes] if order < trie.order else np.zeros(len(rows), np.float32)
        return cls(rows, trie.log10_probs[nodes], backoffs)

    @classmethod
    def unpacked(cls, rows: Ids) -> "Entries":
        """From packed rows, each of which has an n-gram's words and then the bits of its two values."""
        return cls(rows[:, :-2], rows[:, -2].view(np.float32), rows[:, -1].view(np.float32))

    @classmethod
    def joined(cls, pieces: Iterable["Entries"]) -> "Entries":
        return cls(*map(np.concatenate, zip(*pieces, strict=True)))

    def select(self, which: Array | slice) -> "Entries":
        return Entries(self.ngrams[which], self.log10_probs[which], self.log10_backoffs[which])
