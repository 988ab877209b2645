"""A matrix product in 8-bit integers that stays close to float32.

A Transformer's activations have a few values that are far larger than the rest. Plain rounding to 8 bits loses all the
others, and costs SmolLM2 about a nat a token. Two remedies need no calibration data:

- The extreme values of a row are taken out, and multiplied in float32 (LLM.int8: Dettmers and others, 2022).
- The rest are spread over the row by a Hadamard rotation. The weights are rotated alike, which leaves the product the
  same (QuaRot: Ashkboos and others, 2024).

Each row has its own scale, so it does not depend on the others in its batch.
"""

from functools import cached_property
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from foreword.jit.kernels import inline, kernel
from foreword.neural.fast import few_rows
from foreword.runtime.arrays import Array, Floats, Mask

MIN_SAMPLE_ROWS = 16  # for calibration

_STAGES = 6  # of the rotation: each doubles the number of inputs that an output mixes, and the sum of squares
_OUTLIER_RATIO = 100.0  # to the mean magnitude in its row
_ZERO = 128  # the level that stands for 0, since oneDNN takes activations without a sign
_LEVELS = 127.0
_EXACT_DIRECTIONS = 16
_SIZE_FLOOR = 0.3  # times the mean, added to each input's size, since one that is quiet in the sample may not stay so
_FIXED_POINT = 65536.0
_CALLS_BEFORE_PACKING = 16  # with few rows; an encoder that meets a short clip should not double its weights
_MAGNITUDE_BITS = 0x7FFFFFFF


@inline
def _largest_magnitude(values: Floats, scratch: Floats) -> float:
    """Magnitudes are ordered as their bits are, and a loop over integers is vectorised where one over floats is not."""
    bits = values.view(np.int32)
    largest = np.int32(0)
    for at in range(len(bits)):
        largest = max(largest, np.int32(bits[at] & _MAGNITUDE_BITS))
    scratch.view(np.int32)[0] = largest
    return max(scratch[0], 1e-30)


@inline
def _mean_magnitude(values: Floats, largest: float) -> float:
    factor = np.float32(_FIXED_POINT / largest)
    total = 0
    for at in range(len(values)):
        total += np.int32(abs(values[at]) * factor)  # type: ignore[assignment]
    return float(total / factor / len(values))


@inline
def _largest_pair(values: Floats) -> float:
    """AVX2 adds the products of two neighbouring weights in 16 bits. After rounding, 255 * 128 just fits."""
    largest = np.float32(0)
    for at in range(0, len(values), 2):
        largest = max(largest, abs(values[at] + values[at + 1]))
    return float(largest)


@inline
def _butterflies(source: Floats, target: Floats) -> None:
    """A stage of the Walsh-Hadamard transform, in Pease's form, which is orthogonal for any even length."""
    half = len(source) // 2
    second_half = source[half:]
    for at in range(half):
        first = source[at]
        second = second_half[at]
        target[2 * at] = first + second
        target[2 * at + 1] = first - second


@kernel
def _quantize(
    rows: Floats,
    are_weights: bool,
    codes: Array,
    scales: Floats,
    limits: Floats,
    has_outlier: Mask,
    work: Floats,
) -> int:
    """Fill in a `_Quantized`, and return the number of rows with an outlier. `work` is two rows of scratch space."""
    values = work[0]
    spare = work[1]
    rows_with_outliers = 0
    for index in range(len(rows)):
        row = rows[index]
        largest = _largest_magnitude(row, spare)
        limit = np.float32(np.inf if are_weights else _OUTLIER_RATIO * _mean_magnitude(row, largest))
        limits[index, 0] = limit
        if largest > limit:
            rows_with_outliers += 1
            for at in range(len(row)):
                has_outlier[at] |= abs(row[at]) > limit
        for at in range(len(row)):
            values[at] = np.float32(0) if abs(row[at]) > limit else row[at]
        for _ in range(_STAGES // 2):
            _butterflies(values, spare)
            _butterflies(spare, values)
        largest = _largest_magnitude(values, spare)
        factor = np.float32(_LEVELS / (max(largest, _largest_pair(values)) if are_weights else largest))
        scales[index, 0] = 1 / factor
        row_codes = codes[index]
        for at in range(len(row)):
            row_codes[at] = np.int32(values[at] * factor + np.float32(_ZERO + 0.5))
    return rows_with_outliers


class _Quantized(NamedTuple):
    """Without its outliers, and rotated, a row is about `(codes - _ZERO) * scales`."""

    codes: Array
    scales: Floats  # [row, 1]
    limits: Floats  # [row, 1]: a value of a larger magnitude is an outlier
    outlier_columns: Tensor | None


def _quantized(rows: Tensor, *, are_weights: bool) -> _Quantized:
    count, width = rows.shape
    codes = np.empty((count, width), np.uint8)
    scales, limits = np.empty((2, count, 1), np.float32)
    has_outlier = np.zeros(width, bool)
    work = np.empty((2, width), np.float32)
    found = _quantize(rows.contiguous().numpy(), are_weights, codes, scales, limits, has_outlier, work)
    columns = torch.from_numpy(np.flatnonzero(has_outlier)) if found else None
    return _Quantized(codes, scales, limits, columns)


class Int8Product:
    def __init__(self, weight: Tensor, bias: Tensor | None) -> None:
        self._weight = weight
        self._bias = bias
        quantized = _quantized(weight, are_weights=True)
        signed = torch.from_numpy(quantized.codes ^ _ZERO).view(torch.int8)
        self._packed = torch.ops.onednn.qlinear_prepack(signed, None)
        self._scales = torch.from_numpy(quantized.scales[:, 0] / 2**_STAGES)
        self._zero_points = torch.zeros(len(weight), dtype=torch.int64)
        self._offsets = -_ZERO * signed.sum(dim=1, dtype=torch.int32) * self._scales  # take `_ZERO` off each input
        self._calls_with_few_rows = 0

    def __call__(self, rows: Tensor) -> Tensor:
        codes, scales, limits, columns = _quantized(rows, are_weights=False)
        has_few_rows = few_rows.is_quicker(len(rows), self._weight.numel())
        self._calls_with_few_rows += has_few_rows
        if has_few_rows and self._calls_with_few_rows > _CALLS_BEFORE_PACKING and self._for_few_rows:
            products = torch.from_numpy(self._for_few_rows.multiply(codes, scales))
        else:
            products = self._multiply_many(codes, scales)
        if columns is not None:
            outliers = rows.index_select(1, columns)
            weights = self._weight.index_select(1, columns).float()
            products.addmm_(outliers.mul_(outliers.abs() > torch.from_numpy(limits)), weights.T)
        return products if self._bias is None else products.add_(self._bias)

    def _multiply_many(self, codes: Array, scales: Floats) -> Tensor:
        products: Tensor = torch.ops.onednn.qlinear_pointwise.default(
            *(torch.from_numpy(codes), 1.0, 0),  # the input, with its scale and zero point
            *(self._packed, self._scales, self._zero_points, self._offsets),
            *(1.0, 0, torch.float32),  # the output's scale, zero point and type
            *("none", [], ""),  # no activation function
        )
        return products.mul_(torch.from_numpy(scales))

    @cached_property
    def _for_few_rows(self) -> few_rows.PackedWeights | None:
        """A second copy of the weights. None if oneDNN rounds otherwise, as it may on another processor."""
        levels = self._packed.to_dense().numpy()
        packed = few_rows.PackedWeights.of(levels, self._scales.numpy(), self._offsets.numpy())
        codes = np.random.default_rng(0).integers(256, size=(2, len(levels)), dtype=np.uint8)
        scales = np.ones((2, 1), np.float32)
        return packed if np.array_equal(packed.multiply(codes, scales), self._multiply_many(codes, scales)) else None


class CalibratedInt8Product(Int8Product):
    """A sample of rows gives two more remedies. A row still does not depend on the others in its batch.

    - Each input is scaled until it is as large as its weights (SmoothQuant: Xiao and others, 2023).
    - A row's part in the sample's principal directions is multiplied in float32, so only the rest is rounded.
    """

    def __init__(self, weight: Tensor, bias: Tensor | None, sample: Tensor) -> None:
        common = _principal_directions(sample, 1)
        sizes = _with_floor((sample - sample @ common @ common.T).norm(dim=0), _SIZE_FLOOR)
        self._factors = (_with_floor(weight.norm(dim=0), 0.01) / sizes).sqrt()
        scaled = weight / self._factors
        super().__init__(scaled, bias)
        self._weight = scaled.bfloat16()  # only the outliers read it
        self._directions = _principal_directions(sample * self._factors, _EXACT_DIRECTIONS)
        self._of_directions = (scaled @ self._directions).T

    def __call__(self, rows: Tensor) -> Tensor:
        scaled = torch.mul(rows, self._factors, out=rows.new_empty(rows.shape))
        lengths = scaled @ self._directions
        rest = scaled.addmm_(lengths, self._directions.T, alpha=-1)
        return super().__call__(rest).addmm_(lengths, self._of_directions)


def _with_floor(sizes: Tensor, share: float) -> Tensor:
    return sizes + share * sizes.mean() + 1e-12


def _principal_directions(rows: Tensor, count: int) -> Tensor:
    """[input, direction]: orthonormal, and near enough to the first singular vectors after two power iterations."""
    directions = rows[:: len(rows) // count][:count].T
    for _ in range(2):
        directions = torch.linalg.qr(rows.T @ torch.linalg.qr(rows @ directions).Q).Q
    return directions.contiguous()
