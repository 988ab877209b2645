"""Contamination: find the documents that share passages with a test set or a model's text, and copy the others."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass, field
from typing import Any

from foreword.errors import ForewordError
from foreword.model.phrases import Overlap
from foreword.records.batch import Faults
from foreword.records.documents import Documents, Rows
from foreword.records.parts import Part
from foreword.records.writer import Writer
from foreword.runtime import threads
from foreword.text.corpus import Corpus

_COLUMNS = ("source", "row", "tokens", "covered", "longest", "found_source", "found_row", "text")


@dataclass
class OverlapTotals:
    documents: int = 0
    overlapping: int = 0  # those with a match that is long enough, or that is a whole document
    too_short: int = 0  # the others that have fewer tokens than such a match
    tokens: int = 0
    covered: int = 0
    faults: Faults = field(default_factory=Faults)

    @property
    def covered_share(self) -> float:
        return self.covered / max(1, self.tokens)

    def add(self, overlap: Overlap, length: int) -> None:
        self.documents += 1
        self.overlapping += overlap.covered > 0
        self.too_short += overlap.tokens < length and not overlap.covered
        self.tokens += overlap.tokens
        self.covered += overlap.covered


@dataclass
class OverlapSearch:
    overlaps: Callable[[Sequence[str]], list[Overlap]]
    read: Callable[..., Iterator[Rows]]  # a part's documents; it takes `whole`
    length: int
    corpus: Corpus
    note: Callable[[dict[str, Any], bool], None]  # gets each document's row, and whether it overlaps

    def run(self, targets: Iterable[tuple[Part, AbstractContextManager[Writer | None]]]) -> OverlapTotals:
        """The documents of each part that do not overlap go to its writer, if it has one."""
        totals = OverlapTotals()
        for part, opened in targets:
            with opened as writer:
                self._search_part(part, writer, totals)
        totals.faults.report()
        if not totals.documents:
            raise ForewordError(f"{self.corpus.name} holds no documents: it is empty, or all its rows are blank or bad")
        return totals

    def _search_part(self, part: Part, writer: Writer | None, totals: OverlapTotals) -> None:
        def search(rows: Rows) -> tuple[Rows, Documents, list[Overlap]]:
            documents = rows.documents()
            return rows, documents, self.overlaps(documents.texts)

        for rows, documents, overlaps in threads.stream(search, self.read(part, whole=writer is not None)):
            totals.faults.note(documents.faults, self.corpus.settings.skip_bad)
            if writer:
                is_clean = (not overlap.covered for overlap in overlaps)
                writer.write(rows.batch, rows.to_write(documents, is_clean, writer), {})
            for row, overlap in zip(documents.firsts, overlaps, strict=True):
                totals.add(overlap, self.length)
                self.note(_columns(rows.batch.name, rows.first + row, overlap), overlap.covered > 0)


def _columns(source: str, row: int, overlap: Overlap) -> dict[str, Any]:
    tokens, covered, longest, match = overlap
    place = (match.source, match.row, match.text.strip(" ")) if match else (None, None, None)
    return dict(zip(_COLUMNS, (source, row, tokens, round(covered / max(1, tokens), 4), longest, *place), strict=True))
