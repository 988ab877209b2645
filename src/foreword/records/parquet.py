"""Parquet, through pyarrow. Unless whole records are wanted, only the text's column is read."""

import copy
import datetime
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from itertools import chain
from types import NoneType
from typing import Any, BinaryIO, Self

import numpy as np

from foreword.errors import ForewordError, require_extra
from foreword.records import blocks
from foreword.records.batch import Batch, SourceFile, Splices, Texts, checked_text, missing, spliced
from foreword.records.writer import Annotations, Output, Writer
from foreword.runtime import files
from foreword.runtime.arrays import Array
from foreword.runtime.disk import DiskArray

MAX_DEPTH = 32  # of a record that is written; Parquet's readers refuse much more

_MOST_ROWS = 1 << 13  # the stored size understates a column that repeats its values
_ROW_GROUP_BLOCKS = 16
_CODECS = {"UNCOMPRESSED": "NONE", "LZ4_RAW": "LZ4", "LZ4_HADOOP": "LZ4", "UNKNOWN": "LZ4"}  # as they are written


class ArrowRows(Batch):
    suffix = ".parquet"
    codec = ""  # with which its file is compressed

    def __init__(self, name: str, first_row: int, table: Any, field: str) -> None:
        self.name = name
        self.size = table.num_rows
        self._table = table  # a `pyarrow.RecordBatch`
        self._first_row = first_row
        self._field = field

    def read(self) -> Texts:
        first, *rest = _keys_in(self._table.schema, self._field, self.name)
        column = self._table.column(first)
        for key in rest:
            column = column.flatten()[column.type.get_field_index(key)]  # null wherever its parent is
        try:
            values = column.to_pylist()
        except UnicodeDecodeError:
            values = column.cast("large_binary").to_pylist()
        if set(map(type, values)) <= {str}:
            return Texts(values, range(self.size), [])
        values = [value.decode(errors="surrogateescape") if isinstance(value, bytes) else value for value in values]
        return Texts.row_by_row(
            self.size, lambda row: checked_text(values[row], self._field, f"{self.name}: row {self._first_row + row}")
        )

    def taken(self, rows: Sequence[int]) -> Any:
        """Those rows, as a `pyarrow.Table`."""
        import pyarrow

        table = pyarrow.Table.from_batches([self._table])
        try:
            return table if len(rows) == self.size else table.take(_arrow_array(np.array(rows, np.int64)))
        except pyarrow.ArrowNotImplementedError:  # as for `string_view`
            return pyarrow.concat_tables([table[:0], *(table[row : row + 1] for row in rows)]).combine_chunks()

    def records(self, rows: Sequence[int]) -> list[Any]:
        import pyarrow

        table = self.taken(rows)
        for at, field in enumerate(table.schema):
            if field.type == pyarrow.time64("ns"):  # Python's times have only microseconds
                table = table.set_column(at, field.name, table[at].cast(pyarrow.string()))
        try:
            return table.to_pylist(maps_as_pydicts="strict")
        except (ValueError, OverflowError, KeyError) as error:
            raise ForewordError(f"{self.name} has a value that only Parquet can hold ({error}); write that") from None

    def has_field(self, name: str) -> bool:
        return name in self._table.schema.names

    def edited(self, splices: Splices) -> Self:
        texts, rows, _ = self.read()
        new = {row: spliced(text, splices[row]) for row, text in zip(rows, texts, strict=True) if row in splices}
        first, *rest = _keys_in(self._table.schema, self._field, self.name)
        at = self._table.schema.get_field_index(first)
        clone = copy.copy(self)
        if new:
            column = _with_texts(self._table.column(at), rest, new)
            clone._table = self._table.set_column(at, self._table.schema.field(at), column)
        return clone


def _with_texts(column: Any, keys: Sequence[str], texts: dict[int, str]) -> Any:
    """A column, with other texts in some rows of the member that the keys lead to."""
    import pyarrow

    if not keys:
        values = column.cast("large_binary").to_pylist()
        stored = [texts[row].encode() if row in texts else value for row, value in enumerate(values)]
        if pyarrow.types.is_dictionary(column.type):
            return pyarrow.array(stored, column.type)
        return pyarrow.array(stored, "large_binary").cast(column.type, safe=False)
    members = [column.field(at) for at in range(column.type.num_fields)]
    at = column.type.get_field_index(keys[0])
    members[at] = _with_texts(members[at], keys[1:], texts)
    return pyarrow.StructArray.from_arrays(members, fields=list(column.type), mask=column.is_null())


def _arrow_array(values: Array) -> Any:
    """`pyarrow.array` would serve for numbers too, but first imports pandas."""
    import pyarrow

    if values.dtype.kind not in "if":
        return pyarrow.array(values)
    buffers = [None, pyarrow.py_buffer(np.ascontiguousarray(values))]
    return pyarrow.Array.from_buffers(pyarrow.from_numpy_dtype(values.dtype), len(values), buffers)


def _leaves(fields: Any) -> Iterator[list[str]]:
    """The keys that lead to each column, through any structs."""
    import pyarrow

    for field in fields:
        if pyarrow.types.is_struct(field.type):
            yield from ([field.name, *keys] for keys in _leaves(field.type))
        else:
            yield [field.name]


def _keys_in(schema: Any, field: str, name: str) -> list[str]:
    leaves = list(_leaves(schema))
    found = [keys for keys in leaves if ".".join(keys) == field]
    if not found:
        raise ForewordError(f"{name}: {missing(field, map('.'.join, leaves), 'the table has no column')}")
    if found.count(found[0]) > 1:
        raise ForewordError(f"{name}: the table must have the column {field!r} just once")
    return max(found, key=len)


def claims(file: SourceFile) -> bool:
    if not files.can_reread(file.path):
        return False
    if file.suffix in WRITERS:
        return True
    with files.open_file(file.path) as stream:
        return stream.read(len(blocks.PARQUET_MAGIC)) == blocks.PARQUET_MAGIC


def batches(file: SourceFile) -> Iterator[Batch]:
    require_extra("parquet", "pyarrow", f"reading {file.name}")
    import pyarrow

    done = 0
    with files.open_file(file.path) as stream:
        try:
            stored = _opened(stream, _int96_unit(stream, file.name) if file.whole else "us")
            for table, codec in _tables(stored, file):
                batch = ArrowRows(file.name, done + 1, table, file.field)
                batch.codec = _CODECS.get(codec, codec)
                batch.stored_bytes = (files.plain_size(file.path) or 0) * batch.size // max(1, stored.metadata.num_rows)
                yield batch
                done += batch.size
        except (pyarrow.ArrowException, OSError, UnicodeDecodeError) as error:
            if isinstance(error, MemoryError):
                raise
            place = f"{file.name}: from row {done + 1} on," if done else f"{file.name}:"
            cause = " ".join(str(error).split())
            raise ForewordError(f"{place} it is damaged, cut short or not Parquet: {cause:.200}") from None


def _opened(stream: BinaryIO, int96_unit: str) -> Any:
    from pyarrow.parquet import ParquetFile

    return ParquetFile(
        stream,
        buffer_size=1 << 20,
        pre_buffer=False,
        coerce_int96_timestamp_unit=int96_unit,
        page_checksum_verification=True,
    )


def _int96_unit(stream: BinaryIO, name: str) -> str:
    """The unit in which Arrow can hold a file's INT96 timestamps. Nanoseconds wrap around outside 1677 to 2262."""
    coarse, fine = _opened(stream, "us"), _opened(stream, "ns")
    columns = [column.path for column in coarse.schema if column.physical_type == "INT96"]
    exact = {"us", "ns"}
    for group in range(coarse.num_row_groups if columns else 0):
        micros, nanos = (stored.read_row_group(group, columns, use_threads=False) for stored in (coarse, fine))
        if not micros.cast(nanos.schema, safe=False).equals(nanos):
            exact.discard("us")
        if not nanos.cast(micros.schema, safe=False).equals(micros):
            exact.discard("ns")
    if not exact:
        raise ForewordError(
            f"{name} has INT96 timestamps with nanoseconds and others outside 1677 to 2262, and no type of Arrow holds "
            "both; write it again with timestamps in microseconds"
        )
    return "ns" if exact == {"ns"} else "us"


def _tables(stored: Any, file: SourceFile) -> Iterator[tuple[Any, str]]:
    """Record batches of about a block's bytes, each with the codec of its largest column.

    A file with no rows gives an empty batch, since a copy needs a schema.
    """
    import pyarrow

    columns = None if file.whole else [".".join(_keys_in(stored.schema_arrow, file.field, file.name))]
    if not stored.metadata.num_rows:
        yield pyarrow.RecordBatch.from_pylist([], stored.schema_arrow), ""
    for group in range(stored.num_row_groups):
        about = stored.metadata.row_group(group)
        rows = min(max(1, about.num_rows * blocks.BLOCK_BYTES // max(1, about.total_byte_size)), _MOST_ROWS)
        for table in stored.iter_batches(rows, [group], columns, use_threads=False):
            table.validate()
            chunks = map(about.column, range(about.num_columns))
            yield table, max(chunks, key=lambda chunk: chunk.total_uncompressed_size).compression if file.whole else ""


class ParquetWriter(Writer):
    """Spools the rows to disk, since the schema that fits them all is known only at the end."""

    def __init__(self, output: Output) -> None:
        require_extra("parquet", "pyarrow", f"writing {output.name}")
        import pyarrow.parquet

        self._arrow = pyarrow
        self._output = output
        self._schema: Any = None
        self._filled: set[str] = set()  # the columns that have had a value
        self._codec = ""
        self._spooled: list[DiskArray] = []

    @contextmanager
    def _errors_named(self, source: str) -> Iterator[None]:
        try:
            yield
        except (self._arrow.ArrowException, OverflowError, TypeError, UnicodeError) as error:
            if isinstance(error, MemoryError):
                raise
            raise ForewordError(
                f"the fields of {source} do not fit the columns of {self._output.name} ({error!s:.200}); "
                "end the output's name in .jsonl, or name a folder, which gets a file for each input"
            ) from None

    def write_rows(self, batch: Batch, rows: Sequence[int], added: Annotations) -> None:
        arrow = self._arrow
        with self._errors_named(batch.name):
            if isinstance(batch, ArrowRows):
                table = batch.taken(rows)
                self._codec = self._codec or batch.codec
            elif records := batch.dicts(rows if rows or self._schema else batch.read().rows[:1]):  # or for its types
                _check_types(records, [])
                structs = arrow.array(records, from_pandas=not batch.suffix)  # in memory, NaN stands for null
                names = list(dict.fromkeys(chain.from_iterable(records)))  # some versions of pyarrow sort them
                table = arrow.Table.from_struct_array(structs).select(names)[: len(rows)]
            else:
                return
            for name, values in added.items():
                table = table.append_column(name, _arrow_array(values))
            self._widen_schema(table)
            if rows:
                sink = arrow.BufferOutputStream()
                options = arrow.ipc.IpcWriteOptions(compression="lz4", use_threads=False)
                with arrow.ipc.new_stream(sink, table.schema, options=options) as stream:
                    stream.write_table(table)
                self._spooled.append(DiskArray.of(self._output.scratch.folder, np.frombuffer(sink.getvalue(), "u1")))

    def _widen_schema(self, table: Any) -> None:
        filled = _filled_columns(table)
        self._schema = self._schema or table.schema
        if not table.schema.equals(self._schema):
            new = _reconciled(table, self._schema, filled).schema
            old = _reconciled(self._schema.empty_table(), new, self._filled).schema
            self._schema = self._arrow.unify_schemas([old, new], promote_options="permissive")
            for field in chain(old, new):
                merged = self._schema.field(field.name).type
                if self._arrow.types.is_decimal(field.type) and self._arrow.types.is_floating(merged):
                    raise TypeError(f"the field {field.name!r} mixes decimals and floats, which have fewer digits")
        self._filled |= filled

    def _unspooled(self, schema: Any) -> Iterator[Any]:
        for spooled in self._spooled:
            table = self._arrow.ipc.open_stream(spooled[:].data).read_all()
            spooled.delete()
            if not schema.equals(self._schema):
                table = self._arrow.Table.from_pylist(table.to_pylist(), schema)
            elif not schema.equals(table.schema):
                table = _reconciled(table, schema, _filled_columns(table))
                table = self._arrow.concat_tables([schema.empty_table(), table], promote_options="permissive")
            yield table

    def finish(self) -> None:
        arrow = self._arrow
        fields = [field.with_type(_storable(field.type)) for field in self._schema or ()]
        schema = arrow.schema(fields, self._schema.metadata if fields else None)
        options = {"compression": self._codec or "snappy", "write_page_checksum": True}
        with (
            self._errors_named("the input"),
            arrow.parquet.ParquetWriter(self._output.stream, schema, **options) as file,
        ):
            tables = self._unspooled(schema)
            for group in blocks.in_blocks(tables, lambda table: table.get_total_buffer_size() // _ROW_GROUP_BLOCKS):
                if group:
                    file.write_table(arrow.concat_tables(group))


def _filled_columns(table: Any) -> set[str]:
    return {name for at, name in enumerate(table.column_names) if table[at].null_count < len(table)}


def _reconciled(table: Any, other: Any, filled: set[str]) -> Any:
    """The table, such that Arrow can merge it with the schema `other` wherever only the storage differs.

    A column with no values loses the type that its writer guessed. Dictionaries and views become plain values.
    """
    import pyarrow

    types = {field.name: field.type for field in other}
    for at, field in enumerate(table.schema):
        kind = types.get(field.name, field.type)
        if kind in (field.type, pyarrow.null()):
            continue
        if field.name not in filled:
            table = table.set_column(at, field.name, pyarrow.nulls(len(table)))
        elif pyarrow.types.is_dictionary(field.type) and not pyarrow.types.is_dictionary(kind):
            table = table.set_column(at, field.name, table[at].cast(field.type.value_type))
        elif pyarrow.types.is_string_view(field.type):
            table = table.set_column(at, field.name, table[at].cast(pyarrow.large_string()))
    return table


def _check_types(values: list[Any], path: list[str]) -> None:
    """Raise if a field mixes types that pyarrow would convert in silence, such as `false` to 0.0."""
    if len(path) > MAX_DEPTH:
        raise TypeError(f"the field {path[0]!r} is nested more than {MAX_DEPTH} deep")
    types = set(map(type, values)) - {NoneType}
    if len(types) > 1 and types & {bool, bytes, datetime.date, datetime.datetime}:
        names = sorted(kind.__name__ for kind in types)
        raise TypeError(f"the field {'.'.join(path)!r} mixes {' and '.join(names)}")
    if dict in types:
        members: dict[str, list[Any]] = {}
        for key, member in chain.from_iterable(value.items() for value in values if type(value) is dict):
            members.setdefault(key, []).append(member)
        for key, column in members.items():
            _check_types(column, [*path, str(key)])
    if types & {list, tuple}:
        _check_types([item for value in values if type(value) in (list, tuple) for item in value], [*path, "[]"])


def _storable(kind: Any) -> Any:
    """Parquet has no struct without fields, so an object that is always `{}` becomes an empty map."""
    import pyarrow

    if pyarrow.types.is_struct(kind):
        fields = [field.with_type(_storable(field.type)) for field in kind]
        return pyarrow.struct(fields) if fields else pyarrow.map_(pyarrow.string(), pyarrow.string())
    if pyarrow.types.is_list(kind):
        return pyarrow.list_(kind.value_field.with_type(_storable(kind.value_type)))
    return kind


WRITERS = dict.fromkeys((".parquet", ".pq", ".parq"), ParquetWriter)
