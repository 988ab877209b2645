"""log10 of a whole array. NumPy has vector code for that only on processors with AVX-512."""

import math

import numpy as np

from foreword.jit.instructions import float_of_bits, signed, single
from foreword.jit.kernels import kernel
from foreword.runtime import threads
from foreword.runtime.arrays import Array, Floats

_SQRT_HALF = 0x3F3504F3  # as the bits of a float32
_SERIES = tuple(2 / math.log(10) / rare for rare in (11, 9, 7, 5, 3, 1))
_LOG10_2 = math.log10(2)
_SMALLEST = np.finfo(np.float32).smallest_normal
_LARGEST = np.finfo(np.float32).max


@kernel
def _count_rare(values: Floats) -> int:
    """How many are not normal numbers above 0."""
    rare = 0
    for at in range(len(values)):
        rare += not ((values[at] >= _SMALLEST) & (values[at] <= _LARGEST))
    return rare


@kernel
def _log10(values: Floats) -> None:
    """For normal float32s above 0, to 1e-10 of the result: x = 2^n m, and ln m = 2 artanh((m - 1) / (m + 1))."""
    for at in range(len(values)):
        bits = signed(single(values[at]).view(np.uint32))
        exponent = np.int32((bits - _SQRT_HALF) >> 23)
        mantissa = np.float64(float_of_bits(bits - (signed(exponent) << 23)))
        ratio = (mantissa - 1) / (mantissa + 1)
        total = 0.0
        for coefficient in _SERIES:
            total = total * (ratio * ratio) + coefficient
        values[at] = total * ratio + exponent * _LOG10_2


def _convert(values: Array) -> None:
    if values.dtype != np.float32:
        with np.errstate(divide="ignore"):
            np.log10(values, out=values)
    elif _count_rare(values):
        rare = np.flatnonzero(~((values >= _SMALLEST) & (values <= _LARGEST)))
        _convert(doubles := values[rare].astype(np.float64))  # with AVX-512, NumPy's log of a float32 is less exact
        _log10(values)
        values[rare] = doubles
    else:
        _log10(values)


def to_log10(values: Array) -> Floats:
    """The log10 of `values` as float32, computed on all threads. `values` is overwritten."""
    threads.each(lambda span: _convert(values[span]), threads.spans(0, len(values)))
    return values.astype(np.float32, copy=False)
