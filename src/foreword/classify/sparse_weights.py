"""A layer's weights, where most of each unit's are one and the same number."""

from typing import NamedTuple, Self

import numpy as np

from foreword.classify.rows import Rows
from foreword.jit.instructions import unsigned
from foreword.jit.kernels import kernel
from foreword.runtime.arrays import Array, Floats
from foreword.store import Bundle


class SparseWeights(NamedTuple):
    """A [feature, unit] matrix: `base` in every row, plus `extra`."""

    base: Floats
    extra: Rows  # a row for each feature; the values fit 16 bits, so that saving changes nothing

    @property
    def shape(self) -> tuple[int, int]:
        return self.extra.height, len(self.base)

    def after(self, rows: Rows) -> Floats:
        """The dense product of `rows` and this matrix."""
        if rows.width != self.extra.height:
            raise ValueError("the weights do not fit the features")
        products = np.zeros((rows.height, len(self.base)), np.float32)
        _add_products(rows, self.base, self.extra, products)
        return products

    def pack(self) -> Bundle:
        narrow = np.min_scalar_type(len(self.base))
        arrays: dict[str, Array] = {
            "base": self.base,
            "lengths": np.diff(self.extra.starts).astype(narrow),
            "units": self.extra.columns.astype(narrow),
            "values": self.extra.values.astype(np.float16),
        }
        return Bundle({}, arrays)

    @classmethod
    def unpack(cls, bundle: Bundle) -> Self:
        base = bundle.arrays["base"].astype(np.float32)
        starts = np.append(0, np.cumsum(bundle.arrays["lengths"].astype(np.uint16), dtype=np.int64))
        units = bundle.arrays["units"].astype(np.uint32)
        values = bundle.arrays["values"].astype(np.float32)
        if not starts[-1] == len(units) == len(values) or units.max(initial=0) >= len(base):
            raise ValueError("its sparse weights do not fit each other")
        return cls(base, Rows(starts, units, values, len(base)))


@kernel
def _add_products(rows: Rows, base: Floats, extra: Rows, products: Floats) -> None:
    """products += rows @ (base + extra)"""
    for row in range(len(products)):
        sums = products[row]
        total = 0.0
        for at in range(rows.starts[row], rows.starts[row + 1]):
            feature = rows.columns[at]
            value = rows.values[at]
            total += value
            for entry in range(extra.starts[feature], extra.starts[feature + 1]):
                sums[extra.columns[unsigned(entry)]] += value * extra.values[unsigned(entry)]
        for unit in range(len(sums)):
            sums[unit] += total * base[unit]
