"""Build a trie from n-grams that come in any order, as those of an ARPA file do."""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from foreword.ngram import search
from foreword.ngram.trie import NO_NODE, Shape, Trie, check_capacity
from foreword.runtime import threads
from foreword.runtime.arrays import Array, Floats, Ids
from foreword.runtime.jit import kernel, prefetch

_AHEAD = 16
_LOW_HALF = 0xFFFFFFFF


class Entries(NamedTuple):
    """Some n-grams of one order."""

    ngrams: Array  # a row of word ids each; after `Assembler.place`, one key each: parent << 32 | word
    log10_probs: Floats
    log10_backoffs: Floats

    def select(self, which: Array) -> "Entries":
        return Entries(*(column[which] for column in self))


def entries_of(trie: Trie, order: int, nodes: slice) -> Entries:
    rows = trie.ngrams(order, nodes)
    backoffs = trie.log10_backoffs[nodes] if order < trie.order else np.zeros(len(rows), np.float32)
    return Entries(rows, trie.log10_probs[nodes], backoffs)


@kernel
def _count_digits(keys: Array, shift: int, first: int, tallies: Ids) -> None:
    for row in range(len(keys)):
        prefetch(tallies, (keys[min(row + _AHEAD, len(keys) - 1)] >> shift & _LOW_HALF) - first)
        tallies[(keys[row] >> shift & _LOW_HALF) - first] += 1


@kernel
def _deal(entries: Entries, shift: int, first: int, cursors: Ids, dealt: Entries) -> None:
    """One pass of a radix sort, whose digit is one half of the key less `first`."""
    keys, last = entries.ngrams, len(entries.ngrams) - 1
    for row in range(len(keys)):
        prefetch(cursors, (keys[min(row + 2 * _AHEAD, last)] >> shift & _LOW_HALF) - first)
        soon = cursors[(keys[min(row + _AHEAD, last)] >> shift & _LOW_HALF) - first]
        prefetch(dealt.ngrams, soon)
        prefetch(dealt.log10_probs, soon)
        prefetch(dealt.log10_backoffs, soon)
        digit = (keys[row] >> shift & _LOW_HALF) - first
        target = cursors[digit]
        cursors[digit] += 1
        dealt.ngrams[target] = keys[row]
        dealt.log10_probs[target], dealt.log10_backoffs[target] = entries.log10_probs[row], entries.log10_backoffs[row]


def _sorted_by(entries: Entries, shift: int, digits: slice) -> Entries:
    """A stable sort on one half of the keys, whose values lie in `digits`."""
    cursors, dealt = np.zeros(digits.stop - digits.start + 1, np.uint32), Entries(*map(np.empty_like, entries))
    _count_digits(entries.ngrams, shift, digits.start, cursors[1:])
    _deal(entries, shift, digits.start, np.cumsum(cursors, out=cursors), dealt)
    return dealt


def _ascending(values: Array) -> bool:
    return bool(np.all(values[:-1] <= values[1:]))


class Assembler:
    """Takes one level after another. Of an n-gram that comes twice, the first stays."""

    def __init__(self, log10_probs: Floats, log10_backoffs: Floats) -> None:
        """Start from the unigrams, in id order."""
        size = len(log10_probs)
        self.shape = Shape(np.array([0, size]), np.arange(size, dtype=np.uint32), np.array([size], np.uint32))
        self._log10_probs, self._log10_backoffs = [log10_probs], [log10_backoffs]
        self._orphans: list[Entries] = []  # n-grams whose context is not in the trie
        self.repeats = self.lacking_suffixes = 0

    @property
    def order(self) -> int:
        return self.shape.order

    @property
    def orphans(self) -> int:
        return sum(len(entries.ngrams) for entries in self._orphans)

    def place(self, entries: Entries) -> Entries:
        """Find the parents of some n-grams of the next order. Threads may do this side by side."""
        parents = search.find(self.shape, entries.ngrams[:, :-1])
        placed = entries._replace(ngrams=parents << 32 | entries.ngrams[:, -1])
        if (lost := parents == search.MISSING).any():
            self._orphans.append(entries.select(lost))
            return placed.select(~lost)
        return placed

    def add_level(self, placed: Iterable[Entries]) -> None:
        nothing = Entries(np.zeros(0, np.int64), np.zeros(0, np.float32), np.zeros(0, np.float32))
        level = Entries(*threads.each(np.concatenate, zip(nothing, *placed, strict=True)))
        shape, contexts = self.shape, self.shape.level(self.order)
        check_capacity(contexts.stop + len(level.ngrams), "n-grams")
        level = self._sorted(level)
        children = np.zeros(contexts.stop + 1, np.uint32)
        children[: contexts.start + 1] = shape.children
        _count_digits(level.ngrams, 32, -1, children)
        np.cumsum(children[contexts.start :], out=children[contexts.start :])
        words = np.concatenate([shape.words, level.ngrams], dtype=np.uint32, casting="unsafe")
        self.shape = Shape(np.append(shape.level_starts, len(words)), words, children)
        self._log10_probs.append(level.log10_probs)
        self._log10_backoffs.append(level.log10_backoffs)

    def _sorted(self, level: Entries) -> Entries:
        if not _ascending(level.ngrams.view(np.uint64)):
            if not _ascending(level.ngrams.astype(np.uint32)):  # KenLM's files come sorted by their last words
                level = _sorted_by(level, 0, self.shape.level(1))
            level = _sorted_by(level, 32, self.shape.level(self.order))
        repeated = level.ngrams[:-1] == level.ngrams[1:]
        self.repeats += int(np.count_nonzero(repeated))
        return level.select(np.append(True, ~repeated)) if repeated.any() else level

    def finish(self) -> Trie:
        """The trie, with each context and suffix that was lacking put in at the score that it had anyway."""
        trie = self._trie()
        unlinked = search.suffix_links(trie) == NO_NODE
        wanted = [entries.ngrams for entries in self._orphans]
        for order in range(3, trie.order + 1):
            for nodes in trie.spans(order):
                if unlinked[nodes].any():
                    wanted.append(ngrams := trie.ngrams(order, nodes)[unlinked[nodes]])
                    self.lacking_suffixes += int(np.count_nonzero(search.find(trie, ngrams[:, 1:]) == search.MISSING))
        return self._completed(trie, wanted) if wanted else trie

    def _trie(self) -> Trie:
        backoffs = np.concatenate([np.zeros(0, np.float32), *self._log10_backoffs[:-1]])
        return Trie.on(self.shape, np.concatenate(self._log10_probs), backoffs)

    def _completed(self, trie: Trie, wanted: list[Ids]) -> Trie:
        """Assemble again, with the orphans and with every part of the `wanted` n-grams."""
        again = Assembler(self._log10_probs[0], self._log10_backoffs[0])
        for order in range(2, trie.order + 1):
            parts = [rows[:, at : at + order] for rows in wanted for at in range(rows.shape[1] - order + 1)]
            pieces = [
                *(entries_of(trie, order, nodes) for nodes in trie.spans(order)),
                *(given for given in self._orphans if given.ngrams.shape[1] == order),
                *([again._backed_off(np.concatenate(parts))] if parts else []),
            ]
            again.add_level(map(again.place, pieces))
        return again._trie()

    def _backed_off(self, ngrams: Ids) -> Entries:
        """Entries of the next order that change no score. Their contexts and suffixes are there already."""
        backoffs = np.concatenate(self._log10_backoffs)[search.find(self.shape, ngrams[:, :-1])]
        scores = backoffs + np.concatenate(self._log10_probs)[search.find(self.shape, ngrams[:, 1:])]
        return Entries(ngrams, scores, np.zeros(len(ngrams), np.float32))
