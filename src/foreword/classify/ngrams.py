"""Number the n-grams of labelled texts. The match is exact, so each feature has a name."""

from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise
from typing import Self

import numpy as np

from foreword.classify.rows import Rows
from foreword.jit.kernels import kernel
from foreword.runtime.arrays import Array, Floats, Ids, Ints, read_only
from foreword.store import Bundle
from foreword.text.wordtable import BOS, EOS, UNK

_NONE = -1


def _extended_keys(shorter: Ints, ids: Ids) -> tuple[Ints, Ints]:
    """The positions at which a numbered n-gram extends by one id, and the keys of the longer n-grams that end there."""
    ends = np.flatnonzero((shorter[:-1] != _NONE) & (ids[1:] != BOS) & (ids[1:] != UNK)) + 1
    return ends, shorter[ends - 1] << 32 | ids[ends]


def _unigrams(ids: Ids, order: int) -> Ints:
    """An [order, position] table for the number of the n-gram that ends there, with only the unigrams filled in."""
    found = np.full((order, len(ids)), _NONE, np.int64)
    found[0, ids != UNK] = ids[ids != UNK]
    return found


@kernel
def _fill_rows(found: Ints, bounds: Ints, rarities: Floats, last_rows: Ints, rows: Rows) -> None:
    """Fill `rows`, one for each text: each of its n-grams once, valued at its IDF, and scaled to unit length.

    `last_rows` has, for each n-gram, one more than the last row that it was in.
    """
    filled = 0
    for row in range(len(bounds) - 1):
        squares = 0.0
        for numbers in found:
            for number in numbers[bounds[row] : bounds[row + 1]]:
                if number > EOS and last_rows[number] <= row:
                    last_rows[number] = row + 1
                    rows.columns[filled] = number
                    rows.values[filled] = rarities[number]
                    filled += 1
                    squares += rarities[number] ** 2
        rows.starts[row + 1] = filled
        for at in range(rows.starts[row], filled):
            rows.values[at] /= squares**0.5


@dataclass(frozen=True)
class NgramIndex:
    """Numbers n-grams as features. A unigram's number is its id; longer ones follow, order by order, sorted by key.

    A key is the number of the n-gram less its last id, times 2^32, plus that id; so all keys are sorted too.
    """

    order: int
    keys: Ints
    rarities: Floats  # each n-gram's inverse document frequency, which is its value as a feature

    @cached_property
    def tokens(self) -> int:
        return len(self.rarities) - len(self.keys)

    @classmethod
    def learn(cls, ids: Ids, starts: Ints, tokens: int, order: int) -> tuple[Self, Rows]:
        """Index the n-grams of the texts at `starts`, whose ids are below `tokens`. Also returns the texts' rows."""
        found = _unigrams(ids, order)
        levels = [np.zeros(0, np.int64)]
        size = tokens
        for shorter, longer in pairwise(found):
            ends, keys = _extended_keys(shorter, ids)
            level, numbers = np.unique(keys, return_inverse=True)
            longer[ends] = size + numbers
            size += len(level)
            levels.append(level)
        plain = cls(order, np.concatenate(levels), np.ones(size, np.float32))
        texts = np.bincount(plain._rows(found, starts).columns, minlength=size)
        index = cls(order, plain.keys, _inverse_document_frequencies(texts, len(starts)))
        return index, index._rows(found, starts)

    def only(self, kept: Array) -> Self:
        """The index of the `kept` n-grams, numbered anew. An n-gram's start and last token must be kept with it."""
        numbers = np.cumsum(kept) - 1
        shorter, last = np.divmod(self.keys[kept[self.tokens :]], 1 << 32)
        return type(self)(self.order, numbers[shorter] << 32 | numbers[last], self.rarities[kept])

    def rows(self, ids: Ids, starts: Ints) -> Rows:
        """The feature rows of the texts that begin at `starts`. N-grams that are not in the index are ignored."""
        found = _unigrams(ids, self.order)
        for shorter, longer in pairwise(found if len(self.keys) else ()):
            ends, keys = _extended_keys(shorter, ids)
            places = np.minimum(self.keys.searchsorted(keys), len(self.keys) - 1)
            longer[ends] = np.where(self.keys[places] == keys, self.tokens + places, _NONE)
        return self._rows(found, starts)

    def _rows(self, found: Ints, starts: Ints) -> Rows:
        room = found.size
        width = len(self.rarities)
        rows = Rows(np.zeros(len(starts) + 1, np.int64), np.empty(room, np.uint32), np.empty(room, np.float32), width)
        _fill_rows(found, np.append(starts, found.shape[1]), read_only(self.rarities), np.zeros(width, np.int64), rows)
        return rows._replace(columns=rows.columns[: rows.starts[-1]], values=rows.values[: rows.starts[-1]])

    def ids_of(self, number: int) -> list[int]:
        """The token ids of the n-gram with this feature number."""
        if number < self.tokens:
            return [number]
        shorter, last = divmod(int(self.keys[number - self.tokens]), 1 << 32)
        return [*self.ids_of(shorter), last]

    def pack(self) -> Bundle:
        return Bundle({"order": self.order}, {"keys": self.keys, "rarities": self.rarities})

    @classmethod
    def unpack(cls, bundle: Bundle, tokens: int) -> Self:
        index = cls(bundle.metadata["order"], bundle.arrays["keys"], bundle.arrays["rarities"])
        if index.tokens != tokens:
            raise ValueError("its n-grams do not match its vocabulary")
        return index


def _inverse_document_frequencies(texts: Ints, all_texts: int) -> Floats:
    """Inverse document frequency, as scikit-learn smooths it, from the number of texts that have each n-gram."""
    return (1 + np.log((1 + all_texts) / (1 + texts))).astype(np.float32)
