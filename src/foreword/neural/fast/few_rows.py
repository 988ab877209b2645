"""The 8-bit product of a few rows, as in a step of a search, on a processor that has only AVX2.

There, oneDNN packs the weights anew for each product, which for one row takes three times as long as multiplying. Here
they are packed once. The kernel has one thread, so it serves only while that is quicker than all of oneDNN's.
It rounds as oneDNN does, so a result does not depend on which of the two gave it.
"""

import functools
from typing import NamedTuple, Self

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


class PackedWeights(NamedTuple):
    """An output is its integer dot product times its scale, plus its offset."""

    blocks: Array  # each in the layout that `dot_products_x32` reads
    scales: Floats
    offsets: Floats

    @classmethod
    def of(cls, levels: Array, scales: Floats, offsets: Floats) -> Self:
        """`levels` is an int8 [input, output], with an even number of inputs."""
        if padding := -len(scales) % _BLOCK:
            levels = np.pad(levels, [(0, 0), (0, padding)])
        blocks = levels.reshape(len(levels) // 2, 2, -1, _BLOCK).transpose(2, 0, 3, 1)  # [block, pair, output, 2]
        return cls(np.ascontiguousarray(blocks).reshape(len(blocks), -1), scales, offsets)

    def multiply(self, codes: Array, row_scales: Floats) -> Floats:
        """[row, output], for rows of 8-bit codes and their [row, 1] scales."""
        products = np.empty((len(codes), len(self.scales)), np.float32)
        _multiply(self, codes.astype(np.int16), row_scales, np.empty(_BLOCK, np.int32), products)
        return products


@kernel
def _multiply(weights: PackedWeights, rows: Array, row_scales: Floats, sums: Array, products: Floats) -> None:
    """A block stays in the cache for all rows. `sums` is scratch."""
    blocks, scales, offsets = weights
    for block in range(len(blocks)):
        first = block * _BLOCK
        for row in range(len(rows)):
            dot_products_x32(blocks[block], 0, rows[row], 0, sums, 0, rows.shape[1] // 2)
            for output in range(first, min(first + _BLOCK, len(scales))):
                product = np.float32(sums[output - first]) * scales[output] + offsets[output]
                products[row, output] = product * row_scales[row, 0]
