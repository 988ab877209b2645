"""The distribution of the scores, in flat memory: how often each occurs, once it is rounded."""

from collections import Counter

import numpy as np

from foreword.runtime.arrays import Doubles

Tally = Counter[float]


def tally_of(scores: Doubles) -> Tally:
    """Scores are rounded to three digits, and to at most three decimals."""
    finite = scores[np.isfinite(scores)]
    steps = 10 ** (np.floor(np.log10(np.maximum(np.abs(finite), 0.1))) - 2)
    rounded, counts = np.unique(
        np.append(np.rint(finite / steps) * steps, scores[np.isinf(scores)]), return_counts=True
    )
    tally: Tally = Counter()
    for score, count in zip(rounded.tolist(), counts.tolist(), strict=True):
        tally[float(f"{score:.3g}") + 0.0] += count
    return tally


def quantiles(tally: Tally, parts: int = 10) -> list[float]:
    """For 1, 2 ... of the `parts`, the lowest score that so large a share is at or below. Empty if there are none."""
    scores = sorted(tally)
    reached = np.cumsum([tally[score] for score in scores]) * parts
    return [scores[at] for at in reached.searchsorted(np.arange(1, parts) * tally.total())] if scores else []
