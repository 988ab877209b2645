"""The experts that a gate weighs: a mixture's parts, and caches of the text so far. And the clues that it goes by."""

from collections.abc import Sequence
from typing import NamedTuple, Self

import numpy as np

from foreword.jit.kernels import kernel
from foreword.model.backend import Backend
from foreword.model.settings import EvalSettings
from foreword.neural.backend import NeuralModel
from foreword.neural.run import readers
from foreword.neural.run.continuous_cache import Head
from foreword.runtime.arrays import Doubles, Floats, Ids, Ints, exp10
from foreword.text.wordtable import BOS

# Stored gates were fitted to the clues as these two make them.
_FORGETTING = np.array([1.0, 0.2, 0.02, 0.002])  # the weight of the last token, in each running mean
_LONGEST_MATCH = 5


class Advice(NamedTuple):
    """For each predicted token of a text."""

    probs: Doubles  # [token, expert]: the parts, and then the heads of the cache
    clues: Floats  # [token, clue], ending with the network's state; they depend only on the tokens before


def count_clues(parts: int, heads: int, width: int) -> int:
    return _LONGEST_MATCH + 2 * heads + len(_FORGETTING) * (parts + heads) + width


@kernel
def _running_means(values: Doubles, forgetting: Doubles, means: Doubles, before: Floats) -> None:
    """Carry the [rate, column] `means` over the rows of `values`. `before` gets them as they stand before each row."""
    for row in range(len(values)):
        for rate in range(len(forgetting)):
            for column in range(values.shape[1]):
                before[row, rate, column] = means[rate, column]
                means[rate, column] += forgetting[rate] * (values[row, column] - means[rate, column])


class Counts(NamedTuple):
    """What the counted models make of each predicted token of a text."""

    probs: list[Doubles]  # for each model
    matches: Floats  # [token, length]: whether the first model has the n-gram of that length before the token

    @classmethod
    def of(cls, models: Sequence[Backend], ids: Ids) -> Self:
        predicted = ids != BOS
        lengths = models[0].ngram_lengths(ids)
        assert lengths is not None
        matches = np.roll(lengths, 1)[predicted, None] > np.arange(_LONGEST_MATCH)
        return cls([exp10(model.score_ids(ids)[predicted]) for model in models], matches.astype(np.float32))


class Attended(NamedTuple):
    """What the network and its cache make of each predicted token of a text."""

    probs: Doubles  # [token, expert]: the network, and then the heads
    attention: Floats  # [token, clue]: how well each head's best place fits, and how many fit nearly as well
    vectors: Floats


class Attender:
    """Runs a network and its cache over the blocks of a text, in order."""

    def __init__(self, network: NeuralModel, heads: Sequence[Head], size: int, settings: EvalSettings) -> None:
        self._read_stream = network.stream_reader(settings)
        self._cache = network.continuous_cache(size, heads)

    def read(self, ids: Ids) -> Attended:
        pieces = []

        def attend(vectors: Floats, targets: Ints, log10_probs: Floats) -> Floats:
            pieces.append((vectors, *self._cache.read(vectors, targets, log10_probs)))
            return log10_probs

        own = exp10(readers.score(self._read_stream, ids, attend)[ids != BOS])[:, None]
        vectors, cached, peaks, spreads = map(np.concatenate, zip(*pieces, strict=True))
        probs = np.hstack([own, np.where(np.isnan(cached), own, cached)])
        attention = np.hstack([np.nan_to_num(peaks, neginf=0), np.log(np.maximum(spreads, 1))])
        return Attended(probs, attention, vectors)


class Adviser:
    """Joins the experts' views of the blocks of a text, in order, and keeps track of which have done well lately."""

    def __init__(self) -> None:
        self._successes: Doubles | None = None  # [rate, expert]: its mean share of what all gave to a token

    def advice(self, counts: Counts, attended: Attended) -> Advice:
        probs = np.column_stack([*counts.probs, attended.probs])
        if self._successes is None:
            self._successes = np.full((len(_FORGETTING), probs.shape[1]), 1 / probs.shape[1])
        shares = probs / np.maximum(probs.sum(axis=1, keepdims=True), 1e-300)
        successes = np.empty((len(probs), *self._successes.shape), np.float32)
        _running_means(shares, _FORGETTING, self._successes, successes)
        clues = [counts.matches, attended.attention, successes.reshape(len(probs), -1), attended.vectors]
        return Advice(probs, np.hstack(clues, dtype=np.float32))
