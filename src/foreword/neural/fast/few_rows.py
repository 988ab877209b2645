"""The 8-bit product of a few rows, as in a step of a search, on a processor that has only AVX2.

There, oneDNN packs the weights anew for each product, which for one row takes three times as long as multiplying. Here
they are packed once. The kernel has one thread, so it serves only while that is quicker than all of oneDNN's.
"""

import functools

import numpy as np
import torch

from foreword.jit.instructions import dot_products_x32
from foreword.jit.kernels import kernel
from foreword.runtime.arrays import Array, Floats

_BLOCK = 32  # outputs that are summed together
_MAX_ROWS = 16
_MAX_WEIGHTS_TIMES_THREADS = 1 << 24


@functools.cache
def _has_only_avx2() -> bool:
    return torch.backends.cpu.get_cpu_capability() == "AVX2"


def is_quicker(rows: int, weights: int) -> bool:
    """Whether `PackedWeights` should take a product of that many rows and weights."""
    return rows <= _MAX_ROWS and weights * torch.get_num_threads() <= _MAX_WEIGHTS_TIMES_THREADS and _has_only_avx2()


@kernel
def _multiply(blocks: Array, scales: Floats, rows: Array, row_scales: Floats, sums: Array, products: Floats) -> None:
    """A block stays in the cache for all rows. `sums` is scratch."""
    pairs = rows.shape[1] // 2
    for block in range(len(blocks)):
        first = block * _BLOCK
        for row in range(len(rows)):
            dot_products_x32(blocks[block], 0, rows[row], 0, sums, 0, pairs)
            for at in range(min(_BLOCK, len(scales) - first)):
                products[row, first + at] = np.float32(sums[at]) * scales[first + at] * row_scales[row, 0]


class PackedWeights:
    def __init__(self, levels: Array, scales: Floats) -> None:
        """`levels` is an int8 [output, input], with an even number of inputs. `scales` has one for each output."""
        inputs = levels.shape[1]
        padded = np.pad(levels, [(0, -len(levels) % _BLOCK), (0, 0)])
        pairs = np.ascontiguousarray(padded).view(np.int16).reshape(-1, _BLOCK, inputs // 2)
        self._blocks = pairs.transpose(0, 2, 1).copy().view(np.int8).reshape(len(pairs), -1)
        self._scales = scales

    def multiply(self, rows: Array, row_scales: Floats) -> Floats:
        """[row, output], for int16 `rows` and their [row, 1] scales."""
        products = np.empty((len(rows), len(self._scales)), np.float32)
        _multiply(self._blocks, self._scales, rows, row_scales, np.empty(_BLOCK, np.int32), products)
        return products
