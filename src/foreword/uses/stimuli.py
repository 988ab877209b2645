"""A table of stimuli: sentences, regions or words in one column, and the experimenter's notes in the others."""

from collections.abc import Sequence
from operator import eq
from typing import NamedTuple

from foreword.errors import ForewordError
from foreword.records.columns import read_table_lines
from foreword.records.tables.reader import Header, Row, find_column, find_header, folded, opening, read_table, trimmed
from foreword.runtime import files
from foreword.runtime.files import FilePath
from foreword.text.tokens import with_plain_spaces
from foreword.uses.unspaced import with_word_ends

_REGION_COLUMNS = ("region", "regions", "roi", "zone", "segment")
_POSITION_COLUMNS = ("position", "zone", "word_number", "region_number", "region", "roi")
_MIN_ROWS_TO_GUESS = 4
_ADD_GROUP = "add a --group for the participant or the condition"


class Stimuli(NamedTuple):
    header: list[str]
    rows: list[list[str]]  # each as wide as the header
    sentences: list[str]
    groups: list[tuple[str, ...]]  # each row's cells in the columns that group the rows


def read_stimuli(path: FilePath, column: str, encoding: str, group: Sequence[str] = ()) -> Stimuli:
    """Read a table whose `column` holds sentences, or parts of texts that the columns `group` tell apart."""
    name = files.display_name(path)
    lines = read_table_lines(path, encoding)
    if not (header := find_header(lines, name, [column])):
        start = "".join(f"; it starts {line!r:.100}" for _, line in opening(lines)[:1])
        raise ForewordError(f"{name} has no header with the column {column!r}{start}")
    column_index = header.column(column, name)
    rows = read_table(lines, header, name, column_index)
    sentences = [with_plain_spaces(row.cells[column_index]) for row in rows]
    groups = _groups(rows, header, group, name)
    if group and not _is_numbered(rows, header, groups, name) and (at := _first_repeated(sentences, groups)):
        raise ForewordError(
            f"{name}:{rows[at].line}: the group {', '.join(groups[at])!r:.60} starts again; {_ADD_GROUP}, or if its "
            "text does repeat itself, number the rows in a column `position`"
        )
    width = max([header.width, *(len(trimmed(row.cells)) for row in rows)])
    return Stimuli(header.names[:width], [row.cells[:width] for row in rows], sentences, groups)


def looks_like_regions(stimuli: Stimuli, column: str) -> bool:
    """Whether the rows seem to be words or regions of longer texts, and not sentences."""
    lengths = [len(with_word_ends(text).split()) for text in stimuli.sentences]
    if len(lengths) >= _MIN_ROWS_TO_GUESS and lengths.count(1) >= 0.9 * len(lengths):
        return True
    is_short = len(lengths) > 1 and sum(lengths) < 4 * len(lengths)
    names_regions = find_column([column], _REGION_COLUMNS) is not None
    return names_regions or (is_short and find_column(stimuli.header, _POSITION_COLUMNS) is not None)


def _groups(rows: Sequence[Row], header: Header, columns: Sequence[str], name: str) -> list[tuple[str, ...]]:
    listed = (column.split(",") if find_column(header.names, [column]) is None else [column] for column in columns)
    column_indices = [header.column(column, name) for names in listed for column in names]
    groups = [tuple(row.cells[column_index] for column_index in column_indices) for row in rows]
    spellings: dict[tuple[str, ...], tuple[str, ...]] = {}
    for row, group in zip(rows, groups, strict=True):
        if group and not any(group):
            raise ForewordError(
                f"{name}:{row.line}: {', '.join(columns)} is empty, so the row is in no group; fill it in on every row"
            )
        if (other := spellings.setdefault(tuple(map(folded, group)), group)) != group:
            raise ForewordError(
                f"{name}:{row.line}: the group {', '.join(group)!r:.60} differs from {', '.join(other)!r:.60} only in "
                "letter case or spacing; write them alike if they are one text, and else rename one"
            )
    return groups


def _first_repeated(texts: Sequence[str], groups: Sequence[tuple[str, ...]]) -> int | None:
    """The row at which a group starts again. A table of results has each item once for each participant."""
    members: dict[tuple[str, ...], list[int]] = {}
    for index, group in enumerate(groups):
        if texts[index]:
            members.setdefault(group, []).append(index)
    for indices in members.values():
        own = [texts[index] for index in indices]
        if len(own) >= _MIN_ROWS_TO_GUESS and 2 * sum(map(eq, own, own[1:])) >= len(own):  # sorted by word
            return indices[1]
        for at in range(2, len(own) - 1):
            was_interrupted = indices[at] != indices[at - 1] + 1
            if own[at : at + 2] == own[:2] and (was_interrupted or own[at : 2 * at] == own[:at]):
                return indices[at]
    return None


def _is_numbered(rows: Sequence[Row], header: Header, groups: Sequence[tuple[str, ...]], name: str) -> bool:
    """Whether a column of positions rises with each row of a group. Raises if it ever goes back."""
    if (at := find_column(header.names, _POSITION_COLUMNS)) is None:
        return False
    latest: dict[tuple[str, ...], float] = {}
    always_rises = True
    for row, group in zip(rows, groups, strict=True):
        try:
            position = float(row.cells[at])
        except ValueError:
            always_rises = False
            continue
        if position < latest.get(group, position):
            raise ForewordError(
                f"{name}:{row.line}: {header.names[at]} goes back from {latest[group]:g} to {position:g} in the "
                f"group {', '.join(group)!r:.60}; sort the rows, {_ADD_GROUP}, or give their order in a column "
                "`position`"
            )
        always_rises &= position != latest.get(group)
        latest[group] = position
    return always_rises
