"""Make the packed columns of `columns.py` from plain arrays."""

import numpy as np

from foreword.jit.instructions import load_int64, signed, store_int64
from foreword.jit.kernels import kernel
from foreword.packed.columns import BLOCK, PADDING, Offsets, Packed, Quantized, VarInts
from foreword.runtime import threads
from foreword.runtime.arrays import Array, Bytes, Doubles, Floats, Ids, Ints, read_only

_BINS = 1 << 16  # of the histogram from which a codebook is chosen
_BINS_PER_UNIT = 512
_SAMPLE_SIZE = 1 << 16


@kernel
def _write_bits(values: Array, firsts: Ids, widths: Ids, out: Ids) -> None:
    """Pack each value minus the first of its block into `out`, in its block's width. `out` needs one spare item."""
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


def _packed_bits(values: Array, firsts: Ids, widths: Ids) -> Bytes:
    out = np.zeros(int(widths.sum()) + PADDING // 4, np.uint32)
    _write_bits(read_only(values), read_only(firsts), widths, out)
    return read_only(out.view(np.uint8))


def pack_numbers(values: Array, width: int) -> Packed:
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


@kernel
def _write_varints(values: Ids, column: VarInts) -> int:
    """Fill a column whose arrays are zeros. Returns the bytes that its bits take."""
    blocks, bits, min_width, step = column
    position = 0
    for index in range(len(values)):
        block, position_in_block = divmod(index, BLOCK)
        if position_in_block == 0:
            blocks[block, 2] = (position + 15) >> 4
            position = 16 * signed(blocks[block, 2])
        value = signed(values[index])
        selector = (value >> min_width > 0) + (value >> min_width + step > 0) + (value >> min_width + 2 * step > 0)
        blocks[block, position_in_block >> 4] |= selector << 2 * (position_in_block & 15)
        store_int64(bits, position >> 3, load_int64(bits, position >> 3) | value << (position & 7))
        position += min_width + selector * step
    return (position + 7) >> 3


def pack_varints(values: Ids, width: int) -> VarInts:
    """Numbers of up to `width` bits, with the step that suits a sample of them best."""
    needed = np.frexp(values[:: len(values) // _SAMPLE_SIZE + 1])[1]

    def mean_width(step: int) -> float:
        return width - step * float(np.minimum((width - needed) // step, 3).mean())

    step = min(range(1, width // 3 + 1), key=mean_width, default=0)
    blocks = np.zeros((-(-len(values) // BLOCK), 3), np.uint32)
    bits = np.zeros(len(blocks) * (4 * width + 2) + PADDING, np.uint8)
    size = _write_varints(read_only(values), VarInts(blocks, bits, width - 3 * step, step))
    return VarInts(read_only(blocks), read_only(bits[: size + PADDING]), width - 3 * step, step)


def _bins(log10_values: Floats) -> Ints:
    """The histogram bin of each value. Bin 0 holds only the logarithm of zero."""
    bins = np.clip(np.rint(log10_values * _BINS_PER_UNIT) + _BINS // 2, 1, _BINS - 1).astype(np.int64)
    return bins * np.isfinite(log10_values)


def _cluster(counts: Doubles, sums: Doubles, codes: int) -> tuple[Ints, Doubles]:
    """Merge the two adjacent clusters whose union adds the least squared error (Ward 1963), until the codes suffice.

    Returns the first bin and the mean of each cluster.
    """
    firsts = np.flatnonzero(counts[1:]) + 1
    counts = counts[firsts]
    sums = sums[firsts]
    while len(firsts) >= codes:
        left = np.argmin(np.diff(sums / counts) ** 2 / (1 / counts[:-1] + 1 / counts[1:]))
        counts[left] = counts[left : left + 2].sum()
        sums[left] = sums[left : left + 2].sum()
        firsts = np.delete(firsts, left + 1)
        counts = np.delete(counts, left + 1)
        sums = np.delete(sums, left + 1)
    return firsts, sums / counts


def quantise(log10_values: Floats, width: int, most_used: int | None = None) -> Quantized:
    """Choose a codebook for these values, and code each in `width` bits, at most 8. Code 0 is the logarithm of zero.

    The value at the index `most_used` weighs as much as all the others, so it hardly changes.
    """
    spans = threads.spans(0, len(log10_values), 1 << 20)
    histogram = np.zeros((2, _BINS))

    def tally(span: slice) -> Doubles:
        bins = _bins(log10_values[span])
        return np.array([np.bincount(bins, weights, _BINS) for weights in (None, log10_values[span])])

    if most_used is not None:
        histogram += len(log10_values) * tally(slice(most_used, most_used + 1))
    counts, sums = sum(threads.stream(tally, spans), histogram)
    firsts, means = _cluster(counts, sums, 1 << width)
    codebook = np.full(1 << width, -np.inf, np.float32)
    codebook[1 : len(means) + 1] = means
    code_of_bin = firsts.searchsorted(np.arange(_BINS), side="right").astype(np.uint8)
    codes = np.empty(len(log10_values), np.uint8)
    threads.each(lambda span: code_of_bin.take(_bins(log10_values[span]), out=codes[span]), spans)
    return Quantized(pack_numbers(codes, width), read_only(codebook))
