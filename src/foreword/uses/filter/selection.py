"""Which records stay: those under a limit, or the best share of all."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field

import numpy as np

from foreword.runtime.arrays import Array, Doubles, Ints, Mask
from foreword.runtime.disk import DiskArray, pieces
from foreword.uses.filter.judges import Judge
from foreword.uses.filter.settings import FilterSettings

BUCKETS = ("head", "middle", "tail")
BUCKET_SHARES = (0.3, 0.6, 1.0)  # each with those before it, as in CCNet

_DIGIT_BITS = 16


def _sort_keys(values: Doubles) -> Array:
    """Unsigned integers that sort as the last column does. Rows of NaN, which are not records, are left out."""
    bits = values[~np.isnan(values[:, -1]), -1].view(np.int64)
    return np.where(bits < 0, ~bits, bits ^ np.int64(-1 << 63)).view(np.uint64)


@dataclass
class BestShare:
    """Takes the values of each batch in turn, and says which rows are in the share."""

    worst: int  # the sort key of the worst record in it
    ties_left: int  # how many more records with that key are in it

    def __call__(self, values: Doubles) -> Mask:
        keys = _sort_keys(values)
        kept = ~np.isnan(values[:, -1])
        tied = keys == np.uint64(self.worst)
        kept[kept] = (keys < np.uint64(self.worst)) | (tied & (np.cumsum(tied) <= self.ties_left))
        self.ties_left = max(0, self.ties_left - int(tied.sum()))
        return kept


def best_share(share: float, all_values: Callable[[], Iterable[Doubles]]) -> BestShare:
    """Keep the `share` of records with the lowest values in the last column. Of tied records, the earlier stay.

    It is exact, in constant memory: each pass over `all_values()` finds one more digit of the worst key that stays.
    """
    worst = 0
    left = round(share * sum(len(_sort_keys(values)) for values in all_values()))
    for shift in range(64 - _DIGIT_BITS, -1, -_DIGIT_BITS):
        counts = np.zeros(1 << _DIGIT_BITS, np.int64)
        for values in all_values():
            leading = _sort_keys(values) >> np.uint64(shift)
            digits = leading[leading >> np.uint64(_DIGIT_BITS) == worst] & np.uint64(len(counts) - 1)
            counts += np.bincount(digits.astype(np.int64), minlength=len(counts))
        digit = int(np.cumsum(counts).searchsorted(left))
        worst = worst << _DIGIT_BITS | digit
        left -= int(counts[:digit].sum())
    return BestShare(worst, left)


def rows_in(values: DiskArray, columns: int) -> Iterator[Doubles]:
    return (piece.reshape(-1, columns) for piece in pieces(values))


@dataclass
class Selector:
    """Takes the values of each batch in turn, and gives each row its bucket: 0 without buckets, and -1 to drop it."""

    shares: list[BestShare] = field(default_factory=list)

    @classmethod
    def over(cls, all_values: Sequence[DiskArray], judge: Judge, settings: FilterSettings) -> "Selector":
        """The shares are of the records that are within the limits."""

        def candidates() -> Iterator[Doubles]:
            return (rows[judge.within_limits(rows)] for own in all_values for rows in rows_in(own, judge.columns))

        if settings.buckets:
            return cls([best_share(share, candidates) for share in BUCKET_SHARES])
        return cls([] if settings.keep is None else [best_share(settings.keep, candidates)])

    def __call__(self, judge: Judge, values: Doubles) -> Ints:
        within = np.flatnonzero(judge.within_limits(values))
        buckets = np.full(len(values), -1)
        if not self.shares:
            buckets[within] = 0
        for bucket, share in reversed(list(enumerate(self.shares))):
            buckets[within[share(values[within])]] = bucket
        return buckets
