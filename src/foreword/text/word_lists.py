"""Read a user's list of words: JSON, plain words, or a table.

In a table, the words are the column `word`, or else the one column that is not numbers.
"""

import re
from collections.abc import Iterable, Sequence
from itertools import takewhile

from foreword.errors import ForewordError, warn
from foreword.records.columns import Column
from foreword.records.tables import lists
from foreword.records.tables.entries import json_entries, read_list_lines, without_lone_header
from foreword.records.tables.reader import (
    SEPARATORS,
    WHITE_SPACE,
    Row,
    filled,
    find_column,
    find_header,
    split_line,
    unquoted,
)
from foreword.runtime.files import FilePath
from foreword.text.tokens import SPACES, split_on_spaces

WORD_NAMES = ("word", "words", "token", "tokens", "term", "terms", "vocab", "vocabulary")

_NUMBER_NAMES = ("count", "freq", "frequency", "n", "id", "index", "rank", "0")
_PANDAS_HEADER = ["", "0"]  # of a column that has no name
_NUMBER_OR_NOTHING = re.compile(r'("?)(?:[-+]?[.,]?\d[\d.,]*(?:[eE][-+]?\d+)?%?)?\1', re.ASCII)
_MISSING_NUMBER = re.compile(r"#?n/?a|nan|null|none|[-?]|#\w+!", re.IGNORECASE)
_WORD = Column(WORD_NAMES, 'a word list in JSON is like ["a", "b"] or {"a": 0, "b": 1}', is_text=True)
_ADVICE = "put a header with the column word above the list"


def read_word_list(path: FilePath, encoding: str = "utf-8") -> list[str]:
    """The words of a list, in order."""
    name = str(path)
    lines = read_list_lines(path, encoding)
    if (entries := json_entries(lines, name, _WORD, Column(_NUMBER_NAMES))) is not None:
        if phrase := next((text for text, _ in entries if len(split_on_spaces(text)) > 1), None):
            raise ForewordError(f"{name}: {phrase!r:.60} is more than one word; {_WORD.advice}")
        words = [word for text, _ in entries for word in split_on_spaces(text)]
    else:
        lines = without_lone_header(lines, WORD_NAMES)
        texts = [line for line in lines if line.strip(" \t\f\v")]
        words = _one_line(texts[0]) if len(texts) == 1 else _word_of_each(lines, name)
    if not words:
        raise ForewordError(f"{path} holds no words, or only a header; a word list has one word on each line")
    return words


def _one_line(text: str) -> list[str]:
    """The words of a list on one line. White space divides them, unless a separator stands between all of them."""
    words = split_on_spaces(text)
    separator = lists.find_separator(words[:1], bool)
    if separator and all(word.endswith(separator) for word in words[:-1]):
        words = list(filter(None, split_line(" ".join(words), separator)))
    names = [find_column([word], WORD_NAMES + _NUMBER_NAMES) is not None for word in words]
    is_header = 2 * sum(names) > len(names) and find_column(words, WORD_NAMES) is not None and len(words) > 1
    return [] if is_header else words


def _word_of_each(lines: list[str], name: str) -> list[str]:
    entries = _from_table(lines, name) or _one_column(lines)
    for number, text in entries:
        if SPACES.search(text):
            raise ForewordError(
                f"{name}:{number}: {text!r:.60} is more than one word; a word list has one word on each line, "
                "or a word and a number on each, or a header with the column word"
            )
    return [text for _, text in entries if text]


def _one_column(lines: list[str]) -> list[tuple[int, str]]:
    """A word a line. Quotes are part of a word, unless a spreadsheet quoted all words, or those that need it."""
    words = [" ".join(split_on_spaces(line)) for line in lines]
    quoted = [word for word in words if '"' in word]
    are_quoted = len(quoted) == sum(map(bool, words)) or all(re.search('[",;]', unquoted(word)) for word in quoted)
    if are_quoted and set(quoted) != {'""'} and not lists.has_stray_quotes(quoted):
        words = ["" if word == '""' else unquoted(word) for word in words]
    return list(enumerate(words, 1))


def _from_table(lines: list[str], name: str) -> list[tuple[int, str]] | None:
    """Each row's line and its word. None if the lines are no table."""
    separators = SEPARATORS + WHITE_SPACE
    header = find_header(lines, name, WORD_NAMES, separators=separators)
    if header and header.separator == WHITE_SPACE and not lists.find_separator(lines, bool, WHITE_SPACE):
        header = find_header(lines, name, WORD_NAMES) or header  # that was a title, such as `My words`
    if header and filled(header.names) > 1 and not _has_number(header.names):
        separator = lists.find_separator(lines, bool, header.separator)
    else:
        header = None
        separator = lists.find_separator(lines, lambda cells: not any(map(SPACES.search, cells)), separators)
    if not separator:
        return None
    rows = lists.list_rows(lines, separator, quoted=not lists.has_stray_quotes(lines))
    headings = sum(row.line <= header.line for row in rows) if header else _count_headings(rows)
    names, body = lists.below_headings(rows, headings, name)
    if not body:
        return None
    column = find_column(names, WORD_NAMES) if len(names) > 1 else None
    edges = _numeric_edges(body)
    if column is not None and edges != (column, len(names) - column - 1):
        return _in_column(body, column, len(names), name)
    if column is None and not _has_one_word_a_row(body, any(edges), separator, name):
        return None
    if headings == 1 and find_column(names, WORD_NAMES + _NUMBER_NAMES) is None:
        warn(f"{name}:{rows[0].line}: {rows[0].stored!r:.60} was skipped as a title or a header")
    left, right = edges
    # A word may hold the separator without quotes, as in `1,000,2`.
    return [(row.line, separator.join(row.cells[left : len(row.cells) - right])) for row in body]


def _majority(answers: Iterable[object]) -> bool:
    truths = list(map(bool, answers))
    return 2 * sum(truths) > len(truths)


def _has_number(cells: list[str]) -> bool:
    return cells != _PANDAS_HEADER and any(cell and _NUMBER_OR_NOTHING.fullmatch(cell) for cell in cells)


def _count_headings(rows: Sequence[Row]) -> int:
    """A header stands right above two or more rows with numbers. A lone word there is a row that lacks its number."""
    count = lists.count_headings(rows, lambda cells: len(cells) > 1 and _has_number(cells))
    is_lone_word = count and (not rows[count - 1].cells[-1] or " " not in " ".join(rows[count - 1].cells))
    is_missing = count and _MISSING_NUMBER.fullmatch(rows[count - 1].cells[-1])
    return 0 if is_lone_word or is_missing or len(rows) < count + 2 else count


def _numeric_edges(rows: list[Row]) -> tuple[int, int]:
    """How many columns on the left, and how many on the right, hold only numbers and empty cells. One is left over."""
    *above, last = rows
    if len(last.cells) == 1 and all(row.cells[1:] == [""] for row in above):  # a comma after each word but the last
        last.cells.append("")

    def is_numeric(column: int) -> bool:
        return all(_NUMBER_OR_NOTHING.fullmatch(row.cells[column]) for row in rows)

    width = min(len(row.cells) for row in rows)
    right = len(list(takewhile(is_numeric, range(-1, -width, -1))))
    left = len(list(takewhile(is_numeric, range(width - right - 1))))
    return left, right


def _in_column(rows: list[Row], column: int, width: int, name: str) -> list[tuple[int, str]]:
    for row in rows:
        if any(row.cells[width:]):
            raise ForewordError(
                f"{name}:{row.line}: the row has {len(row.cells)} cells, and the header {width}; a row has one "
                "word, in quotes if it holds the separator"
            )
    return [(row.line, "".join(row.cells[column : column + 1])) for row in rows]


def _has_one_word_a_row(rows: list[Row], has_numbers: bool, separator: str, name: str) -> bool:
    """For a table that does not name the words' column. False if each line is rather one word, such as `the|DT`."""
    several = [row for row in rows if sum(map(_is_word, row.cells)) > 1]
    if separator not in ("|", WHITE_SPACE) and 2 * len(several) > len(rows):
        shown = f"{name}:{several[0].line}: {several[0].stored!r:.60}"
        raise ForewordError(f"{shown} has several columns that could be the words; {_ADVICE}")
    odd = [row for row in rows if len(row.cells) == 1 or not _has_number(row.cells)]
    if odd and not has_numbers and _majority(_has_number(row.cells) and any(map(_is_word, row.cells)) for row in rows):
        shown = f"{name}:{odd[0].line}: {odd[0].stored!r:.60}"
        raise ForewordError(f"{shown} is not a word and a number, as most rows are; fix the row, or {_ADVICE}")
    return has_numbers


def _is_word(cell: str) -> bool:
    return bool(re.search(r"\w", cell)) and not _NUMBER_OR_NOTHING.fullmatch(cell)
