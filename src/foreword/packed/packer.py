"""Make the packed columns of `columns.py` from plain arrays."""

import numpy as np

from foreword.jit.instructions import signed
from foreword.jit.kernels import kernel
from foreword.packed.columns import BLOCK, PADDING, Coded, Offsets, Packed
from foreword.runtime import threads
from foreword.runtime.arrays import Bytes, Doubles, Floats, Ids, Ints, read_only

CODES = 256
_BINS = 1 << 16  # of the histogram from which a codebook is chosen
_BINS_PER_UNIT = 512


@kernel
def _write_bits(values: Ids, firsts: Ids, widths: Ids, out: Ids) -> None:
    """Pack each value less the first of its block into `out`, in its block's width. `out` needs one spare item."""
    pending = filled = at = 0
    for index in range(len(values)):
        pending |= (signed(values[index]) - signed(firsts[index // BLOCK])) << filled
        filled += signed(widths[index // BLOCK])
        if filled >= 32:
            out[at] = pending & 0xFFFFFFFF
            pending = pending >> 32
            filled -= 32
            at += 1
    out[at] = pending


def _packed_bits(values: Ids, firsts: Ids, widths: Ids) -> Bytes:
    out = np.zeros(int(widths.sum()) + PADDING // 4, np.uint32)
    _write_bits(read_only(values), read_only(firsts), widths, out)
    return read_only(out.view(np.uint8))


def pack_numbers(values: Ids, width: int) -> Packed:
    blocks = -(-len(values) // BLOCK)
    return Packed(_packed_bits(values, np.zeros(blocks, np.uint32), np.full(blocks, width, np.uint32)), width)


def packed_size(count: int, width: int) -> int:
    """The bytes that `pack_numbers` makes of that many numbers."""
    return -(-count // BLOCK) * 4 * width + PADDING


def pack_offsets(offsets: Ids) -> Offsets:
    starts = np.arange(0, len(offsets), BLOCK)
    firsts, lasts = offsets[starts], offsets[np.minimum(starts + BLOCK, len(offsets)) - 1]
    widths = np.frexp(lasts - firsts)[1].astype(np.uint32)
    blocks = np.zeros((len(starts) + 1, 2), np.uint32)
    blocks[:-1, 0] = firsts
    blocks[1:, 1] = np.cumsum(widths)
    return Offsets(read_only(blocks), _packed_bits(offsets, firsts, widths))


def _bins(log10_values: Floats) -> Ints:
    """The histogram bin of each value. Bin 0 holds only the logarithm of zero."""
    bins = np.clip(np.rint(log10_values * _BINS_PER_UNIT) + _BINS // 2, 1, _BINS - 1).astype(np.int64)
    return bins * np.isfinite(log10_values)


def _cluster(counts: Doubles, sums: Doubles) -> tuple[Ints, Doubles]:
    """Join the two neighbours whose union adds the least squared error (Ward 1963), until the codes suffice.

    Returns the first bin and the mean of each cluster.
    """
    firsts = np.flatnonzero(counts[1:]) + 1
    counts = counts[firsts]
    sums = sums[firsts]
    while len(firsts) >= CODES:
        left = np.argmin(np.diff(sums / counts) ** 2 / (1 / counts[:-1] + 1 / counts[1:]))
        counts[left] = counts[left : left + 2].sum()
        sums[left] = sums[left : left + 2].sum()
        firsts = np.delete(firsts, left + 1)
        counts = np.delete(counts, left + 1)
        sums = np.delete(sums, left + 1)
    return firsts, sums / counts


def quantise(log10_values: Floats) -> Coded:
    """Choose a codebook for these values, and code each in a byte. Code 0 is the logarithm of zero."""
    spans = threads.spans(0, len(log10_values), 1 << 20)
    histogram = np.zeros((2, _BINS))

    def tally(span: slice) -> Doubles:
        bins = _bins(log10_values[span])
        return np.array([np.bincount(bins, weights, _BINS) for weights in (None, log10_values[span])])

    firsts, means = _cluster(*sum(threads.stream(tally, spans), histogram))
    codebook = np.full(CODES, -np.inf, np.float32)
    codebook[1 : len(means) + 1] = means
    code_of_bin = firsts.searchsorted(np.arange(_BINS), side="right").astype(np.uint8)
    codes = np.empty(len(log10_values), np.uint8)
    threads.each(lambda span: code_of_bin.take(_bins(log10_values[span]), out=codes[span]), spans)
    return Coded(read_only(codes), read_only(codebook))
