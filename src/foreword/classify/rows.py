"""A sparse matrix with a row for each example, which needs no SciPy."""

from collections.abc import Sequence
from typing import NamedTuple, Self

import numpy as np

from foreword.jit.instructions import unsigned
from foreword.jit.kernels import inline, kernel
from foreword.runtime.arrays import Floats, Ids, Ints, read_only


class Rows(NamedTuple):
    """A sparse matrix in compressed sparse row (CSR) form."""

    starts: Ints  # where each row starts in `columns` and `values`, and where the last ends
    columns: Ids
    values: Floats
    width: int

    @property
    def height(self) -> int:
        return len(self.starts) - 1

    @classmethod
    def dense(cls, matrix: Floats) -> Self:
        height, width = matrix.shape
        columns = np.tile(np.arange(width, dtype=np.uint32), height)
        return cls(np.arange(height + 1) * width, columns, matrix.astype(np.float32, order="C").ravel(), width)

    def times(self, weights: Floats) -> Floats:
        """The dense product of this matrix and the [feature, unit] `weights`."""
        if len(weights) != self.width:
            raise ValueError("the weights do not fit the features")
        products = np.empty((self.height, weights.shape[1]), np.float32)
        _multiply(self, read_only(weights), products)
        return products


def side_by_side(parts: Sequence[Rows]) -> Rows:
    """Join matrices of equal height into one, whose columns are those of each part in turn."""
    if len(parts) == 1:
        return parts[0]
    starts = np.sum([part.starts for part in parts], axis=0)
    columns = np.empty(starts[-1], np.uint32)
    values = np.empty(starts[-1], np.float32)
    filled = starts[:-1].copy()
    width = 0
    for part in parts:
        lengths = np.diff(part.starts)
        places = np.arange(len(part.values)) + np.repeat(filled - part.starts[:-1], lengths)
        columns[places] = part.columns + width
        values[places] = part.values
        filled += lengths
        width += part.width
    return Rows(starts, columns, values, width)


@inline
def row_times(rows: Rows, row: int, weights: Floats, sums: Floats) -> None:
    """sums = rows[row] @ weights"""
    for unit in range(len(sums)):
        sums[unit] = 0
    for at in range(rows.starts[row], rows.starts[row + 1]):
        column = rows.columns[unsigned(at)]
        value = rows.values[unsigned(at)]
        for unit in range(len(sums)):
            sums[unit] += value * weights[column, unit]


@kernel
def _multiply(rows: Rows, weights: Floats, products: Floats) -> None:
    for row in range(len(products)):
        row_times(rows, row, weights, products[row])
