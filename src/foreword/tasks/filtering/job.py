"""Filtering from start to end: score the records, select, and write them in their order."""

import codecs
import sys
import tempfile
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import compress
from pathlib import Path

import numpy as np

from foreword.errors import warn
from foreword.runtime import files, progress, threads
from foreword.runtime.arrays import Doubles
from foreword.tasks.filtering.records import Batch, read_batches
from foreword.tasks.filtering.scoring import FIELDS, Scorer, Scores
from foreword.tasks.filtering.selection import Selection, best_share, under_limits
from foreword.tasks.filtering.settings import FilterSettings

_FAULTS_SHOWN = 10
_ROWS_AT_ONCE = 1 << 18


@dataclass
class Tally:
    records: int = 0
    kept: int = 0
    bad: int = 0


class Filtering:
    def __init__(self, scorer: Scorer, settings: FilterSettings) -> None:
        self._scorer, self._settings, self._columns = scorer, settings, 1 + (settings.against is not None)
        self.tally = Tally()

    def run(self, paths: Sequence[str], output: str) -> None:
        sources = [(path, files.display_name(path)) for path in paths]
        if self._settings.keep is None:
            self._write(self._scored(sources), under_limits(self._settings), output)
            return
        with tempfile.TemporaryDirectory(prefix="foreword-") as folder:
            sources = [(_rereadable(path, Path(folder, str(at))), name) for at, (path, name) in enumerate(sources)]
            with (spilled := Path(folder, "scores")).open("wb") as file:
                file.writelines(values.data for _, values in self._scored(sources))
            selection = best_share(self._settings.keep, lambda: self._all_values(spilled))
            self._write(self._with_values(sources, spilled), selection, output)

    def _batches(self, sources: Sequence[tuple[str, str]], stage: str) -> Iterator[Batch]:
        for path, name in sources:
            done = 0
            with progress.bar(f"{stage} {name}", files.plain_size(path), shown=not sys.stdout.isatty()) as report:
                for batch in read_batches(path, name, self._settings):
                    yield batch
                    report(done := done + sum(map(len, batch.lines)))

    def _scored(self, sources: Sequence[tuple[str, str]]) -> Iterator[tuple[Batch, Doubles]]:
        def score(batch: Batch) -> tuple[Batch, Scores]:
            return batch, self._scorer(batch)

        for batch, (values, faults) in threads.stream(score, self._batches(sources, "Scoring")):
            for fault in faults[: max(0, _FAULTS_SHOWN - self.tally.bad)]:
                warn(f"skipped {fault}")
            self.tally.bad += len(faults)
            yield batch, values

    def _all_values(self, spilled: Path) -> Iterator[Doubles]:
        with spilled.open("rb") as file:
            while len(values := np.fromfile(file, count=_ROWS_AT_ONCE * self._columns)):
                yield values.reshape(-1, self._columns)

    def _with_values(self, sources: Sequence[tuple[str, str]], spilled: Path) -> Iterator[tuple[Batch, Doubles]]:
        with spilled.open("rb") as file:
            for batch in self._batches(sources, "Copying"):
                yield batch, np.fromfile(file, count=len(batch.lines) * self._columns).reshape(-1, self._columns)

    def _write(self, scored: Iterable[tuple[Batch, Doubles]], select: Selection, output: str) -> None:
        encoder, line_end = codecs.getincrementalencoder(self._settings.encoding)(), b""
        with files.writing(output) as stream:
            for batch, values in scored:
                kept = select(values)
                self.tally.records += int(np.count_nonzero(~np.isnan(values[:, 0])))
                self.tally.kept += int(np.count_nonzero(kept))
                lines: Iterable[bytes] = compress(batch.lines, kept.tolist())
                if self._settings.annotates:
                    rows = zip(np.flatnonzero(kept).tolist(), values[kept].tolist(), strict=True)
                    lines = (batch.annotated(at, dict(zip(FIELDS, row, strict=False))) for at, row in rows)
                if block := b"".join(lines):
                    stream.write(encoder.encode((line_end + block).decode()))
                    line_end = b"" if block.endswith((b"\n", b"\r")) else b"\n"  # a file's last line may have none


def _rereadable(path: str, spare: Path) -> str:
    """A pipe is copied to `spare`."""
    if Path(path).is_file():
        return path
    with spare.open("wb") as copy:
        copy.writelines(files.read_chunks(path, 1 << 20))
    return str(spare)
