"""Drop the documents, or cut out the passages, that repeat earlier text (Lee et al. 2022).

1. Each batch writes its distinct hashes to disk, sorted.
2. The hashes are split into ranges that fit in memory. Each range finds, for each batch, those that an earlier one has.
3. Each batch is read again, finds its own repeats, adds those, and is written.

Steps 1 and 3 run for each file, and step 2 for each range, so a cluster can share them out.
"""

import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import partial
from itertools import pairwise, zip_longest
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from foreword.errors import ForewordError
from foreword.model.training.memory_bound import THREAD_BYTES, MemoryBound
from foreword.records.batch import Batch, Faults, Splice
from foreword.records.documents import Rows
from foreword.records.parts import Part
from foreword.records.writer import Writer
from foreword.runtime import threads
from foreword.runtime.arrays import Ints, Mask
from foreword.runtime.cluster import Cluster
from foreword.runtime.disk import DiskArray
from foreword.uses.filter.job import FilterStats
from foreword.uses.filter.targets import Target
from foreword.uses.repeats.passages import Passages, documents_in, first_occurrences
from foreword.uses.repeats.settings import DedupSettings
from foreword.uses.repeats.words import WORD, Words, words_of

_HASH_BYTES = 64  # the most memory that step 2 takes for each hash


class _Sets(NamedTuple):
    """A set of hashes for each of several batches, in one file."""

    hashes: DiskArray
    bounds: Ints  # where each set starts, and the last ends

    @classmethod
    def write(cls, folder: Path, sets: Iterable[Ints]) -> "_Sets":
        hashes = DiskArray.of(folder, np.zeros(0, np.int64))
        bounds = [0]
        for own in sets:
            hashes = hashes.extended(own) if len(own) else hashes
            bounds.append(len(hashes))
        return cls(hashes, np.array(bounds))

    @property
    def batches(self) -> int:
        return len(self.bounds) - 1

    def read(self, batch: int) -> Ints:
        begin, end = self.bounds[batch : batch + 2].tolist()
        return self.hashes[begin:end] if begin < end else np.zeros(0, np.int64)


def write_without_repeats(
    targets: Sequence[Target], settings: DedupSettings, folder: Path, cluster: Cluster | None, *, in_shards: bool
) -> FilterStats:
    """`folder` takes the temporary files. `in_shards` says that each target has a file of its own."""
    bound = MemoryBound.of(settings.memory)
    bound.check(0)
    on_workers: Callable[..., Iterator[Any]] = cluster.stream if cluster else map
    if cluster:
        cluster.check_shared_folder(folder)
    targets = [target._replace(part=target.part.rereadable(folder, whole=True)) for target in targets]
    total = FilterStats()
    with threads.limit(bound.threads(threads.count(), 0)):
        distinct = list(on_workers(partial(_hash_part, settings, folder), [target.part for target in targets]))
        repeated = _repeated(distinct, bound, folder, cluster)
        starts = np.cumsum([0, *(own.batches for own in distinct)]).tolist()
        tasks = (
            (target, [sets._replace(bounds=sets.bounds[begin : end + 1]) for sets in repeated])
            for target, (begin, end) in zip(targets, pairwise(starts), strict=True)
        )
        for stats in (on_workers if in_shards else map)(partial(_write_part, settings), tasks):
            total.add(stats)
    total.check_some_were_read()
    return total


def _passages(texts: Sequence[str], length: int) -> Passages:
    """In a text that is shorter than a passage, signs and the marks between digits count: `1.5` is not `15`."""
    passages = Passages.of(texts, length)
    short = np.flatnonzero(passages.words.lengths[:, 0] < WORD * length)
    if len(short):
        passages.hashes[passages.wholes[short]] += passages.words.arithmetic_hashes(short)
    return passages


def _hash_part(settings: DedupSettings, folder: Path, part: Part) -> _Sets:
    def distinct(rows: Rows) -> Ints:
        documents = rows.documents()
        Faults().note(documents.faults, settings.skip_bad)  # they are counted in the second reading
        hashes = np.sort(_passages(documents.texts, settings.length).hashes)
        return hashes[np.diff(hashes, prepend=~hashes[:1]) != 0]

    return _Sets.write(folder, threads.stream(distinct, documents_in(part, whole=True)))


def _repeated(distinct: Sequence[_Sets], bound: MemoryBound, folder: Path, cluster: Cluster | None) -> list[_Sets]:
    """For each range of hashes, those of each batch that an earlier batch has."""
    machines = bound.of_workers(cluster) if cluster else [(bound, threads.count())]
    room = max(THREAD_BYTES // 2, min(machine.room(0) // count for machine, count in machines))
    ranges = _HASH_BYTES * sum(len(own.hashes) for own in distinct) // room + 1
    ranges = max(ranges, sum(count for _, count in machines))
    limits = np.array([(at << 64) // ranges - (1 << 63) for at in range(1, ranges)], np.int64)
    stream = cluster.stream if cluster else threads.stream
    cuts = list(stream(partial(_cuts, limits), distinct))
    pieces = (
        [(own.hashes, cut[:, at : at + 2]) for own, cut in zip(distinct, cuts, strict=True)] for at in range(ranges)
    )
    return list(stream(partial(_repeated_in_range, folder), pieces))


def _cuts(limits: Ints, sets: _Sets) -> Ints:
    """For each batch, where each range starts in the file, and the last ends."""
    cuts = np.empty((sets.batches, len(limits) + 2), np.int64)
    for batch in range(sets.batches):
        hashes = sets.read(batch)
        cuts[batch] = sets.bounds[batch] + np.array([0, *hashes.searchsorted(limits), len(hashes)])
    return cuts


def _repeated_in_range(folder: Path, pieces: Sequence[tuple[DiskArray, Ints]]) -> _Sets:
    """`pieces` has each part's file, and where the range starts and ends there for each batch."""
    stored = [file.part(begin, end) for file, spans in pieces for begin, end in spans.tolist()]
    bounds = np.cumsum([0, *map(len, stored)])
    hashes = np.empty(bounds[-1], np.int64)
    for own, (begin, end) in zip(stored, pairwise(bounds), strict=True):
        own.read_into(hashes[begin:end])
    repeats = np.flatnonzero(first_occurrences(hashes) != np.arange(len(hashes)))
    return _Sets(DiskArray.of(folder, hashes[repeats]), repeats.searchsorted(bounds))


def _write_part(settings: DedupSettings, task: tuple[Target, list[_Sets]]) -> FilterStats:
    target, repeated = task

    def judge(writer: Writer, item: tuple[Rows | None, int | None]) -> tuple[Batch, list[int], FilterStats]:
        rows, number = item
        if rows is None or number is None:
            raise ForewordError(f"{target.part.name} changed while it was read; try again once it is written")
        return _without_repeats(rows, np.concatenate([sets.read(number) for sets in repeated]), settings, writer)

    total = FilterStats()
    batches = zip_longest(documents_in(target.part, whole=True), range(repeated[0].batches))
    with target.open() as writer:
        for batch, rows, stats in threads.stream(partial(judge, writer), batches):
            writer.write(batch, rows, {})
            total.add(stats)
    return total


def _repeats(texts: Sequence[str], earlier: Ints, settings: DedupSettings) -> tuple[Words, Mask, Mask]:
    """The words, which of them are repeats, and which texts equal an earlier one."""
    passages = _passages(texts, settings.length)
    original = first_occurrences(np.append(earlier, passages.hashes))[len(earlier) :]
    original -= len(earlier)
    is_repeat = original < 0
    is_repeat |= passages.documents.take(original, mode="clip") < passages.documents
    if settings.passages:
        is_repeat |= passages.firsts.take(original, mode="clip") < passages.firsts
    return passages.words, passages.covered(is_repeat), is_repeat[passages.wholes]


def _without_repeats(
    rows: Rows, earlier: Ints, settings: DedupSettings, writer: Writer
) -> tuple[Batch, list[int], FilterStats]:
    """The batch, and which of its rows stay. `earlier` are those of its hashes that an earlier batch has."""
    documents = rows.documents()
    words, covered, is_copy = _repeats(documents.texts, earlier, settings)
    counts, covered_counts = words.counts, words.counts_of(covered)
    is_new = covered_counts < counts if settings.passages else 2 * covered_counts <= counts
    kept = np.where(counts > 0, is_new, ~is_copy)
    kept_words = (counts - covered_counts if settings.passages else counts)[kept].sum()
    stats = FilterStats(len(kept), int(kept.sum()), pieces=int(counts.sum()), kept_pieces=int(kept_words))
    stats.faults.note(documents.faults, settings.skip_bad)
    kept_rows = rows.to_write(documents, kept.tolist(), writer)
    if not (settings.passages and covered_counts[kept].any()):
        return rows.batch, kept_rows, stats
    texts, text_rows, _ = rows.batch.read()
    if texts != documents.texts:  # a wrapped paragraph has several rows
        words, _ = words_of(texts)
    cut_counts = words.counts_of(covered)
    emptied = {text_rows[at] for at in np.flatnonzero((cut_counts > 0) & (cut_counts == words.counts)).tolist()}
    shortened = np.flatnonzero((cut_counts > 0) & (cut_counts < words.counts)).tolist()
    splices = {text_rows[at]: list(_splices(words, at, covered)) for at in shortened}
    return rows.batch.edited(splices), [row for row in kept_rows if row not in emptied], stats


def _splices(words: Words, text: int, covered: Mask) -> Iterator[Splice]:
    """Cut each run of covered words with the marks that touch it. Any line break beside it stays."""
    begin, stop = words.firsts[text : text + 2].tolist()
    offset, limit = words.offsets[text : text + 2].tolist()
    for first, end in words.runs(text, covered).tolist():
        left = offset if first == begin else int(words.spans[first - 1, 1])
        right = limit - 1 if end == stop else int(words.spans[end, 0])
        closing, space_before, _ = _parted(words.joined[left : words.spans[first, 0]])
        _, space_after, opening = _parted(words.joined[words.spans[end - 1, 1] : right])
        if first == begin:
            joint = opening
        elif end == stop:
            joint = closing
        else:
            space = max(space_before, space_after, key=lambda space: (space.count("\n"), bool(space)))
            joint = closing + (space or " " * words.joined[right].isascii()) + opening
        yield left - offset, right - offset, joint


def _parted(gap: str) -> tuple[str, str, str]:
    """What lies between two words: the marks that close the first, white space, and the marks that open the second."""
    spaces = max(re.finditer(r"\s+", gap), key=lambda found: (found[0].count("\n"), found.start()), default=None)
    return (gap[: spaces.start()], spaces[0], gap[spaces.end() :]) if spaces else (gap, "", "")
