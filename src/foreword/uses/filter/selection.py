"""Which records stay: those under a limit, or the best share of all."""

from collections.abc import Callable, Iterable

import numpy as np

from foreword.runtime.arrays import Array, Doubles, Mask
from foreword.uses.filter.settings import FilterSettings

Selection = Callable[[Doubles], Mask]
"""Takes the [line, model] values of each batch in turn, and says which lines to keep."""

_DIGIT_BITS = 16


def under_limits(settings: FilterSettings) -> Selection:
    """Keep the records that are within --max-perplexity and --max-difference."""
    limits = [np.inf if limit is None else limit for limit in (settings.max_perplexity, settings.max_difference)]
    return lambda values: np.logical_and.reduce(values <= limits[: values.shape[1]], axis=1)


def _sort_keys(values: Doubles) -> Array:
    """Unsigned integers that sort as the last column does. Rows of NaN, which are not records, are left out."""
    bits = values[~np.isnan(values[:, -1]), -1].view(np.int64)
    return np.where(bits < 0, ~bits, bits ^ np.int64(-1 << 63)).view(np.uint64)


def best_share(share: float, all_values: Callable[[], Iterable[Doubles]]) -> Selection:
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

    def select(values: Doubles) -> Mask:
        nonlocal left
        keys = _sort_keys(values)
        kept = ~np.isnan(values[:, -1])
        tied = keys == np.uint64(worst)
        kept[kept] = (keys < np.uint64(worst)) | (tied & (np.cumsum(tied) <= left))
        left -= int(tied.sum())
        return kept

    return select
