"""Sort a text that is too large for memory: in shards of whole documents, which are then merged by their heads.

The merge reads each shard from start to end, and never the text. So it orders suffixes by their first `ORDER` tokens,
then by shard, and only within a shard by the rest.
"""

from collections.abc import Iterable, Iterator
from pathlib import Path

import numpy as np

from foreword.runtime import threads
from foreword.runtime.arrays import Array, Ids
from foreword.runtime.disk import DiskArray
from foreword.text.training.ids import count_ids
from foreword.text.wordtable import EOS
from foreword.unbounded.build.marks import gather_heads
from foreword.unbounded.build.sorter import sort_suffixes
from foreword.unbounded.index import ORDER

CHUNK = 1 << 16  # ranks that are handed on together; a multiple of every block's size

# A row on disk holds big-endian numbers, whose bytes sort as they do: `ORDER` tokens, the shard, the token before, and
# the position in the whole text.
_COLUMNS = ORDER + 3
_HEAD_COLUMNS = [*range(ORDER), ORDER + 1]
_ROW = np.dtype([("key", f"S{4 * (ORDER + 1)}"), ("rest", "V8")])
_ROWS_IN_MEMORY = 1 << 17

Sorted = Iterator[tuple[Ids, Ids]]
"""Suffixes in sorted order, a `CHUNK` at a time: where each starts, and its head."""


def sorted_in_memory(ids: Ids, counts: Array) -> Sorted:
    suffixes = sort_suffixes(ids, counts)

    def with_heads(span: slice) -> tuple[Ids, Ids]:
        heads = np.empty((span.stop - span.start, ORDER + 1), np.uint32)
        gather_heads(ids, suffixes[span], heads)
        return suffixes[span], heads

    return threads.stream(with_heads, threads.spans(0, len(ids), CHUNK))


def shard_ends(ids: DiskArray, size: int) -> list[int]:
    """Each shard ends with the document in which it reaches `size` tokens."""
    ends = [0]
    while ends[-1] < len(ids):
        at = min(ends[-1] + size, len(ids)) - 1
        while not len(found := np.flatnonzero(ids[at : at + CHUNK] == EOS)):
            at += CHUNK
        ends.append(at + int(found[0]) + 1)
    return ends[1:]


def sort_shard(folder: Path, words: int, shard: DiskArray) -> DiskArray:
    """Write a shard's rows to a new file. Its start in the text serves as its number."""
    ids = shard[:]
    stored = DiskArray.empty(folder, _ROW)
    for suffixes, heads in sorted_in_memory(ids, count_ids(ids, words)):
        rows = np.empty((len(heads), _COLUMNS), ">u4")
        rows[:, _HEAD_COLUMNS] = heads
        rows[:, ORDER] = shard.start
        rows[:, -1] = suffixes + shard.start
        stored = stored.extended(rows.view(_ROW))
    return stored


def merged(shards: list[DiskArray]) -> Sorted:
    """The suffixes of all the files from `sort_shard`, which are deleted at the end."""

    def in_order(rows: Array) -> Ids:
        return rows.view(">u4").reshape(-1, _COLUMNS)[np.argsort(rows["key"], kind="stable")].astype(np.uint32)

    for rows in _rechunk(threads.stream(in_order, _merge_batches(shards))):
        yield rows[:, -1].copy(), rows.take(_HEAD_COLUMNS, axis=1)
    for shard in shards:
        shard.delete()


def _merge_batches(shards: list[DiskArray]) -> Iterator[Array]:
    """All rows, in sets that each sort before the next."""
    size = max(1 << 10, _ROWS_IN_MEMORY // len(shards))
    readers = [map(shard.__getitem__, threads.spans(0, len(shard), size)) for shard in shards]
    buffered = {number: next(reader) for number, reader in enumerate(readers)}
    while buffered:
        bound = min(rows["key"][-1] for rows in buffered.values())
        taken = []
        for number, rows in list(buffered.items()):
            end = rows["key"].searchsorted(bound, side="right")
            taken.append(rows[:end])
            buffered[number] = rows[end:] if end < len(rows) else next(readers[number], rows[:0])
            if not len(buffered[number]):
                del buffered[number]
        yield np.concatenate(taken)


def _rechunk(arrays: Iterable[Ids]) -> Iterator[Ids]:
    buffered: list[Ids] = []
    for array in arrays:
        buffered.append(array)
        if sum(map(len, buffered)) >= CHUNK:
            joined = np.concatenate(buffered)
            *full, rest = np.split(joined, range(CHUNK, len(joined) + 1, CHUNK))
            yield from full
            buffered = [rest]
    if sum(map(len, buffered)):
        yield np.concatenate(buffered)
