"""A sparse matrix with a row for each example, which needs no SciPy."""

from collections.abc import Sequence
from typing import NamedTuple, Self

import numpy as np

from foreword.jit.instructions import unsigned
from foreword.jit.kernels import inline, kernel
from foreword.runtime.arrays import Array, Floats, Ids, Ints, read_only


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

    def owners(self) -> Ids:
        """The row that each of the values is in."""
        return np.repeat(np.arange(self.height, dtype=np.uint32), np.diff(self.starts))

    def take(self, chosen: Ints) -> Self:
        """The matrix of the `chosen` rows."""
        lengths = self.starts[chosen + 1] - self.starts[chosen]
        starts = np.append(0, np.cumsum(lengths))
        places = np.arange(starts[-1]) + np.repeat(self.starts[chosen] - starts[:-1], lengths)
        return self._replace(starts=starts, columns=self.columns[places], values=self.values[places])

    def only(self, kept: Array) -> Self:
        """The matrix of the columns that `kept` marks, with each row that has any scaled to unit length."""
        stays = kept[self.columns]
        owners = self.owners()[stays]
        values = self.values[stays]
        values /= np.sqrt(np.bincount(owners, values**2)).astype(np.float32)[owners]
        starts = np.append(0, np.cumsum(np.bincount(owners, minlength=self.height)))
        numbers = (np.cumsum(kept) - 1).astype(np.uint32)
        return type(self)(starts, numbers[self.columns[stays]], values, int(kept.sum()))

    def transposed(self) -> Self:
        order = np.argsort(self.columns, kind="stable")
        starts = np.append(0, np.cumsum(np.bincount(self.columns, minlength=self.width)))
        return type(self)(starts, self.owners()[order], self.values[order], self.height)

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
