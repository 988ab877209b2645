"""Read a user's list of words."""

import re
from itertools import takewhile
from typing import NamedTuple

from foreword.errors import ForewordError, warn
from foreword.runtime.files import FilePath
from foreword.text.readers.lines import read_lines
from foreword.text.readers.tables import SEPARATORS, Row, find_column, repeats_header, unquoted
from foreword.text.tokens import SPACES, split_on_spaces

_WORD_NAMES = ("word", "words", "token", "tokens", "term", "vocab", "vocabulary")
_NUMBER_NAMES = ("count", "freq", "frequency", "n", "id", "index", "rank", "0")
_NUMBER_OR_NOTHING = re.compile(r'("?)(?:[-+]?[.,]?\d[\d.,]*(?:[eE][-+]?\d+)?%?)?\1', re.ASCII)
_MOST_HEADINGS = 4  # rows of title and header


class _Line(NamedTuple):
    number: int
    text: str


def read_word_list(path: FilePath, encoding: str = "utf-8") -> list[str]:
    """The words of a list, in order.

    It has a word a line; or all words on one line; or it is a table, of words beside numbers or with a column `word`.
    """
    numbered = enumerate(read_lines(path, encoding), start=1)
    lines = [_Line(number, text) for number, text in numbered if text.strip(" \t\f\v")]
    if len(lines) == 1:
        words = _one_line(lines[0].text)
    else:
        entries = _entries(lines, str(path))
        if phrase := _first_phrase(entries):
            raise ForewordError(
                f"{path}:{phrase.number}: {phrase.text!r:.60} is more than one word; a word list has one word "
                "on each line, or a word and a number on each, or a header with the column word"
            )
        words = [entry.text for entry in entries if entry.text]
    if not words:
        raise ForewordError(f"{path} holds no words; a word list has one word on each line")
    return words


def _one_line(text: str) -> list[str]:
    """The words of a list on one line. White space divides them, unless a separator stands between all of them."""
    words = split_on_spaces(text)
    for separator in ";|,":
        if separator in words[0] and all(word.endswith(separator) for word in words[:-1]):
            return [unquoted(cell) for cell in _cells(" ".join(words), separator) if cell] or words
    return words


def _entries(lines: list[_Line], name: str) -> list[_Line]:
    """The word of each line, with the first separator that leaves no white space in any."""
    doubtful = None
    for separator in SEPARATORS + " ":
        if 2 * sum(separator in line.text for line in lines) <= len(lines):
            continue
        if (table := _table(lines, separator, name)) is not None:
            entries, headings = table
            if _first_phrase(entries) is None:
                _warn_of_skipped(headings, separator, name)
                return entries
            doubtful = doubtful or entries
    return doubtful or _one_column(lines)


def _warn_of_skipped(headings: list[_Line], separator: str, name: str) -> None:
    """Warn of the headings, unless they are one header with a usual name. Any other may be a row gone wrong."""
    for number, text in headings[:1]:
        names = list(map(_content, _cells(text, separator)))
        if len(headings) > 1 or find_column(names, _WORD_NAMES + _NUMBER_NAMES) is None:
            warn(f"{name}:{number}: {text.strip()!r:.60} was skipped as a title or a header")


def _first_phrase(entries: list[_Line]) -> _Line | None:
    return next((entry for entry in entries if SPACES.search(entry.text)), None)


def _one_column(lines: list[_Line]) -> list[_Line]:
    """A word a line. Quotes are part of a word, unless a spreadsheet put them on all words, or on those in need."""
    entries = [_Line(number, " ".join(split_on_spaces(text))) for number, text in lines]
    quoted = [text for _, text in entries if '"' in text and text != '""']
    bare = list(map(unquoted, quoted))
    by_spreadsheet = all('"' in text for _, text in entries) or all(re.search('[",;]', word) for word in bare)
    if quoted and by_spreadsheet and all(map(str.__ne__, quoted, bare)):
        return [_Line(number, _content(text)) for number, text in entries]
    return entries


def _content(cell: str) -> str:
    return "" if cell == '""' else unquoted(cell)


def _cells(text: str, separator: str) -> list[str]:
    """The cells of a line, with their quotes. A quote that does not enclose a cell is an ordinary character."""
    if separator == " ":
        return split_on_spaces(text)
    if '"' in text:
        cell = rf'[{separator}] *("(?:[^"]|"")*+"(?= *(?:[{separator}]|$))|[^{separator}]*)'
        return [found.strip(" \t") for found in re.findall(cell, separator + text)]
    return [found.strip(" \t") for found in text.split(separator)]


def _numeric_columns(rows: list[tuple[int, list[str]]], columns: range) -> int:
    """How many of these columns, from the first on, hold only numbers and empty cells."""
    numeric = (all(map(_NUMBER_OR_NOTHING.fullmatch, (cells[at] for _, cells in rows))) for at in columns)
    return len(list(takewhile(bool, numeric)))


def _is_data(cells: list[str]) -> bool:
    """Whether a row holds a number, which no header does. pandas heads a column that has no name with 0."""
    return cells != ["", "0"] and any(_content(cell) and _NUMBER_OR_NOTHING.fullmatch(cell) for cell in cells)


def _names_words(cells: list[str]) -> bool:
    """Whether a row is a header of several columns, one of which is that of the words."""
    several = len(cells) > 1 and any(cells[1:])
    return several and not _is_data(cells) and find_column(list(map(_content, cells)), _WORD_NAMES) is not None


def _count_headings(rows: list[list[str]]) -> int:
    """How many of the first rows are a title and a header. A header names the words, or stands right above numbers."""
    for at, cells in enumerate(rows[: _MOST_HEADINGS + 1]):
        if len(cells) > 1 and _is_data(cells):
            above = rows[at - 1] if at and len(rows) > at + 1 else [""]
            return at if above[-1] and " " in " ".join(above) else 0
        if _names_words(cells) and not any(_names_words(below) for below in rows[at + 1 : at + 2]):
            return at + 1
    return 0


def _refuse_missing_number(rows: list[tuple[int, list[str]]], separator: str, name: str) -> None:
    """Raise if most rows are a word and a number, since each would otherwise be read as one word."""
    odd = [(number, cells) for number, cells in rows if len(cells) != 2 or _is_data(cells[:1]) == _is_data(cells[1:])]
    if odd and separator in ";|," and 2 * len(odd) < len(rows):
        number, cells = odd[0]
        raise ForewordError(
            f"{name}:{number}: {separator.join(cells)!r:.60} is not a word and a number, as most rows are; "
            "mend the row, or put a header with the column word above the list"
        )


def _table(lines: list[_Line], separator: str, name: str) -> tuple[list[_Line], list[_Line]] | None:
    """The words of a table, and the headings above them. None if `separator` does not make a table of the lines."""
    if separator not in lines[-1].text and all(line.text.rstrip(" ").endswith(separator) for line in lines[:-1]):
        # It was typed with a comma after each word but the last.
        lines = [*lines[:-1], lines[-1]._replace(text=lines[-1].text + separator)]
    every_row = ((line, _cells(line.text, separator)) for line in lines)
    split = [(line, cells) for line, cells in every_row if any(map(_content, cells))]
    skipped = _count_headings([cells for _, cells in split[: _MOST_HEADINGS + 3]])
    headings = [line for line, _ in split[:skipped]]
    header = list(map(_content, split[skipped - 1][1])) if skipped else []
    titles = {line.text for line in headings}
    rows = [
        (line.number, cells)
        for line, cells in split[skipped:]
        if line.text not in titles and not (header and repeats_header(Row(line.number, cells), header, name))
    ]
    if not rows:
        return None
    width = min(len(cells) for _, cells in rows)
    after = _numeric_columns(rows, range(-1, -width, -1))
    before = _numeric_columns(rows, range(width - after - 1))
    column = find_column(header, _WORD_NAMES)
    if column is not None and len(header) > 1 and (column, len(header)) != (before, before + 1 + after):
        for number, cells in rows:
            if any(cells[len(header) :]):
                raise ForewordError(
                    f"{name}:{number}: the row has {len(cells)} cells, and the header {len(header)}; a row has one "
                    "word, in quotes if it holds the separator"
                )
        return [_Line(number, _content("".join(cells[column : column + 1]))) for number, cells in rows], headings
    if not (before or after):
        _refuse_missing_number(rows, separator, name)
        return None
    words = [_Line(number, unquoted(separator.join(cells[before : len(cells) - after]))) for number, cells in rows]
    return words, headings
