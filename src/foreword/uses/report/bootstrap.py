"""Bootstrap confidence intervals (Efron 1979), paired between models (Koehn 2004)."""

import math
from collections.abc import Sequence
from typing import NamedTuple, Self

import numpy as np

from foreword.runtime.arrays import Array, Doubles

RESAMPLES = 2000
MIN_SENTENCES = 20  # with fewer, an interval would be far too narrow
MAX_GROUPS = 10_000
PASSAGES = MIN_SENTENCES


class Estimate(NamedTuple):
    value: float
    interval: tuple[float, float] | None  # 95%

    @classmethod
    def of(cls, value: float, resampled: Doubles) -> Self:
        """`value` with the 95% interval of its resamples; with none if there are no resamples or any is not finite."""
        if not (len(resampled) and math.isfinite(value) and np.isfinite(resampled).all()):
            return cls(value, None)
        low, high = np.quantile(resampled, [0.025, 0.975]).tolist()
        return cls(value, (low, high))


def resampled_totals(columns: Sequence[Array], seed: int) -> Doubles:
    """The [column, resample] totals of columns with a value for each sentence. Too short a text gets no resamples.

    The draws follow from the seed and the number of sentences alone, which is what pairs two models' totals.
    A long text is split at random into groups, and those are resampled: the variance is the same, and the time bounded.
    """
    sentences = len(columns[0])
    random = np.random.default_rng(seed)
    if sentences < MIN_SENTENCES:
        return np.zeros((len(columns), 0))
    groups = min(sentences, MAX_GROUPS)
    group_of = random.permutation(sentences) % groups
    sums = np.array([np.bincount(group_of, column) for column in columns])
    return np.column_stack([sums.take(random.integers(groups, size=groups), 1).sum(1) for _ in range(RESAMPLES)])


def resampled_passages(columns: Sequence[Array], seed: int) -> Doubles:
    """Like `resampled_totals`, for running text: the block bootstrap, over a few passages of consecutive sentences.

    Neighbouring sentences share a topic, so they tend to favour the same model. To resample them one by one would make
    the intervals of the Penn Treebank's test set a third as wide as they should be.
    """
    sentences = len(columns[0])
    if sentences < MIN_SENTENCES:
        return np.zeros((len(columns), 0))
    passage_of = np.arange(sentences) * PASSAGES // sentences
    sums = np.array([np.bincount(passage_of, column) for column in columns])
    # The percentiles of so few blocks lie too close. Drawing three fewer widens them to about Student's t interval.
    drawn = PASSAGES - 3
    draws = np.random.default_rng(seed).integers(PASSAGES, size=(RESAMPLES, drawn))
    return sums[:, draws].sum(axis=2) * (PASSAGES / drawn)
