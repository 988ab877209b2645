"""What all lists of words or phrases share: JSON, and the lines around a list that are no part of it."""

import json
import math
import re
from collections.abc import Sequence
from typing import Any

from foreword.errors import ForewordError
from foreword.records.batch import checked_text
from foreword.records.columns import Column, read_columns, read_table_lines
from foreword.records.json_records import parse_json
from foreword.records.tables.reader import SEPARATORS, WHITE_SPACE, find_column, opening, split_line, unquoted
from foreword.runtime import files
from foreword.runtime.files import FilePath

_MOST_LINES_ABOVE = 5
_FENCE = re.compile(r"\s*(```|~~~)[`~]* ?\w*\s*")
_COMMENT = re.compile(r"\s*(//|#|/\*)")
_OPENS_AS_JSON = re.compile(r"""[\[{\s]*[\[{]\s*(["']).+?\1\s*[,:\]]|\s*(\[\s*\]|\{\s*\})\s*$""")
_TOTAL = re.compile(
    rf'[\s{SEPARATORS}]*"?((?:grand )?(?:totals?|totaal|totale)|sum|summe|gesamt|suma|итого|合计|总计|合計):?"?'
    rf"(?= *(?P<separator>[{SEPARATORS}])| +\d)",
    re.IGNORECASE,
)
_THOUSANDS = re.compile(r"(?<=\d)(?<!\b0)[,.\s](?=\d{3}\b)")


def read_list_lines(path: FilePath, encoding: str) -> list[str]:
    """A list's lines, in which a code fence around it and a spreadsheet's total below it are made blank."""
    name = files.display_name(path)
    lines = read_table_lines(path, encoding)
    filled = [at for at, line in enumerate(lines) if line.strip(SEPARATORS + " ")]
    fences = [at for at in filled if _FENCE.fullmatch(lines[at])]
    if fences and fences in (filled[:1], [filled[0], filled[-1]]):
        for at in fences:
            lines[at] = ""
            filled.remove(at)
    elif len(fences) > 1 and fences[0] in filled[:_MOST_LINES_ABOVE]:
        raise ForewordError(f"{name}:{fences[0] + 1}: the code fence has text outside it; keep only the list")
    if len(filled) > 2 and _is_total(lines[filled[-1]], [lines[at] for at in filled[:-1]], f"{name}:{filled[-1] + 1}"):
        lines[filled[-1]] = ""
    return lines


def _is_total(line: str, above: Sequence[str], place: str) -> bool:
    """Whether the line is named as a total, and has a column's sum. Raises if it can be either that or an entry."""
    if not (found := _TOTAL.match(line)):
        return False
    separator = found["separator"] or WHITE_SPACE
    rows = [split_line(own, separator) for own in above]
    is_entry = False
    has_numbers = False
    for at, cell in enumerate(reversed(split_line(line, separator)), 1):
        numbers = [number for row in rows if len(row) >= at and not math.isnan(number := _number(row[-at]))]
        if len(numbers) > 1:
            if math.isclose(_number(cell), sum(numbers), rel_tol=1e-3):
                return True
            has_numbers = True
            is_entry |= _number(cell) <= max(numbers)
    if has_numbers and not is_entry and not found[1].islower():
        raise ForewordError(
            f"{place}: {line!r:.60} looks like a total, but is not the sum of the rows above; remove it, or move it up "
            "if it belongs to the list"
        )
    return False


def _number(cell: str) -> float:
    try:
        return float(_THOUSANDS.sub("", cell).replace(",", ".").removesuffix("%"))
    except ValueError:
        return math.nan


def without_lone_header(lines: list[str], names: Sequence[str]) -> list[str]:
    """The lines, in which the first is made blank if it is only one of the `names`."""
    for number, line in opening(lines)[:1]:
        if find_column([unquoted(line.strip(SEPARATORS + " :"))], names) is not None:
            return [""] * number + lines[number:]
    return lines


def json_entries(lines: Sequence[str], name: str, text: Column, number: Column) -> list[tuple[str, Any]] | None:
    """Each entry's text, and its number or None. None if the lines are not JSON, which may have lines of comment.

    The JSON is a list of texts or of pairs, an object that maps texts to numbers, or records with the two columns.
    """
    lines = ["" if _COMMENT.match(line) else line for line in lines]
    first_lines = opening(lines)[:_MOST_LINES_ABOVE]
    starts = (at for at, line in first_lines if line.lstrip().startswith(("[", "{")))
    start = next((at for at in starts if _OPENS_AS_JSON.match("\n".join(lines[at - 1 :]))), None)
    if start is None or (start != first_lines[0][0] and '"' not in "".join(lines[start - 1 :])):
        return None
    if start != first_lines[0][0]:
        raise ForewordError(f"{name}:{first_lines[0][0]}: the line stands above JSON; remove it")
    if lines[start - 1].lstrip().startswith("{") and lines[start - 1].rstrip().endswith("}") and first_lines[1:]:
        return _from_records(lines, name, text, number)  # JSON Lines
    found = parse_json("\n".join(lines), name, 1)
    if isinstance(found, dict):
        if _is_record(found, text):
            return _from_records([json.dumps(found)], name, text, number)
        found = list(map(list, found.items()))
    if found and isinstance(found[0], dict):
        return _from_records(lines, name, text, number)
    entries = []
    for item in found:
        match item:
            case str():
                entries.append((checked_text(item, text.names[0], name), None))
            case [str(), value] if _is_number(value):
                entries.append((checked_text(item[0], text.names[0], name), value))
            case _:
                raise ForewordError(
                    f'{name} has the item {item!r:.60}; a list is like ["a", "b"] or {{"a": 1, "b": 2}}'
                )
    return entries


def _is_number(value: Any) -> bool:
    """A number may be in quotes, or missing."""
    return isinstance(value, int | float | None) or (isinstance(value, str) and not math.isnan(_number(value)))


def _is_record(found: dict[str, Any], text: Column) -> bool:
    has_text = any(
        isinstance(value, str) and find_column([key], text.names) is not None for key, value in found.items()
    )
    return has_text or not all(map(_is_number, found.values()))


def _from_records(lines: Sequence[str], name: str, text: Column, number: Column) -> list[tuple[str, Any]]:
    records = read_columns(lines, name, text, Column(number.names))
    if records is None:
        raise ForewordError(f"{name} starts as JSON does, and is not valid JSON")
    return [(checked_text(own, text.names[0], place), value) for place, (own, value) in records]
