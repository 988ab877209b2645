"""Shuffle the text's rows into parts that each fit in memory."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, field, replace
from functools import partial
from itertools import groupby, islice
from pathlib import Path
from typing import NamedTuple

import numpy as np

from foreword.jit.instructions import unsigned
from foreword.jit.kernels import kernel
from foreword.ngram.train.partitioned.router import NOWHERE, ROOT, Router
from foreword.ngram.train.partitioned.word_tallies import store_tally, sum_tallies
from foreword.runtime import threads
from foreword.runtime.arrays import Ids, Ints
from foreword.runtime.disk import DiskArray, DiskChain
from foreword.runtime.threads import Mapper
from foreword.text.training.ids import count_ids
from foreword.text.wordtable import BOS, EOS


class TaskConfig(NamedTuple):
    """The settings that all tasks share."""

    order: int
    vocabulary_size: int
    max_rows: int  # that one task holds
    folder: Path


class NgramRows(NamedTuple):
    """Rows of `order` ids. One starts every `step` ids: in the text itself, they overlap."""

    stored: DiskChain
    step: int
    lead: int = 0  # ids before the start of the text, which are read as `</s>`

    def read(self) -> Ids:
        ids = np.empty(self.lead + len(self.stored), np.uint32)
        ids[: self.lead] = EOS
        self.stored.read_into(ids[self.lead :])
        return ids

    def column(self, ids: Ids, order: int, index: int) -> Ids:
        """The word at `index` in each row of `ids`, which come from `read`."""
        return ids[index : len(ids) - order + index + 1 : self.step]


@dataclass
class Partition:
    """A part, which holds the n-grams after some contexts that end with `context`; or the hub of `context` itself."""

    route: int
    context: tuple[int, ...]
    rows: DiskChain | None = None  # unless they were divided
    members: list["Partition"] = field(default_factory=list)  # into which they were divided
    is_hub: bool = False

    def chunks(self, job: TaskConfig) -> list[NgramRows]:
        """Its undivided rows, in chunks small enough for one task."""
        if self.rows is None:
            return []
        spans = threads.spans(0, len(self.rows), job.max_rows * job.order)
        return [NgramRows(self.rows.part(span.start, span.stop), job.order) for span in spans]


def hubs_by_depth(partitions: Iterable[Partition]) -> list[list[Partition]]:
    """The hubs, by the length of their context. The first list has only the empty context."""
    hubs = (partition for partition in partitions if partition.is_hub)
    return [list(group) for _, group in groupby(hubs, lambda hub: len(hub.context))]


@kernel
def _scatter_rows(ids: Ids, step: int, column: int, range_of: Ids, cursors: Ints, scattered: Ids) -> None:
    order = scattered.shape[1]
    for first in range(0, len(ids) - order + 1, step):
        target = range_of[ids[unsigned(first + column)]]
        for at in range(order):
            scattered[unsigned(cursors[target]), at] = ids[unsigned(first + at)]
        cursors[target] += 1


def _tally(job: TaskConfig, column: int, rows: NgramRows) -> DiskArray:
    words = rows.column(rows.read(), job.order, column)
    counts = count_ids(np.ascontiguousarray(words), job.vocabulary_size)
    return store_tally(job.folder, counts, counts)


def tally_column(job: TaskConfig, column: int, hubs: list[Partition], stream: Mapper) -> list[list[DiskArray]]:
    """For each hub, tallies of the words in one column of its undivided rows. Each occurrence is a continuation."""
    chunks = [hub.chunks(job) for hub in hubs]
    tallies = iter(list(stream(partial(_tally, job, column), (chunk for own in chunks for chunk in own))))
    return [list(islice(tallies, len(own))) for own in chunks]


def _shuffle(job: TaskConfig, column: int, task: tuple[Ints, NgramRows]) -> tuple[DiskArray, Ids]:
    """Group rows on disk by the range of their word in `column`. Returns them, and the bounds of the groups.

    The task has the first word of each range, and the rows. `</s>` drops a row.
    """
    firsts, rows = task
    range_of = np.repeat(np.arange(len(firsts), dtype=np.uint32), np.diff(firsts, append=job.vocabulary_size))
    range_of[EOS] = len(firsts)
    ids = rows.read()
    sizes = count_ids(range_of.take(rows.column(ids, job.order, column)), len(firsts) + 1)
    scattered = np.empty((sizes.sum(), job.order), np.uint32)
    starts = np.cumsum(sizes) - sizes
    _scatter_rows(ids, rows.step, column, range_of, starts.copy(), scattered)
    return DiskArray.of(job.folder, scattered[: starts[-1]]), (starts * job.order).astype(np.uint32)


class _Ranges(NamedTuple):
    """How a hub's rows are divided, by the word before its context."""

    firsts: Ints  # the first word of each range
    sizes: Ints  # the rows of each


def _ranges(counts: Ints, max_rows: int) -> _Ranges:
    """The runs of words whose rows fit one part. A word with more stands alone."""
    before = np.concatenate([[0], np.cumsum(counts)])
    firsts = [0]
    while firsts[-1] < len(counts):
        firsts.append(max(firsts[-1] + 1, int(before.searchsorted(before[firsts[-1]] + max_rows, "right")) - 1))
    return _Ranges(np.array(firsts[:-1]), np.diff(before[firsts]))


def _ranges_of_tallies(job: TaskConfig, tallies: list[DiskArray]) -> _Ranges:
    return _ranges(sum_tallies(job.vocabulary_size, tallies)[0], job.max_rows)


class Splitter:
    def __init__(self, job: TaskConfig, stream: Mapper, report: Callable[[float], None]) -> None:
        self._job = job
        self._stream = stream
        self._report = report
        # Indexed by route. Hubs come in the order of their depth.
        self.partitions = [Partition(NOWHERE, ()), Partition(ROOT, (), is_hub=job.order > 1)]
        self._targets: dict[int, int] = {}

    def split(self, text: DiskChain, counts: Ints) -> Router:
        """Divide the text, whose word counts are `counts`, into `self.partitions`. Returns the router to them."""
        job = self._job
        back = job.order - 1
        chunks = [
            NgramRows(text.part(max(0, span.start - back), span.stop), 1, lead=max(0, back - span.start))
            for span in threads.spans(0, len(text), job.max_rows)
        ]
        hubs = [self.partitions[ROOT]]
        chunks_of_hubs = [chunks]
        ranges = [_ranges(np.where(np.arange(len(counts)) == EOS, 0, counts), job.max_rows)]
        for column in reversed(range(back)):  # it holds the word before the context of this depth's hubs
            if column < back - 1:
                members = (member for hub in hubs for member in hub.members)
                hubs = [member for member in members if member.is_hub and member.context[0] != BOS]
                chunks_of_hubs = [hub.chunks(job) for hub in hubs]
                tallies = tally_column(job, column, hubs, self._stream)
                ranges = list(self._stream(partial(_ranges_of_tallies, job), tallies))
            self._divide(column, hubs, chunks_of_hubs, ranges)
        keys = sorted(self._targets)
        targets = np.array([self._targets[key] for key in keys], np.uint32)
        return Router(np.array(keys, np.int64), targets, np.array([partition.is_hub for partition in self.partitions]))

    def paths_in_use(self) -> list[str]:
        """The files that hold the partitions' rows. The members of a hub share theirs."""
        holders = ([member.rows for member in hub.members if member.rows is not None] for hub in self.partitions)
        return [path for rows in holders if rows for path in rows[0].paths()]

    def _divide(self, column: int, hubs: list[Partition], chunks: list[list[NgramRows]], ranges: list[_Ranges]) -> None:
        """Divide each hub's chunks of rows among new members, by the word in `column`."""
        tasks = [(firsts, chunk) for own, (firsts, _) in zip(chunks, ranges, strict=True) for chunk in own]
        shuffled = []
        for result in self._stream(partial(_shuffle, self._job, column), tasks):
            shuffled.append(result)
            if hubs[0].route == ROOT:
                self._report(len(shuffled) / len(tasks))
        rest = iter(shuffled)
        for hub, own, own_ranges in zip(hubs, chunks, ranges, strict=True):
            stored, bounds = zip(*islice(rest, len(own)), strict=True)
            self._add_members(hub, own_ranges, DiskChain.of(self._job.folder, stored), np.stack(bounds))

    def _add_members(self, hub: Partition, ranges: _Ranges, stored: DiskChain, bounds: Ids) -> None:
        """`bounds` has a row for each file of `stored`: where each range's rows start in it, and the last ends."""
        hub.rows = None
        for index, (first, size) in enumerate(zip(ranges.firsts.tolist(), ranges.sizes.tolist(), strict=True)):
            route = len(self.partitions) if size else NOWHERE
            self._targets[hub.route << 32 | first] = route
            if size:
                is_hub = size > self._job.max_rows
                rows = replace(stored, starts=bounds[:, index], ends=bounds[:, index + 1])
                member = Partition(route, (first, *hub.context) if is_hub else hub.context, rows, is_hub=is_hub)
                self.partitions.append(member)
                hub.members.append(member)
