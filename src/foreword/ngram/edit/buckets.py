"""Deal the n-grams of one order into buckets, by the range of contexts that each falls in.

That is the first pass of a distribution sort. The contexts are already in the trie, so they give exact cuts, and no
frequent word can make one bucket too large. A bucket is small enough to be sorted in a processor's cache.
"""

import threading
from collections.abc import Iterator
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from foreword.jit.instructions import choose, signed, unsigned
from foreword.jit.kernels import inline, kernel
from foreword.ngram.edit.budget import discard
from foreword.ngram.edit.entries import Entries
from foreword.ngram.trie.plain import Topology
from foreword.records.blocks import in_blocks
from foreword.runtime.arrays import Array, Ids, Ints, read_only
from foreword.runtime.disk import DiskArray, Scratch

_MAX_BUCKETS = 1024  # with more, each would get only a few rows of a block
_USUAL_ROWS = 1 << 15  # of a bucket
_TASK_BYTES = 4 << 20  # a bucket with more, in rows or in contexts, is dealt out again
_SLAB_BYTES = 40 << 20  # above glibc's largest mmap threshold, so a freed slab returns to the system


class Run(NamedTuple):
    """Packed rows, as `Entries.unpacked` takes them, in the order of their buckets."""

    rows: Ids | DiskArray  # flat
    bounds: Ints  # the item at which each bucket starts, and the last one ends


class Bucket(NamedTuple):
    parents: slice  # the nodes of its contexts
    rows_before: int  # in the buckets before it
    batches: Iterator[Ids]  # its packed rows, in the order in which they came; nearly always in one array


class _Cuts(NamedTuple):
    """The first context of each bucket but the first."""

    ngrams: Ids
    keys: Ints  # of each, from `_key`; padded with the largest number, to a power of two
    tie_ends: Ints  # for each key, the first cut with a larger one


@inline
def _key(ngrams: Ids, row: int, width: int) -> int:
    """The first two of `width` words, as one number."""
    return signed(ngrams[row, 0]) << 31 | signed(ngrams[row, unsigned(min(1, width - 1))])


@inline
def _is_before(ngrams: Ids, row: int, cuts: Ids, cut: int) -> bool:
    """Whether a row's context sorts before a cut that has the same key."""
    for column in range(2, cuts.shape[1]):
        if ngrams[row, column] != cuts[unsigned(cut), column]:
            return bool(ngrams[row, column] < cuts[unsigned(cut), column])
    return False


@kernel
def _find_buckets(ngrams: Ids, cuts: _Cuts, buckets: Array, sizes: Ints) -> None:
    """A row's bucket is the number of cuts up to its context. Mostly its key decides, in a search without branches."""
    width = cuts.ngrams.shape[1]
    for row in range(len(ngrams)):
        key = _key(ngrams, row, width)
        low = 0
        step = len(cuts.keys) >> 1
        while step:
            low = choose(cuts.keys[unsigned(low + step - 1)] < key, low + step, low)
            step >>= 1
        if cuts.keys[unsigned(low)] == key:
            high = cuts.tie_ends[unsigned(low)]
            while low < high:
                middle = (low + high) >> 1
                if _is_before(ngrams, row, cuts.ngrams, middle):
                    high = middle
                else:
                    low = middle + 1
        buckets[row] = low
        sizes[unsigned(low)] += 1


@kernel
def _pack(ngrams: Ids, prob_bits: Ids, backoff_bits: Ids, buckets: Array, cursors: Ints, rows: Ids) -> None:
    """Write each n-gram and its values to the flat `rows`, at the cursor of its bucket."""
    order = ngrams.shape[1]
    for row in range(len(ngrams)):
        at = cursors[buckets[row]]
        cursors[buckets[row]] = at + order + 2
        for column in range(order):
            rows[unsigned(at + column)] = ngrams[row, column]
        rows[unsigned(at + order)] = prob_bits[row]
        rows[unsigned(at + order + 1)] = backoff_bits[row]


def _cuts_at(trie: Topology, nodes: list[int]) -> _Cuts:
    """`nodes` are of the trie's top order."""
    rows = np.empty((len(nodes), trie.order), np.uint32)
    for column in reversed(range(trie.order)):
        rows[:, column] = [trie.words[node : node + 1][0] for node in nodes]
        nodes = trie.parents_of(nodes).tolist() if column else nodes
    keys = np.full(1 << len(rows).bit_length(), np.iinfo(np.int64).max)
    keys[: len(rows)] = [_key(rows, row, trie.order) for row in range(len(rows))]
    return _Cuts(rows, keys, keys.searchsorted(keys, side="right"))


class _Arena:
    """Hands out arrays that are parts of large slabs. Threads may share it.

    A slab gets huge pages, and goes back to the system with its last part. An array of a few megabytes would take a
    page fault for every 4 KB, and stay with the allocator. With slabs of no bytes, each array stands alone.
    """

    def __init__(self, slab_bytes: int) -> None:
        self._slab_items = slab_bytes // 4
        self._free: Ids = np.empty(0, np.uint32)
        self._lock = threading.Lock()

    def empty(self, size: int) -> Ids:
        with self._lock:
            if size > len(self._free):
                self._free = np.empty(max(size, self._slab_items), np.uint32)
            taken, self._free = self._free[:size], self._free[size:]
            return taken


class Buckets:
    """The n-grams that will extend some `parents` of a trie's top order. `partition` them, `add` them, and `drain`.

    An n-gram whose context is not in the trie lands in the bucket where that context would be.
    """

    def __init__(self, trie: Topology, parents: slice, room: int, scratch: Scratch | None, rows: int = 0) -> None:
        """Whenever the rows take over `room` bytes, they go to `scratch`. `rows` is their number, if it is known."""
        self._trie = trie
        self._room = room
        self._scratch = scratch
        self._width = trie.order + 3
        self._task_rows = max(1, _TASK_BYTES // (4 * self._width))
        contexts = parents.stop - parents.start
        wanted = -(-max(contexts, rows) // min(_USUAL_ROWS, self._task_rows))
        count = max(1, min(wanted, contexts, _MAX_BUCKETS))
        starts = [parents.start + contexts * bucket // count for bucket in range(count + 1)]
        self._parents = [slice(*nodes) for nodes in pairwise(starts)]
        self._cuts = _cuts_at(trie, starts[1:-1])
        self._arena = _Arena(_SLAB_BYTES if room >= 4 * _SLAB_BYTES else 0)
        self.rows = 0
        self._spilled: list[Run] = []
        self._held: list[Run] = []
        self._held_bytes = 0
        self._files: list[DiskArray] = []  # with those of the buckets that were dealt out again

    def partition(self, entries: Entries) -> Run:
        """It is thread-safe."""
        ngrams = read_only(np.ascontiguousarray(entries.ngrams, np.uint32))
        prob_bits, backoff_bits = (read_only(np.ascontiguousarray(values).view(np.uint32)) for values in entries[1:])
        buckets = np.zeros(len(ngrams), np.uint16)
        bounds = np.zeros(len(self._parents) + 1, np.int64)
        _find_buckets(ngrams, self._cuts, buckets, bounds[1:])
        bounds = bounds.cumsum() * self._width
        rows = self._arena.empty(bounds[-1])
        _pack(ngrams, prob_bits, backoff_bits, buckets, bounds.copy(), rows)
        return Run(rows, bounds)

    def add(self, run: Run) -> None:
        self._held.append(run)
        self.rows += len(run.rows) // self._width
        self._held_bytes += run.rows.nbytes
        if self._scratch and self._held_bytes > self._room:
            self._spill(self._scratch)

    def _spill(self, scratch: Scratch) -> None:
        """Join the runs in memory into one on disk."""
        rows = DiskArray.empty(scratch.folder, np.uint32)
        bounds = np.array([run.bounds for run in self._held])
        pieces = (piece for bucket in range(len(self._parents)) for piece in self._pieces(self._held, bounds, bucket))
        for batch in self._batches(pieces):
            rows = rows.extended(batch)
        self._files.append(rows)
        self._spilled.append(Run(rows, bounds.sum(axis=0)))
        self._held = []
        self._held_bytes = 0

    def _pieces(self, runs: list[Run], bounds: Ints, bucket: int) -> Iterator[Ids]:
        """A bucket's part of each run. `bounds` has a row for each run."""
        size = self._task_rows * self._width
        for run, (begin, end) in zip(runs, bounds[:, bucket : bucket + 2].tolist(), strict=True):
            for start in range(begin, end, size):
                yield run.rows[start : min(end, start + size)]

    def _batches(self, pieces: Iterator[Ids]) -> Iterator[Ids]:
        groups = in_blocks(pieces, len, self._task_rows * self._width)
        return (np.concatenate(group).reshape(-1, self._width) for group in groups if group)

    def drain(self, rows_before: int = 0) -> Iterator[Bucket]:
        """Yield the buckets in the trie's order. Threads may read them, until `close`."""
        runs = self._spilled + self._held
        bounds = np.array([run.bounds for run in runs], np.int64).reshape(len(runs), len(self._parents) + 1)
        sizes = np.diff(bounds.sum(axis=0)) // self._width
        for bucket, (parents, rows) in enumerate(zip(self._parents, sizes.tolist(), strict=True)):
            batches = self._batches(self._pieces(runs, bounds, bucket))
            contexts = parents.stop - parents.start
            if contexts <= 1 or max(contexts, rows) <= self._task_rows:
                yield Bucket(parents, rows_before, batches)
            else:
                yield from self._dealt_again(parents, rows, batches).drain(rows_before)
            rows_before += rows

    def _dealt_again(self, parents: slice, rows: int, batches: Iterator[Ids]) -> "Buckets":
        finer = Buckets(self._trie, parents, self._room // 2, self._scratch, rows)
        finer._files = self._files
        for batch in batches:
            finer.add(finer.partition(Entries.unpacked(batch)))
        return finer

    def close(self) -> None:
        discard(*self._files)
