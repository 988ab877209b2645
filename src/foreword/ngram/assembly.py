"""Build a trie from n-grams that come in any order, as those of an ARPA file do."""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from foreword.ngram import search
from foreword.ngram.trie import Shape, Trie, check_capacity
from foreword.runtime import threads
from foreword.runtime.arrays import Array, Floats, Ids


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


def _joined(pieces: Iterable[Entries]) -> Entries:
    return Entries(*threads.each(np.concatenate, zip(*pieces, strict=True)))


class Assembler:
    """Takes one level after another. Of an n-gram that comes twice, the first stays."""

    def __init__(self, log10_probs: Floats, log10_backoffs: Floats) -> None:
        """Start from the unigrams, in id order."""
        size = len(log10_probs)
        self._shape = Shape(np.array([0, size]), np.arange(size, dtype=np.uint32), np.array([size], np.uint32))
        self._log10_probs, self._log10_backoffs = [log10_probs], [log10_backoffs]
        self._orphans: list[Entries] = []  # n-grams whose context is not in the trie
        self.repeats = 0

    @property
    def order(self) -> int:
        return self._shape.order

    @property
    def orphans(self) -> int:
        return sum(len(entries.ngrams) for entries in self._orphans)

    def place(self, entries: Entries) -> Entries:
        """Find the parents of some n-grams of the next order. Threads may do this side by side."""
        parents = search.find(self._shape, entries.ngrams[:, :-1])
        keys = parents.view(np.uint64) << np.uint64(32) | entries.ngrams[:, -1]
        if (parents == search.MISSING).any():
            self._orphans.append(entries.select(parents == search.MISSING))
            return entries._replace(ngrams=keys).select(parents != search.MISSING)
        return entries._replace(ngrams=keys)

    def add_level(self, placed: Iterable[Entries]) -> None:
        nothing = Entries(np.zeros(0, np.uint64), np.zeros(0, np.float32), np.zeros(0, np.float32))
        level = self._sorted(_joined([nothing, *placed]))
        shape, keys = self._shape, level.ngrams
        contexts, nodes = shape.level(shape.order), len(shape.words) + len(keys)
        check_capacity(nodes, "n-grams")
        parents = (keys >> np.uint64(32)).view(np.int64) - contexts.start
        ends = np.cumsum(np.bincount(parents, minlength=contexts.stop - contexts.start), dtype=np.uint32)
        self._shape = Shape(
            np.append(shape.level_starts, nodes),
            np.concatenate([shape.words, keys.astype(np.uint32)]),
            np.concatenate([shape.children, ends + np.uint32(contexts.stop)]),
        )
        self._log10_probs.append(level.log10_probs)
        self._log10_backoffs.append(level.log10_backoffs)

    def _sorted(self, level: Entries) -> Entries:
        if np.all(level.ngrams[:-1] < level.ngrams[1:]):
            return level
        ranks = np.argsort(level.ngrams)
        ranked = Entries(*threads.each(lambda column: column.take(ranks), level))
        if np.all(ranked.ngrams[:-1] < ranked.ngrams[1:]):
            return ranked
        _, firsts = np.unique(level.ngrams, return_index=True)
        self.repeats += len(level.ngrams) - len(firsts)
        return level.select(firsts)

    def finish(self) -> Trie:
        backoffs = np.concatenate([np.zeros(0, np.float32), *self._log10_backoffs[:-1]])
        shape = self._shape
        trie = Trie(shape.level_starts, shape.words, shape.children, np.concatenate(self._log10_probs), backoffs)
        return self._adopt_orphans(trie) if self._orphans else trie

    def _adopt_orphans(self, trie: Trie) -> Trie:
        """Assemble again, with the orphans and their contexts."""
        again = Assembler(self._log10_probs[0], self._log10_backoffs[0])
        for order in range(2, trie.order + 1):
            longer = [given.ngrams[:, :order] for given in self._orphans if given.ngrams.shape[1] > order]
            pieces = [
                *(entries_of(trie, order, nodes) for nodes in trie.spans(order)),
                *(given for given in self._orphans if given.ngrams.shape[1] == order),
                *([again._backed_off(np.concatenate(longer))] if longer else []),
            ]
            again.add_level(map(again.place, pieces))
        return again.finish()

    def _backed_off(self, ngrams: Ids) -> Entries:
        """Entries of the next order that change no score."""
        backoffs = np.concatenate(self._log10_backoffs)[search.find(self._shape, ngrams[:, :-1])]
        scores = backoffs + search.score_last(self.finish(), ngrams[:, 1:])
        return Entries(ngrams, scores, np.zeros(len(ngrams), np.float32))
