"""A table of stimuli: sentences in one column, and whatever else the experimenter keeps in the others."""

from typing import NamedTuple

from foreword.errors import ForewordError, warn
from foreword.runtime import files
from foreword.runtime.files import FilePath
from foreword.text.readers.lines import read_lines
from foreword.text.readers.tables import (
    SEPARATORS,
    check_width,
    find_column,
    opening,
    repeats_header,
    rows_of,
    split_line,
)
from foreword.text.tokens import warn_of_hidden_spaces


class Stimuli(NamedTuple):
    header: list[str]
    rows: list[list[str]]  # each as wide as the header
    sentences: list[str]


def read_stimuli(path: FilePath, column: str, encoding: str) -> Stimuli:
    """Read a table whose column named `column` holds the sentences."""
    name = files.display_name(path)
    lines = list(read_lines(path, encoding))
    number, separator = _find_header(lines, column, name)
    header, *rows = rows_of(lines, separator, name, skip=number - 1)
    place = find_column(header.cells, [column])
    if place is None or find_column(header.cells[place + 1 :], [column]) is not None:
        raise ForewordError(f"{name}:{number}: the header must have the column {column!r} just once")
    rows = [row for row in rows if not repeats_header(row, header.cells, name)]
    for row in rows:
        check_width(row, header, place, name)
        row.cells.extend([""] * (len(header.cells) - len(row.cells)))
    if empty := [row.line for row in rows if not row.cells[place]]:
        warn(f"{name}:{empty[0]}: {column} is empty; such rows, {len(empty):,} in all, score as an empty sentence")
    sentences = [row.cells[place] for row in rows]
    warn_of_hidden_spaces(sentences, name)
    return Stimuli(header.cells, [row.cells for row in rows], sentences)


def _find_header(lines: list[str], column: str, name: str) -> tuple[int, str]:
    """The line number and the separator of the header that has `column`.

    A line that is only the column's name is a title, if the next line has that name too.
    """
    first_lines = opening(lines)
    splits = [(at, each, split_line(line, each)) for at, (_, line) in enumerate(first_lines) for each in SEPARATORS]
    if not (found := [split for split in splits if find_column(split[2], [column]) is not None]):
        start = f"; it starts {first_lines[0][1]!r:.100}" if first_lines else ""
        raise ForewordError(f"{name} has no header with the column {column!r}{start}")
    at, separator, _ = next((split for split in found if len(split[2]) > 1 and split[0] <= found[0][0] + 1), found[0])
    if at:
        warn(f"{name}: what stands above line {first_lines[at][0]}, the header, was skipped as a title")
    return first_lines[at][0], separator
