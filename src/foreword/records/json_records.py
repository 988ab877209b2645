"""JSON Lines, and a JSON list of objects."""

import codecs
import datetime
import json
import math
import re
import uuid
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from functools import cache
from itertools import islice
from operator import attrgetter
from typing import Any

from foreword.errors import ForewordError
from foreword.records import blocks
from foreword.records.batch import Batch, SourceFile, Splice, Texts, spliced, text_in
from foreword.records.blocks import Block, strip_byte_order_marks
from foreword.records.lines import LineBatch
from foreword.records.writer import Annotations, TextWriter

_KEY = rb'\s*+\{\s*+"[^"\n]*+"\s*+:'
_OBJECT = re.compile(_KEY)
_OBJECT_ON_A_LINE = re.compile(rb'^[ \t]*+\{[ \t]*+"[^"\n]*+"[ \t]*+:', re.MULTILINE)
_LIST_OF_OBJECTS = re.compile(rb"\s*+\[" + _KEY)
_INDENTED_OBJECT = re.compile(rb'\s*+\{[ \t]*+[\r\n]\s*+"')
_OPENING_BYTES = 1 << 12
_QUICK_DEPTH = 3  # of the brackets inside an item that one match takes

_STRING = r'"(?:[^"\\]++|\\.)*+"'
_STRING_OR_NON_FINITE = re.compile(rf"{_STRING}|NaN|Infinity")
_TOKEN = re.compile(rf"({_STRING})(\s*+:)?|[][{{}}]", re.DOTALL)
_ESCAPE = re.compile(r"\\(?is:ud[89ab]..\\ud[c-f]..|u....|.)")  # of one character
_NON_FINITE = {"NaN": "null", "Infinity": "1e999"}  # JSON has neither


def parse_json(text: str, name: str, line: int) -> Any:
    """Parse `text`, which starts on line `line` of the file `name`. An error names the line at fault."""
    return _parse(text, lambda offset: f"{name}:{line + offset}")


def _parse(text: str, place: Callable[[int], str]) -> Any:
    """`place` names the line at an offset from the text's first."""
    try:
        return json.loads(strip_byte_order_marks(text))
    except json.JSONDecodeError as error:
        offset = text.rstrip().count("\n", 0, error.pos)
        raise ForewordError(f"{place(offset)}: it is not valid JSON: {error.msg.removesuffix(' at')}") from None
    except (RecursionError, ValueError):
        raise ForewordError(f"{place(0)}: the JSON is nested too deeply, or has too long a number") from None


@cache
def _field_decoder(field: str) -> tuple[Callable[[bytes], Any], Callable[[Any], str]]:
    """A function that decodes only this field of a record, and one that takes the text out of the result."""
    import msgspec

    keys = field.split(".")
    kind: Any = str
    for key in reversed(keys):
        kind = msgspec.defstruct("Record", [("value", kind)], rename={"value": key}, gc=False)
    return msgspec.json.Decoder(kind).decode, attrgetter(".".join(["value"] * len(keys)))


class JsonLines(LineBatch):
    suffix = ".jsonl"

    def __init__(self, name: str, block: Block, field: str) -> None:
        super().__init__(name, block)
        self.field = field

    def read(self) -> Texts:
        with suppress(ValueError, RecursionError):
            decode, text_of = _field_decoder(self.field)
            self.block.utf8.decode()  # msgspec does not validate the strings that it skips
            return Texts(list(map(text_of, map(decode, self.lines))), range(self.size), [])
        return Texts.row_by_row(self.size, self._text)

    def _text(self, row: int) -> str | None:
        """`json` reads what msgspec refuses, such as NaN, or else names the fault."""
        if not strip_byte_order_marks(line := self.line(row) or "").strip():
            return None
        with suppress(ValueError, RecursionError):
            decode, text_of = _field_decoder(self.field)
            return text_of(decode(self.lines[row]))
        return text_in(_parse(line, lambda _: self.place(row)), self.field, self.place(row))

    def records(self, rows: Sequence[int]) -> list[Any]:
        return [_parse(self.lines[row].decode(), lambda _, row=row: self.place(row)) for row in rows]  # type: ignore[misc]

    def _edited_line(self, row: int, splices: Sequence[Splice]) -> str:
        """What is put in has escapes for letters beyond ASCII if the string had any."""
        line = self.lines[row].decode()
        text = self._text(row)
        *_, found = (one for one in _strings_at(line, self.field) if json.loads(one[0]) == text)
        is_escaped = found[0].isascii() and not (text or "").isascii()
        places = _stored_places(line, found.start() + 1, (offset for splice in splices for offset in splice[:2]))
        escaped = (json.dumps(new, ensure_ascii=is_escaped)[1:-1] for _, _, new in splices)
        return spliced(line, zip(places, places, escaped, strict=True))

    def has_field(self, name: str) -> bool:
        return f'"{name}"'.encode() in self.block.utf8 and super().has_field(name)


def _stored_places(record: str, start: int, offsets: Iterable[int]) -> Iterator[int]:
    """Where some characters of a string stand in its record, given their ascending offsets and where it starts."""
    escapes = _ESCAPE.finditer(record, start)
    escape = next(escapes, None)
    for offset in offsets:
        while escape and escape.start() < start + offset:
            start += len(escape[0]) - 1
            escape = next(escapes, None)
        yield start + offset


def _strings_at(record: str, field: str) -> Iterator[re.Match[str]]:
    """The strings of a valid record whose keys, with dots between them, spell the field."""
    keys: list[str] = []
    for token in _TOKEN.finditer(record):
        if token[2]:
            keys[-1] = json.loads(token[1])
        elif token[0] in ("{", "["):
            keys.append("")
        elif not token[1]:
            keys.pop()
        elif ".".join(keys) == field:
            yield token


class JsonItems(JsonLines):
    """Records that may each span several lines."""

    def __init__(self, name: str, first: int, items: list[bytes], field: str, suffix: str) -> None:
        super().__init__(name, Block(first, b"".join(items), len(items)), field)
        self.lines = items
        self.suffix = suffix

    def place(self, row: int) -> str:
        return f"{self.name}: item {self.block.first_line + row}"


def claims(file: SourceFile) -> bool:
    """By the suffix or, if a field is named, by the start. JSON that has neither is refused, lest it pass for text."""
    if file.wants_lines:
        return False
    if file.suffix in WRITERS:
        return True
    head = file.text.head
    starts_as_json = _OBJECT.match(head) or _LIST_OF_OBJECTS.match(head)
    if file.named_field:  # the first record may be a bad one
        may_start_badly = file.suffix not in (".txt", ".csv", ".tsv")
        return bool(starts_as_json or (may_start_badly and _OBJECT_ON_A_LINE.search(head, 0, _OPENING_BYTES)))
    if starts_as_json:
        raise ForewordError(
            f"{file.name} looks like JSON Lines; name the field that holds the text, as in --field text, "
            "or pass --field '' if its lines are the text"
        )
    return False


def batches(file: SourceFile) -> Iterator[Batch]:
    head = file.text.head
    is_list = bool(_LIST_OF_OBJECTS.match(head) or (file.suffix == ".json" and head.lstrip().startswith(b"[")))
    if is_list or _INDENTED_OBJECT.match(head):
        first = 1
        for items in _items(file, item_depth=int(is_list)):
            yield JsonItems(file.name, first, items, file.field, ".json" if is_list else ".jsonl")
            first += len(items)
    else:
        yield from (JsonLines(file.name, block, file.field) for block in file.text.blocks(verbatim=True))


@cache
def _cutting_patterns() -> tuple[re.Pattern[bytes], ...]:
    """What matches up to the next bracket; up to that or a comma; and a whole object that is not deeply nested."""
    inside = no_brackets = rf'(?:[^][{{}}"]++|{_STRING})*+'
    for _ in range(_QUICK_DEPTH):
        inside = rf'(?:[^][{{}}"]++|{_STRING}|[{{\[]{inside}[]}}])*+'
    patterns = (
        rf"{no_brackets}[][{{}}]",
        rf'(?:[^][{{}},"]++|{_STRING})*+[][{{}},]',
        rf"(?:\s*+,)?+(\s*+\{{{inside}\}})",
    )
    return tuple(re.compile(pattern.encode(), re.DOTALL) for pattern in patterns)


def _items(file: SourceFile, item_depth: int) -> Iterator[list[bytes]]:
    """Cut a list, or a series of objects, into items by its brackets, so that it need not fit in memory."""
    to_bracket, to_bracket_or_comma, whole_object = _cutting_patterns()
    chunks = file.text.chunks()
    text = b""
    depth = at = 0
    while more := b"".join(islice(chunks, 1 + len(text) // blocks.BLOCK_BYTES)):  # doubling keeps a long item linear
        text += more
        items = []
        begin = 0
        while True:
            while depth == item_depth and (found := whole_object.match(text, at)):  # the usual item, in one step
                items.append(found[1])
                begin = at = found.end()
            if not (found := (to_bracket if depth > item_depth else to_bracket_or_comma).match(text, at)):
                break
            at = found.end()
            before = depth
            depth += (text[at - 1] in b"[{") - (text[at - 1] in b"]}")
            if depth <= item_depth:  # the bracket closes an item; or it is the list's own, or a comma
                items.append(text[begin : at if before > item_depth else at - 1])
                begin = at
        yield [item for item in items if item.strip().removeprefix(codecs.BOM_UTF8)]
        text = text[begin:]
        at -= begin
        if len(text) > blocks.MAX_LINE_BYTES:
            raise ForewordError(f"{file.name} has an item of over {blocks.MAX_LINE_BYTES:,} bytes; write JSON Lines")
    if depth or text.strip():
        raise ForewordError(f"{file.name} is cut short, or its brackets or quotes do not pair up; write it again")


def plain_value(value: Any) -> Any:
    """A date, a decimal, an array or a missing value of pandas, in a type that JSON has."""
    import decimal

    if type(value).__name__ in ("NAType", "NaTType"):
        return None
    if isinstance(value, datetime.date | datetime.time):
        return value.isoformat()
    if isinstance(value, decimal.Decimal | uuid.UUID):
        return str(value)
    return value.tolist() if hasattr(value, "tolist") else value


def as_json(value: Any, source: str) -> str:
    def default(other: Any) -> Any:
        if (plain := plain_value(other)) is other:
            raise TypeError(f"it has the {type(other).__name__} {other!r:.40}")
        return plain

    try:
        text = json.dumps(value, ensure_ascii=False, default=default)
    except (TypeError, ValueError, RecursionError) as error:
        raise ForewordError(
            f"a record of {source} cannot be written as text ({error}); end the output's name in .parquet"
        ) from None
    if "NaN" in text or "Infinity" in text:
        return _STRING_OR_NON_FINITE.sub(lambda found: _NON_FINITE.get(found[0], found[0]), text)
    return text


def _objects(batch: Batch, rows: Sequence[int], added: Annotations) -> list[bytes]:
    """The rows as JSON, with the added fields at their ends. A score has seven digits."""

    def added_value(value: Any) -> str:
        is_score = isinstance(value, float) and math.isfinite(value)
        return repr(float(f"{value:.7g}")) if is_score else as_json(value, batch.name)

    if isinstance(batch, JsonLines):
        objects = [batch.lines[row] for row in rows]
    else:
        objects = [f"{as_json(record, batch.name)}\n".encode(errors="backslashreplace") for record in batch.dicts(rows)]
    for name, values in added.items():
        key = json.dumps(name)
        for at, value in enumerate(values.tolist()):
            opening, _, end = objects[at].rpartition(b"}")
            objects[at] = opening + f", {key}: {added_value(value)}}}".encode() + end
    return objects


class JsonLinesWriter(TextWriter):
    def write_rows(self, batch: Batch, rows: Sequence[int], added: Annotations) -> None:
        objects = _objects(batch, rows, added)
        if isinstance(batch, JsonItems):
            objects = [b" ".join(item.strip().splitlines()) + b"\n" for item in objects]
        self.put_lines(objects)


class JsonListWriter(TextWriter):
    _before = b"["

    def write_rows(self, batch: Batch, rows: Sequence[int], added: Annotations) -> None:
        items = _objects(batch, rows, added)
        if batch.suffix != ".json":
            items = [b"\n" + item.strip().removeprefix(codecs.BOM_UTF8) for item in items]
        if items:
            self.put(self._before + b",".join(items))
            self._before = b","

    def finish(self) -> None:
        self.put(b"[]\n" if self._before == b"[" else b"\n]\n")


WRITERS = {
    ".jsonl": JsonLinesWriter,
    ".ndjson": JsonLinesWriter,
    ".jsonlines": JsonLinesWriter,
    ".json": JsonListWriter,
}
