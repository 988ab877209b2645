"""Filtering from start to end: score the records, select, and write them in their order."""

import codecs
import sys
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import compress
from pathlib import Path
from typing import NamedTuple

import numpy as np

from foreword.errors import ForewordError, warn
from foreword.model.backend import Backend
from foreword.runtime import files, progress, threads
from foreword.runtime.arrays import Doubles
from foreword.runtime.cluster import Cluster
from foreword.runtime.disk import DiskArray, Scratch, pieces
from foreword.uses.filter.records import Batch, read_batches
from foreword.uses.filter.scorer import FIELDS, Scorer
from foreword.uses.filter.selection import Selection, best_share, under_limits
from foreword.uses.filter.settings import FilterSettings

_FAULTS_SHOWN = 10


class _Source(NamedTuple):
    path: str
    name: str  # under which the user knows it

    def batches(self, settings: FilterSettings, stage: str) -> Iterator[Batch]:
        done = 0
        with progress.bar(f"{stage} {self.name}", files.plain_size(self.path), shown=not sys.stdout.isatty()) as report:
            for batch in read_batches(self.path, self.name, settings):
                yield batch
                done += sum(map(len, batch.lines))
                report(done)

    def rereadable(self, folder: Path) -> "_Source":
        """This source in a form that can be read twice. A pipe is copied into the folder."""
        if Path(self.path).is_file():
            return self
        copy = DiskArray.of(folder, np.zeros(0, np.uint8))
        for chunk in files.read_chunks(self.path, 1 << 20):
            copy = copy.extended(np.frombuffer(chunk, np.uint8))
        return self._replace(path=copy.path)


@dataclass
class Faults:
    count: int = 0
    first: tuple[str, ...] = ()

    def add(self, messages: Sequence[str], count: int) -> None:
        self.count += count
        self.first = (*self.first, *messages)[:_FAULTS_SHOWN]


def _score_batch(scorer: Scorer, batch: Batch) -> tuple[Batch, Doubles, list[str]]:
    """The batch; a row of values for each line, with NaN for a blank or bad one; and the fault of each bad one."""
    texts = {}
    faults = []
    for index in range(len(batch.lines)):
        try:
            if (text := batch.text_of(index)) is not None:
                texts[index] = text
        except ForewordError as error:
            if not scorer.settings.skip_bad:
                raise ForewordError(f"{error} (--skip-bad leaves such records out)") from None
            faults.append(str(error))
    scores = scorer(list(texts.values()))
    values = np.full((len(batch.lines), scores.shape[1]), np.nan)
    values[list(texts)] = scores
    return batch, values, faults


def _scored(scorer: Scorer, source: _Source, faults: Faults) -> Iterator[tuple[Batch, Doubles]]:
    batches = source.batches(scorer.settings, "Scoring")
    for batch, values, found in threads.stream(partial(_score_batch, scorer), batches):
        faults.add(found, len(found))
        yield batch, values


def _spill(scorer: Callable[[], Scorer], folder: Path, source: _Source) -> tuple[DiskArray, Faults]:
    """Score a file into a temporary one, with a row of values for each line."""
    spilled = DiskArray.of(folder, np.zeros(0))
    faults = Faults()
    for _, values in _scored(scorer(), source, faults):
        spilled = spilled.extended(values)
    return spilled, faults


class Filtering:
    def __init__(self, models: Sequence[Backend], settings: FilterSettings) -> None:
        self._models = models
        self._settings = settings
        self._scorer = Scorer(models, settings)
        self.records = self.kept = 0
        self.faults = Faults()

    def run(self, paths: Sequence[str], output: str, cluster: Cluster | None) -> None:
        """Filter in one pass; or, for --keep or a cluster, by scoring all files first and then reading them again."""
        sources = [_Source(path, files.display_name(path)) for path in paths]
        with Scratch(self._settings.temp, output) as scratch:
            if cluster is None and self._settings.keep is None:
                scored = (pair for source in sources for pair in _scored(self._scorer, source, self.faults))
                self._write(scored, under_limits(self._settings), output)
            elif cluster is None:
                sources = [source.rereadable(scratch.folder) for source in sources]
                spill = partial(_spill, lambda: self._scorer, scratch.folder)
                self._copy(sources, list(map(spill, sources)), output)
            else:
                cluster.check_shared_folder(scratch.folder)
                sources = list(map(_Source, cluster.shared_files(paths), paths))
                models = [model.opener() for model in self._models]
                settings = self._settings  # a task that named `self` would take the models along
                spill = partial(_spill, lambda: Scorer([opened() for opened in models], settings), scratch.folder)
                self._copy(sources, list(cluster.stream(spill, sources)), output)
        for fault in self.faults.first:
            warn(f"skipped {fault}")

    def _copy(self, sources: list[_Source], spilled: list[tuple[DiskArray, Faults]], output: str) -> None:
        """Read the sources again, and write the records that their `spilled` scores select."""
        columns = len(self._models)
        share = self._settings.keep

        def all_values() -> Iterator[Doubles]:
            return (piece.reshape(-1, columns) for values, _ in spilled for piece in pieces(values))

        def with_values() -> Iterator[tuple[Batch, Doubles]]:
            for source, (values, faults) in zip(sources, spilled, strict=True):
                self.faults.add(faults.first, faults.count)
                for batch in source.batches(self._settings, "Copying"):
                    begin = (batch.first_line - 1) * columns
                    yield batch, values[begin : begin + len(batch.lines) * columns].reshape(-1, columns)

        self._write(
            with_values(), under_limits(self._settings) if share is None else best_share(share, all_values), output
        )

    def _write(self, scored: Iterable[tuple[Batch, Doubles]], select: Selection, output: str) -> None:
        encoder = codecs.getincrementalencoder(self._settings.encoding)()
        line_end = b""
        with files.writing(output) as stream:
            for batch, values in scored:
                kept = select(values)
                self.records += int(np.count_nonzero(~np.isnan(values[:, 0])))
                self.kept += int(np.count_nonzero(kept))
                lines: Iterable[bytes] = compress(batch.lines, kept.tolist())
                if self._settings.annotates:
                    rows = zip(np.flatnonzero(kept).tolist(), values[kept].tolist(), strict=True)
                    lines = (batch.annotated(at, dict(zip(FIELDS, row, strict=False))) for at, row in rows)
                if block := b"".join(lines):
                    stream.write(encoder.encode((line_end + block).decode()))
                    line_end = b"" if block.endswith((b"\n", b"\r")) else b"\n"  # a file's last line may have none
            if self.faults.count and not self.records:
                raise ForewordError(
                    f"none of the {self.faults.count:,} records can be read; the first is {self.faults.first[0]}"
                )
