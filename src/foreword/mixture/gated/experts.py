"""The experts of a gated mixture, which are its parts and the heads of a continuous cache; and the gate's features."""

from collections.abc import Sequence
from typing import NamedTuple, Self

import numpy as np

from foreword.jit.kernels import kernel
from foreword.model.backend import Backend
from foreword.model.settings import EvalSettings
from foreword.neural.backend import NeuralModel
from foreword.neural.inference import scorers
from foreword.neural.inference.continuous_cache import CacheLayout, Memory
from foreword.runtime.arrays import Array, Doubles, Floats, Ids, Ints, Mask, exp10
from foreword.text.wordtable import BOS

# Stored gates were trained on features with these two values.
_DECAY_RATES = np.array([1.0, 0.2, 0.02, 0.002])  # the weight of the last token, in each exponential moving average
_LONGEST_MATCH = 5


class GateInputs(NamedTuple):
    """The experts' probabilities and the gate's features, for each predicted token of a text."""

    probs: Doubles  # [token, expert]: the parts, and then the heads of the cache
    features: Floats  # [token, feature], ending with the hidden state; they depend only on earlier tokens


def feature_count(parts: int, heads: int, width: int) -> int:
    return _LONGEST_MATCH + 2 * heads + len(_DECAY_RATES) * (parts + heads) + width


@kernel
def _moving_averages(values: Doubles, restarts: Mask, rates: Doubles, means: Doubles, before: Floats) -> None:
    """Update the [rate, column] `means` with each row of `values`. `before` gets their values before each update.

    At a row that `restarts` marks, they start again from equal shares.
    """
    for row in range(len(values)):
        for rate in range(len(rates)):
            for column in range(values.shape[1]):
                if restarts[row]:
                    means[rate, column] = 1 / values.shape[1]
                before[row, rate, column] = means[rate, column]
                means[rate, column] += rates[rate] * (values[row, column] - means[rate, column])


def match_features(model: Backend, ids: Ids) -> Floats:
    """[id, length]: whether the model has the n-gram of that length which ends with the id."""
    lengths = model.ngram_lengths(ids)
    assert lengths is not None
    return (lengths[:, None] > np.arange(_LONGEST_MATCH)).astype(np.float32)


def attention_features(peaks: Floats, spreads: Floats) -> Floats:
    """Each head's peak attention score, and the log of its spread. All are 0 while the cache is empty."""
    return np.hstack([np.where(np.isfinite(peaks), peaks, 0), np.log(np.maximum(spreads, 1))])


def neural_probs(log10_probs: Floats, cache_probs: Floats) -> Doubles:
    """[token, expert]: the network's probability, and then each head's. While the cache is empty, they are the same."""
    own = exp10(log10_probs)[:, None]
    return np.hstack([own, np.where(np.isnan(cache_probs), own, cache_probs)])


class NgramOutputs(NamedTuple):
    """The outputs of the n-gram and class models, for each predicted token of a text."""

    probs: list[Doubles]  # for each model
    matches: Floats  # [token, length]: whether the first model has the n-gram of that length before the token

    @classmethod
    def of(cls, models: Sequence[Backend], ids: Ids) -> Self:
        predicted = ids != BOS
        matches = np.roll(match_features(models[0], ids), 1, axis=0)[predicted]
        return cls([exp10(model.score_ids(ids)[predicted]) for model in models], matches)


class NeuralOutputs(NamedTuple):
    """The outputs of the network and its cache, for each predicted token of a text."""

    probs: Doubles  # [token, expert]: the network, and then the heads
    attention: Floats  # [token, feature]
    hidden_states: Floats
    restarts: Mask  # whether the cache was emptied before the token


class NeuralExperts:
    """Runs a network and its cache over the blocks of a text, in order."""

    def __init__(self, network: NeuralModel, layout: CacheLayout, settings: EvalSettings) -> None:
        self._read_stream = network.chunk_scorer(settings)
        self._cache = network.continuous_cache(layout)
        self._memory: Memory = ()

    def read(self, ids: Ids) -> NeuralOutputs:
        chunks = []

        def record(vectors: Floats, targets: Ints, log10_probs: Floats) -> Floats:
            attention, self._memory = self._cache.read(self._memory, vectors, targets, log10_probs)
            chunks.append((vectors, *attention))
            return log10_probs

        own = scorers.score(self._read_stream, ids, record)[ids != BOS]
        vectors, cached, peaks, spreads = map(np.concatenate, zip(*chunks, strict=True))
        restarts = (np.roll(ids, 1) == BOS)[ids != BOS] & self._cache.layout.per_sentence
        return NeuralOutputs(neural_probs(own, cached), attention_features(peaks, spreads), vectors, restarts)


def first_posteriors(experts: int) -> Doubles:
    """[rate, expert]: the moving averages of the experts' posteriors under equal weights, before any token."""
    return np.full((len(_DECAY_RATES), experts), 1 / experts)


def average_posteriors(means: Doubles, probs: Doubles, restarts: Mask) -> tuple[Floats, Doubles]:
    """The moving averages before each token, given its [token, expert] `probs`; and those after the last."""
    shares = probs / np.maximum(probs.sum(axis=1, keepdims=True), 1e-300)
    means = means.copy()
    before = np.empty((len(probs), *means.shape), np.float32)
    _moving_averages(shares, restarts, _DECAY_RATES, means, before)
    return before, means


def feature_rows(matches: Floats, attention: Floats, posteriors: Array, hidden_states: Floats) -> Floats:
    """The features of each token, in the order in which a gate takes them."""
    return np.hstack([matches, attention, posteriors.reshape(len(matches), -1), hidden_states], dtype=np.float32)


class GateFeatures:
    """Builds the gate's inputs for the blocks of a text, in order, with moving averages of the experts' posteriors."""

    def __init__(self) -> None:
        self._posteriors: Doubles | None = None

    def inputs(self, ngram_outputs: NgramOutputs, neural_outputs: NeuralOutputs) -> GateInputs:
        probs = np.column_stack([*ngram_outputs.probs, neural_outputs.probs])
        if self._posteriors is None:
            self._posteriors = first_posteriors(probs.shape[1])
        _, attention, hidden_states, restarts = neural_outputs
        posteriors, self._posteriors = average_posteriors(self._posteriors, probs, restarts)
        return GateInputs(probs, feature_rows(ngram_outputs.matches, attention, posteriors, hidden_states))
