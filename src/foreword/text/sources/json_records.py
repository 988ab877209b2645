"""JSON Lines, and a JSON list of objects."""

import json
import re
from collections.abc import Iterator, Sequence
from itertools import compress
from typing import Any

import numpy as np

from foreword.errors import ForewordError
from foreword.text.readers.jsonlines import parse_json
from foreword.text.readers.lines import Block
from foreword.text.sources.batch import Batch, SourceFile, Texts
from foreword.text.sources.fields import text_in
from foreword.text.sources.plain_text import LineBatch
from foreword.text.tokens import is_utf8, strip_byte_order_marks

SUFFIXES = (".jsonl", ".ndjson", ".jsonlines", ".json")

_KEY = rb'\s*+\{\s*+"[^"\n]*+"\s*+:'
_OBJECT = re.compile(_KEY)
_OBJECT_ON_A_LINE = re.compile(rb'^[ \t]*+\{[ \t]*+"[^"\n]*+"[ \t]*+:', re.MULTILINE)
_LIST_OF_OBJECTS = re.compile(rb"\s*+\[" + _KEY)
_LIST = re.compile(rb"\s*+\[")
_INDENTED_OBJECT = re.compile(rb'\s*+\{[ \t]*+[\r\n]\s*+"')
_OPENING_BYTES = 1 << 12


class JsonLines(LineBatch):
    format = "jsonl"
    _place = "{}:{}"

    def __init__(self, name: str, block: Block, field: str) -> None:
        super().__init__(name, block)
        self.field = field

    def read(self) -> Texts:
        from foreword.text.sources.json_kernels import fields_of

        if not is_utf8(self.block.utf8):
            return Texts.row_by_row(range(self.size), self._parsed_text)
        texts, found = fields_of(self.block.utf8, self.size, self.field)
        if found.all():
            return Texts(texts, range(self.size), [])
        rest = Texts.row_by_row(np.flatnonzero(~found).tolist(), self._parsed_text)
        for row, text in zip(rest.rows, rest.texts, strict=True):
            texts[row] = text
            found[row] = True
        return Texts(list(compress(texts, found.tolist())), np.flatnonzero(found).tolist(), rest.faults)

    def _parsed_text(self, row: int) -> str | None:
        """The plain way, which names the fault of a bad line."""
        number = self.block.first_line + row
        place = self._place.format(self.name, number)
        try:
            if not strip_byte_order_marks(line := self.line(row) or "").strip():
                return None
            record = parse_json(line, self.name, number)
        except ForewordError as error:
            raise ForewordError(place + str(error).removeprefix(f"{self.name}:{number}")) from None
        return text_in(record, self.field, place)

    def records(self, rows: Sequence[int]) -> list[Any]:
        return [json.loads(strip_byte_order_marks(self.lines[row].decode())) for row in rows]


class JsonItems(JsonLines):
    """Items that may have had several lines, and now have one each."""

    _place = "{}: item {}"

    def __init__(self, name: str, block: Block, field: str, is_list: bool) -> None:
        from foreword.text.sources.json_kernels import HELD_CR, HELD_LF

        self.format = "json" if is_list else "jsonl"
        self._held_ends = bytes([HELD_LF, HELD_CR])
        self._held = block.utf8
        on_one_line = block.utf8.translate(bytes.maketrans(self._held_ends, b"  "))
        super().__init__(name, block._replace(utf8=on_one_line), field)

    def items(self) -> list[bytes]:
        """Each as the file has it."""
        restored = bytes.maketrans(self._held_ends, b"\n\r")
        held = self._held.removeprefix(b" ") if self.block.first_line == 1 else self._held  # where the `[` was
        return [item.translate(restored) for item in held.split(b"\n")]


def claims(file: SourceFile) -> bool:
    """By the suffix or, if a field is named, by the start. JSON that has neither is refused, lest it pass for text."""
    if file.wants_lines:
        return False
    if file.suffix in SUFFIXES:
        return True
    head = file.text.head
    starts_as_json = _OBJECT.match(head) or _LIST_OF_OBJECTS.match(head)
    if file.settings.field:  # the first record may be a bad one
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
    is_list = bool(_LIST_OF_OBJECTS.match(head) or (file.suffix == ".json" and _LIST.match(head)))
    if not (is_list or _INDENTED_OBJECT.match(head)):
        yield from (JsonLines(file.name, block, file.field) for block in file.text.blocks(verbatim=True))
        return
    from foreword.text.sources.json_kernels import ItemDivider

    divider = ItemDivider(is_list)
    for block in file.text.blocks(rewrite=divider):
        yield JsonItems(file.name, block, file.field, is_list)
    if not divider.is_closed:
        raise ForewordError(f"{file.name} is cut short, or its brackets or quotes do not pair up; write it again")
