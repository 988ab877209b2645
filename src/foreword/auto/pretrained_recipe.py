"""`--model auto --init hf:NAME`: fine-tune a pretrained model, and mix it with n-grams of its tokens if they help."""

import math
import time

import numpy as np

from foreword.mixture.backend import Mixture
from foreword.mixture.weights import fit_weights
from foreword.model.backend import Backend
from foreword.model.settings import EvalSettings
from foreword.model.training.early_stops import TrainingInterrupted
from foreword.neural import devices
from foreword.neural.train.hyperparameters import flops_per_second
from foreword.ngram.settings import NgramSettings
from foreword.ngram.train.estimator import Estimator
from foreword.ngram.train.job import train_in_memory
from foreword.pretrained.settings import FineTuningSettings
from foreword.pretrained.train.job import fine_tune
from foreword.runtime.arrays import Doubles, Ids, exp10
from foreword.runtime.clock import Budget
from foreword.text.training.holdout import TrainValid
from foreword.text.training.training_text import TrainingText
from foreword.text.wordtable import BOS

_TUNING_TOKENS = 2000  # enough for a single weight
_MIN_GAIN = 0.01  # in log-probability per token; less is not worth a mixture, which transformers cannot load
_MIN_STANDARD_ERRORS = 2  # of that gain, since a small text leaves few tokens to measure it on
_PARAMETERS_LOADED_PER_SECOND = 1e8


def fine_tune_and_mix(
    init: Backend,
    whole: TrainingText,
    split: TrainValid,
    ngram_settings: NgramSettings,
    settings: FineTuningSettings,
    budget: Budget,
) -> Backend:
    """`whole` is all of the training text, and `split` the same with its validation text set apart."""
    if not split.is_held_out:  # the n-grams would know that text by heart, and get all the weight
        return fine_tune(init, split, settings, budget)
    tuning = _first_sentences(split.valid, _TUNING_TOKENS)
    began = time.monotonic()
    ngram_probs = _ngram_probs(split.train, ngram_settings, tuning)
    seconds_to_count = time.monotonic() - began
    reserve = seconds_to_count + _seconds_to_score(init, len(tuning), settings.device)
    tuned = fine_tune(init, split, settings, budget.less(reserve))
    try:
        network_probs = exp10(tuned.stream_scorer(EvalSettings()).score(tuning))[tuning != BOS]
        weights = weights_if_ngrams_help(ngram_probs, network_probs)
        return Mixture([train_in_memory(whole, ngram_settings), tuned], weights) if weights else tuned
    except KeyboardInterrupt:
        raise TrainingInterrupted(tuned) from None


def weights_if_ngrams_help(ngram_probs: Doubles, network_probs: Doubles) -> list[float] | None:
    """The mixture's weights for these probabilities of some tokens, or None if it is not clearly the better model."""
    probs = np.array([ngram_probs, np.maximum(network_probs, np.finfo(float).tiny)])
    weights, _ = fit_weights(probs)
    gains = np.log(weights @ probs) - np.log(probs[1])
    noise = _MIN_STANDARD_ERRORS * gains.std() / math.sqrt(len(gains))
    return weights.tolist() if gains.mean() > max(_MIN_GAIN, noise) else None


def _ngram_probs(text: TrainingText, settings: NgramSettings, tuning: Ids) -> Doubles:
    """This model is not kept, so it has an estimator of its own, which does not warn of its discounts."""
    ngram = train_in_memory(text, settings, Estimator.of(settings, len(text.counts)))
    return exp10(ngram.score_ids(tuning))[tuning != BOS]


def _first_sentences(ids: Ids, tokens: int) -> Ids:
    """The sentences that start among the first `tokens` ids."""
    later_starts = np.flatnonzero(ids[tokens:] == BOS)
    return ids[: tokens + later_starts[0]] if len(later_starts) else ids


def _seconds_to_score(model: Backend, tokens: int, device: str | None) -> float:
    """Roughly how long it takes to load a network like this model's, and to score that many tokens."""
    parameters: int = model.info()["parameters"]
    rate = flops_per_second(devices.choose_device(device), "float32")
    return parameters * (1 / _PARAMETERS_LOADED_PER_SECOND + 2 * tokens / rate)
