"""Cut one large file into spans of whole lines, which several processes can read at once."""

import codecs
import mmap
import re
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import pairwise
from pathlib import Path

from foreword.records.batch import Batch, SourceFile
from foreword.records.blocks import bytes_between
from foreword.records.formats import batches_in
from foreword.records.json_records import JsonLines
from foreword.records.lines import PlainLines
from foreword.records.parts import FilePart, Part
from foreword.runtime import files

_LINE_END = re.compile(rb"\n")
_EMPTY_LINE = re.compile(rb"\n\r?\n")
_SEARCHED_BYTES = 1 << 20  # for each cut


@dataclass
class FileSpan(Part):
    """The rows between two offsets of a file. Its format is told from the file's start, as for the whole."""

    file: FilePart
    begin: int
    end: int
    first_line: int = 1  # for messages

    def __post_init__(self) -> None:
        self.name = self.file.name

    @property
    def stored_bytes(self) -> int:
        return self.end - self.begin

    def batches(self, *, whole: bool = False) -> Iterator[Batch]:
        source = _source(self.file, whole)
        source.text.narrow(self.begin, self.end, self.first_line)
        return batches_in(source)

    def count_lines(self) -> int:
        """Its line ends: LF, CRLF and CR."""
        lines = 0
        last_byte = b""
        for chunk in bytes_between(self.file.path, self.begin, self.end):
            lines += chunk.count(b"\n")
            if b"\r" in chunk or last_byte == b"\r":
                lines += chunk.count(b"\r") - (last_byte + chunk).count(b"\r\n")
            last_byte = chunk[-1:]
        return lines


def _source(file: FilePart, whole: bool) -> SourceFile:
    return SourceFile(file.path, file.name, file.encoding, file.named_field, whole)


def spans_of(file: FilePart, size: int, *, by_lines: bool) -> list[FileSpan]:
    """A local file in spans of about `size` bytes; or none, unless it is uncompressed UTF-8 with a row on each line.

    Unless it is read `by_lines`, running text is cut only after an empty line, over which no sentence runs.
    """
    source = _source(file, whole=False)
    first = next(batches_in(source), None)
    if first is None or type(first) not in (PlainLines, JsonLines) or codecs.lookup(file.encoding).name != "utf-8":
        return []
    if not source.text.head.startswith(files.head_of(file.path)[:64].removeprefix(codecs.BOM_UTF8)):  # it is compressed
        return []
    boundary = _EMPTY_LINE if first.is_running_text and not by_lines else _LINE_END
    with Path(file.path).open("rb") as stream, mmap.mmap(stream.fileno(), 0, access=mmap.ACCESS_READ) as content:
        targets = range(size, len(content), size)
        cuts = {found.end() for at in targets if (found := boundary.search(content, at, at + _SEARCHED_BYTES))}
        return [FileSpan(file, begin, end) for begin, end in pairwise(sorted({0, *cuts, len(content)}))]
