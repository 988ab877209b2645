"""Mixture weights: fitted by expectation-maximisation, or given by the user."""

import math
from collections.abc import Sequence
from numbers import Real

import numpy as np

from foreword.errors import ForewordError
from foreword.runtime.arrays import Doubles

_MOST_ROUNDS = 500
_LEAST_GAIN = 1e-8  # in log-probability a token


def fit_weights(probs: Doubles) -> tuple[Doubles, float]:
    """The weights under which [part, token] probabilities are likeliest (Jelinek and Mercer 1980).

    Also returns the mean log-probability that they give. Tokens that no part can explain are left out.
    """
    probs = probs[:, probs.any(axis=0)]
    weights, best = np.full(len(probs), 1 / len(probs)), -math.inf
    for _ in range(_MOST_ROUNDS if probs.size else 0):
        mixed = weights @ probs
        before, best = best, float(np.log(mixed).mean())
        if best - before < _LEAST_GAIN:
            break
        weights *= probs @ (1 / mixed) / len(mixed)
    return weights / weights.sum(), best


def checked_weights(weights: Sequence[float], parts: int) -> Doubles:
    """The user's weights, scaled to add up to 1."""
    if len(weights) != parts:
        raise ForewordError(f"--weights has {len(weights)} values for {parts} models; give one for each")
    if not all(isinstance(weight, Real) and 0 <= weight < math.inf for weight in weights) or not any(weights):
        raise ForewordError(f"--weights is {list(weights)}; each must be 0 or more, and not all 0")
    total = sum(weights)
    return np.array(weights, np.float64) / (1 if math.isclose(total, 1) else total)  # saved weights stay as they are
