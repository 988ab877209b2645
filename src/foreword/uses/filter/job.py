"""Filtering from start to end: score the records, select, and write them in their order."""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import ClassVar, NamedTuple

import numpy as np

from foreword.errors import ForewordError
from foreword.records.batch import Batch, Faults
from foreword.records.parts import Part
from foreword.records.writer import Annotations, Writer
from foreword.runtime import threads
from foreword.runtime.arrays import Doubles
from foreword.runtime.cluster import Cluster
from foreword.runtime.disk import DiskArray, Scratch
from foreword.uses.filter.judge import Judge
from foreword.uses.filter.report import Report
from foreword.uses.filter.selection import BUCKETS, Selector
from foreword.uses.filter.tally import Tally, tally_of
from foreword.uses.filter.units import Records

ScoredBatches = Iterable[tuple[Records, Doubles]]
"""Each batch's units, with a row of values for each: NaN for a blank or bad one."""


@dataclass
class FilterStats:
    COUNTS: ClassVar = ("records", "kept", "pieces", "kept_pieces")

    records: int = 0
    kept: int = 0
    pieces: int = 0  # of the records' texts: lines, or for `dedup` words
    kept_pieces: int = 0
    faults: Faults = field(default_factory=Faults)
    scores: Tally = field(default_factory=Counter)

    def add(self, later: "FilterStats") -> None:
        for name in self.COUNTS:
            setattr(self, name, getattr(self, name) + getattr(later, name))
        self.faults.add(later.faults)
        self.scores.update(later.scores)

    def check_some_were_read(self) -> None:
        if self.faults.count and not self.records:
            raise ForewordError(
                f"none of the {self.faults.count:,} records can be read; the first is {self.faults.first[0]}"
            )


class Target(NamedTuple):
    """An input, and where its records go."""

    part: Part
    open: Callable[[], AbstractContextManager[Writer]]


class SideOutputs(NamedTuple):
    rejects: Writer | None = None
    report: Report | None = None


def scored(judge: Judge, batches: Iterable[Batch], faults: Faults) -> ScoredBatches:
    for units, values, found in threads.stream(judge, batches):
        faults.note(found, judge.settings.skip_bad)
        yield units, values


def spill(open_judge: Callable[[], Judge], folder: Path, part: Part) -> tuple[DiskArray, Faults]:
    """Score a part into a new file in the folder."""
    judge = open_judge()
    spilled = DiskArray.empty(folder, np.float64)
    faults = Faults()
    # A line's neighbours are those in its batch, so lines are read in the batches in which they will be written.
    for _, values in scored(judge, part.batches(whole=judge.settings.lines), faults):
        spilled = spilled.extended(values)
    return spilled, faults


def with_values(judge: Judge, part: Part, values: DiskArray) -> ScoredBatches:
    """Read a part again, with the values that it was given."""
    begin = 0
    for units in map(judge.units, part.batches(whole=True)):
        end = begin + units.size * judge.columns
        if end > len(values):
            break
        yield units, values[begin:end].reshape(-1, judge.columns)
        begin = end
    else:
        if begin == len(values):
            return
    raise ForewordError(f"{part.name} changed while it was filtered; try again once it is written")


def write(
    batches: ScoredBatches,
    judge: Judge,
    select: Selector,
    writers: Sequence[Writer],
    sides: SideOutputs,
    stats: FilterStats,
) -> None:
    """Write what `select` keeps: to one writer, or each bucket to its own."""

    def annotations(values: Doubles) -> Annotations:
        return judge.scorer.annotations(values[:, :-1]) if judge.settings.annotates else {}

    for units, values in batches:
        buckets = select(judge, values)
        scores = judge.scores(values)
        stats.add(FilterStats(*units.counts(scores, buckets >= 0), scores=tally_of(scores)))
        for bucket, writer in enumerate(writers):
            chosen = buckets == bucket if len(writers) > 1 else buckets >= 0
            added = annotations(values[chosen])
            if judge.settings.buckets and len(writers) == 1:
                added["bucket"] = np.array(BUCKETS)[buckets[chosen]]
            units.write(writer, chosen, added)
        if sides.rejects:
            dropped = (buckets < 0) & ~np.isnan(values[:, 0])
            units.write(sides.rejects, dropped, annotations(values[dropped]), rejects=True)
        if sides.report:
            sides.report.add(units, values, buckets)


@dataclass
class FilterJob:
    judge: Judge
    judge_on_worker: Callable[[], Judge]  # which must not hold the models
    scratch: Scratch
    cluster: Cluster | None

    def spilled(self, parts: Iterable[Part], folder: Path) -> Iterator[tuple[DiskArray, Faults]]:
        """Score each part into a file in the folder, on the cluster if there is one."""
        if self.cluster is None:
            return map(partial(spill, lambda: self.judge, folder), parts)
        return self.cluster.stream(partial(spill, self.judge_on_worker, folder), parts)

    def write_to(self, parts: Sequence[Part], writer: Writer, sides: SideOutputs) -> FilterStats:
        """In one pass; or, to rank the records or on a cluster, by scoring all parts and then reading them again."""
        stats = FilterStats()
        if self.cluster is None and not self.judge.settings.ranks:
            batches = (batch for part in parts for batch in part.batches(whole=True))
            write(scored(self.judge, batches, stats.faults), self.judge, Selector(), [writer], sides, stats)
        else:
            if self.cluster:
                self.cluster.check_shared_folder(self.scratch.folder)
            parts = [part.rereadable(self.scratch.folder, whole=True) for part in parts]
            all_values = []
            for values, faults in self.spilled(parts, self.scratch.folder):
                all_values.append(values)
                stats.faults.add(faults)
            batches_again = self.with_values(parts, all_values)
            write(batches_again, self.judge, Selector.over(all_values, self.judge), [writer], sides, stats)
        stats.check_some_were_read()
        return stats

    def with_values(self, parts: Iterable[Part], all_values: Iterable[DiskArray]) -> ScoredBatches:
        return (pair for own in map(partial(with_values, self.judge), parts, all_values) for pair in own)
