"""Drop the documents, or cut out the passages, that repeat earlier text (Lee et al. 2022).

1. Each section of each batch writes its distinct hashes to disk, sorted.
2. The hashes are split into ranges that fit in memory. Each range finds those that an earlier section has too.
3. Each batch is read again. Its sections find their own repeats and add those, and it is written.

Steps 1 and 3 run for each file, and step 2 for each range, so a cluster can share them out.
"""

import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import partial
from itertools import groupby, pairwise
from pathlib import Path
from typing import Any, NamedTuple, TypeVar

import numpy as np

from foreword.errors import ForewordError
from foreword.model.training.memory_bound import THREAD_BYTES, MemoryBound
from foreword.records.batch import Batch, Faults, Splice, Splices
from foreword.records.documents import Rows
from foreword.records.parts import Part
from foreword.records.writer import Writer
from foreword.runtime import memory, threads
from foreword.runtime.arrays import Ints, Mask
from foreword.runtime.cluster import Cluster
from foreword.runtime.disk import DiskArray
from foreword.uses.filter.job import FilterStats, Target
from foreword.uses.repeats.passages import Passages, documents_in, first_occurrences
from foreword.uses.repeats.sections import Section, sections_of, words_in_sections
from foreword.uses.repeats.settings import DedupSettings
from foreword.uses.repeats.words import WORD, Words, count_chosen

_HASH_BYTES = 64  # the most memory that step 2 takes for each hash
_LARGE_BATCH_BYTES = 4 << 20  # only a long document makes a batch so large
_COPIES_OF_DOCUMENT = 10  # the most memory in which one is read and written, in times its size
_COPIES_TO_CUT = 16  # likewise with --passages

_Result = TypeVar("_Result")


class _Sets(NamedTuple):
    """A set of hashes for each of several sections, in one file."""

    hashes: DiskArray
    bounds: Ints  # where each set starts, and the last ends

    def read(self, section: int) -> Ints:
        begin, end = self.bounds[section : section + 2].tolist()
        return self.hashes[begin:end] if begin < end else np.zeros(0, np.int64)


class _Hashed(NamedTuple):
    """The distinct hashes of each section of a part."""

    sets: _Sets
    firsts: list[int]  # each batch's first section, and then the number of sections
    is_earlier_own: list[bool]  # whether the section before it is of its own document, and so makes no repeats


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
        starts = np.cumsum([0, *(own.firsts[-1] for own in distinct)]).tolist()
        tasks = (
            (target, own.firsts, [sets._replace(bounds=sets.bounds[begin : end + 1]) for sets in repeated])
            for target, own, (begin, end) in zip(targets, distinct, pairwise(starts), strict=True)
        )
        for stats in (on_workers if in_shards else map)(partial(_write_part, settings), tasks):
            total.add(stats)
    total.check_some_were_read()
    return total


def _each_batch(work: Callable[[int, Rows], _Result], part: Part, settings: DedupSettings) -> Iterator[_Result]:
    """Do the work on each batch and its number, on all threads. Large batches take turns, so that one is held."""
    numbered = enumerate(documents_in(part, whole=True))
    for is_large, run in groupby(numbered, lambda item: item[1].batch.stored_bytes > _LARGE_BATCH_BYTES):
        if is_large:
            yield from (work(number, _if_it_fits(rows, settings)) for number, rows in run)
        else:
            yield from threads.stream(lambda item: work(*item), run)


def _if_it_fits(rows: Rows, settings: DedupSettings) -> Rows:
    bound = MemoryBound.of(settings.memory)
    size = rows.batch.stored_bytes
    shortfall = size * (_COPIES_TO_CUT if settings.passages else _COPIES_OF_DOCUMENT) + THREAD_BYTES - bound.room(0)
    if shortfall > 0:
        raise ForewordError(
            f"{rows.batch.name} has a document of about {memory.format_size(size)}, which is held whole; "
            f"split it, or pass --memory {memory.format_size(bound.size + shortfall)}"
        )
    return rows


def _passages(section: Section, length: int) -> Passages:
    """In a text that is shorter than a passage, signs and the marks between digits count: `1.5` is not `15`."""
    passages = Passages.among(section.words, section.sums, length)
    short = np.flatnonzero(section.words.lengths[:, 0] < WORD * length)
    if len(short):
        passages.hashes[passages.wholes[short]] += section.words.arithmetic_hashes(short)
    if section.own == len(section.words.spans):
        return passages
    passages.ends[0] = section.own  # this is the whole window, whose last word may be cut short
    count = passages.firsts.searchsorted(section.own)
    return Passages(section.words, *(column[:count] for column in passages[1:]))


def _hash_part(settings: DedupSettings, folder: Path, part: Part) -> _Hashed:
    def distinct(section: Section) -> tuple[Ints, bool]:
        hashes = np.sort(_passages(section, settings.length).hashes)
        return hashes[np.diff(hashes, prepend=~hashes[:1]) != 0], section.start > 0

    def of_batch(_: int, rows: Rows) -> list[tuple[Ints, bool]]:
        documents = rows.documents()
        Faults().note(documents.faults, settings.skip_bad)  # they are counted in the second reading
        return list(map(distinct, sections_of(documents.texts, settings.length)))

    stored = DiskArray.empty(folder, np.int64)
    bounds = [0]
    firsts = [0]
    is_earlier_own = []
    for sections in _each_batch(of_batch, part, settings):
        for hashes, goes_on in sections:
            stored = stored.extended(hashes) if len(hashes) else stored
            bounds.append(len(stored))
            is_earlier_own.append(goes_on and not settings.passages)
        firsts.append(len(is_earlier_own))
    return _Hashed(_Sets(stored, np.array(bounds)), firsts, is_earlier_own)


def _repeated(hashed: Sequence[_Hashed], bound: MemoryBound, folder: Path, cluster: Cluster | None) -> list[_Sets]:
    """For each range of hashes, those of each section that an earlier section has."""
    distinct = [own.sets for own in hashed]
    is_earlier_own = np.array([flag for own in hashed for flag in own.is_earlier_own], bool)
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
    return list(stream(partial(_repeated_in_range, folder, is_earlier_own), pieces))


def _cuts(limits: Ints, sets: _Sets) -> Ints:
    """For each section, where each range starts in the file, and the last ends."""
    cuts = np.empty((len(sets.bounds) - 1, len(limits) + 2), np.int64)
    for section in range(len(cuts)):
        hashes = sets.read(section)
        cuts[section] = sets.bounds[section] + np.array([0, *hashes.searchsorted(limits), len(hashes)])
    return cuts


def _repeated_in_range(folder: Path, is_earlier_own: Mask, pieces: Sequence[tuple[DiskArray, Ints]]) -> _Sets:
    """`pieces` has each part's file, and where the range starts and ends there for each section."""
    stored = [file.part(begin, end) for file, spans in pieces for begin, end in spans.tolist()]
    bounds = np.cumsum([0, *map(len, stored)])
    hashes = np.empty(bounds[-1], np.int64)
    for own, (begin, end) in zip(stored, pairwise(bounds), strict=True):
        own.read_into(hashes[begin:end])
    own_from = np.maximum.accumulate(np.where(is_earlier_own, 0, bounds[:-1]))
    repeats = np.flatnonzero(first_occurrences(hashes) < np.repeat(own_from, np.diff(bounds)))
    return _Sets(DiskArray.of(folder, hashes[repeats]), repeats.searchsorted(bounds))


def _write_part(settings: DedupSettings, task: tuple[Target, list[int], list[_Sets]]) -> FilterStats:
    target, firsts, repeated = task
    changed = ForewordError(f"{target.part.name} changed while it was read; try again once it is written")

    def judge(writer: Writer, number: int, rows: Rows) -> tuple[Batch, list[int], FilterStats]:
        if number + 1 >= len(firsts):
            raise changed
        earlier = (np.concatenate([sets.read(at) for sets in repeated]) for at in range(*firsts[number : number + 2]))
        return _without_repeats(rows, earlier, settings, writer)

    total = FilterStats()
    written = 0
    with target.open() as writer:
        for batch, rows, stats in _each_batch(partial(judge, writer), target.part, settings):
            writer.write(batch, rows, {})
            total.add(stats)
            written += 1
        if written + 1 < len(firsts):
            raise changed
    return total


def _repeats(section: Section, earlier: Ints, settings: DedupSettings) -> tuple[Mask, Mask]:
    """Which of a section's words are repeats, and which of its texts equal an earlier one."""
    passages = _passages(section, settings.length)
    original = first_occurrences(np.append(earlier, passages.hashes))[len(earlier) :]
    original -= len(earlier)
    is_repeat = original < 0
    is_repeat |= passages.documents.take(original, mode="clip") < passages.documents
    if settings.passages:
        is_repeat |= passages.firsts.take(original, mode="clip") < passages.firsts
    return passages.covered(is_repeat), is_repeat[passages.wholes]


def _coverage(texts: Sequence[str], earlier: Iterable[Ints], settings: DedupSettings) -> tuple[Ints, Mask, Mask]:
    """How many words each text has, which of all the words are repeats, and which texts equal an earlier one."""
    counts = np.zeros(len(texts), np.int64)
    is_copy = np.zeros(len(texts), bool)
    of_own_words = []
    carried = np.zeros(0, bool)  # of the words that start this window, from the passages of the last
    for section, hashes in zip(sections_of(texts, settings.length), earlier, strict=False):
        own_texts = slice(section.first_text, section.first_text + len(section.words.counts))
        covered, is_copy[own_texts] = _repeats(section, hashes, settings)
        covered[np.flatnonzero(carried)] = True
        counts[own_texts] += np.minimum(section.words.counts, section.own)
        of_own_words.append(covered[: section.own])
        carried = covered[section.own :]
    return counts, np.concatenate(of_own_words), is_copy


def _without_repeats(
    rows: Rows, earlier: Iterable[Ints], settings: DedupSettings, writer: Writer
) -> tuple[Batch, list[int], FilterStats]:
    """The batch, and which of its rows stay. `earlier` has the hashes of each section that an earlier one has."""
    documents = rows.documents()
    counts, covered, is_copy = _coverage(documents.texts, earlier, settings)
    covered_counts = count_chosen(covered, np.append(0, np.cumsum(counts)))
    is_new = covered_counts < counts if settings.passages else 2 * covered_counts <= counts
    kept = np.where(counts > 0, is_new, ~is_copy)
    if rows.in_paragraphs:
        spared = _short_among_new(counts < settings.length, kept)
        kept |= spared
        covered[np.repeat(spared, counts)] = False
        covered_counts[spared] = 0
    kept_words = (counts - covered_counts if settings.passages else counts)[kept].sum()
    stats = FilterStats(len(kept), int(kept.sum()), pieces=int(counts.sum()), kept_pieces=int(kept_words))
    stats.faults.note(documents.faults, settings.skip_bad)
    kept_rows = rows.to_write(documents, kept.tolist(), writer)
    if not (settings.passages and covered_counts[kept].any()):
        return rows.batch, kept_rows, stats
    del documents
    splices, emptied = _cuts_of_rows(rows.batch, covered)
    return rows.batch.edited(splices), [row for row in kept_rows if row not in emptied], stats


def _short_among_new(is_short: Mask, kept: Mask) -> Mask:
    """The short paragraphs whose nearest long ones both stay. A novel's second "Yes." is no copy of its first."""
    long = np.flatnonzero(~is_short)
    if not len(long):
        return np.zeros_like(is_short)
    following = long.searchsorted(np.arange(len(is_short)))
    return is_short & kept[long.take(following - 1, mode="clip")] & kept[long.take(following, mode="clip")]


def _cuts_of_rows(batch: Batch, covered: Mask) -> tuple[Splices, set[int]]:
    """The splices of the rows that lose some words, and the rows that lose all. A wrapped paragraph has several."""
    texts, rows, _ = batch.read()
    words = words_in_sections(texts)
    cut_counts = count_chosen(covered, words.firsts)
    emptied = np.flatnonzero((cut_counts > 0) & (cut_counts == words.counts)).tolist()
    shortened = np.flatnonzero((cut_counts > 0) & (cut_counts < words.counts)).tolist()
    return {rows[at]: list(_splices(words, at, covered)) for at in shortened}, {rows[at] for at in emptied}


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
