"""Files that test word vectors: pairs of words with a score, or analogies."""

import re
from typing import NamedTuple

from foreword.errors import ForewordError
from foreword.runtime import files
from foreword.runtime.files import FilePath
from foreword.text.lines import read_lines
from foreword.text.tables import SEPARATORS, Row, split_line

_NUMBER = re.compile(r"[-+]?(\d+[.,]?\d*|\.\d+)(e[-+]?\d\d?)?", re.IGNORECASE)
_SHAPES = "a row is two words and a score, or the four words of an analogy"
_MOST_HEADINGS = 5  # rows of title and header above the pairs


class Pair(NamedTuple):
    first: str
    second: str
    score: float


class Analogy(NamedTuple):
    section: str
    words: list[str]  # a is to b as c is to d


def _rows(lines: list[str]) -> list[Row]:
    """The separator is the first that gives the last row three cells, and else white space."""
    kept = [(number, line) for number, line in enumerate(lines, 1) if line.strip(SEPARATORS + ' "')[:1] not in "#"]
    separator = next((each for each in SEPARATORS if kept and len(split_line(kept[-1][1], each)) >= 3), None)
    rows = (Row(number, split_line(line, separator) if separator else line.split()) for number, line in kept)
    return [row for row in rows if row.cells]


def _score(row: Row) -> float | None:
    """The first number after the words, so that a column between them, as SimLex-999 has, does no harm."""
    return next((float(cell.replace(",", ".")) for cell in row.cells[2:] if _NUMBER.fullmatch(cell)), None)


def read_questions(path: FilePath, encoding: str) -> list[Pair] | list[Analogy]:
    name, rows = files.display_name(path), _rows(list(read_lines(path, encoding)))
    if not rows:
        raise ForewordError(f"{name} holds no questions; {_SHAPES}")
    scored = 2 * sum(_score(row) is not None for row in rows) >= len(rows)
    return _pairs(rows, name) if scored else _analogies(rows, name)


def _refusal(row: Row, name: str) -> ForewordError:
    return ForewordError(f"{name}:{row.line}: cannot read {' '.join(row.cells)!r:.60}; {_SHAPES}")


def _pairs(rows: list[Row], name: str) -> list[Pair]:
    """The pairs are as wide as the last row. What stands above the first is a title or a header."""
    width, pairs = len(rows[-1].cells), list[Pair]()
    for index, row in enumerate(rows):
        if (score := _score(row)) is not None and len(row.cells) == width:
            if all(map(str.isdecimal, row.cells[:1])) and not _NUMBER.fullmatch(row.cells[2]):
                row.cells.pop(0)  # a spreadsheet's row number
            pairs.append(Pair(row.cells[0], row.cells[1], score))
        elif pairs or index >= _MOST_HEADINGS or _NUMBER.fullmatch("".join(row.cells[2:3])):
            raise _refusal(row, name)
    return pairs


def _analogies(rows: list[Row], name: str) -> list[Analogy]:
    section, analogies = "", []
    for row in rows:
        if row.cells[0].startswith(":"):
            section = " ".join(row.cells).removeprefix(":").strip()
        elif len(row.cells) == 4:
            analogies.append(Analogy(section, row.cells))
        else:
            raise _refusal(row, name)
    if not analogies:
        raise ForewordError(f"{name} holds no questions; {_SHAPES}")
    return analogies
