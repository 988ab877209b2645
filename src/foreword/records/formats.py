"""The table of record formats. A new one is a module, and a row."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import NamedTuple

from foreword.errors import ForewordError, warn
from foreword.records import json_records, lines, parquet, wet
from foreword.records.batch import Batch, SourceFile
from foreword.records.tables import format as tables
from foreword.records.writer import Annotations, Output, Writer
from foreword.runtime import files
from foreword.runtime.disk import Scratch


class RecordFormat(NamedTuple):
    claims: Callable[[SourceFile], bool]  # whether a file is in this format
    batches: Callable[[SourceFile], Iterator[Batch]]
    writers: Mapping[str, Callable[[Output], Writer]]  # by suffix


RECORD_FORMATS = {
    "parquet": RecordFormat(parquet.claims, parquet.batches, parquet.WRITERS),
    "wet": RecordFormat(wet.claims, wet.batches, wet.WRITERS),
    "json": RecordFormat(json_records.claims, json_records.batches, json_records.WRITERS),
    "table": RecordFormat(tables.claims, tables.batches, tables.WRITERS),
    "lines": RecordFormat(lambda file: True, lines.batches, lines.WRITERS),
}
_NOT_WRITTEN = (".arrow", ".feather", ".orc", ".avro", ".xlsx", ".xls", ".ods")


def batches_in(file: SourceFile) -> Iterator[Batch]:
    """Read a file with the first row that claims it. Plain text comes last, and takes what no other does."""
    return next(row for row in RECORD_FORMATS.values() if row.claims(file)).batches(file)


def can_copy(batch: Batch, name: str) -> bool:
    """Whether a copy of the text of the batch's file would be in the format that an output's name asks for."""
    suffix = files.plain_suffix(name)
    names_format = suffix in _NOT_WRITTEN or any(suffix in row.writers for row in RECORD_FORMATS.values())
    is_same = not names_format or suffix in (batch.suffix, files.plain_suffix(batch.name))
    return is_same and not wet.compresses_records(name)


@contextmanager
def writing(name: str, encoding: str, scratch: Scratch) -> Iterator[Writer]:
    """A writer whose file appears, whole, when the block ends without an error."""
    suffix = files.plain_suffix(name)
    if suffix in _NOT_WRITTEN or (suffix in parquet.WRITERS and not name.lower().endswith(suffix)):
        raise ForewordError(f"Foreword does not write files such as {name}; end the name in .parquet, .jsonl or .csv")
    with (files.writing_plain if wet.compresses_records(name) else files.writing)(name) as stream:
        writer = _LazyWriter(Output(stream, name, encoding, scratch))
        yield writer
        writer.finish()


class _LazyWriter(Writer):
    """Chooses the format once it has seen the first batch."""

    def __init__(self, output: Output) -> None:
        self._output = output
        self._suffix = files.plain_suffix(output.name)
        self._writers = {suffix: writer for row in RECORD_FORMATS.values() for suffix, writer in row.writers.items()}
        self._writer: Writer | None = None

    def _format_for(self, first: Batch) -> str:
        """The output's suffix decides. One that names no format leaves that of the first input."""
        name = self._output.name
        is_named_alike = self._suffix == files.plain_suffix(first.name) and not files.is_stream(name)
        is_usual_name = (self._suffix, first.suffix) in ((".json", ".jsonl"), (".tsv", ".txt"))
        if first.suffix and (is_named_alike or is_usual_name):
            return first.suffix
        if self._suffix in self._writers and self._suffix != ".txt":
            return self._suffix
        if first.suffix not in ("", ".parquet"):
            if self._suffix == ".txt" and not first.is_running_text:
                warn(f"{name} holds whole records, as {first.name} does, and not just their text")
            return first.suffix
        if files.is_stream(name):
            return ".jsonl"
        raise ForewordError(f"the name {name} gives no format; end it in .parquet, .jsonl, .csv or .tsv")

    def write_rows(self, batch: Batch, rows: Sequence[int], added: Annotations) -> None:
        self._writer = self._writer or self._writers[self._format_for(batch)](self._output)
        self._writer.write_rows(batch, rows, added)

    def writes_plain_text(self, batch: Batch) -> bool:
        return isinstance(self._writer, lines.LineWriter) if self._writer else self._format_for(batch) in lines.WRITERS

    def finish(self) -> None:
        (self._writer or self._writers.get(self._suffix, lines.LineWriter)(self._output)).finish()
