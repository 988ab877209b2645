"""`--model auto`: spend a budget on an n-gram model, a class model and an LSTM, and mix those that pay."""

import math
import time
from typing import NamedTuple

import numpy as np

from foreword.class_model.backend import ClassModel
from foreword.class_model.estimate import train_class_model
from foreword.mixture.backend import Mixture
from foreword.mixture.weights import fit_weights
from foreword.model.backend import Backend
from foreword.model.cache import Cache, UnigramCache
from foreword.model.early_stops import TrainingDiverged, TrainingInterrupted
from foreword.model.settings import EvalSettings
from foreword.neural.backend import NeuralModel
from foreword.neural.run import readers
from foreword.neural.run.continuous_cache import ContinuousCache
from foreword.neural.settings import NeuralSettings
from foreword.neural.train.job import train_network
from foreword.ngram.backend import NgramModel
from foreword.ngram.settings import NgramSettings
from foreword.ngram.train.job import train_in_memory
from foreword.runtime.arrays import Doubles, Floats, Ids, Ints, exp10
from foreword.runtime.clock import Budget
from foreword.text.holdout import Split
from foreword.text.training_text import TrainingText
from foreword.text.wordtable import BOS

_UNIGRAM_CACHE = 200
_CONTINUOUS_CACHE = 2000
_SHARPNESSES = (5.0, 8.0, 11.0, 15.0, 20.0)
_FEWEST_TUNING_TOKENS = 4_000
_MOST_TUNING_TOKENS = 25_000
_TUNING_TOKENS_A_SECOND = 7_000  # on two cores; this and the next size the reserve at the end
_NGRAMS_SAVED_A_SECOND = 30e6
_SHARE_FOR_TUNING = 0.03  # of the budget
_SHARE_FOR_CLUSTERING = 0.08
_SHARE_FOR_RECOUNTING = 0.1  # the n-grams are counted again if the first count took no more than this
_LEAST_CLASS_GAIN = 0.01  # in log-probability a token; less is not worth a larger and slower model


class _Counted(NamedTuple):
    """The counted models, and the probabilities that they give to the tuning text."""

    ngram: NgramModel
    ngram_probs: Doubles
    by_class: ClassModel | None
    class_probs: Doubles


def _probs(model: Backend, tuning: Ids) -> Doubles:
    return exp10(model.score_ids(tuning))[tuning != BOS]


def _count(
    whole: TrainingText, split: Split, tuning: Ids, settings: NgramSettings, classes: str | None, seconds: float
) -> _Counted:
    """Train the n-gram model and, if there is time, the class model.

    The tuning text is scored by n-grams that have not seen it. If there is time, they are then counted again with it.
    """
    began = time.monotonic()
    ngram = train_in_memory(split.train, settings)
    ngram_probs = _probs(ngram, tuning)
    took = time.monotonic() - began
    if split.train is not whole and took < _SHARE_FOR_RECOUNTING * seconds:
        del ngram
        ngram = train_in_memory(whole, settings)
    if 2 * took > _SHARE_FOR_CLUSTERING * seconds:
        return _Counted(ngram, ngram_probs, None, np.zeros_like(ngram_probs))
    deadline = time.monotonic() + _SHARE_FOR_CLUSTERING * seconds
    by_class = train_class_model(split.train, settings, classes, deadline)
    return _Counted(ngram, ngram_probs, by_class, _probs(by_class, tuning))


def train_auto(
    cell: str,
    whole: TrainingText,
    split: Split,
    ngram_settings: NgramSettings,
    settings: NeuralSettings,
    budget: Budget,
) -> Mixture:
    """`whole` is all of the training text, and `split` the same with its validation text set apart."""
    seconds = budget.seconds or math.inf
    affordable = max(_FEWEST_TUNING_TOKENS, _SHARE_FOR_TUNING * seconds * _TUNING_TOKENS_A_SECOND)
    tuning = split.valid[: int(min(_MOST_TUNING_TOKENS, affordable))]
    tuning = tuning[:-1] if tuning[-1] == BOS else tuning
    counted = _count(whole, split, tuning, ngram_settings, settings.classes, seconds)

    def mixed(neural: Backend) -> Mixture:
        assert isinstance(neural, NeuralModel)
        try:
            return _mix(counted, neural, tuning)
        except KeyboardInterrupt:
            raise TrainingInterrupted(Mixture([counted.ngram, neural], [1, 1])) from None

    nodes = counted.ngram.trie.nodes + (counted.by_class.ngram.trie.nodes if counted.by_class else 0)
    reserve = len(tuning) / _TUNING_TOKENS_A_SECOND + nodes / _NGRAMS_SAVED_A_SECOND
    try:
        neural = train_network(cell, split, settings, budget.less(reserve))
    except (TrainingInterrupted, TrainingDiverged) as stopped:
        stopped.model = mixed(stopped.model) if stopped.model else counted.ngram
        raise
    return mixed(neural)


def _fit(probs: Doubles, class_probs: Doubles) -> tuple[Doubles, float]:
    """The weights of the rows of `probs`, and that of the class model, which is 0 unless it pays."""
    without, before = fit_weights(probs)
    weights, after = fit_weights(np.vstack([probs, class_probs]))
    return (weights[:-1], float(weights[-1])) if after - before > _LEAST_CLASS_GAIN else (without, 0.0)


def _mix(counted: _Counted, neural: NeuralModel, tuning: Ids) -> Mixture:
    if neural.context == "sentence":
        weights, class_weight = _fit(np.array([counted.ngram_probs, _probs(neural, tuning)]), counted.class_probs)
    else:
        weights, class_weight = _fit_with_caches(counted, neural, tuning)
    if counted.by_class and class_weight:
        return Mixture([counted.ngram, counted.by_class, neural], np.insert(weights, 1, class_weight).tolist())
    return Mixture([counted.ngram, neural], weights.tolist())


def _fit_with_caches(counted: _Counted, neural: NeuralModel, tuning: Ids) -> tuple[Doubles, float]:
    """Fit four parts, the two models and their caches, at the best sharpness; then fold each cache into its model."""
    cache = ContinuousCache(_CONTINUOUS_CACHE, _SHARPNESSES)
    attended = []

    def attend(vectors: Floats, targets: Ints, log10_probs: Floats) -> Floats:
        attended.append(cache.read(vectors, targets))
        return log10_probs

    neural_probs = exp10(readers.score(neural.stream_reader(EvalSettings()), tuning, attend))[tuning != BOS]
    recent = UnigramCache(_UNIGRAM_CACHE, len(neural.vocabulary)).read(tuning)[tuning != BOS]
    choices = [
        np.nan_to_num([counted.ngram_probs, recent, neural_probs, column]) for column in np.concatenate(attended).T
    ]
    best = int(np.argmax([fit_weights(probs)[1] for probs in choices]))
    weights, class_weight = _fit(choices[best], counted.class_probs)
    pairs = np.maximum(weights, 1e-6).reshape(2, 2)
    ngram_share, neural_share = (pairs[:, 1] / pairs.sum(axis=1)).tolist()
    counted.ngram.cache = Cache(size=_UNIGRAM_CACHE, weight=ngram_share)
    neural.cache = Cache(size=_CONTINUOUS_CACHE, weight=neural_share, sharpness=_SHARPNESSES[best])
    return pairs.sum(axis=1), class_weight
