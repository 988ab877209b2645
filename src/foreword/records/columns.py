"""Small files that are read whole, by the names of their columns: labelled text, minimal pairs, references."""

from collections.abc import Container, Iterator, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from foreword.errors import ForewordError
from foreword.records import parquet
from foreword.records.batch import SourceFile, checked_text
from foreword.records.blocks import read_lines
from foreword.records.json_records import parse_json
from foreword.records.tables.format import cell_text, csv_text
from foreword.records.tables.lists import find_separator, list_rows
from foreword.records.tables.reader import SEPARATORS, WHITE_SPACE, find_column, find_header, read_table, trimmed
from foreword.runtime import files
from foreword.runtime.files import FilePath

_ID_NAMES = ("id", "utterance", "utterance_id", "utt_id", "name", "file", "path", "audio")
_TEXT_NAMES = ("text", "sentence", "reference", "transcript", "transcription", "words")
_DEEPEST_FIELD = 32


class Column(NamedTuple):
    names: Sequence[str]  # any of which it may have
    advice: str = ""  # for a record that lacks it; a column with none is optional
    is_text: bool = False


def read_table_lines(path: FilePath, encoding: str) -> list[str]:
    """The lines of a file that may be a table. Parquet is given as CSV."""
    file = SourceFile(path, files.display_name(path), encoding, None, whole=True)
    if not parquet.claims(file):
        return list(read_lines(path, encoding))
    records = [dict(_flattened(record)) for batch in parquet.batches(file) for record in batch.dicts(range(batch.size))]
    header = list(dict.fromkeys(field for record in records for field in record))
    rows = ([cell_text(record.get(field), file.name) for field in header] for record in records)
    return csv_text([header, *rows], ",").removesuffix("\r\n").replace("\r\n", "\n").split("\n")


def looks_like_json(lines: Sequence[str], name: str = "") -> bool:
    """Whether the lines start an object with a key or a list of objects, or their file is named as JSON Lines."""
    opening = "".join("".join(line[:100].split()) for line in lines[:50])
    return opening.startswith(('{"', "[{", "[]")) or (files.plain_suffix(name) == ".jsonl" and bool(opening))


def json_records(lines: Sequence[str], name: str) -> list[tuple[str, Any]]:
    """The items of a JSON list or of JSON Lines, each after its place for messages."""
    if next(filter(str.strip, lines)).lstrip().startswith("["):
        return [(f"{name}: item {at}", item) for at, item in enumerate(parse_json("\n".join(lines), name, 1), 1)]
    return [(f"{name}:{at}", parse_json(line, name, at)) for at, line in enumerate(lines, 1) if line.strip()]


def read_columns(lines: Sequence[str], name: str, *columns: Column) -> list[tuple[str, list[Any]]] | None:
    """Each record's place and its values, from JSON or a table. None if it is neither JSON nor has such a header."""
    if looks_like_json(lines, name):
        return list(_from_json(lines, name, columns))
    if not (header := find_header(lines, name, *(column.names for column in columns if column.advice))):
        return None
    places = [find_column(header.names, column.names) for column in columns]
    texts = [at for at, column in zip(places, columns, strict=True) if column.is_text and at is not None]
    rows = read_table(lines, header, name, max(texts, default=None))
    return [(f"{name}:{row.line}", [None if at is None else row.cells[at] for at in places]) for row in rows]


def _from_json(lines: Sequence[str], name: str, columns: Sequence[Column]) -> Iterator[tuple[str, list[Any]]]:
    """The first record that has a column says which of its names holds."""
    choices = [column.names for column in columns]
    for place, record in json_records(lines, name):
        if not isinstance(record, dict):
            raise ForewordError(f"{place}: expected a JSON object, and got {record!r:.60}")
        fields = dict(_flattened(record))
        values = []
        for at, column in enumerate(columns):
            if choices[at][0] not in fields and (found := find_column(list(fields), choices[at])) is not None:
                choices[at] = [list(fields)[found]]
            if (key := choices[at][0]) in fields:
                choices[at] = [key]
            elif column.advice:
                raise ForewordError(
                    f"{place}: the record has no field {key!r}, only {[*fields]!s:.100}; {column.advice}"
                )
            value = fields.get(key)
            if isinstance(value, str) or (column.is_text and value is not None):
                checked_text(value, key, place)
            values.append(value)
        yield place, values


def _flattened(record: dict[str, Any], prefix: str = "") -> Iterator[tuple[str, Any]]:
    """Each field's name and value, with nested ones named as in `meta.language`."""
    for key, value in record.items():
        if isinstance(value, dict) and prefix.count(".") < _DEEPEST_FIELD:
            yield from _flattened(value, f"{prefix}{key}.")
        else:
            yield prefix + key, value


def read_transcripts(
    lines: Sequence[str], name: str, wanted: Container[str], suffixes: Container[str] = ()
) -> dict[str, str]:
    """The words of each `wanted` utterance. It may be named by a file that has one of the `suffixes`."""
    texts = {}
    for place, line in _transcript_lines(lines, name):
        utterance, *words = line.split(maxsplit=1) or [""]
        if utterance not in wanted and Path(utterance).suffix.lower() in suffixes:
            utterance = Path(utterance).stem
        if utterance in texts:
            raise ForewordError(f"{place}: {utterance!r:.60} comes twice")
        if utterance in wanted:
            texts[utterance] = "".join(words).rstrip()
    return texts


def _transcript_lines(lines: Sequence[str], name: str) -> list[tuple[str, str]]:
    """Each row's place, and the row as Kaldi's `utterance words`. The file may also be a table, or JSON."""
    columns = Column(_ID_NAMES, "it names the utterance"), Column(_TEXT_NAMES, "it has the words", is_text=True)
    if (records := read_columns(lines, name, *columns)) is not None:
        return [(place, f"{utterance} {text or ''}") for place, (utterance, text) in records]
    lines = [line.lstrip(SEPARATORS) for line in lines]  # a spreadsheet's empty rows, and its empty first columns
    separator = find_separator(lines, lambda cells: len(cells[0].split()) == 1) or WHITE_SPACE
    found = []
    for row in list_rows(lines, separator):
        is_pair = separator != WHITE_SPACE and len(trimmed(row.cells)) <= 2
        found.append((f"{name}:{row.line}", " ".join(row.cells) if is_pair else row.stored.replace(separator, " ", 1)))
    return found
