"""Tell a table from lines of text by its first rows, so that ids, labels and speakers are never taken for words.

Prose has commas too, and the odd tab. A table has its separator in nearly every row and, unless that is a tab or a
bar, something more that prose lacks: a header, a column of ids or labels, or no space after the separator.
"""

import re
from collections import Counter
from collections.abc import Iterable, Sequence
from itertools import islice
from typing import NamedTuple

from foreword.errors import ForewordError
from foreword.records.batch import SourceFile, missing
from foreword.records.tables.reader import SEPARATORS, SUFFIXES, csv_rows, filled, find_column, unquoted

_OPENING_BYTES = 1 << 18
_OPENING_LINES = 1000
_OPENING_ROWS = 200
_TITLE_ROWS = 2
_FEWEST_ROWS = 3  # where neither a header nor the suffix says that it is a table
_FEWEST_ROWS_OF_WORDS = 10  # fewer may be sentences of one length, with tabs between their words
_NEARLY_ALL = 0.9
_TEXT_COLUMNS = ("text", "sentence", "transcript", "transcription", "utterance", "body", "content", "message", "word")
_USUAL_COLUMNS = (*_TEXT_COLUMNS, "id", "label", "speaker", "path", "item", "title", "question", "source")
_SEPARATOR_NAMES = {"\t": "tabs", ",": "commas", ";": "semicolons", "|": "bars"}

_COLUMN_NAME = re.compile(r"([\w.#()/:-]+( [\w.#()/:-]+){0,2})?")
_ID = re.compile(r"(?=\D*\d)[\w.:/#+-]*\w", re.ASCII)
_UTTERANCE_ID = r"(?ai)(?=\D*\d)(\w{1,100}[-_][\w.-]+|[a-z]*0\d+)"
_NUMBER_IN_PROSE = r"(?<= )\d+(,\d+)++(?![^\s.%])|(?<![\d,])\d+(,\d+)++(?=(%|\.\d+)? )"
_COMMA_IN_A_TIMESTAMP = r"(?<=\d),(?= \d\d?[:.]\d\d[^,]{0,10} - )"  # 12/03/2021, 10:00 - Ann: hi
_AFTER_A_MARK_IN_PROSE = r"""["'”’»)]*\s|["'”’»)]+$"""


class Layout(NamedTuple):
    separator: str
    first_row: list[str]
    width: int
    has_header: bool


def refuse_table(file: SourceFile) -> None:
    """Raise if a file that is about to be read as lines has columns."""
    lines = opening_lines(file)
    otherwise = "or pass --field '' if whole lines are meant"
    if layout := layout_of(lines, file.suffix):
        if layout.has_header:
            names = [name.strip() for name in layout.first_row]
            if file.named_field:
                raise ForewordError(f"{file.name}: {missing(file.field, names, 'the header has no column')}")
            column = find_column(names, _TEXT_COLUMNS)
            example = "NAME" if column is None else names[column]
            raise ForewordError(
                f"{file.name} is a table with the columns {names!s:.200}; name the text's, as in --field {example}, "
                f"{otherwise}"
            )
        longest = max(range(len(layout.first_row)), key=lambda column: len(layout.first_row[column]))
        raise ForewordError(
            f"{file.name} is a table: {_SEPARATOR_NAMES[layout.separator]} divide its rows, such as "
            f"{layout.first_row!s:.200}; give the text's column by its number, as in --field {longest + 1}, "
            f"or by its name if that row is a header, {otherwise}"
        )
    if _starts_with_utterance_ids(lines):
        raise ForewordError(
            f"{file.name} has an id before each text, such as {lines[0].split()[0]!r:.60}; "
            f"take them off, as with `cut -d' ' -f2-`, {otherwise}"
        )


def opening_lines(file: SourceFile) -> list[str]:
    """The first lines that are not blank."""
    head = file.text.head
    lines = head[:_OPENING_BYTES].splitlines()
    whole = lines[:-1] if len(head) > _OPENING_BYTES else lines
    return [line.decode(errors="replace") for line in islice(filter(bytes.strip, whole), _OPENING_LINES)]


def layout_of(lines: Iterable[str], suffix: str = "") -> Layout | None:
    """How a file's lines, less the blank ones, divide into columns. None if they are text."""
    lines = [line for line in islice(lines, _OPENING_LINES) if not line.startswith("# ")]  # CoNLL-U has comments
    for separator in SEPARATORS:
        if not any(separator in line for line in lines[: _TITLE_ROWS + 1]):
            continue
        for quoted in (True, False):  # some programs leave quotes as they are
            rows = _rows(lines, separator, quoted)
            if layout := _layout_of_rows(rows, separator, suffix):
                return layout
    return _lone_column(lines, SUFFIXES[suffix]) if suffix in SUFFIXES and lines else None


def _rows(lines: Iterable[str], separator: str, quoted: bool) -> list[list[str]]:
    """The rows that are not empty, below any title."""
    if separator == ",":
        lines = (re.sub(_NUMBER_IN_PROSE, lambda number: number[0].replace(",", "."), line) for line in lines)
        lines = (re.sub(_COMMA_IN_A_TIMESTAMP, "", line) for line in lines)
    reader = csv_rows(lines, separator, strict=False) if quoted else (line.split(separator) for line in lines)
    rows = [row for row in islice(reader, _OPENING_ROWS) if filled(row)]
    title = next((at for at, row in enumerate(rows[: _TITLE_ROWS + 1]) if filled(row) > 1), 0)
    return rows[title:]


def _nearly_all(answers: Iterable[object]) -> bool:
    counts = Counter(map(bool, answers))
    return counts[True] >= _NEARLY_ALL * max(1, counts.total())


def _layout_of_rows(rows: list[list[str]], separator: str, suffix: str) -> Layout | None:
    if len(rows) < 2 or filled(rows[0]) < 2:
        return None
    if _is_header(rows[0]) and sum(len(row) > 1 for row in rows[1:]) > (len(rows) - 1) / 2:
        return Layout(separator, rows[0], len(rows[0]), has_header=True)
    if len(rows) < _FEWEST_ROWS and suffix not in SUFFIXES:
        return None
    width = Counter(map(len, rows)).most_common(1)[0][0]
    divided = [row for row in rows if filled(row) > 1]
    is_even = _nearly_all(len(row) == width for row in rows)
    is_divided = len(divided) >= (0.5 if is_even else _NEARLY_ALL) * len(rows)  # some cells may be empty
    is_as_named = separator == SUFFIXES.get(suffix) and (is_even or separator == "\t")
    if is_divided and (is_as_named or _has_columns(divided, separator, is_even)):
        return Layout(separator, rows[0], width, has_header=False)
    return None


def _is_header(row: list[str]) -> bool:
    names = [name.strip() for name in row]
    is_numbered = [name for name in names if name] == list(map(str, range(filled(row))))  # as pandas writes it
    are_names = all(map(_COLUMN_NAME.fullmatch, names)) and not any(map(str.isdigit, names))
    usual = sum(find_column([name], _USUAL_COLUMNS) is not None for name in names)
    is_spaced_as_prose = row[1].startswith(" ")
    return is_numbered or (are_names and usual >= (2 if is_spaced_as_prose else 1))


def _has_columns(rows: list[list[str]], separator: str, is_even: bool) -> bool:
    """Whether the separator divides columns, and not clauses or tokens. `is_even` says that rows are equally wide."""
    has_phrases = any(" " in cell.strip() for row in rows for cell in row)
    if separator == "\t" and (has_phrases or (is_even and len(rows) >= _FEWEST_ROWS_OF_WORDS)):
        return True
    if separator == "|" and is_even:
        return True
    # Where a text holds the separator and has no quotes, only the outer columns line up.
    columns = zip(*rows, strict=False) if is_even else ([row[0] for row in rows], [row[-1] for row in rows])
    for column in columns:
        if _nearly_all(_ID.fullmatch(cell.strip()) for cell in column[1:]) and (is_even or has_phrases):
            return True
    if separator == "\t":
        return False
    if is_even and _nearly_all(not any(re.match(_AFTER_A_MARK_IN_PROSE, cell) for cell in row[1:]) for row in rows):
        # Chinese verse has one comma a line, and no space after it.
        return has_phrases or any(_are_labels(column) for column in zip(*rows, strict=False))
    if separator == "|":  # the words of factored text, such as `the|DT cat|NN`, start alike too
        return False
    starts_tightly = _nearly_all(not re.match(_AFTER_A_MARK_IN_PROSE, row[1]) for row in rows)
    ends_tightly = _nearly_all(row[-1] and not re.match(_AFTER_A_MARK_IN_PROSE, row[-1]) for row in rows)
    return has_phrases and (
        (starts_tightly and _are_labels([row[0] for row in rows]))
        or (ends_tightly and _are_labels([row[-1] for row in rows]))
    )


def _are_labels(column: Sequence[str]) -> bool:
    return all(column) and len(set(column)) <= len(column) / 2 and not any(" " in cell for cell in column)


def _lone_column(lines: Sequence[str], separator: str) -> Layout | None:
    """A table of one column differs from lines of text only if it has a header, or a spreadsheet's quotes."""
    first = unquoted(lines[0].strip())
    has_header = find_column([first], _USUAL_COLUMNS) is not None
    if has_header or any(unquoted(line) != line and separator in line for line in lines):
        return Layout(separator, [first], 1, has_header)
    return None


def _starts_with_utterance_ids(lines: Sequence[str]) -> bool:
    """As in Kaldi's `text` and LibriSpeech's transcripts, whose separator is a space."""
    rows = [line.partition(" ") for line in lines[:_OPENING_ROWS]]
    return (
        len({first for first, _, _ in rows}) == len(rows) >= _FEWEST_ROWS
        and all(re.fullmatch(_UTTERANCE_ID, first) for first, _, _ in rows)
        and _nearly_all(text for _, _, text in rows)
    )
