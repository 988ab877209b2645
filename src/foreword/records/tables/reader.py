"""Rows of cells, as people type them and as spreadsheets save them."""

import csv
import re
import unicodedata
from collections import deque
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from itertools import islice, product
from typing import NamedTuple

from foreword.errors import ForewordError, warn
from foreword.records.blocks import strip_byte_order_marks

SEPARATORS = "\t;|,"  # the likeliest to be meant comes first, since a cell may hold a later one
SUFFIXES = {".csv": ",", ".tsv": "\t"}
WHITE_SPACE = " "  # as a separator, it stands for any run of ASCII white space
MAX_CELL_CHARACTERS = 100_000_000

_OPENING_LINES = 20
_MOST_FULL_TITLES = 2  # rows above a header that have as many cells as it has
_QUOTED = re.compile(r'"(?:[^"]++|"")++"')
_TOKEN = re.compile(r"\S+", re.ASCII)


class Row(NamedTuple):
    line: int  # the line on which the row starts
    cells: list[str]
    stored: str = ""  # as the file has it, with its line end
    fault: str = ""  # why it cannot be split


@dataclass
class Header:
    line: int  # 0 if the file has none
    separator: str
    names: list[str]

    @classmethod
    def numbered(cls, separator: str, width: int) -> "Header":
        """For a table with no header, whose columns go by their numbers."""
        return cls(0, separator, [str(number) for number in range(1, width + 1)])

    @cached_property
    def width(self) -> int:
        return len(trimmed(self.names))

    @cached_property
    def _plain_names(self) -> list[str]:
        return list(map(_plain_name, trimmed(self.names)))

    def column(self, column: str, name: str) -> int:
        """The index of a column, which the file `name` must have just once."""
        at = find_column(self.names, [column])
        if at is None or find_column(self.names[at + 1 :], [column]) is not None:
            raise ForewordError(
                f"{name}:{self.line}: the header must have the column {column!r} just once; "
                f"it has {', '.join(self.names):.200}"
            )
        return at

    def is_repeated_in(self, row: Row, name: str) -> bool:
        """Whether the row is this header again, as where files were joined. Raises if its columns are reordered."""
        if not self.line or _plain_name(row.cells[0]) not in self._plain_names:
            return False
        own = list(map(_plain_name, trimmed(row.cells)))
        if own != self._plain_names and sorted(own) == sorted(self._plain_names):
            raise ForewordError(
                f"{name}:{row.line}: the header comes again with its columns in another order; "
                "give the files that were joined the same order"
            )
        return own == self._plain_names

    def holds_data(self, row: Row, text_column: int, name: str) -> bool:
        """False for an empty row, or the header again. Raises for a bad row.

        Empty cells at its end do no harm, unless a separator in its text may have pushed them there.
        """
        if row.fault:
            raise ForewordError(f"{name}:{row.line}: {row.fault}")
        if not any(map(str.strip, row.cells)):
            return False
        if len(row.cells) > len(self.names) and (text_column < self.width - 1 or len(trimmed(row.cells)) > self.width):
            raise ForewordError(
                f"{name}:{row.line}: the row has {len(row.cells)} cells, and the table {len(self.names)} columns; "
                "put quotes around a text that holds the separator"
            )
        return not self.is_repeated_in(row, name)


def trimmed(cells: list[str]) -> list[str]:
    """Without the empty cells at the end."""
    return cells[: max((at for at, cell in enumerate(cells, 1) if cell.strip()), default=0)]


def filled(cells: list[str]) -> int:
    """How many of the cells hold something."""
    return sum(bool(cell.strip()) for cell in cells)


def unquoted(cell: str) -> str:
    """`cell` without its enclosing quotes, but only if a spreadsheet could have put them on."""
    return cell[1:-1].replace('""', '"') if cell.startswith('"') and _QUOTED.fullmatch(cell) else cell


def quoted_if_needed(cell: str) -> str:
    """`cell`, in quotes if reading would otherwise change it."""
    return cell if unquoted(strip_byte_order_marks(cell)) == cell else '"' + cell.replace('"', '""') + '"'


def find_column(header: Sequence[str], names: Sequence[str]) -> int | None:
    """The index in `header` of the first of `names` that it has, or None. Case is ignored; space, - and _ are alike."""
    cells = list(map(_plain_name, header))
    return next((cells.index(name) for name in map(_plain_name, names) if name in cells), None)


def _plain_name(name: str) -> str:
    return name.strip().casefold().replace(" ", "_").replace("-", "_")


def folded(cell: str) -> str:
    """Without what people vary when they type a name again: letter case, spacing, and how accents are encoded."""
    return " ".join(unicodedata.normalize("NFKC", cell).casefold().split())


def csv_rows(lines: Iterable[str], separator: str, *, strict: bool = True) -> Iterator[list[str]]:
    csv.field_size_limit(max(csv.field_size_limit(), MAX_CELL_CHARACTERS))  # one setting for the whole process
    return csv.reader(lines, delimiter=separator, skipinitialspace=strict and separator != "\t", strict=strict)


def _split_plainly(line: str, separator: str) -> list[str]:
    """Without regard to quotes."""
    return _TOKEN.findall(line) if separator == WHITE_SPACE else line.rstrip("\r\n").split(separator)


def split_line(line: str, separator: str, *, quoted: bool = True) -> list[str]:
    """The cells of a row of one line, without the spaces around them. Unless `quoted`, all quotes are literal."""
    cells = _split_plainly(line, separator)
    if quoted and '"' in line:
        try:
            cells = next(csv_rows([_tidied(line)], separator)) if separator != WHITE_SPACE else [*map(unquoted, cells)]
        except csv.Error:
            cells = [unquoted(cell.strip(" ")) for cell in cells]
    return [cell.strip(" \t\f\v") for cell in cells]


def _tidied(line: str) -> str:
    """Without a byte-order mark, or spaces after a closing quote, both of which `csv` takes for text."""
    bare = line.rstrip(" \r\n")
    return (bare + "\n" if bare.endswith('"') and line.startswith(" ", len(bare)) else line).lstrip("\ufeff")


def opening(lines: Iterable[str]) -> list[tuple[int, str]]:
    """The first lines that are not blank, with their numbers."""
    return list(islice(((number, line) for number, line in enumerate(lines, 1) if line.strip()), _OPENING_LINES))


def find_header(
    lines: Iterable[str], name: str, *columns: Sequence[str], separators: str = SEPARATORS
) -> Header | None:
    """The first line that has all the `columns`, each under one of its names. Above it may stand a title.

    A line that is only a column's name is a title if the next line has that name too.
    """
    first_lines = opening(lines)
    found = []
    for (at, (number, line)), separator in product(enumerate(first_lines), separators):
        names = split_line(line, separator)
        if len({find_column(names, own) for own in columns} - {None}) == len(columns):
            found.append((at, Header(number, separator, names)))
    if not found:
        return None
    near = [(at, header) for at, header in found if at <= found[0][0] + 1]
    at, header = max(near, key=lambda item: (filled(item[1].names) > 1, -item[0], len(item[1].names)))
    if (line_of_data := _data_above(header, first_lines, at)) and len(columns) > 1:
        raise ForewordError(f"{name}:{line_of_data}: the row stands above the header; move the header to the top")
    return None if line_of_data else header  # a row of data may hold one name by chance


def _data_above(header: Header, first_lines: list[tuple[int, str]], at: int) -> int | None:
    """The line of a row above the header that is no title: a full row that is numbered, or has a cell found below."""
    rows = [Row(number, split_line(line, header.separator)) for number, line in first_lines]
    below = {(column, cell) for row in rows[at + 1 :] for column, cell in enumerate(row.cells) if cell}
    full = [row for row in rows[:at] if filled(row.cells) >= max(2, filled(header.names))]
    for row in full:
        has_number = any(map(str.isdecimal, [row.cells[0], *header.names]))
        if len(full) > _MOST_FULL_TITLES or has_number or below.intersection(enumerate(row.cells)):
            return row.line
    return None


def skip_title(lines: Iterator[str], header: Header, name: str) -> str:
    """Take the header and any title from `lines`, and return the header's line."""
    *title, line = list(islice(lines, header.line)) or [""]
    if any(own.strip(f' \r\n"{header.separator}') for own in title):
        warn(f"{name}: what stands above line {header.line}, the header, was skipped as a title")
    return line


def read_rows(lines: Iterator[str], header: Header) -> Iterator[Row]:
    """The rows of the lines below a header. Each line has its line end.

    CSV is read strictly. In TSV, and in a single column, some programs quote cells and some leave quotes as they are,
    so there quotes count only if they give a whole row.
    """
    width = len(header.names)
    separator = header.separator if width > 1 else "\t"
    is_strict = separator not in ("\t", WHITE_SPACE)
    unread: deque[str] = deque()

    def next_line() -> str:
        return unread.popleft() if unread else next(lines, "")

    def continued(taken: list[str], stops_at_row: bool) -> Iterator[str]:
        """The lines of a quoted row, for `csv` to take as many as it needs."""
        yield _tidied(taken[0])
        for line in iter(next_line, ""):
            taken.append(line)
            if stops_at_row and line.partition('"')[0].count("\t") >= max(1, width - 1):
                return
            yield _tidied(line)

    number = header.line + 1
    for line in iter(next_line, ""):
        taken = [line]
        fault = ""
        cells = _split_plainly(line.lstrip("\ufeff"), separator)
        if is_strict and ('"' in line or separator + " " in line):
            try:
                cells = next(csv_rows(continued(taken, stops_at_row=False), separator))
            except csv.Error as error:
                fault = (
                    f"the quotes of this row, which runs to line {number + len(taken) - 1}, do not pair up ({error}); "
                    "in a quoted cell, write each quote twice"
                )
        elif '"' in line:
            quoted: list[str] = []
            with suppress(csv.Error):
                quoted = next(csv_rows(continued(taken, stops_at_row=len(cells) >= width), "\t"))
            is_whole = len(trimmed(quoted)) <= width and (len(quoted) >= width or len(cells) > width)
            if quoted and is_whole and separator == "\t":
                cells = quoted
            else:
                cells = list(map(unquoted, cells))
                unread.extendleft(reversed(taken[1:]))
                del taken[1:]
        yield Row(number, cells, "".join(taken), fault)
        number += len(taken)


def read_table(lines: Sequence[str], header: Header, name: str, text_column: int | None = None) -> list[Row]:
    """All rows of data, from lines without their ends. Each is as wide as the header, and its cells are stripped."""
    ended = (line + "\n" for line in lines)
    skip_title(ended, header, name)
    width = len(header.names)
    return [
        Row(row.line, [cell.strip() for cell in row.cells[:width]] + [""] * (width - len(row.cells)))
        for row in read_rows(ended, header)
        if header.holds_data(row, width if text_column is None else text_column, name)
    ]
