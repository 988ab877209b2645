"""Names for the array types that modules share, and a few helpers for arrays."""

from typing import Any, TypeVar

import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]
Bytes = NDArray[np.uint8]
Ids = NDArray[np.uint32]  # of tokens or of trie nodes
Ints = NDArray[np.int64]
Floats = NDArray[np.float32]
Doubles = NDArray[np.float64]
Mask = NDArray[np.bool_]

LOG10_ZERO = -99.0  # stands for the logarithm of zero in ARPA files and in KenLM's interface
LARGEST_LOG10 = 38.0  # a damaged file may give any number, and a power of ten must not overflow

_Scalar = TypeVar("_Scalar", bound=np.generic)


def exp10(log10_values: Floats) -> Doubles:
    values: Doubles = np.exp(np.multiply(log10_values, np.log(10), dtype=np.float64))
    return values


def read_only(array: NDArray[_Scalar]) -> NDArray[_Scalar]:
    """A read-only view. It has the type of a memory-mapped array, so that one compiled kernel serves both."""
    view = np.asarray(array).view()
    view.flags.writeable = False
    return view
