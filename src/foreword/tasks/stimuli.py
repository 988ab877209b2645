"""A table of stimuli: sentences in one column, and whatever else the experimenter keeps in the others."""

from itertools import islice
from typing import NamedTuple

from foreword.errors import ForewordError, warn
from foreword.runtime import files
from foreword.runtime.files import FilePath
from foreword.text.lines import read_lines
from foreword.text.tables import SEPARATORS, find_column, rows_of, split_line

_OPENING_LINES = 20  # that are not blank, in which to look for the header


class Stimuli(NamedTuple):
    header: list[str]
    rows: list[list[str]]  # each as wide as the header
    sentences: list[str]


def read_stimuli(path: FilePath, column: str, encoding: str) -> Stimuli:
    name, lines = files.display_name(path), list(read_lines(path, encoding))
    skip, separator = _find_header(lines, column, name)
    (_, header, header_padding), *rows = rows_of(lines, separator, name, skip=skip)
    if (place := find_column(header, [column])) is None or find_column(header[place + 1 :], [column]) is not None:
        raise ForewordError(f"{name}:{skip + 1}: the header must have the column {column!r} just once")
    for line, cells, padding in rows:
        # Empty cells at the end do no harm, unless a separator in the sentence may have pushed them there.
        if (width := len(cells) + max(0, padding - header_padding) * (place < len(header) - 1)) > len(header):
            raise ForewordError(
                f"{name}:{line}: the row has {width} cells, and the header {len(header)}; name every column, and put "
                "quotes around a text that holds the separator"
            )
    kept = [
        row._replace(cells=row.cells + [""] * (len(header) - len(row.cells))) for row in rows if row.cells != header
    ]
    if empty := [row.line for row in kept if not row.cells[place]]:
        warn(f"{name}:{empty[0]}: {column} is empty; such rows, {len(empty):,} in all, score as an empty sentence")
    return Stimuli(header, [row.cells for row in kept], [row.cells[place] for row in kept])


def _find_header(lines: list[str], column: str, name: str) -> tuple[int, str]:
    """The lines above it, and the separator that gives it the most cells. A title may be the column's name too."""
    opening = list(islice(((at, line) for at, line in enumerate(lines) if line.strip()), _OPENING_LINES))
    splits = ((split_line(line, separator), at, separator) for at, line in opening for separator in SEPARATORS)
    if found := [split for split in splits if find_column(split[0], [column]) is not None]:
        return max(found, key=lambda split: len(split[0]) > 1)[1:]
    start = f"; it starts {opening[0][1]!r:.100}" if opening else ""
    raise ForewordError(f"{name} has no header with the column {column!r}{start}")
