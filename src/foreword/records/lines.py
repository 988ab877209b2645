"""Plain text, in which a row is a line."""

import copy
from collections.abc import Iterator, Sequence
from functools import cached_property
from typing import Any, Self

from foreword.errors import ForewordError, warn
from foreword.records.batch import Batch, SourceFile, Splice, Splices, Texts, spliced
from foreword.records.blocks import Block, Undecodable, bad_byte, strip_byte_order_marks
from foreword.records.tables.detection import refuse_table
from foreword.records.writer import Annotations, TextWriter, added_cells


class LineBatch(Batch):
    """Rows that are the lines of a block."""

    def __init__(self, name: str, block: Block) -> None:
        self.name = name
        self.block = block
        self.size = block.lines
        self.stored_bytes = len(block.utf8)

    @cached_property
    def lines(self) -> list[bytes]:
        """Each with its line end."""
        return self.block.utf8.splitlines(keepends=True)

    def stored_rows(self) -> list[bytes]:
        return self.lines

    def edited(self, splices: Splices) -> Self:
        clone = copy.copy(self)
        clone.lines = self.lines.copy()
        for row, own in splices.items():
            clone.lines[row] = self._edited_line(row, own).encode()
        clone.block = self.block._replace(utf8=b"".join(clone.lines))
        return clone

    def _edited_line(self, row: int, splices: Sequence[Splice]) -> str:
        return spliced(self.lines[row].decode(), splices)

    def place(self, row: int) -> str:
        return f"{self.name}:{self.block.first_line + row}"

    def line(self, row: int) -> str | None:
        """A line without its end, or None if it is blank."""
        try:
            return None if self.lines[row].isspace() else self.lines[row].decode().rstrip("\r\n")
        except UnicodeDecodeError as error:
            raise bad_byte(error, self.place(row)) from None


class PlainLines(LineBatch):
    """To `filter` each line is a record. To all else, the file is one document."""

    suffix = ".txt"
    is_running_text = True

    @classmethod
    def of(cls, name: str, utf8: bytes) -> Self:
        """From whole lines, each of which ends in a newline."""
        return cls(name, Block(1, utf8, utf8.count(b"\n")))

    def read(self) -> Texts:
        rows = [row for row, line in enumerate(self.lines) if not line.isspace()]
        try:
            return Texts(self.records(rows), rows, [])
        except UnicodeDecodeError:
            return Texts.row_by_row(self.size, self.line)

    def records(self, rows: Sequence[int]) -> list[Any]:
        lines = self.lines
        return [lines[row].rstrip(b"\r\n").decode() for row in rows]

    def has_field(self, name: str) -> bool:
        return False

    def aligned(self, skip_bad: bool) -> tuple[list[str], list[str]]:
        passage, faults = self.passage(skip_bad)
        return passage.split("\n")[:-1], faults

    def passage(self, skip_bad: bool) -> tuple[str, list[str]]:
        """The lines as one string, blank ones too, and the faults of those that were left out."""
        try:
            return strip_byte_order_marks(self.block.text(self.name)), []
        except Undecodable:
            if not skip_bad:
                raise
        found = Texts.row_by_row(self.size, lambda row: (self.line(row) or "") + "\n")
        return strip_byte_order_marks("".join(found.texts)), found.faults


def batches(file: SourceFile) -> Iterator[Batch]:
    if not file.wants_lines:
        refuse_table(file)
    if file.named_field and file.suffix != ".txt" and file.text.head.strip():
        warn(f"{file.name} is read as lines of text, since it starts with no JSON and no column {file.field!r}")
    return (PlainLines(file.name, block) for block in file.text.blocks(verbatim=file.whole))


class LineWriter(TextWriter):
    """Each line after its annotations, with a tab after each."""

    def write_rows(self, batch: Batch, rows: Sequence[int], added: Annotations) -> None:
        if not isinstance(batch, PlainLines):
            raise ForewordError(
                f"{batch.name} has records, and an earlier input has plain lines; end the output's name in .jsonl"
            )
        lines = [batch.lines[row] for row in rows]
        if added:
            scores = ("\t".join([*cells, ""]).encode() for cells in added_cells(added, len(rows)))
            lines = list(map(bytes.__add__, scores, lines))
        self.put_lines(lines)


WRITERS = {".txt": LineWriter}
