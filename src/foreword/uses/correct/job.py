"""Correct a corpus, a batch at a time, and count its errors if there are references."""

from bisect import bisect_right
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import accumulate
from typing import Any

from foreword.errors import ForewordError
from foreword.records.batch import Batch, Faults
from foreword.records.blocks import read_lines
from foreword.records.columns import Column, read_columns
from foreword.records.parts import Part
from foreword.records.rewriting import Edited, kept_rows
from foreword.runtime import files
from foreword.uses.correct.correction import Corrected
from foreword.uses.correct.passages import FENCE, ends_in_fence
from foreword.uses.correct.paths import Change
from foreword.uses.word_errors import word_distance

_TYPED_NAMES = ("typed", "wrong", "input", "source", "original", "noisy")
_RIGHT_NAMES = ("right", "correct", "corrected", "reference", "target", "clean")
_TABLE_SUFFIXES = (".csv", ".tsv", ".json", ".jsonl", ".ndjson")


def read_pairs(path: str, encoding: str) -> tuple[list[str], list[str]]:
    """The typed texts of a table, and the right ones."""
    name = files.display_name(path)
    advice = "--tune takes a table with the columns typed and right"
    columns = Column(_TYPED_NAMES, advice, is_text=True), Column(_RIGHT_NAMES, advice, is_text=True)
    if not (rows := read_columns(list(read_lines(path, encoding)), name, *columns)):
        raise ForewordError(f"{name} has no pairs under a header; {advice}")
    return [typed or "" for _, (typed, _) in rows], [right or "" for _, (_, right) in rows]


def read_references(path: str, encoding: str, field: str) -> list[str]:
    """A table's column `right`, or else the `field`; or the lines of a text."""
    name = files.display_name(path)
    lines = list(read_lines(path, encoding))
    if files.plain_suffix(name) in _TABLE_SUFFIXES or "\t" in "".join(lines[:1]):
        column = Column((*_RIGHT_NAMES, field), "it has the right text", is_text=True)
        if (rows := read_columns(lines, name, column)) is not None:
            return [text or "" for _, (text,) in rows]
    return lines


@dataclass
class Tally:
    texts: int = 0
    changes: int = 0
    words: int = 0  # of the references
    errors_before: int = 0
    errors_after: int = 0


class CorrectingJob:
    """`report` is given the results of each batch: one for each line or record."""

    def __init__(
        self,
        correct: Callable[[Sequence[str]], list[Corrected]],
        references: Sequence[str] | None,
        report: Callable[[list[dict[str, Any]]], None] | None,
        *,
        skip_bad: bool,
    ) -> None:
        self._correct = correct
        self._references = references
        self._report = report
        self._skip_bad = skip_bad
        self._faults = Faults()
        self.tally = Tally()

    def edit(self, parts: Iterable[Part]) -> Iterator[Edited]:
        for part in parts:
            yield from self._edit(part)
        self._faults.report()
        if self._references and any(map(str.strip, self._references[self.tally.texts :])):
            raise self._mismatch(f"the input has {self.tally.texts:,}")

    def _edit(self, part: Part) -> Iterator[Edited]:
        opening = ""  # of a block of code that an earlier batch left open
        for batch in part.batches(whole=True):
            typed, rows, faults = batch.read()
            self._faults.note(faults, self._skip_bad)
            if batch.is_running_text:
                rows = kept_rows(batch)
                typed = batch.records(rows)
                text = opening + "\n".join(typed)
                results = _by_line(self._correct([text])[0].changes, typed, len(opening))
                opening = f"{FENCE}\n" * ends_in_fence(text)
            else:
                results = self._correct(typed)
            self._count(batch, typed, results)
            yield batch, {row: [one[:3] for one in own] for row, (_, own) in zip(rows, results, strict=True) if own}

    def _count(self, batch: Batch, typed: Sequence[str], results: Sequence[Corrected]) -> None:
        tally = self.tally
        first = tally.texts
        tally.texts += len(typed)
        tally.changes += sum(len(result.changes) for result in results)
        if self._references is None and not self._report:
            return
        rows = list(map(as_json_row, typed, results))
        if self._references is not None:
            right = self._references[first : tally.texts]
            if any(map(str.strip, typed[len(right) :])):
                raise self._mismatch(f"{batch.name} has more")
            for row, text, reference in zip(rows, typed, right, strict=False):
                before = word_distance(reference, text) if text != reference else 0
                after = word_distance(reference, row["text"]) if row["changes"] else before
                row |= {"errors_before": before, "errors_after": after}
                tally.words += len(reference.split())
                tally.errors_before += before
                tally.errors_after += after
        if self._report:
            self._report(rows)

    def _mismatch(self, cause: str) -> ForewordError:
        return ForewordError(
            f"--references has {len(self._references or ()):,} texts, and {cause}; give one for each line or record"
        )


def _by_line(changes: Sequence[Change], lines: Sequence[str], first: int) -> list[Corrected]:
    """`changes` are those of the lines as one text, in which they start at `first`."""
    starts = list(accumulate((len(line) + 1 for line in lines), initial=first))
    own: list[list[Change]] = [[] for _ in lines]
    for start, end, text, confidence in changes:
        line = bisect_right(starts, start) - 1
        own[line].append(Change(start - starts[line], end - starts[line], text, confidence))
    return list(map(Corrected.of, lines, own))


def as_json_row(typed: str, result: Corrected) -> dict[str, Any]:
    changes = [
        {"start": start, "end": end, "typed": typed[start:end], "text": text, "confidence": round(confidence, 4)}
        for start, end, text, confidence in result.changes
    ]
    return {"text": result.text, "changes": changes}
