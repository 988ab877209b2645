"""Build a trie from n-grams that come in any order, as those of an ARPA file do, in memory or on disk.

Each order is dealt into `buckets`. A thread takes a bucket, finds its rows' parents by the hash join of `parent_join`,
and sorts them by a counting sort. The sorted buckets, one after the other, are the trie's next level.
"""

import threading
from collections import defaultdict
from collections.abc import Iterable, Iterator
from contextlib import closing, suppress
from functools import cached_property, partial
from itertools import chain
from typing import Any

import numpy as np

from foreword.jit.instructions import float_of_bits, unsigned
from foreword.jit.kernels import kernel
from foreword.ngram.edit import suffixes
from foreword.ngram.edit.buckets import Bucket, Buckets, Run
from foreword.ngram.edit.budget import UNBOUNDED, Budget, SpillableArray, discard, view, write_at
from foreword.ngram.edit.entries import Entries
from foreword.ngram.edit.parent_join import keys_of
from foreword.ngram.query.binary_search import MISSING
from foreword.ngram.trie.plain import Topology, Trie, check_capacity
from foreword.runtime import threads
from foreword.runtime.arrays import Floats, Ids, Ints
from foreword.runtime.disk import Spool

_ROWS_AT_ONCE = 1 << 16


@kernel
def _sort_by_parent(keys: Ints, rows: Ids, ends: Ints, out: Entries) -> int:
    """A stable counting sort of packed rows, which leaves out those with no parent. Returns how many it wrote.

    `ends` is zeros, one for each parent, and gets the end of its children in `out`.
    """
    for key in keys:
        if key >> 32 != MISSING:
            ends[unsigned(key >> 32)] += 1
    total = 0
    for parent in range(len(ends)):
        ends[parent], total = total, total + ends[parent]
    values = unsigned(rows.shape[1] - 2)
    for row in range(len(keys)):
        if keys[row] >> 32 != MISSING:
            target = unsigned(ends[unsigned(keys[row] >> 32)])
            ends[unsigned(keys[row] >> 32)] += 1
            out.ngrams[target] = keys[row]
            out.log10_probs[target] = float_of_bits(rows[row, values])
            out.log10_backoffs[target] = float_of_bits(rows[row, values + unsigned(1)])
    return total


class _RowSpool:
    """Rows of numbers that are set aside, by their width. Threads may add to them, until the first `read`."""

    def __init__(self, budget: Budget) -> None:
        self._budget = budget
        self._spools: defaultdict[int, Spool] = defaultdict(partial(Spool, np.uint32))
        self._lock = threading.Lock()
        self.count = 0

    def add(self, rows: Ids) -> None:
        with self._lock:
            spool = self._spools[rows.shape[1]]
            spool.append(rows.ravel())
            if self._budget.scratch and spool.size > self._budget.nodes // 8:
                spool.spill(self._budget.scratch)
            self.count += len(rows)

    @cached_property
    def _by_width(self) -> list[tuple[int, SpillableArray]]:
        return [(width, self._spools[width].finish()) for width in sorted(self._spools)]

    def read(self, min_width: int) -> Iterator[Ids]:
        """Yield in batches the rows that are at least so wide, the narrowest first."""
        for width, rows in self._by_width:
            for span in threads.spans(0, len(rows), _ROWS_AT_ONCE * width) if width >= min_width else []:
                yield rows[span].reshape(-1, width)


class TrieBuilder:
    """Builds a trie an order at a time: `partition`, `add_level`, and finally `finish`. The first duplicate wins."""

    def __init__(
        self, log10_probs: Floats, log10_backoffs: Floats, expected_ngrams: int = 0, budget: Budget = UNBOUNDED
    ) -> None:
        """Start from the unigrams, in id order. A good guess at the n-grams of all orders saves copying."""
        size = len(log10_probs)
        self._budget = budget
        self._level_starts = [0, size]
        # The columns have room for more nodes. `_nodes` has their words, probabilities and back-offs.
        self._nodes: list[Any] = [np.arange(size, dtype=np.uint32), log10_probs.copy(), log10_backoffs.copy()]
        self._children: Any = np.full(size + 1, size, np.uint32)
        with suppress(MemoryError):  # the guess may be far too high
            self._reserve(expected_ngrams)
        self._orphans = _RowSpool(budget)  # the packed rows of n-grams whose context is not in the trie
        self.duplicates = 0
        self.missing_suffixes = 0
        self._start_level()

    @property
    def order(self) -> int:
        return len(self._level_starts) - 1

    @property
    def orphans(self) -> int:
        return self._orphans.count

    def _reserve(self, size: int) -> None:
        contexts, nodes = self._level_starts[-2:]
        self._nodes = [self._budget.grown(column, nodes, size) for column in self._nodes]
        self._children = self._budget.grown(self._children, contexts + 1, size + 1)

    def _start_level(self) -> None:
        contexts, nodes = self._level_starts[-2:]
        words, children = view(self._nodes[0], slice(nodes)), view(self._children, slice(contexts + 1))
        self.topology = Topology(np.array(self._level_starts), words, children)
        self._buckets = Buckets(self.topology, slice(contexts, nodes), self._budget.row_bytes, self._budget.scratch)

    def partition(self, entries: Entries) -> Run:
        """Partition some n-grams of the next order by bucket, for `add_level`. It is thread-safe."""
        return self._buckets.partition(entries)

    def add_level(self, runs: Iterable[Run]) -> None:
        """Add the next order to the trie, from the results of `partition` for all of its n-grams."""
        nodes = self._level_starts[-1]
        with closing(self._buckets) as buckets:
            for run in runs:
                buckets.add(run)
            check_capacity(nodes + buckets.rows, "n-grams")
            self._reserve(nodes + buckets.rows)
            for parents, written, duplicates in threads.stream(partial(self._fill, nodes), buckets.drain()):
                if gap := written.start - nodes:
                    for column in self._nodes:
                        write_at(column, nodes, column[written])
                    write_at(
                        self._children, parents.start + 1, self._children[parents.start + 1 : parents.stop + 1] - gap
                    )
                nodes += written.stop - written.start
                self.duplicates += duplicates
        self._level_starts.append(nodes)
        self._start_level()

    def _fill(self, level_start: int, bucket: Bucket) -> tuple[slice, slice, int]:
        """Write a bucket's nodes as if no earlier row were dropped. Returns its parents, nodes and duplicates."""
        entries, ends, duplicates = self._sorted(bucket)
        start = level_start + bucket.rows_before
        for column, items in zip(self._nodes, entries, strict=True):
            write_at(column, start, items)  # the keys become words
        write_at(self._children, bucket.parents.start + 1, start + ends)
        return bucket.parents, slice(start, start + len(entries.ngrams)), duplicates

    def _sorted(self, bucket: Bucket) -> tuple[Entries, Ints, int]:
        """A bucket's keyed entries in the trie's order, the end of each parent's among them, and the duplicates.

        The keys number the parents from the bucket's first.
        """
        contexts = self.topology.ngrams(self.order, bucket.parents)
        entries = Entries(np.zeros(0, np.int64), *np.zeros((2, 0), np.float32))
        ends = np.zeros(len(contexts), np.int64)
        duplicates = 0
        for rows in bucket.batches:
            keyed, ends = self._by_parent(rows, contexts)
            is_first = not len(entries.ngrams)
            entries = keyed if is_first else Entries.joined([entries, keyed])
            # In KenLM's files and in SRILM's, siblings mostly come in the order of their words.
            if not (is_first and np.all(entries.ngrams[:-1] < entries.ngrams[1:])):
                keys, firsts = np.unique(entries.ngrams, return_index=True)
                duplicates += len(entries.ngrams) - len(keys)
                entries = entries.select(firsts)
                ends = np.bincount(keys >> 32, minlength=len(contexts)).cumsum()
        return entries, ends, duplicates

    def _by_parent(self, rows: Ids, contexts: Ids) -> tuple[Entries, Ints]:
        """Keyed entries in the order of their parents, and the end of each one's. Rows with none become orphans."""
        keys = keys_of(rows, contexts)
        ends = np.zeros(len(contexts), np.int64)
        keyed = Entries(np.empty_like(keys), *np.empty((2, len(keys)), np.float32))
        if (found := _sort_by_parent(keys, rows, ends, keyed)) < len(keys):
            self._orphans.add(rows[keys >> 32 == MISSING])
        return keyed.select(slice(found)), ends

    def finish(self, *, has_all_suffixes: bool = False) -> Trie:
        """The finished trie. Missing contexts and suffixes are added, with the score that backing off gave them."""
        trie = self._trie()
        if has_all_suffixes and not self.orphans:
            return trie
        missing = _RowSpool(self._budget)
        for rows in suffixes.missing_suffixes(trie, self._budget):
            missing.add(rows)
        self.missing_suffixes = missing.count
        return self._completed(trie, missing) if missing.count or self.orphans else trie

    def _trie(self) -> Trie:
        _, log10_probs, log10_backoffs = self._nodes
        topology = self.topology
        log10_probs = view(log10_probs, slice(topology.nodes))
        return Trie.on(topology, log10_probs, view(log10_backoffs, slice(topology.contexts)))

    def _completed(self, trie: Trie, missing: _RowSpool) -> Trie:
        """Build the trie again: with the orphans and their sub-n-grams, and the `missing` and their suffixes."""
        unigrams = trie.level(1)
        expected = trie.nodes + (self.orphans + missing.count) * trie.order
        rebuilt = TrieBuilder(trie.log10_probs[unigrams], trie.log10_backoffs[unigrams], expected, self._budget)
        for order in range(2, trie.order + 1):
            listed = map(partial(Entries.of, trie, order), trie.spans(order))
            added = chain(self._from_orphans(order), (_unscored(rows[:, -order:]) for rows in missing.read(order)))
            rebuilt.add_level(threads.stream(rebuilt.partition, chain(listed, added)))
        discard(*trie.arrays().values())
        completed = rebuilt._trie()
        suffixes.score_by_backing_off(completed, rebuilt._nodes[1], self._budget)
        return completed

    def _from_orphans(self, order: int) -> Iterator[Entries]:
        """The orphans of this order, and then the n-grams of this order that are part of longer ones."""
        for ngrams, *values in map(Entries.unpacked, self._orphans.read(order + 2)):
            if ngrams.shape[1] == order:
                yield Entries(ngrams, *values)
            else:
                yield from (_unscored(ngrams[:, at : at + order]) for at in range(ngrams.shape[1] - order + 1))


def _unscored(ngrams: Ids) -> Entries:
    return Entries(ngrams, np.full(len(ngrams), np.nan, np.float32), np.zeros(len(ngrams), np.float32))
