"""CPU intrinsics for kernels, as reference implementations. `lowerings` and `compiler` have their LLVM code."""

import struct
from collections.abc import Callable
from typing import Any

import numpy as np

from foreword.runtime.arrays import Array, Bytes, Ids

single: Callable[[Any], Any] = np.float32
signed: Callable[[Any], Any] = np.int64
unsigned: Callable[[Any], Any] = np.uint64
"""An index of this type is quicker, since Numba need not test whether it is negative."""


def prefetch(array: Array, index: int) -> None:
    """Start loading `array[index]` into the cache. Any index is safe, but one far outside the array can be slow."""


def load_int64(array: Array, index: int) -> int:
    return struct.unpack_from("<q", array.data, index * array.itemsize)[0]


def store_int64(array: Bytes, index: int, value: int) -> None:
    struct.pack_into("<q", array.data, index, value)


def equal_mask_x16(array: Ids, index: int, value: int) -> int:
    """A mask whose bit i says that `array[index + i]` equals the value, from one vector comparison."""
    return sum(1 << at for at in range(16) if array[index + at] == value)


def at_most_mask_x16(array: Ids, index: int, value: int) -> int:
    """A mask whose bit i says that `array[index + i]` is at most the value."""
    return sum(1 << at for at in range(16) if array[index + at] <= value)


def range_mask_x64(array: Bytes, index: int, low: int, high: int) -> int:
    """A signed mask whose bit i says that `array[index + i]` is from `low` to `high`."""
    matches = (low <= array[index : index + 64]) & (array[index : index + 64] <= high)
    return int.from_bytes(np.packbits(matches, bitorder="little").tobytes(), "little", signed=True)


def trailing_zeros(value: int) -> int:
    return (value & -value).bit_length() - 1 if value else 64


def popcount(value: int) -> int:
    return (value % (1 << 64)).bit_count()


def float_of_bits(value: int) -> float:
    """Reinterpret the low 32 bits as a float32."""
    return struct.unpack_from("<f", struct.pack("<q", value))[0]


def multiply_add(factor: Any, other: Any, total: Any) -> Any:
    """Fused factor * other + total in float32. The compiler may reassociate a loop's sum, and so vectorise it."""
    return single(factor * other + total)


def dot_products_x32(weights: Array, index: int, inputs: Array, first: int, sums: Array, at: int, pairs: int) -> None:
    """Write 32 dot products to the int32 `sums`, from `at` on. All three arrays are flat.

    The int16 `inputs` from `first` on are taken in `pairs`. For each pair, the int8 `weights` from `index` on have the
    two weights of each of the 32 sums.
    """
    block = weights[index : index + 64 * pairs].reshape(pairs, 32, 2)
    sums[at : at + 32] = np.einsum("psi,pi->s", block, inputs[first : first + 2 * pairs].reshape(pairs, 2), dtype=int)


def bytes_of(array: Array, index: int, size: int) -> bytes:
    """A copy of `size` bytes from `array[index]` on, for a `gil_kernel` to return. It is made as the kernel ends."""
    return array[index:].tobytes()[:size]


class Pinned(int):
    """The address of a value that is already unboxed for compiled code. `kernels.pin` makes one."""

    value: Any
    stored: Bytes


def unpinned(pinned: Pinned) -> Any:
    return pinned.value


def store_value(array: Bytes, value: Any) -> int:
    """Copy a value's unboxed form into the array, if it fits there. Returns its size."""
    raise NotImplementedError("only compiled code has that form")


def choose(condition: bool, if_true: Any, if_false: Any) -> int:
    """A branchless select, for a condition that the processor cannot predict."""
    return if_true if condition else if_false
