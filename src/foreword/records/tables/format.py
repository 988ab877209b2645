"""CSV and TSV as a format of records, read a row at a time."""

import copy
import csv
import io
import math
import re
from collections.abc import Iterable, Iterator, Sequence
from functools import partial
from itertools import zip_longest
from typing import Any, Self

from foreword.errors import ForewordError, warn
from foreword.records import blocks
from foreword.records.batch import Batch, SourceFile, Splice, Splices, Texts, missing, spliced
from foreword.records.json_records import as_json, plain_value
from foreword.records.tables import reader
from foreword.records.tables.detection import layout_of, opening_lines
from foreword.records.tables.reader import SEPARATORS, SUFFIXES, Header, Row
from foreword.records.writer import Annotations, Output, TextWriter, added_cells, annotated_dicts

_OPENING_BYTES = 1 << 16
_FORMULA = re.compile(r"\s*(?:[=@]|[-+](?![\d.,]+(?:[eE][-+]?\d+)?%?\Z|inf\Z).*\w)", re.DOTALL)


class TableRows(Batch):
    def __init__(self, name: str, header: Header, stored_header: str, column: int, rows: list[Row]) -> None:
        self.name = name
        self.suffix = ".tsv" if header.separator == "\t" else ".csv"
        self.header = header
        self.stored_header = stored_header
        self.rows = rows
        self.size = len(rows)
        self.stored_bytes = sum(len(row.stored) for row in rows)
        self._column = column  # the text's

    def read(self) -> Texts:
        return Texts.row_by_row(self.size, self._text)

    def _text(self, index: int) -> str | None:
        row = self.rows[index]
        if not row.stored.isascii():
            _check_utf8(row.stored, self.name, row.line)
        if not self.header.holds_data(row, self._column, self.name):
            return None
        if len(row.cells) <= self._column:
            column = self.header.names[self._column]
            raise ForewordError(f"{self.name}:{row.line}: the row ends before the column {column!r}")
        return row.cells[self._column]

    def records(self, rows: Sequence[int]) -> list[Any]:
        names = self.header.names
        if len(set(names[: self.header.width])) < self.header.width:
            raise ForewordError(f"{self.name} has two columns of one name, and a record cannot; rename one")
        return [dict(zip_longest(names, self.rows[row].cells[: len(names)], fillvalue="")) for row in rows]

    def has_field(self, name: str) -> bool:
        return name in self.header.names

    def stored_rows(self) -> list[bytes]:
        return [row.stored.encode(errors="surrogateescape") for row in self.rows]

    def edited(self, splices: Splices) -> Self:
        clone = copy.copy(self)
        clone.rows = [self._edited(row, splices[at]) if at in splices else row for at, row in enumerate(self.rows)]
        return clone

    def _edited(self, row: Row, splices: Sequence[Splice]) -> Row:
        """The cell gets quotes only if it gains a separator."""
        separator = self.header.separator
        cells = row.cells.copy()
        old = cells[self._column]
        cells[self._column] = new = spliced(old, splices)
        start = end = first = 0
        for cell in row.cells[: self._column + 1]:
            if start >= 0:
                start, end = _stored_cell(row.stored, cell, first)
                first = row.stored.find(separator, end) + 1
        needs_quotes = end - start > len(old) or (separator in new and separator not in old)
        stored = row.stored[:start] + (_quoted(new) if needs_quotes else new) + row.stored[end:]
        if start < 0:
            stored = csv_text([cells], separator).removesuffix("\r\n") + row.stored[len(row.stored.rstrip("\r\n")) :]
        return row._replace(cells=cells, stored=stored)


def _quoted(cell: str) -> str:
    return '"' + cell.replace('"', '""') + '"'


def _stored_cell(stored: str, cell: str, first: int) -> tuple[int, int]:
    """Where a cell starts and ends, with any quotes, from `first` on. The start is -1 if reading has tidied it."""
    after_spaces = len(stored) - len(stored[first:].lstrip(" \ufeff"))
    if stored.startswith(_quoted(cell), after_spaces):
        return after_spaces, after_spaces + len(_quoted(cell))
    start = stored.find(cell, first)
    return start, start + len(cell)


def _check_utf8(stored: str, name: str, line: int) -> None:
    """Raise if a row, which was decoded leniently, had a byte that is not UTF-8."""
    blocks.Block(line, stored.encode(errors="surrogateescape"), 1).text(name)


def _find_header(file: SourceFile) -> Header | None:
    """The header that has the field. In a table with no header, the field is a column's number."""
    layout = layout_of(opening_lines(file), file.suffix)
    if layout and not layout.has_header:
        numbered = Header.numbered(layout.separator, layout.width)
        if file.field in numbered.names:
            return numbered
    head = [line.decode(errors="replace") for line in file.text.head[:_OPENING_BYTES].splitlines()]
    header = reader.find_header(head, file.name, [file.field], separators=SUFFIXES.get(file.suffix, "") + SEPARATORS)
    if header is None or (len(header.names) == 1 and file.suffix not in SUFFIXES):
        return None
    if header.line == reader.opening(head)[0][0]:
        return header
    # Prose may have the field's name on a later line too, so a title counts only above what is clearly a table.
    is_table = file.suffix in SUFFIXES or layout_of(filter(str.strip, head[header.line - 1 :]))
    return header if is_table and (len(header.names) > 1 or file.named_field) else None


def claims(file: SourceFile) -> bool:
    """Whether it has the column. A file with no such suffix is looked at only if a field is named."""
    if file.wants_lines or not (file.suffix in SUFFIXES or file.named_field):
        return False
    if _find_header(file):
        return True
    if file.suffix in SUFFIXES and file.named_field and (lines := opening_lines(file)):
        names = max((reader.split_line(lines[0], separator) for separator in SEPARATORS), key=len)
        raise ForewordError(f"{file.name}:1: {missing(file.field, names, 'the header has no column')}")
    return False


def batches(file: SourceFile) -> Iterator[Batch]:
    """The last batch may be empty, since a copy needs the header."""
    header = _find_header(file)
    assert header is not None
    column = header.column(file.field, file.name)
    stored = (line for block in file.text.blocks(verbatim=True) for line in block.utf8.splitlines(keepends=True))
    lines = (line.decode(errors="surrogateescape") for line in stored)
    stored_header = reader.skip_title(lines, header, file.name)
    _check_utf8(stored_header, file.name, header.line)
    for rows in blocks.in_blocks(reader.read_rows(lines, header), lambda row: len(row.stored)):
        yield TableRows(file.name, header, stored_header, column, rows)


class FormulaGuard:
    """Puts an apostrophe before each cell that a spreadsheet would run. Numbers and lone dashes need none."""

    escaped = 0

    def __call__(self, cell: str) -> str:
        if not _FORMULA.match(cell):
            return cell
        self.escaped += 1
        return "'" + cell

    def report(self) -> None:
        if self.escaped:
            warn(
                f"{self.escaped:,} cells got an apostrophe before them, "
                "so that a spreadsheet does not run them as formulas"
            )


def cell_text(value: Any, source: str) -> str:
    """A record's value as a cell. A missing one is empty."""
    value = plain_value(value)
    if value is None or isinstance(value, float):
        return "" if value is None or math.isnan(value) else str(value)
    return value if isinstance(value, str) else as_json(value, source)


def csv_text(rows: Iterable[Iterable[str]], separator: str, line_end: str = "\r\n") -> str:
    text = io.StringIO()
    csv.writer(text, delimiter=separator, lineterminator=line_end).writerows(rows)
    return text.getvalue()


class TableWriter(TextWriter):
    """The first input sets the columns and, if it is of this format, the separator."""

    def __init__(self, suffix: str, output: Output) -> None:
        super().__init__(output)
        self._suffix = suffix
        self._separator = SUFFIXES[suffix]
        self._columns: list[str] = []
        self._guard = FormulaGuard()

    def write_rows(self, batch: Batch, rows: Sequence[int], added: Annotations) -> None:
        if isinstance(batch, TableRows) and batch.suffix == self._suffix:
            columns = [*batch.header.names, *added]
            if not self._columns:
                self._separator = batch.header.separator
                self._columns = columns
                if batch.header.line:
                    self.put_lines([self._extended(Row(0, batch.header.names, batch.stored_header), list(added))])
            if (batch.header.separator, columns) == (self._separator, self._columns):
                pairs = zip(rows, added_cells(added, len(rows)), strict=True)
                self.put_lines([self._extended(batch.rows[row], cells) for row, cells in pairs])
                return
        records = annotated_dicts(batch, rows, added)
        if not self._columns and (shown := records or batch.dicts(batch.read().rows[:1])):
            self._columns = [*dict.fromkeys(name for record in shown for name in record if name not in added), *added]
            self._put_values([self._columns], batch.name)
        if strays := {name for record in records for name in record}.difference(self._columns):
            raise ForewordError(
                f"{batch.name} has the field {min(strays, key=str)!r}, which the first records lack, so "
                f"{self.output.name} has no column for it; end the output's name in .jsonl or .parquet"
            )
        self._put_values([[record.get(name) for name in self._columns] for record in records], batch.name)

    def _extended(self, row: Row, added: Sequence[str]) -> bytes:
        """A row as it is stored, with the added cells."""
        if not added:
            return row.stored.encode()
        bare = row.stored.rstrip("\r\n")
        line_end = row.stored[len(bare) :]
        width = len(self._columns) - len(added)
        cells = list(map(self._guard, added))
        if len(row.cells) == width > 1:
            cells = ["", *cells]
        else:  # it is written anew, so that the added cells land in their columns
            cells = (row.cells + [""] * width)[:width] + cells
            bare = ""
        return (bare + csv_text([cells], self._separator).removesuffix("\r\n") + line_end).encode()

    def _put_values(self, rows: Sequence[Sequence[Any]], source: str) -> None:
        text = csv_text(([self._cell(value, source) for value in row] for row in rows), self._separator)
        self.put_lines([text.encode(errors="backslashreplace")])

    def _cell(self, value: Any, source: str) -> str:
        value = value if isinstance(value, str) else plain_value(value)
        return self._guard(value) if isinstance(value, str) else cell_text(value, source)

    def finish(self) -> None:
        self._guard.report()


WRITERS = {suffix: partial(TableWriter, suffix) for suffix in SUFFIXES}
