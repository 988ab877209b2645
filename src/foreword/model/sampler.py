"""Choosing from a next-token distribution: the best few, or one at random."""

from numbers import Integral

import numpy as np

from foreword.errors import ForewordError
from foreword.model.settings import SamplingSettings
from foreword.runtime.arrays import Doubles, Ints

_FLOOR_SAMPLE = 2000


def check_k(k: int) -> None:
    if not isinstance(k, Integral) or k < 1:
        raise ForewordError(f"-k is {k!r}; it must be a whole number of at least 1")


def best(probs: Doubles, k: int) -> Ints:
    """The indices of the `k` largest probabilities above zero, best first; a tie goes to the lower index."""
    sample = probs[: k + _FLOOR_SAMPLE]  # common words come first, so few of the others pass this floor
    floor = np.partition(sample, -k)[-k] if k < len(sample) else 0.0
    contenders = np.flatnonzero(probs >= floor if floor > 0 else probs > 0)
    if len(contenders) > k:
        contenders = contenders[probs[contenders] >= np.partition(probs[contenders], -k)[-k]]
    return contenders[np.argsort(-probs[contenders], kind="stable")[:k]]


def draw(probs: Doubles, settings: SamplingSettings, random: "np.random.Generator") -> int:
    """Sample a token id from `probs`, after temperature, then top-k, then top-p (Holtzman et al. 2020)."""
    if not np.isfinite(probs.max()):
        raise ForewordError("the model's probabilities are not numbers; test its file with `foreword check`")
    if settings.temperature == 0:
        return int(probs.argmax())
    weights = (probs / probs.max()) ** (1 / settings.temperature)
    if settings.top_k is None and settings.top_p == 1:
        return int(random.choice(len(weights), p=weights / weights.sum()))
    choices = best(weights, settings.top_k or len(weights))
    running = np.cumsum(weights[choices])
    choices = choices[: np.searchsorted(running, settings.top_p * running[-1]) + 1]
    return int(random.choice(choices, p=weights[choices] / weights[choices].sum()))
