"""`--model auto`: spend a budget on an n-gram model, a class model and a network, and mix those that help."""

import math
import time
from typing import NamedTuple

import numpy as np

from foreword.class_model.backend import ClassModel
from foreword.class_model.estimate import train_class_model
from foreword.mixture.backend import Mixture
from foreword.mixture.gated.backend import GatedMixture, SentenceGatedMixture, cache_layout
from foreword.mixture.gated.experts import GateFeatures, NeuralExperts, NgramOutputs
from foreword.mixture.gated.gate import fit_gate
from foreword.mixture.weights import fit_weights
from foreword.model.backend import Backend
from foreword.model.settings import EvalSettings
from foreword.model.training.early_stops import TrainingDiverged, TrainingInterrupted
from foreword.neural.backend import NeuralModel
from foreword.neural.inference.continuous_cache import CacheLayout, Head
from foreword.neural.settings import NeuralSettings
from foreword.neural.train.job import train_network
from foreword.ngram.backend import NgramModel
from foreword.ngram.settings import NgramSettings
from foreword.ngram.train.estimator import Estimator
from foreword.ngram.train.job import train_in_memory
from foreword.runtime.arrays import Ids
from foreword.runtime.clock import Budget
from foreword.text.training.holdout import TrainValid
from foreword.text.training.training_text import TrainingText
from foreword.text.wordtable import BOS

_DOCUMENT_CACHE_SIZES = 2000, 8000  # least and most; a larger text has a slower network, which hides the cache's cost
_TOKENS_PER_CACHE_ENTRY = 1000
_NGRAM_CACHE_SIZE = 50_000
_DOCUMENT_HEADS = (  # for similar contexts, for the topic, and for repeated phrases; chosen on validation text
    Head(cosine=10, logit=0.65, frequency=0.45, surprisal=0.3, distance=-0.45, bigram=1.5),
    Head(cosine=3.5, logit=0.7, frequency=0.15, surprisal=0.3, distance=-0.95),
    Head(cosine=14, distance=-0.3, bigram=3),
)
_SENTENCE_CACHE_SIZE = 64
_SENTENCE_HEADS = (Head(cosine=4.5, logit=0.5, frequency=0.55, surprisal=0.4, distance=-0.2, bigram=1),)
_MIN_TUNING_TOKENS = 4_000
_MAX_TUNING_TOKENS = 80_000
_TUNING_TOKENS_PER_SECOND = 7_000  # on two cores; this and the next size the reserve at the end
_NGRAMS_SAVED_PER_SECOND = 30e6
_SHARE_FOR_TUNING = 0.03  # of the budget
_SHARE_FOR_CLUSTERING = 0.08
_SHARE_FOR_RECOUNTING = 0.1  # the n-grams are counted again if the first count took no more than this
_MIN_CLASS_GAIN = 0.01  # in log-probability per token; less is not worth a larger and slower model


class _Counted(NamedTuple):
    """The count-based models, and their outputs on the tuning text."""

    ngram: NgramModel
    by_class: ClassModel | None
    outputs: NgramOutputs

    def without_classes(self) -> "_Counted":
        return _Counted(self.ngram, None, self.outputs._replace(probs=self.outputs.probs[:1]))


def _count(
    whole: TrainingText, split: TrainValid, tuning: Ids, settings: NgramSettings, classes: str | None, seconds: float
) -> _Counted:
    """Train the n-gram model and, if there is time, the class model.

    The tuning text is scored by n-grams that have not seen it. If there is time, they are then counted again with it.
    """
    began = time.monotonic()
    estimator = Estimator.of(settings, len(whole.counts))  # only the model that is kept warns of its discounts
    ngram = train_in_memory(split.train, settings, estimator)
    took = time.monotonic() - began
    by_class = None
    if 2 * took <= _SHARE_FOR_CLUSTERING * seconds:
        deadline = time.monotonic() + _SHARE_FOR_CLUSTERING * seconds
        by_class = train_class_model(split.train, settings, classes, deadline)
    outputs = NgramOutputs.of([ngram, by_class] if by_class else [ngram], tuning)
    if split.train is not whole and took < _SHARE_FOR_RECOUNTING * seconds:
        del ngram
        ngram = train_in_memory(whole, settings)
    else:
        estimator.warn_of_fallback()
    return _Counted(ngram, by_class, outputs)


def train_auto(
    cell: str,
    whole: TrainingText,
    split: TrainValid,
    ngram_settings: NgramSettings,
    settings: NeuralSettings,
    budget: Budget,
) -> Mixture:
    """`whole` is all of the training text, and `split` the same with its validation text set apart."""
    seconds = budget.seconds or math.inf
    affordable = max(_MIN_TUNING_TOKENS, _SHARE_FOR_TUNING * seconds * _TUNING_TOKENS_PER_SECOND)
    tuning = split.valid[: int(min(_MAX_TUNING_TOKENS, affordable))]
    tuning = tuning[:-1] if tuning[-1] == BOS else tuning
    counted = _count(whole, split, tuning, ngram_settings, settings.classes, seconds)

    def mixed(neural: Backend) -> Mixture:
        assert isinstance(neural, NeuralModel)
        if not split.is_held_out:  # the n-grams know that text by heart, and would get all the weight
            return _mix_equally(counted, neural)
        try:
            return _mix(counted, neural, tuning)
        except KeyboardInterrupt:
            raise TrainingInterrupted(_mix_equally(counted, neural)) from None

    nodes = counted.ngram.trie.nodes + (counted.by_class.ngram.trie.nodes if counted.by_class else 0)
    reserve = len(tuning) / _TUNING_TOKENS_PER_SECOND + nodes / _NGRAMS_SAVED_PER_SECOND
    try:
        neural = train_network(cell, split, settings, budget.less(reserve))
    except (TrainingInterrupted, TrainingDiverged) as stopped:
        stopped.model = mixed(stopped.model) if stopped.model else counted.ngram
        raise
    return mixed(neural)


def _mix_equally(counted: _Counted, neural: NeuralModel) -> Mixture:
    return Mixture([counted.ngram, neural], [1, 1])


def _layout_for(neural: NeuralModel) -> CacheLayout:
    if neural.context == "sentence":
        return cache_layout(neural, _SENTENCE_CACHE_SIZE, _SENTENCE_HEADS, per_sentence=True)
    size = int(np.clip(neural.counts.sum() // _TOKENS_PER_CACHE_ENTRY, *_DOCUMENT_CACHE_SIZES))
    return cache_layout(neural, size, _DOCUMENT_HEADS, per_sentence=False)


def _mix(counted: _Counted, neural: NeuralModel, tuning: Ids) -> Mixture:
    """Mix the models with fixed weights, and with a cache and a gate for the context that the network learnt."""
    layout = _layout_for(neural)
    neural_outputs = NeuralExperts(neural, layout, EvalSettings()).read(tuning)
    network_probs = neural_outputs.probs[:, 0]
    weights, log_likelihood = fit_weights(np.array([*counted.outputs.probs, network_probs]))
    classless_weights, classless_log_likelihood = fit_weights(np.array([counted.outputs.probs[0], network_probs]))
    if log_likelihood - classless_log_likelihood <= _MIN_CLASS_GAIN:
        counted = counted.without_classes()
        weights = classless_weights
    parts = [part for part in (counted.ngram, counted.by_class, neural) if part]
    gate = fit_gate(GateFeatures().inputs(counted.outputs, neural_outputs), neural.architecture.width)
    if layout.per_sentence:
        return SentenceGatedMixture(parts, weights.tolist(), gate, layout.heads, layout.size)
    return GatedMixture(parts, weights.tolist(), gate, layout.heads, layout.size, _NGRAM_CACHE_SIZE)
