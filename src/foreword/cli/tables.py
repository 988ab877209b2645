"""Rows of results as TSV or CSV, on standard output or in a file."""

import codecs
import sys
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from typing import TextIO, cast

from foreword.errors import ForewordError
from foreword.records.tables.format import FormulaGuard, csv_text
from foreword.records.tables.reader import SUFFIXES
from foreword.runtime import files

CellRows = Iterable[Sequence[str]]


@contextmanager
def text_output(path: str) -> Iterator[TextIO]:
    """Open the file at `path` to write UTF-8 text, or yield standard output for `-`."""
    if path == files.STANDARD_STREAM:
        yield sys.stdout
        return
    with files.writing(path) as stream:
        yield cast(TextIO, codecs.getwriter("utf-8")(stream))  # it has no buffer to write after an interruption


@contextmanager
def table_output(path: str, *, for_spreadsheet: bool) -> Iterator[Callable[[CellRows], None]]:
    """Yield a function that writes rows. Cells are tab-separated as they are, unless a spreadsheet may open them."""
    suffix = files.plain_suffix(path)
    guard = FormulaGuard()
    if suffix in (".xlsx", ".xls", ".ods", ".parquet"):
        raise ForewordError(f"scores are not written as {suffix} files; end the name in .csv, which spreadsheets open")
    with text_output(path) as stream:

        def write(rows: CellRows) -> None:
            if for_spreadsheet or suffix in SUFFIXES:
                stream.write(csv_text((map(guard, row) for row in rows), SUFFIXES.get(suffix, ","), "\n"))
            else:
                stream.write("".join("\t".join(row) + "\n" for row in rows))
            stream.flush()

        yield write
    guard.report()
