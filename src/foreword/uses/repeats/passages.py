"""Hash each run of so many words in a document. A repeat of that length or more is a chain of such passages."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple, Self

import numpy as np

from foreword.jit.instructions import prefetch
from foreword.jit.kernels import AHEAD, HASH_MIX, inline, kernel
from foreword.records.batch import Batch
from foreword.records.documents import Rows, rows_in
from foreword.records.parts import Part
from foreword.runtime.arrays import Doubles, Ints, Mask
from foreword.text.training.layout import is_wrapped
from foreword.uses.repeats.words import WORD, Sums, Words, words_of

_SAMPLED_CHARACTERS = 1 << 16
_MAX_PARAGRAPH_LINES = 40  # on average


def documents_in(part: Part, *, whole: bool) -> Iterator[Rows]:
    """Batches of whole documents. In plain text each line is one, unless the text is in wrapped paragraphs."""
    return rows_in(part, whole=whole, detect_wrapping=_has_paragraphs)


def _has_paragraphs(batch: Batch) -> bool:
    """Documents of about one length look wrapped too, but have no empty lines between them."""
    lines = batch.passage(skip_bad=True)[0][:_SAMPLED_CHARACTERS].strip().splitlines()
    empty = sum(not line.strip() for line in lines)
    return empty * _MAX_PARAGRAPH_LINES >= len(lines) and is_wrapped(["\n".join(lines)])


@inline
def run_hash(prefixes: Ints, first: int, end: int) -> int:
    return int((prefixes[end, 0] - prefixes[first, 0]) * prefixes[first, 1])


@inline
def add_passage(found: Ints, count: int, prefixes: Ints, document: int, first: int, end: int) -> int:
    found[0, count] = run_hash(prefixes, first, end)
    found[1, count] = document
    found[2, count] = first
    found[3, count] = end
    return count + 1


@kernel
def _find(firsts: Ints, prefixes: Ints, lengths: Ints, length: int, found: Ints) -> int:
    """Fill the columns of `Passages`, and return their number.

    A copy may have turned the punctuation in `don't` into a space, or into nothing, so words are counted both ways.
    """
    count = 0
    for document in range(len(firsts) - 1):
        begin, stop = firsts[document], firsts[document + 1]
        count = add_passage(found, count, prefixes, document, begin, stop)
        end = spaced_end = begin
        for first in range(begin, stop):
            while end < stop and lengths[end, 0] < lengths[first, 0] + length:
                end += 1
            if lengths[end, 0] >= lengths[first, 0] + length:
                count = add_passage(found, count, prefixes, document, first, end)
            wanted = lengths[first, 1] + length
            while spaced_end < stop and (
                lengths[spaced_end, 1] < wanted or lengths[spaced_end + 1, 1] == lengths[spaced_end, 1]
            ):
                spaced_end += 1
            follows_space = lengths[first + 1, 1] > lengths[first, 1]
            if follows_space and spaced_end != end and lengths[spaced_end, 1] >= wanted:
                count = add_passage(found, count, prefixes, document, first, spaced_end)
    return count


class Passages(NamedTuple):
    """Each run of `length` words in some documents, and each document as a whole, in the order of their starts."""

    words: Words
    hashes: Ints
    documents: Ints
    firsts: Ints  # the first word of each
    ends: Ints  # the word after its last

    @classmethod
    def of(cls, texts: Sequence[str], length: int) -> Self:
        return cls.among(*words_of(texts), length)

    @classmethod
    def among(cls, words: Words, sums: Sums, length: int) -> Self:
        found = np.empty((4, 2 * len(words.spans) + len(words.firsts)), np.int64)
        count = _find(words.firsts, *sums, WORD * length, found)
        return cls(words, *found[:, :count])

    @property
    def wholes(self) -> Ints:
        """For each document, the passage that is all of it."""
        return self.documents.searchsorted(np.arange(len(self.words.lengths)))

    def repeated_shares(self) -> Doubles:
        """For each document, the share of its passages that came earlier in it."""
        originals = first_occurrences(self.hashes + HASH_MIX * self.documents)
        return np.bincount(self.documents, weights=self.firsts[originals] < self.firsts) / np.bincount(self.documents)

    def covered(self, chosen: Mask) -> Mask:
        """Which words are in a chosen passage."""
        changes = np.bincount(self.firsts[chosen], minlength=len(self.words.spans) + 1)
        np.subtract.at(changes, self.ends[chosen], 1)
        return changes.cumsum(out=changes)[:-1] > 0


@inline
def _slot(value: int, slots: Ints) -> int:
    return (value ^ (value >> 32)) * HASH_MIX >> 31 & (len(slots) - 1)


@kernel
def _first_occurrences(values: Ints, slots: Ints, firsts: Ints) -> None:
    """`slots` is a hash table with linear probing. It holds indices of values, and -1 where it is empty."""
    for at in range(len(values)):
        prefetch(slots, _slot(values[min(at + AHEAD, len(values) - 1)], slots))
        slot = _slot(values[at], slots)
        while slots[slot] >= 0 and values[slots[slot]] != values[at]:
            slot = (slot + 1) & (len(slots) - 1)
        if slots[slot] < 0:
            slots[slot] = at
        firsts[at] = slots[slot]


def first_occurrences(values: Ints) -> Ints:
    """For each value, the index of the first that equals it."""
    firsts = np.empty(len(values), np.int64)
    _first_occurrences(values, np.full(2 << len(values).bit_length(), -1), firsts)
    return firsts
