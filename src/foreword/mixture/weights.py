"""Mixture weights: fitted by expectation-maximisation, or given by the user."""

import math
from collections.abc import Iterator, Sequence
from numbers import Real

import numpy as np

from foreword.errors import ForewordError
from foreword.runtime.arrays import Doubles

_MOST_ITERATIONS = 500
_LEAST_GAIN = 1e-8  # in log-probability a token


def em_iterations(probs: Doubles, weights: Doubles) -> Iterator[tuple[Doubles, float]]:
    """Ever better weights for [part, token] probabilities (Jelinek and Mercer 1980), from the given ones on.

    Each comes with the mean log-probability that it gives.
    """
    for _ in range(_MOST_ITERATIONS):
        mixed = weights @ probs
        yield weights, float(np.log(mixed).mean())
        weights = weights * (probs @ (1 / mixed)) / len(mixed)


def fit_weights(probs: Doubles) -> tuple[Doubles, float]:
    """The best weights for [part, token] probabilities, and the mean log-probability that they give.

    Tokens to which no part gives a probability are left out.
    """
    probs = probs[:, probs.any(axis=0)]
    weights = np.full(len(probs), 1 / len(probs))
    best = -math.inf
    for better in em_iterations(probs, weights) if probs.size else ():
        before = best
        weights, best = better
        if best - before < _LEAST_GAIN:
            break
    return weights / weights.sum(), best


def checked_weights(weights: Sequence[float], parts: int) -> Doubles:
    """The user's weights, scaled to add up to 1."""
    if len(weights) != parts:
        raise ForewordError(f"--weights has {len(weights)} values for {parts} models; give one for each")
    if not all(isinstance(weight, Real) and 0 <= weight < math.inf for weight in weights) or not any(weights):
        raise ForewordError(f"--weights is {list(weights)}; each must be 0 or more, and not all 0")
    total = sum(weights)
    return np.array(weights, np.float64) / (1 if math.isclose(total, 1) else total)  # saved weights stay as they are
