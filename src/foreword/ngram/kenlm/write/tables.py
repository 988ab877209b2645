"""The hash tables of a probing binary, as they are filled.

An entry has two flags. The sign of its probability is cleared if a longer n-gram ends with it, and a back-off of minus
zero becomes zero if a longer one starts with it.
"""

import numpy as np

from foreword.errors import ForewordError
from foreword.jit.instructions import load_int64, prefetch, signed, store_int64, unsigned
from foreword.jit.kernels import AHEAD, inline, kernel
from foreword.ngram.kenlm.binary import SIGN, extended_hash
from foreword.ngram.trie.plain import DAMAGED
from foreword.runtime.arrays import Array, Bytes, Ids, Ints, read_only

_PROB_SIGN_BYTE, _BACKOFF_SIGN_BYTE = 11, 15  # of a bucket, which has a hash of eight bytes and then values of four


class Irregular(ForewordError):
    """An n-gram's context or suffix is missing, or an order has other n-grams than were counted."""

    def __init__(self) -> None:
        super().__init__(DAMAGED)


@kernel
def _hash_ngrams(ngrams: Ids, width: int, hashes: Ints, suffix_hashes: Ints) -> None:
    for row in range(len(ngrams)):
        hashed = suffix = signed(ngrams[row, unsigned(width - 1)])
        for column in range(width - 2, -1, -1):
            suffix = hashed
            hashed = extended_hash(suffix, signed(ngrams[row, unsigned(column)]))
        hashes[row] = hashed
        suffix_hashes[row] = suffix


def hashes_of(ngrams: Ids, width: int) -> tuple[Ints, Ints]:
    """The hash of the first `width` words of each row, and of those without the first. A word's hash is its id."""
    hashes, suffix_hashes = np.empty((2, len(ngrams)), np.int64)
    _hash_ngrams(read_only(ngrams), width, hashes, suffix_hashes)
    return hashes, suffix_hashes


@inline
def _probe(table: Bytes, stride: int, starts: Ints, index: int, key: int) -> int:
    """From the bucket at `starts[index]` on, the start of the first that has this hash or is empty."""
    ahead = starts[unsigned(min(index + AHEAD, len(starts) - 1))]
    prefetch(table, ahead)
    prefetch(table, ahead + 3 * stride)  # probing often runs on into the next line of the cache
    start = starts[index]
    while (load_int64(table, start) != key) & (load_int64(table, start) != 0):
        start = start + stride if start + stride < len(table) else 0
    return signed(start)


@kernel
def _insert(table: Bytes, stride: int, hashes: Ints, starts: Ints, values: Ids, table_uint32: Ids) -> int:
    """Put each hash, with its column of `values`, into the first empty bucket. Counts the hashes that were there."""
    repeats = 0
    for index in range(len(hashes)):
        start = _probe(table, stride, starts, index, hashes[index])
        if load_int64(table, start) != 0:
            repeats += 1
            start = _probe(table, stride, starts, index, 0)
        store_int64(table, start, hashes[index])
        for value in range(len(values)):
            table_uint32[unsigned((start >> 2) + 2 + value)] = values[value, index]
    return repeats


@kernel
def _flag(table: Bytes, stride: int, hashes: Ints, starts: Ints, as_contexts: bool) -> int:
    """Flag each n-gram as a context, or else as a suffix. Counts those that are missing."""
    missing = 0
    for index in range(len(hashes)):
        start = _probe(table, stride, starts, index, hashes[index])
        missing += load_int64(table, start) == 0
        if as_contexts:
            is_zero = load_int64(table, start + 8) >> 32 & (SIGN - 1) == 0
            table[unsigned(start + _BACKOFF_SIGN_BYTE)] &= 0xFF >> is_zero
        else:
            table[unsigned(start + _PROB_SIGN_BYTE)] &= 0x7F
    return missing


class UnigramTable:
    """A row of values for each word. It is flagged as a `ProbingTable` is."""

    def __init__(self, values: Ids) -> None:
        self.data: Array = np.ascontiguousarray(values.T)

    def flag(self, words: Ints, *, as_contexts: bool) -> None:
        column = self.data[:, int(as_contexts)]
        values = column.take(words)
        column[words[values == SIGN if as_contexts else values >= SIGN]] &= SIGN - 1


class ProbingTable:
    """A hash table with linear probing, whose buckets take `stride` bytes each; or a `slab` of its buckets.

    One thread at a time may insert. Once all is inserted, many may flag.
    """

    def __init__(self, buckets: int, stride: int, slab: slice | None = None, margin: int = 0) -> None:
        """Entries may run into a slab from before it. So it also takes those of a `margin`, longer than any run."""
        slab = slab or slice(0, buckets)
        is_whole = slab.stop - slab.start + margin >= buckets
        self._buckets = buckets
        self._stride = stride
        self._first = 0 if is_whole else slab.start - margin
        self._taken = buckets if is_whole else slab.stop - self._first  # the buckets whose entries it takes
        self._free = buckets if is_whole else self._taken + margin
        self._bytes = np.zeros(self._free * stride, np.uint8)
        self.data = self._bytes[(slab.start - self._first) * stride : (slab.stop - self._first) * stride]

    def locate(self, hashes: Ints) -> tuple[Array | slice, Ints]:
        """Which of the hashes belong here, and for each of those the byte at which probing starts."""
        unsigned_hashes = hashes.view(np.uint64)
        buckets = np.uint64(self._buckets)
        homes = (unsigned_hashes - unsigned_hashes // buckets * buckets).view(np.int64)  # quicker than NumPy's %
        if self._taken == self._buckets:
            return slice(None), homes * self._stride
        homes -= self._first
        homes -= homes // self._buckets * self._buckets
        here = np.flatnonzero(homes < self._taken)
        return here, homes[here] * self._stride

    def prepare(self, hashes: Ints, values: Ids) -> tuple[Ints, Ints, Ids]:
        """The arguments of `insert`, which any thread may work out. `values` has a column for each hash."""
        here, starts = self.locate(hashes)
        return hashes[here], starts, np.ascontiguousarray(values[:, here])

    def insert(self, hashes: Ints, starts: Ints, values: Ids) -> int:
        """Returns how many of the hashes the table had already."""
        self._free -= len(hashes)
        if self._free <= 0:  # probing would never end
            raise Irregular
        return _insert(self._bytes, self._stride, hashes, starts, values, self._bytes.view(np.uint32))

    def flag(self, hashes: Ints, *, as_contexts: bool) -> None:
        here, starts = self.locate(hashes)
        if _flag(self._bytes, self._stride, hashes[here], starts, as_contexts):
            raise Irregular
