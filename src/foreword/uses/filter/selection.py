"""Select records: by a threshold, or the best fraction of all."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field

import numpy as np

from foreword.runtime.arrays import Array, Doubles, Ints, Mask
from foreword.runtime.disk import DiskArray, chunks
from foreword.uses.filter.judge import Judge

BUCKETS = ("head", "middle", "tail")
BUCKET_FRACTIONS = (0.3, 0.6, 1.0)  # cumulative, as in CCNet

_DIGIT_BITS = 16


def _sort_keys(values: Doubles) -> Array:
    """Unsigned integers that sort as the last column does. Rows of NaN, which are not records, are left out."""
    bits = values[~np.isnan(values[:, -1]), -1].view(np.int64)
    return np.where(bits < 0, ~bits, bits ^ np.int64(-1 << 63)).view(np.uint64)


@dataclass
class TopFraction:
    """Takes the values of each batch in turn, and says which rows are in the fraction."""

    threshold: int  # the sort key of the worst record in it
    ties_left: int  # how many more records with that key are in it

    def __call__(self, values: Doubles) -> Mask:
        keys = _sort_keys(values)
        kept = ~np.isnan(values[:, -1])
        tied = keys == np.uint64(self.threshold)
        kept[kept] = (keys < np.uint64(self.threshold)) | (tied & (np.cumsum(tied) <= self.ties_left))
        self.ties_left = max(0, self.ties_left - int(tied.sum()))
        return kept


def top_fraction(fraction: float, all_values: Callable[[], Iterable[Doubles]]) -> TopFraction:
    """Keep the `fraction` of records with the lowest values in the last column. Of tied records, the earlier stay.

    This is a radix select, exact and in constant memory: each pass over `all_values()` finds one digit of the cut-off.
    """
    threshold = 0
    remaining = round(fraction * sum(len(_sort_keys(values)) for values in all_values()))
    for shift in range(64 - _DIGIT_BITS, -1, -_DIGIT_BITS):
        counts = np.zeros(1 << _DIGIT_BITS, np.int64)
        for values in all_values():
            leading = _sort_keys(values) >> np.uint64(shift)
            digits = leading[leading >> np.uint64(_DIGIT_BITS) == threshold] & np.uint64(len(counts) - 1)
            counts += np.bincount(digits.astype(np.int64), minlength=len(counts))
        digit = int(np.cumsum(counts).searchsorted(remaining))
        threshold = threshold << _DIGIT_BITS | digit
        remaining -= int(counts[:digit].sum())
    return TopFraction(threshold, remaining)


def rows_in(values: DiskArray, columns: int) -> Iterator[Doubles]:
    return (piece.reshape(-1, columns) for piece in chunks(values))


@dataclass
class Selector:
    """Takes the values of each batch in turn, and gives each row its bucket: 0 without buckets, and -1 to drop it."""

    fractions: list[TopFraction] = field(default_factory=list)

    @classmethod
    def over(cls, all_values: Sequence[DiskArray], judge: Judge) -> "Selector":
        """The fractions are of the records that are within the limits."""

        def candidates() -> Iterator[Doubles]:
            return (rows[judge.within_limits(rows)] for own in all_values for rows in rows_in(own, judge.columns))

        settings = judge.settings
        if settings.buckets:
            return cls([top_fraction(fraction, candidates) for fraction in BUCKET_FRACTIONS])
        return cls([] if settings.keep is None else [top_fraction(settings.keep, candidates)])

    def __call__(self, judge: Judge, values: Doubles) -> Ints:
        within = np.flatnonzero(judge.within_limits(values))
        buckets = np.full(len(values), -1)
        if not self.fractions:
            buckets[within] = 0
        for bucket, fraction in reversed(list(enumerate(self.fractions))):
            buckets[within[fraction(values[within])]] = bucket
        return buckets
