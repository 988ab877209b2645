"""Filter into a folder, an output shard for each input shard, so that an interrupted run resumes.

A hidden folder there has a done marker for each finished step of each shard. It hashes the step's inputs and
outputs, and is valid only while both are unchanged.
"""

import copy
import json
import logging
import os
from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import xxhash

from foreword.records.batch import Faults
from foreword.records.parts import FilePart
from foreword.runtime import files
from foreword.runtime.disk import DiskArray, Scratch
from foreword.runtime.files import FilePath, leftovers
from foreword.uses.filter import job
from foreword.uses.filter.folder import OutputFolder
from foreword.uses.filter.job import FilterJob, FilterStats, SideOutputs
from foreword.uses.filter.judge import Judge
from foreword.uses.filter.selection import Selector, rows_in

_NO_EFFECT = ("threads", "temp", "rejects", "report", "against")  # the last is among the models
_SELECTING = ("max_perplexity", "min_perplexity", "max_difference", "min_probability", "keep", "buckets", "annotate")


class _DoneMarker(NamedTuple):
    path: Path
    inputs_key: str  # all that the step depends on
    outputs: list[Path]

    def _key(self) -> str:
        stamps = list(map(files.size_and_time, self.outputs))
        return xxhash.xxh3_128_hexdigest(ascii([self.inputs_key, stamps]).encode())

    def stats(self) -> FilterStats | None:
        """The step's statistics, if it is done."""
        with suppress(OSError, ValueError, TypeError):
            key, counts, (skipped, first), scores = json.loads(self.path.read_bytes())
            if key == self._key():
                return FilterStats(**counts, faults=Faults(skipped, tuple(first)), scores=Counter(dict(scores)))
        return None

    def write(self, stats: FilterStats) -> None:
        counts = {name: getattr(stats, name) for name in stats.COUNTS}
        content = [self._key(), counts, [*vars(stats.faults).values()], [*stats.scores.items()]]
        with files.writing_plain(self.path) as file:
            file.write(json.dumps(content).encode())


class _Shard(NamedTuple):
    part: FilePart
    stamp: str
    outputs: list[Path]  # one, or one for each bucket
    state: Path  # the start of the names of its files in the hidden folder


class _ShardTask(NamedTuple):
    part: FilePart
    marker: _DoneMarker
    select: Selector
    values: DiskArray | None  # if it has been scored


def _write_shard(open_judge: Callable[[], Judge], folder: OutputFolder, task: _ShardTask) -> FilterStats:
    judge = open_judge()
    stats = FilterStats()
    if task.values is None:
        batches = job.scored(judge, task.part.batches(whole=True), stats.faults)
    else:
        batches = job.with_values(judge, task.part, task.values)
    with folder.writing(task.marker.outputs, judge.settings.encoding) as writers:
        job.write(batches, judge, copy.deepcopy(task.select), writers, SideOutputs(), stats)
    with leftovers.already_cleared():
        task.marker.write(stats)
    return stats


class ShardedFilterJob:
    def __init__(self, filtering: FilterJob, folder: Path, models: str) -> None:
        """`models` tells these models from any others, and this release too."""
        self._filtering = filtering
        self._settings = filtering.judge.settings
        self._folder = OutputFolder(folder.absolute())
        self._models = models

    def run(
        self, parts: Sequence[FilePart], roots: Sequence[str], others: Iterable[FilePath], sides: SideOutputs
    ) -> FilterStats:
        """For `roots` and `others`, see `OutputFolder.for_run`."""
        folder, buckets = self._folder, self._settings.buckets
        with folder.for_run(parts, roots, others, buckets=buckets) as named:
            shards = [
                _Shard(part, files.stamp(part.path), folder.outputs(name, buckets=buckets), folder.state_of(name))
                for part, name in named
            ]
            if cluster := self._filtering.cluster:
                cluster.check_shared_folder(folder.state, "-o")
            total = FilterStats()
            all_values = self._scores(shards, total) if self._settings.ranks or any(sides) else []
            select = Selector.over(all_values, self._filtering.judge)
            self._write(self._tasks(shards, all_values, copy.deepcopy(select)), total)
            if any(sides):  # each is one file, so this machine reads all shards again
                batches = self._filtering.with_values(parts, all_values)
                job.write(batches, self._filtering.judge, select, [], sides, FilterStats())
        return total

    def _write(self, tasks: Sequence[_ShardTask], total: FilterStats) -> None:
        cluster = self._filtering.cluster
        remaining = []
        for task in tasks:
            if stats := task.marker.stats():
                total.add(stats)
            else:
                remaining.append(task)
        for path in (path for task in remaining for path in task.marker.outputs):
            files.check_writable(path)
        if done := len(tasks) - len(remaining):
            logging.getLogger("foreword").info("%s of %s shards are done already", f"{done:,}", f"{len(tasks):,}")
        judge = self._filtering.judge_on_worker if cluster else lambda: self._filtering.judge
        work = partial(_write_shard, judge, self._folder)
        for stats in cluster.stream(work, remaining) if cluster else map(work, remaining):
            total.add(stats)
        total.check_some_were_read()

    def _inputs_key(self, shard: _Shard, ignored: Sequence[str], *more: Any) -> str:
        options = {name: value for name, value in self._settings.as_dict().items() if name not in ignored}
        return repr([self._models, options, shard.stamp, *more])

    def _scores(self, shards: Sequence[_Shard], total: FilterStats) -> list[DiskArray]:
        """Each shard's values. They stay in the hidden folder, so another --keep needs no scoring either."""
        markers = [
            _DoneMarker(
                shard.state.with_suffix(".scored"),
                self._inputs_key(shard, _NO_EFFECT + _SELECTING, self._settings.ranks),
                [shard.state.with_suffix(".values")],
            )
            for shard in shards
        ]
        all_stats = [marker.stats() for marker in markers]
        remaining = [shard.part for shard, stats in zip(shards, all_stats, strict=True) if stats is None]
        with Scratch(os.fspath(self._folder.state)) as scratch, leftovers.already_cleared():
            spilled = self._filtering.spilled(remaining, scratch.folder)
            for marker, stats in zip(markers, all_stats, strict=True):
                if stats is None:
                    values, faults = next(spilled)
                    Path(values.path).replace(marker.outputs[0])
                    stats = FilterStats(faults=faults)
                    marker.write(stats)
                total.add(stats)
        paths = [marker.outputs[0] for marker in markers]
        return [DiskArray(os.fspath(path), np.dtype(float), 0, path.stat().st_size // 8) for path in paths]

    def _tasks(self, shards: Sequence[_Shard], all_values: list[DiskArray], select: Selector) -> list[_ShardTask]:
        """Give each shard the cut-off and its share of the ties, so that shards can be written independently."""
        judge = self._filtering.judge
        tasks = []
        for at, shard in enumerate(shards):
            key = self._inputs_key(shard, _NO_EFFECT, select, bool(all_values))
            marker = _DoneMarker(shard.state.with_suffix(".done"), key, shard.outputs)
            tasks.append(_ShardTask(shard.part, marker, copy.deepcopy(select), all_values[at] if all_values else None))
            for values in rows_in(all_values[at], judge.columns) if all_values else ():
                select(judge, values)
        return tasks
