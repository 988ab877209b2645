"""Which records stay: those under a limit, or the best share of all."""

from collections.abc import Callable, Iterable

import numpy as np

from foreword.runtime.arrays import Array, Doubles, Mask
from foreword.uses.filter.settings import FilterSettings

Selection = Callable[[Doubles], Mask]
"""Takes the values of each batch in turn."""

_DIGIT_BITS = 16


def under_limits(settings: FilterSettings) -> Selection:
    limits = [np.inf if limit is None else limit for limit in (settings.max_perplexity, settings.max_difference)]
    return lambda values: np.logical_and.reduce(values <= limits[: values.shape[1]], axis=1)


def _keys(values: Doubles) -> Array:
    """Whole numbers in the order of the last column, for the rows that are records."""
    bits = values[~np.isnan(values[:, -1]), -1].view(np.int64)
    return np.where(bits < 0, ~bits, bits ^ np.int64(-1 << 63)).view(np.uint64)


def best_share(share: float, all_values: Callable[[], Iterable[Doubles]]) -> Selection:
    """Exact, in constant memory: each pass over the values finds one more digit of the worst key that stays.

    Of the records with that key, the earlier ones stay.
    """
    worst, left = 0, round(share * sum(len(_keys(values)) for values in all_values()))
    for shift in range(64 - _DIGIT_BITS, -1, -_DIGIT_BITS):
        counts = np.zeros(1 << _DIGIT_BITS, np.int64)
        for values in all_values():
            leading = _keys(values) >> np.uint64(shift)
            digits = leading[leading >> np.uint64(_DIGIT_BITS) == worst] & np.uint64(len(counts) - 1)
            counts += np.bincount(digits.astype(np.int64), minlength=len(counts))
        digit = int(np.cumsum(counts).searchsorted(left))
        worst, left = worst << _DIGIT_BITS | digit, left - int(counts[:digit].sum())

    def select(values: Doubles) -> Mask:
        nonlocal left
        keys, kept = _keys(values), ~np.isnan(values[:, -1])
        tied = keys == np.uint64(worst)
        kept[kept] = (keys < np.uint64(worst)) | (tied & (np.cumsum(tied) <= left))
        left -= int(tied.sum())
        return kept

    return select
