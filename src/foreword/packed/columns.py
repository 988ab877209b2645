"""Columns of numbers, plain or packed. Kernels read either kind in place, through `item` and `fetch`.

A packed column may come from a damaged file, so what it gives is clamped wherever it leads to an address.
"""

from typing import Any, NamedTuple

import numpy as np

from foreword.jit.instructions import load_eight, prefetch, signed, unsigned
from foreword.jit.kernels import inline, kernel, variant
from foreword.runtime import threads
from foreword.runtime.arrays import Array, Bytes, Floats, Ids

BLOCK = 32  # offsets in a block, which thus takes as many uint32s as each offset takes bits
PADDING = 8  # bytes after packed bits, since they are read eight bytes at a time


class Packed(NamedTuple):
    """Unsigned integers of `width` bits each, lowest bit first."""

    bits: Bytes
    width: int


class Offsets(NamedTuple):
    """Ascending numbers, as distances from the first of their block, in as few bits as that block needs."""

    blocks: Ids  # a row each, and one more: the first number, and where its bits start, in uint32s
    bits: Bytes


class Coded(NamedTuple):
    """Floats quantised to a byte each, which indexes a codebook of 256 values."""

    codes: Bytes
    codebook: Floats


Column = Array | Packed | Offsets | Coded


@inline
def _bits_at(bits: Bytes, position: int, width: int) -> int:
    return load_eight(bits, min(position >> 3, len(bits) - PADDING)) >> (position & 7) & ((1 << width) - 1)


@inline
def item(column: Any, index: int) -> Any:
    """`column[index]`, for any kind of column."""
    return column[unsigned(index)]


@variant(item, Packed)
def _packed_item(column: Packed, index: int) -> int:
    return _bits_at(column.bits, index * column.width, column.width)


@variant(item, Offsets)
def _offset(column: Offsets, index: int) -> int:
    block = index // BLOCK
    start = signed(column.blocks[block, 1])
    width = max(0, min(signed(column.blocks[block + 1, 1]) - start, 32))
    return signed(column.blocks[block, 0]) + _bits_at(column.bits, 32 * start + index % BLOCK * width, width)


@variant(item, Coded)
def _decoded(column: Coded, index: int) -> float:
    return column.codebook[column.codes[unsigned(index)]]


@inline
def fetch(column: Any, index: int) -> None:
    """Start loading an item into the cache. Any index is safe."""
    prefetch(column, index)


@variant(fetch, Packed)
def _fetch_packed(column: Packed, index: int) -> None:
    prefetch(column.bits, index * column.width >> 3)


@variant(fetch, Offsets)
def _fetch_offset(column: Offsets, index: int) -> None:
    block = max(0, min(index // BLOCK, len(column.blocks) - 1))
    prefetch(column.bits, 4 * signed(column.blocks[block, 1]))


@variant(fetch, Coded)
def _fetch_code(column: Coded, index: int) -> None:
    prefetch(column.codes, index)


@kernel
def _unpack(column: Any, first: int, values: Array) -> None:
    for index in range(len(values)):
        values[index] = item(column, first + index)


def read(column: Column, begin: int, end: int) -> Array:
    """`column[begin:end]` as a plain array. The range must lie inside the column."""
    if isinstance(column, np.ndarray):
        return column[begin:end]
    values = np.empty(max(0, end - begin), np.float32 if isinstance(column, Coded) else np.uint32)
    threads.each(lambda span: _unpack(column, begin + span.start, values[span]), threads.spans(0, len(values)))
    return values
