"""Records: the lines of a text or of JSON Lines, as the bytes that they came in."""

import json
import math
import re
from collections.abc import Iterator, Mapping
from functools import partial
from typing import NamedTuple

from foreword.errors import ForewordError, warn
from foreword.runtime import files
from foreword.text.readers.jsonlines import parse_json, string_field
from foreword.text.readers.lines import numbered_blocks, refuse_model, undecodable
from foreword.text.vocabulary import encode_utf8
from foreword.uses.filter.settings import FilterSettings

_JSON_SUFFIXES = (".jsonl", ".ndjson", ".json")
_JSON_OBJECT = re.compile(rb'\s*\{\s*"[^"]*"\s*:')
_JSON_LIST = re.compile(rb"\s*\[\s*(\{|\Z)")
_SURROGATE = re.compile(rb"\\u[dD][89a-fA-F]")


class Batch(NamedTuple):
    """Consecutive lines of one file, blank ones too, with their line ends."""

    name: str
    first_line: int
    field: str | None  # None: each line is the text
    lines: list[bytes]

    def text_of(self, index: int) -> str | None:
        """The text to score in the line at `index`, or None if the line is blank."""
        line = self.lines[index]
        number = self.first_line + index
        if line.isspace():
            return None
        try:
            text = line.decode()
        except UnicodeDecodeError as error:
            raise undecodable(error, self.name, number, "utf-8") from None
        if self.field is None:
            return text.rstrip("\r\n")
        place = f"{self.name}:{number}"
        text = string_field(parse_json(text, self.name, number), self.field, place, "name the text's with --field")
        if not text.isascii() and _SURROGATE.search(line):
            try:
                encode_utf8(text)
            except ForewordError as error:
                raise ForewordError(f"{place}: {error}") from None
        return text

    def annotated(self, index: int, scores: Mapping[str, float]) -> bytes:
        """The line at `index` with its scores added: before plain text, or as the last fields of a JSON object."""
        line = self.lines[index]
        if self.field is None:
            return "".join(f"{score:.7g}\t" for score in scores.values()).encode() + line
        end = line.rindex(b"}")
        opening = line[:end]
        if any(f'"{name}"'.encode() in line for name in scores) and scores.keys() & (record := json.loads(line)).keys():
            rest = {name: value for name, value in record.items() if name not in scores}
            opening = json.dumps(rest, ensure_ascii=False)[:-1].encode(errors="backslashreplace")
        fields = "".join(f', "{name}": {_json_number(score)}' for name, score in scores.items())
        return opening + fields.encode() + line[end:]


def _json_number(value: float) -> str:
    """`value` in JSON, to seven digits. JSON has no infinity, so that is written as 1e999."""
    return repr(float(f"{value:.7g}")) if math.isfinite(value) else "1e999" if value > 0 else "-1e999"


def read_batches(path: str, name: str, settings: FilterSettings) -> Iterator[Batch]:
    """Yield the lines of the file at `path` in batches. `name` is what the user calls that file."""
    field = settings.field or ("text" if files.plain_suffix(name) in _JSON_SUFFIXES else None)
    if field is None and files.plain_suffix(name) in (".csv", ".tsv"):
        warn(f"{name} is read as lines of text, with all of its columns and any header")
    for block in numbered_blocks(path, settings.encoding, partial(refuse_model, name), verbatim=True):
        if field is None and block.first_line == 1 and _JSON_OBJECT.match(block.utf8):
            raise ForewordError(f"{name} looks like JSON Lines; name the field that holds the text, as in --field text")
        if field is not None and block.first_line == 1 and _JSON_LIST.match(block.utf8):
            raise ForewordError(
                f"{name} is a JSON list, which cannot be streamed; write it as JSON Lines, an object a line"
            )
        yield Batch(name, block.first_line, field, block.utf8.splitlines(keepends=True))
