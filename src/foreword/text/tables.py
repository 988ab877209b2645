"""Rows of cells, as people type them and as spreadsheets save them."""

import csv
import re
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from foreword.errors import ForewordError

SEPARATORS = "\t;|,"  # the likeliest to be meant comes first, since a cell may hold a later one
MAX_CELL_CHARACTERS = 100_000_000

_QUOTED = re.compile(r'"(?:[^"]++|"")*+"')


class Row(NamedTuple):
    line: int  # on which it starts
    cells: list[str]  # without the space around each, and without empty ones at the end


def _row(line: int, cells: list[str]) -> Row:
    cells = [cell.strip() for cell in cells]
    while cells and not cells[-1]:
        cells.pop()
    return Row(line, cells)


def _unquoted(cell: str) -> str:
    return cell[1:-1].replace('""', '"') if cell.startswith('"') and _QUOTED.fullmatch(cell) else cell


def split_line(line: str, separator: str) -> list[str]:
    """The cells of one line, for a look at it before the separator is known."""
    return _row(0, next(csv.reader([line[:10_000]], delimiter=separator, skipinitialspace=True), [])).cells


def rows_of(lines: Sequence[str], separator: str, name: str, *, skip: int = 0) -> Iterator[Row]:
    """The rows that are not empty, after `skip` lines.

    Programs write tab-separated text with its quotes as they come, so there a row is one line, and quotes are
    taken off only where a spreadsheet could have put them on.
    """
    rows = _tabbed(lines, skip) if separator == "\t" else _quoted(lines, separator, name, skip)
    return (row for row in rows if row.cells)


def _tabbed(lines: Sequence[str], skip: int) -> Iterator[Row]:
    for number, line in enumerate(lines[skip:], skip + 1):
        yield _row(number, [_unquoted(cell) for cell in line.split("\t")])


def _quoted(lines: Sequence[str], separator: str, name: str, skip: int) -> Iterator[Row]:
    csv.field_size_limit(max(csv.field_size_limit(), MAX_CELL_CHARACTERS))
    ended = (line.rstrip(" ") + "\n" for line in lines[skip:])
    reader, done = csv.reader(ended, delimiter=separator, skipinitialspace=True, strict=True), skip
    try:
        for cells in reader:
            yield _row(done + 1, cells)
            done = skip + reader.line_num
    except csv.Error as error:
        raise ForewordError(
            f"{name}:{done + 1}: the quotes of this row do not pair up ({error}); in a quoted cell, write each quote "
            "twice, or separate the cells with tabs"
        ) from None
