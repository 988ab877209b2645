"""What is judged, and then kept or dropped: the records of a batch, or the lines of their texts."""

import re
from collections.abc import Iterator, Sequence
from itertools import pairwise

import numpy as np

from foreword.jit.kernels import HASH_MIX
from foreword.records.batch import Batch, Splice, Texts
from foreword.records.documents import with_empty_lines
from foreword.records.lines import PlainLines
from foreword.records.writer import Annotations, Writer
from foreword.runtime.arrays import Doubles, Ints, Mask
from foreword.uses.filter.scorers import RecordScorer

_LINE = re.compile(r"[^\r\n]+")
_NEIGHBOURS = 6  # on each side
_DECAY = 1 / 3  # of a neighbour's weight with each line. It was chosen by cross-validation, as in docs/benchmarks.md


class Records:
    """A unit for each row of the batch, though a blank or bad row has no text."""

    def __init__(self, batch: Batch) -> None:
        self.batch = batch
        self.size = batch.size

    def read(self) -> Texts:
        return self.batch.read()

    def in_context(self, scorer: RecordScorer, values: Doubles) -> Doubles:
        """The values by which the units are judged, from those that the scorer gave to each alone."""
        return values

    def came_before(self, hashes: Ints) -> Mask:
        """Which units, by the hashes of their texts, repeat an earlier one of their document."""
        return np.zeros(len(hashes), bool)

    def counts(self, scores: Doubles, kept: Mask) -> tuple[int, int, int, int]:
        """How many records were read and kept, and how many lines."""
        return int(np.count_nonzero(~np.isnan(scores))), int(kept.sum()), 0, 0

    def write(self, writer: Writer, chosen: Mask, added: Annotations, *, rejects: bool = False) -> None:
        writer.write(self.batch, np.flatnonzero(chosen).tolist(), added)


class Lines(Records):
    """A unit for each line that is not blank."""

    def __init__(self, batch: Batch) -> None:
        self.batch = batch
        self._texts, self._rows, self._faults = batch.read()
        self._lines = [[line for line in _LINE.finditer(text) if not line[0].isspace()] for text in self._texts]
        self.record_of: Ints = np.repeat(np.arange(len(self._texts)), np.array(list(map(len, self._lines)), np.int64))
        self.size = len(self.record_of)
        self.document_of = np.zeros_like(self.record_of) if batch.is_running_text else self.record_of

    def read(self) -> Texts:
        return Texts([line[0] for own in self._lines for line in own], range(self.size), self._faults)

    def in_context(self, scorer: RecordScorer, values: Doubles) -> Doubles:
        return scorer.averaged(values, self._with_neighbours)

    def came_before(self, hashes: Ints) -> Mask:
        from foreword.uses.repeats.passages import first_occurrences

        return first_occurrences(hashes + HASH_MIX * self.document_of) < np.arange(self.size)

    def counts(self, scores: Doubles, kept: Mask) -> tuple[int, int, int, int]:
        return len(self._texts), len(np.unique(self.record_of[kept])), self.size, int(kept.sum())

    def _with_neighbours(self, values: Doubles) -> Doubles:
        """Each value's weighted mean with those around it in its document, which together weigh about as much as it.

        An infinite value stays so, and does not count for the others.
        """
        is_finite = np.isfinite(values)
        own = np.stack([np.where(is_finite, values, 0), is_finite])  # a row of values, and one of weights
        sums = own.copy()
        for distance in range(1, _NEIGHBOURS + 1):
            weights = _DECAY**distance * (self.document_of[distance:] == self.document_of[:-distance])
            sums[:, distance:] += weights * own[:, :-distance]
            sums[:, :-distance] += weights * own[:, distance:]
        means: Doubles = np.divide(sums[0], sums[1], out=values.copy(), where=is_finite)
        return means

    def write(self, writer: Writer, chosen: Mask, added: Annotations, *, rejects: bool = False) -> None:
        """Write each record that has a chosen line, with only those. One with no lines is among the rejects."""
        rows = []
        splices = {}
        flags = iter(chosen.tolist())
        for row, text, lines in zip(self._rows, self._texts, self._lines, strict=True):
            kept = [at for at in range(len(lines)) if next(flags)]
            if kept or (rejects and not lines):
                rows.append(row)
            if 0 < len(kept) < len(lines):
                splices[row] = list(_splices(text, lines, kept))
        if isinstance(self.batch, PlainLines):
            rows = with_empty_lines(self.batch, rows, writer, goes_on=self.batch.block.first_line > 1)
        writer.write(self.batch.edited(splices) if splices else self.batch, rows, added)


def _splices(text: str, lines: Sequence[re.Match[str]], kept: Sequence[int]) -> Iterator[Splice]:
    """Cut all but the kept lines. Where a cut held the end of a paragraph, an empty line stays."""
    if kept[0] > 0:
        yield 0, lines[kept[0]].start(), ""
    for before, after in pairwise(kept):
        if after > before + 1:
            gaps = (text[one.end() : other.start()] for one, other in pairwise(lines[before : after + 1]))
            yield lines[before].end(), lines[after].start(), max(gaps, key=len)
    if kept[-1] < len(lines) - 1:
        yield lines[kept[-1]].end(), lines[-1].end(), ""
