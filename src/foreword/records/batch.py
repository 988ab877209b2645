"""What every format yields: batches of rows, which any thread can turn into texts."""

import json
import logging
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from typing import Any, NamedTuple

from foreword.errors import ForewordError, warn
from foreword.records.blocks import OpenText, refuse_model, strip_byte_order_marks, with_plain_line_ends
from foreword.runtime import files
from foreword.runtime.files import FilePath

DEFAULT_FIELD = "text"

_FAULTS_SHOWN = 10
_MISSING = object()


Splice = tuple[int, int, str]
"""Puts a string in place of a text's characters from a start up to an end."""

Splices = Mapping[int, Sequence[Splice]]
"""For some rows of a batch, the splices of the row's text, in order."""


def spliced(text: str, splices: Iterable[Splice]) -> str:
    pieces = []
    done = 0
    for start, end, new in splices:
        pieces += [text[done:start], new]
        done = end
    return "".join([*pieces, text[done:]])


@dataclass(repr=False)  # a URL may hold credentials
class SourceFile:
    """A file that is about to be read, and how."""

    path: FilePath
    name: str  # under which the user knows it
    encoding: str
    named_field: str | None  # as --field gave it
    whole: bool  # whether all of each record is wanted, to be copied, and not just its text
    eager: bool = False  # whether what a pipe has is passed on at once
    tap: Callable[[bytes], object] | None = None  # as for `OpenText`

    @property
    def suffix(self) -> str:
        return files.plain_suffix(self.name.partition("::")[0] if files.is_url(self.path) else self.name)

    @property
    def field(self) -> str:
        return self.named_field or DEFAULT_FIELD

    @property
    def wants_lines(self) -> bool:
        """Whether the user asked for whole lines, whatever they hold."""
        return self.named_field == ""

    @cached_property
    def text(self) -> OpenText:
        return OpenText(self.path, self.encoding, partial(refuse_model, self.name), eager=self.eager, tap=self.tap)


class Texts(NamedTuple):
    """The texts of a batch. A blank row is no record, and has neither a text nor a fault."""

    texts: list[str]
    rows: Sequence[int]  # the row of each in the batch
    faults: list[str]  # for each record that cannot be read, its place and the cause

    @classmethod
    def row_by_row(cls, size: int, text_of: Callable[[int], str | None]) -> "Texts":
        """`text_of` gives None for a blank row, and raises for a bad one."""
        found = {}
        faults = []
        for row in range(size):
            try:
                if (text := text_of(row)) is not None:
                    found[row] = text
            except ForewordError as error:
                faults.append(str(error))
        return cls(list(found.values()), list(found), faults)


class Batch:
    """Consecutive rows of one input. It holds no open file, so that it can be pickled.

    A format supplies `read`, `records` and `edited`.
    """

    name: str  # of its input
    size: int  # the number of rows
    suffix = ""  # of the format that an output keeps, unless its name asks for another
    stored_bytes = 0  # its share of the file, for a progress bar
    is_running_text = False  # whether the rows are lines of one document, so that a sentence may span several
    stored_header = ""  # the line of its file that names the columns
    partition: Mapping[str, Any] = {}  # the Hive partition columns in its file's path

    def read(self) -> Texts:
        raise NotImplementedError

    def records(self, rows: Sequence[int]) -> list[Any]:
        """Those rows, which must be good ones, as Python's values: a dict for a record, and a string for a line."""
        raise NotImplementedError

    def edited(self, splices: Splices) -> "Batch":
        """A copy with other texts in some good rows. All else in those rows stays as it is stored."""
        raise NotImplementedError

    def stored_rows(self) -> list[bytes]:
        """Each row's UTF-8, as its file has it, if that is text."""
        raise NotImplementedError

    def dicts(self, rows: Sequence[int]) -> list[dict[str, Any]]:
        """Those rows, each as a new dict."""
        return list(map(_as_dict, self.records(rows)))

    def has_field(self, name: str) -> bool:
        """Whether any of the records has this field at its top level."""
        return any(name in record for record in self.dicts(self.read().rows))

    def aligned(self, skip_bad: bool) -> tuple[list[str], list[str]]:
        """The texts that each get a row of output, and the faults. In running text, blank lines are among them."""
        texts, _, faults = self.read()
        return texts, faults

    def passage(self, skip_bad: bool) -> tuple[str, list[str]]:
        """The texts as the lines of one string, with an empty line after each record; and the faults."""
        texts, _, faults = self.read()
        return as_file_is_read("\n\n".join([*texts, ""])), faults


def as_file_is_read(text: str) -> str:
    return strip_byte_order_marks(with_plain_line_ends(text))


def _as_dict(record: Any) -> dict[str, Any]:
    if isinstance(record, str):
        return {DEFAULT_FIELD: record}
    if isinstance(record, Mapping):
        return dict(record)
    return record._asdict() if hasattr(record, "_asdict") else dict(vars(record))


def missing(field: str, others: Iterable[Any], what: str = "the record has no field") -> str:
    """The message for a field that is not there. It lists the `others` that are."""
    return f"{what} {field!r}, only {list(others)!s:.200}; name the text's with --field"


def has_attribute(value: Any, key: str) -> bool:
    """Whether it is an object such as a named tuple or a dataclass, with that field."""
    return key in getattr(value, "_fields", ()) or (hasattr(value, key) and not callable(getattr(value, key)))


def _member(value: Any, key: str) -> Any:
    if isinstance(value, Mapping):
        return value.get(key, _MISSING)
    return getattr(value, key) if has_attribute(value, key) else _MISSING


def text_in(record: Any, field: str, place: str) -> str:
    """The string in a field such as `meta.body`. A key with dots in its name serves if no such field is nested."""
    value = holder = record
    for key in field.split("."):
        holder, value = value, _member(value, key)
        if value is _MISSING or value is None:
            break
    if value is _MISSING:
        value = _member(record, field)
    if value is _MISSING:
        if not isinstance(record, Mapping):
            raise ForewordError(f"{place}: expected a JSON object or a dict, and got {record!r:.60}")
        prefix = field[: field.rindex(key)] if isinstance(holder, Mapping) and holder is not record else ""
        names = [f"{prefix}{name}" for name in (holder if prefix else record)]
        raise ForewordError(f"{place}: {missing(field, names)}")
    return checked_text(value, field, place)


def checked_text(value: Any, field: str, place: str) -> str:
    """Raise unless the value is valid Unicode. This names the bad bytes that `surrogateescape` let through."""
    if not isinstance(value, str):
        shown = json.dumps(value) if value is None or isinstance(value, bool) else repr(value)
        raise ForewordError(f"{place}: the field {field!r} is {shown:.60}, which is not a string")
    try:
        value.encode()
    except UnicodeEncodeError as error:
        if 0x80 <= (byte := ord(value[error.start]) - 0xDC00) <= 0xFF:
            raise ForewordError(f"{place}: byte 0x{byte:02X} is not UTF-8") from None
        raise ForewordError(f"{place}: the text holds {value[error.start]!a}, which is not a character") from None
    return value


@dataclass
class Faults:
    """The records that were left out."""

    count: int = 0
    first: tuple[str, ...] = ()

    def note(self, faults: Sequence[str], skip_bad: bool) -> None:
        """Count a batch's faults or, without --skip-bad, raise the first."""
        if faults and not skip_bad:
            raise ForewordError(f"{faults[0]} (--skip-bad leaves such records out)")
        self.add(Faults(len(faults), tuple(faults)))

    def add(self, later: "Faults") -> None:
        self.count += later.count
        self.first = (*self.first, *later.first)[:_FAULTS_SHOWN]

    def name_first(self) -> None:
        """Warn of each of the first few records that were left out."""
        for fault in self.first:
            warn(f"skipped {fault}")

    def report(self) -> None:
        self.name_first()
        if self.count:
            logging.getLogger("foreword").info("skipped %s bad in all", f"{self.count:,}")
