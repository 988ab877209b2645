"""Records that a Python program hands over or gets back."""

import copy
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from itertools import chain, islice
from typing import Any, Self

from foreword.errors import ForewordError
from foreword.records import blocks
from foreword.records.batch import Batch, Splices, Texts, checked_text, missing, spliced, text_in
from foreword.records.parquet import ArrowRows
from foreword.records.writer import Annotations, Writer, annotated_dicts

NAME = "the records"

_ROWS_OF_A_TABLE = 1000
_FIRST_ROWS = 16
_MOST_ROWS = 1 << 13


class Records(Batch):
    def __init__(self, name: str, first_row: int, held: list[Any], field: str) -> None:
        self.name = name
        self.size = len(held)
        self._held = held
        self._first_row = first_row
        self._field = field
        self._texts = self._read(first_row, field)  # at once, since the batch's size in bytes sets that of the next

    def _read(self, first_row: int, field: str) -> Texts:
        values: list[Any] = [record.get(field) if type(record) is dict else None for record in self._held]
        if "." not in field and set(map(type, values)) == {str}:
            with suppress(ForewordError):
                checked_text("".join(values), field, self.name)
                return Texts(values, range(self.size), [])
        return Texts.row_by_row(
            self.size, lambda row: text_in(self._held[row], field, f"{self.name}: row {first_row + row}")
        )

    def read(self) -> Texts:
        return self._texts

    def records(self, rows: Sequence[int]) -> list[Any]:
        return [self._held[row] for row in rows]

    def edited(self, splices: Splices) -> Self:
        clone = copy.copy(self)
        clone._held = self._held.copy()
        for row, own in splices.items():
            text = spliced(text_in(self._held[row], self._field, self.name), own)
            clone._held[row] = _with_text(self._held[row], self._field, text)
        clone._texts = clone._read(self._first_row, self._field)
        return clone


def _with_text(record: Any, field: str, text: str) -> Any:
    """A copy of a record, with another text in a field such as `meta.body`."""
    is_mapping = isinstance(record, Mapping)
    key, _, rest = (field, "", "") if is_mapping and field in record else field.partition(".")
    value = _with_text(record[key] if is_mapping else getattr(record, key), rest, text) if rest else text
    if is_mapping:
        return {**record, key: value}
    if hasattr(record, "_replace"):  # a named tuple
        return record._replace(**{key: value})
    clone = copy.copy(record)
    object.__setattr__(clone, key, value)  # which a frozen dataclass allows too
    return clone


class Collector(Writer):
    """Holds the records in memory: each as it came or, if fields are added, as a new dict."""

    def __init__(self) -> None:
        self.records: list[Any] = []

    def write_rows(self, batch: Batch, rows: Sequence[int], added: Annotations) -> None:
        self.records += annotated_dicts(batch, rows, added) if added else batch.records(rows)


def is_table(source: object) -> bool:
    """Whether it is a DataFrame, an Arrow table or a Hugging Face dataset."""
    return not isinstance(source, Mapping) and (hasattr(source, "columns") or hasattr(source, "column_names"))


def as_records(source: Any) -> Any:
    """A table's rows, each as a dict. Anything else comes back as it is."""
    if hasattr(source, "to_pylist"):  # Arrow
        return source.to_pylist()
    if not is_table(source) or hasattr(source, "column_names"):
        return source
    names = list(source.columns)
    return (dict(zip(names, row, strict=True)) for row in zip(*(source[name].to_list() for name in names), strict=True))


def record_batches(source: Any, field: str, whole: bool) -> Iterator[Batch]:
    """The records of a table or of any iterable. Unless they are wanted `whole`, a table gives only the field."""
    done = 0
    if hasattr(source, "to_batches"):  # Arrow
        for table in source.to_batches(_ROWS_OF_A_TABLE):
            yield ArrowRows(NAME, done + 1, table, field)
            done += table.num_rows
        return
    rest = iter(_rows_of(source, field, whole) if is_table(source) else source)
    rows = _FIRST_ROWS
    # A reader may fill one dict again and again.
    while held := [record.copy() if type(record) is dict else record for record in islice(rest, rows)]:
        batch = Records(NAME, done + 1, held, field)
        yield batch
        done += len(held)
        size = sum(map(len, batch.read().texts))
        rows = max(1, min(rows * blocks.BLOCK_BYTES // max(1, size), 2 * rows, _MOST_ROWS))


def _rows_of(table: Any, field: str, whole: bool) -> Iterable[Any]:
    is_dataset = hasattr(table, "column_names")
    if not (is_dataset or hasattr(table, "__len__")):
        raise ForewordError(f"{NAME}: a {type(table).__name__} has not computed its rows yet; collect them first")
    names = table.column_names if is_dataset else list(table.columns)
    if is_dataset and (whole or names is None or getattr(table, "format", {}).get("type") is not None):
        return table  # its rows may not be what its columns say
    column = field if field in names else field.partition(".")[0]
    if column not in names:
        raise ForewordError(f"{NAME}: {missing(field, names, 'the table has no column')}")
    if is_dataset:  # other columns may hold sound or pictures, which take long to decode
        batches = table.select_columns([column]).iter(_ROWS_OF_A_TABLE)
        return ({column: value} for value in chain.from_iterable(batch[column] for batch in batches))
    if names.count(column) > 1:
        raise ForewordError(f"{NAME}: the table must have the column {column!r} just once")
    return as_records(table) if whole else ({column: value} for value in table[column])
