"""What the writers of all formats share."""

import codecs
import logging
from collections.abc import Mapping, Sequence
from typing import Any, BinaryIO, NamedTuple

import numpy as np

from foreword.errors import ForewordError
from foreword.records.batch import Batch
from foreword.runtime.arrays import Array
from foreword.runtime.disk import Scratch

Annotations = dict[str, Array]
"""Fields to add, each with a number or a string for each record."""


class Output(NamedTuple):
    stream: BinaryIO
    name: str
    encoding: str
    scratch: Scratch


class Writer:
    """Takes batches of any format. A format supplies `write_rows`, which copies those of its own byte for byte."""

    _names: Mapping[str, str] = {}  # under which each annotation is written

    def write(self, batch: Batch, rows: Sequence[int], annotations: Annotations) -> None:
        """Write those rows, of which there may be none, with the annotations and any partition columns."""
        self._names = self._names or {name: _free_name(name, batch) for name in annotations}
        partition = {} if batch.is_running_text else batch.partition
        added = {name: np.full(len(rows), value) for name, value in partition.items() if not batch.has_field(name)}
        for name, values in annotations.items():
            if batch.has_field(self._names[name]):
                raise ForewordError(
                    f"a record of {batch.name} has its own {self._names[name]!r}, which the first records got from "
                    "this command; put that record first among the inputs, or rename its field"
                )
            added[self._names[name]] = values
        self.write_rows(batch, rows, added)

    def write_rows(self, batch: Batch, rows: Sequence[int], added: Annotations) -> None:
        raise NotImplementedError

    def writes_plain_text(self, batch: Batch) -> bool:
        """Whether a batch of plain text stays so, and its lines do not become records."""
        return False

    def finish(self) -> None:
        """Write whatever ends the file."""


def _free_name(name: str, batch: Batch) -> str:
    free = name
    while batch.has_field(free) or free in batch.partition:
        free += "_"
    if free != name:
        logging.getLogger("foreword").info("%s has its own %s, so the new field is %s", batch.name, name, free)
    return free


def annotated_dicts(batch: Batch, rows: Sequence[int], added: Annotations) -> list[dict[str, Any]]:
    records = batch.dicts(rows)
    for name, values in added.items():
        for record, value in zip(records, values.tolist(), strict=True):
            record[name] = value
    return records


def added_cells(added: Annotations, count: int) -> list[tuple[str, ...]]:
    """The added values of each of `count` rows, as text. A score has seven digits."""

    def cell(value: Any) -> str:
        return f"{value:.7g}" if isinstance(value, float) else "" if value is None else str(value)

    return list(zip(*(map(cell, values.tolist()) for values in added.values()), strict=True)) or [()] * count


class TextWriter(Writer):
    """For the formats that are text in the output's encoding."""

    def __init__(self, output: Output) -> None:
        self.output = output
        is_utf8 = codecs.lookup(output.encoding).name == "utf-8"
        self._encoder = None if is_utf8 else codecs.getincrementalencoder(output.encoding)()
        self._missing_end = b""

    def put(self, utf8: bytes) -> None:
        try:
            self.output.stream.write(self._encoder.encode(utf8.decode()) if self._encoder else utf8)
        except UnicodeEncodeError as error:
            raise ForewordError(
                f"{self.output.name} is written in --encoding, which lacks {error.object[error.start]!a}; use utf-8"
            ) from None

    def put_lines(self, lines: Sequence[bytes]) -> None:
        """A file's last line may have no end, and gets one only if another follows."""
        if block := b"".join(lines):
            self.put(self._missing_end + block)
            self._missing_end = b"" if block.endswith((b"\n", b"\r")) else b"\n"
