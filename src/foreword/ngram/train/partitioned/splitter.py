"""Shuffle the text's rows into parts that each fit in memory."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import NamedTuple

import numpy as np

from foreword.jit.instructions import unsigned
from foreword.jit.kernels import kernel
from foreword.ngram.train.partitioned.router import NOWHERE, ROOT, Router
from foreword.runtime import threads
from foreword.runtime.arrays import Ids, Ints
from foreword.runtime.disk import DiskArray
from foreword.runtime.threads import Mapper
from foreword.text.wordtable import BOS, EOS


class TaskConfig(NamedTuple):
    """The settings that all tasks share."""

    order: int
    vocabulary_size: int
    max_rows: int  # that one task holds
    folder: Path


class NgramRows(NamedTuple):
    """Rows of `order` ids. One starts every `step` ids: in the text itself, they overlap."""

    segments: list[DiskArray]
    step: int
    lead: int = 0  # ids before the start of the text, which are read as `</s>`

    def read(self) -> Ids:
        bounds = np.cumsum([self.lead, *map(len, self.segments)]).tolist()
        ids = np.empty(bounds[-1], np.uint32)
        ids[: self.lead] = EOS
        for segment, begin, end in zip(self.segments, bounds, bounds[1:], strict=False):
            segment.read_into(ids[begin:end])
        return ids

    def column(self, ids: Ids, order: int, index: int) -> Ids:
        """The word at `index` in each row of `ids`, which come from `read`."""
        return ids[index : len(ids) - order + index + 1 : self.step]


@dataclass
class Partition:
    """A part, which holds the n-grams after some contexts that end with `context`; or the hub of `context` itself."""

    route: int
    context: tuple[int, ...]
    segments: list[DiskArray] = field(default_factory=list)  # its rows, unless they were divided
    members: list["Partition"] = field(default_factory=list)  # into which they were divided
    is_hub: bool = False

    def chunks(self, job: TaskConfig) -> Iterator[NgramRows]:
        """Yield its rows in chunks small enough for one task."""
        chunk: list[DiskArray] = []
        size = 0
        for segment in self.segments:
            if size + len(segment) > job.max_rows * job.order:
                yield NgramRows(chunk, job.order)
                chunk = []
                size = 0
            chunk.append(segment)
            size += len(segment)
        yield NgramRows(chunk, job.order)


@kernel
def _scatter_rows(ids: Ids, step: int, column: int, range_of: Ids, cursors: Ints, scattered: Ids) -> None:
    order = scattered.shape[1]
    for first in range(0, len(ids) - order + 1, step):
        target = range_of[ids[unsigned(first + column)]]
        for at in range(order):
            scattered[unsigned(cursors[target]), at] = ids[unsigned(first + at)]
        cursors[target] += 1


def word_counts(job: TaskConfig, column: int, rows: NgramRows) -> Ints:
    """How often each word occurs in one column of `rows`."""
    words = rows.column(rows.read(), job.order, column)
    counts = np.zeros(job.vocabulary_size, np.int64)
    for span in threads.spans(0, len(words), 1 << 20):
        counts += np.bincount(words[span], minlength=len(counts))
    return counts


def _shuffle(job: TaskConfig, column: int, firsts: Ints, rows: NgramRows) -> list[DiskArray]:
    """Group rows on disk by the range of their word in `column`. Ranges start at `firsts`; `</s>` drops a row."""
    range_of = np.repeat(np.arange(len(firsts), dtype=np.uint32), np.diff(firsts, append=job.vocabulary_size))
    range_of[EOS] = len(firsts)
    ids = rows.read()
    sizes = np.bincount(range_of.take(rows.column(ids, job.order, column)), minlength=len(firsts) + 1)
    scattered = np.empty((sizes.sum(), job.order), np.uint32)
    starts = np.cumsum(sizes) - sizes
    _scatter_rows(ids, rows.step, column, range_of, starts.copy(), scattered)
    stored = DiskArray.of(job.folder, scattered[: starts[-1]])
    bounds = (starts * job.order).tolist()
    return list(map(stored.part, bounds, bounds[1:]))


def _ranges(counts: Ints, max_rows: int) -> Ints:
    """The first word of each run of words whose rows fit one part. A word with more stands alone."""
    before = np.concatenate([[0], np.cumsum(counts)])
    firsts = [0]
    while firsts[-1] < len(counts):
        firsts.append(max(firsts[-1] + 1, int(before.searchsorted(before[firsts[-1]] + max_rows, "right")) - 1))
    return np.array(firsts[:-1])


class Splitter:
    def __init__(self, job: TaskConfig, stream: Mapper, report: Callable[[float], None]) -> None:
        self._job = job
        self._stream = stream
        self._report = report
        # Indexed by route. A hub comes before its members.
        self.partitions = [Partition(NOWHERE, ()), Partition(ROOT, (), is_hub=job.order > 1)]
        self._targets: dict[int, int] = {}

    def split(self, text: DiskArray, counts: Ints) -> Router:
        """Divide the text, whose word counts are `counts`, into `self.partitions`. Returns the router to them."""
        job = self._job
        back = job.order - 1
        chunks = [
            NgramRows([text.part(max(0, span.start - back), span.stop)], 1, lead=max(0, back - span.start))
            for span in threads.spans(0, len(text), job.max_rows)
        ]
        if job.order > 1:
            self._divide(self.partitions[ROOT], chunks, np.where(np.arange(len(counts)) == EOS, 0, counts))
        keys = sorted(self._targets)
        targets = np.array([self._targets[key] for key in keys], np.uint32)
        return Router(np.array(keys, np.int64), targets, np.array([partition.is_hub for partition in self.partitions]))

    def _divide(self, hub: Partition, chunks: list[NgramRows], counts: Ints) -> None:
        """Divide a hub's rows among new members, by the word before its context. `counts` are of those words."""
        job = self._job
        firsts = _ranges(counts, job.max_rows)
        members = []
        for first, size in zip(firsts.tolist(), np.add.reduceat(counts, firsts).tolist(), strict=True):
            is_hub = size > job.max_rows
            context = (first, *hub.context) if is_hub else hub.context
            members.append(Partition(len(self.partitions), context, is_hub=is_hub))
            self._targets[hub.route << 32 | first] = members[-1].route if size else NOWHERE
            if size:
                self.partitions.append(members[-1])
                hub.members.append(members[-1])
        for done, segments in enumerate(self._stream(partial(_shuffle, job, _column_before(job, hub), firsts), chunks)):
            for member, segment in zip(members, segments, strict=True):
                if len(segment):
                    member.segments.append(segment)
            if hub.route == ROOT:
                self._report(done / len(chunks))
        hub.segments = []
        for member in hub.members:
            if member.is_hub and len(member.context) < job.order - 1 and member.context[0] != BOS:
                chunks = list(member.chunks(job))
                counted = self._stream(partial(word_counts, job, _column_before(job, member)), chunks)
                self._divide(member, chunks, sum(counted, np.zeros_like(counts)))


def _column_before(job: TaskConfig, hub: Partition) -> int:
    """The column of a row that holds the word before the hub's context."""
    return job.order - 2 - len(hub.context)
