"""Read a manifest: a table or JSON Lines that lists recordings, and perhaps their references."""

import math
import os
import unicodedata
from pathlib import Path
from typing import Any, NamedTuple

from foreword.errors import ForewordError
from foreword.records.blocks import read_lines
from foreword.records.columns import Column, read_columns
from foreword.runtime import files

_SUFFIXES = (".csv", ".tsv", ".json", ".jsonl", ".ndjson", ".txt", ".manifest")
_OTHER_TABLES = (".parquet", ".arrow", ".xlsx", ".xls", ".ods")
_PATH_NAMES = ("audio_filepath", "path", "audio", "audio.path", "audio_path", "file_name", "filename", "file", "wav")
_COLUMNS = (
    Column(_PATH_NAMES, "it has the path of the audio"),
    Column(("text", "sentence", "transcript", "transcription", "reference"), is_text=True),
    Column(("id", "utterance", "utterance_id", "utt_id")),
    Column(("offset",)),
    Column(("duration",)),
)
_CLIPS = "clips"  # Common Voice has its audio in this folder, beside the table


class Entry(NamedTuple):
    place: str  # for a message
    path: str
    reference: str | None = None
    id: str = ""
    span: tuple[float, float | None] | None = None  # the offset and the duration in seconds, if it is part of the file


def is_manifest(path: str) -> bool:
    return files.plain_suffix(path) in _SUFFIXES + _OTHER_TABLES


def read_manifest(path: str, encoding: str) -> list[Entry]:
    """A duration cuts the audio only in a manifest that has offsets. Elsewhere it just describes the file."""
    if files.plain_suffix(path) in _OTHER_TABLES:
        raise ForewordError(f"{path} is not a table in text; save its paths and references as CSV, TSV or JSON Lines")
    records = read_columns(list(read_lines(path, encoding)), path, *_COLUMNS)
    if records is None:
        raise ForewordError(
            f"{path} is read as a manifest, and has no header with a column path, audio or audio_filepath; add one, "
            "such as: path,text"
        )
    has_references = any(text for _, (_, text, *_) in records)
    has_offsets = any(offset not in ("", None) for _, (*_, offset, _) in records)
    entries = []
    for place, (audio, text, name, offset, duration) in records:
        span = None
        if has_offsets:
            span = _seconds(offset, "offset", place) or 0.0, _seconds(duration, "duration", place) or None
        found = _located(audio, Path(path).parent, place)
        entries.append(Entry(place, found, text if has_references else None, "" if name is None else str(name), span))
    return entries


def _located(audio: Any, folder: Path, place: str) -> str:
    if not (isinstance(audio, str) and audio.strip()):
        raise ForewordError(f"{place}: the audio is {audio!r:.60}; give the path of a file")
    portable = audio.replace("\\", "/")  # the manifest may be from Windows, and its accents or the files' from a Mac
    spellings = dict.fromkeys([audio, unicodedata.normalize("NFC", portable), unicodedata.normalize("NFD", portable)])
    for base in (folder, folder / _CLIPS, Path()):
        for spelling in spellings:
            if os.path.isfile(found := base / os.path.expanduser(spelling)):  # noqa: PTH111, PTH113
                return str(found)
    raise ForewordError(
        f"{place}: there is no file {audio!r:.200}; a path starts from the manifest's folder, or from the working one"
    )


def _seconds(value: Any, column: str, place: str) -> float | None:
    if value in ("", None):
        return None
    try:
        seconds = float(str(value).replace(",", "."))
    except ValueError:
        seconds = math.nan
    if not 0 <= seconds < 1e9:
        raise ForewordError(f"{place}: the {column} is {value!r:.60}; give a number of seconds, such as 12.5")
    return seconds
