"""`--model auto`: spend a budget on an n-gram model and an LSTM, and mix them."""

import math
import time

import numpy as np
from torch import Tensor

from foreword.combine.mixture import Mixture
from foreword.combine.weights import fit_weights
from foreword.model.cache import Cache, UnigramCache
from foreword.model.contract import LanguageModel
from foreword.model.settings import EvalSettings
from foreword.model.stopping import TrainingDiverged, TrainingInterrupted
from foreword.neural import reading
from foreword.neural.cache import ContinuousCache
from foreword.neural.model import NeuralModel
from foreword.neural.settings import NeuralSettings
from foreword.neural.training import train_network
from foreword.ngram.model import NgramModel
from foreword.ngram.settings import NgramSettings
from foreword.runtime.arrays import Doubles, Floats, Ids, Ints, exp10
from foreword.runtime.clock import Budget
from foreword.text.encoding import TrainingText
from foreword.text.holdout import Split
from foreword.text.wordtable import BOS

_UNIGRAM_CACHE, _CONTINUOUS_CACHE = 200, 2000
_SHARPNESSES = (5.0, 8.0, 11.0, 15.0, 20.0)
_FEWEST_TUNING_TOKENS, _MOST_TUNING_TOKENS = 4_000, 25_000
_TUNING_TOKENS_A_SECOND = 7_000  # on two cores; this and the next size the reserve at the end
_NGRAMS_SAVED_A_SECOND = 30e6
_SHARE_FOR_TUNING, _SHARE_FOR_RECOUNTING = 0.03, 0.1  # of the budget


def train_auto(
    whole: TrainingText, split: Split, ngram_settings: NgramSettings, settings: NeuralSettings, budget: Budget
) -> Mixture:
    seconds = budget.seconds or math.inf
    affordable = max(_FEWEST_TUNING_TOKENS, _SHARE_FOR_TUNING * seconds * _TUNING_TOKENS_A_SECOND)
    tuning = split.valid[: int(min(_MOST_TUNING_TOKENS, affordable))]
    tuning = tuning[:-1] if tuning[-1] == BOS else tuning

    # Weights are fitted with n-grams that have not seen the validation text. Time allowing, those kept have.
    began = time.monotonic()
    ngram = NgramModel.train(split.train, ngram_settings)
    ngram_probs = exp10(ngram.score_ids(tuning))[tuning != BOS]
    if split.train is not whole and time.monotonic() - began < _SHARE_FOR_RECOUNTING * seconds:
        del ngram
        ngram = NgramModel.train(whole, ngram_settings)

    def mixed(neural: LanguageModel) -> Mixture:
        assert isinstance(neural, NeuralModel)
        try:
            return _mix(ngram, ngram_probs, neural, tuning)
        except KeyboardInterrupt:
            raise TrainingInterrupted(Mixture([ngram, neural], [1, 1])) from None

    reserve = len(tuning) / _TUNING_TOKENS_A_SECOND + ngram.trie.nodes / _NGRAMS_SAVED_A_SECOND
    try:
        neural = train_network("lstm", split, settings, budget.less(reserve))
    except (TrainingInterrupted, TrainingDiverged) as stopped:
        stopped.model = mixed(stopped.model) if stopped.model else ngram
        raise
    return mixed(neural)


def _mix(ngram: NgramModel, ngram_probs: Doubles, neural: NeuralModel, tuning: Ids) -> Mixture:
    if neural.context == "sentence":
        neural_probs = exp10(neural.score_ids(tuning))[tuning != BOS]
        return Mixture([ngram, neural], fit_weights(np.array([ngram_probs, neural_probs]))[0].tolist())

    # Fit four parts, the two models and their caches, for each sharpness; then fold each cache into its model.
    cache, attended = ContinuousCache(_CONTINUOUS_CACHE, _SHARPNESSES), []

    def attend(vectors: Tensor, targets: Ints, log10_probs: Floats) -> Floats:
        attended.append(cache.read(vectors, targets))
        return log10_probs

    neural_probs = exp10(reading.score(neural.pieces(EvalSettings()), tuning, attend))[tuning != BOS]
    recent = UnigramCache(_UNIGRAM_CACHE, len(ngram.vocabulary)).read(tuning)[tuning != BOS]
    fits = [
        fit_weights(np.nan_to_num([ngram_probs, recent, neural_probs, column])) for column in np.concatenate(attended).T
    ]
    best = int(np.argmax([log_prob for _, log_prob in fits]))
    pairs = np.maximum(fits[best][0], 1e-6).reshape(2, 2)
    ngram_share, neural_share = (pairs[:, 1] / pairs.sum(axis=1)).tolist()
    ngram.cache = Cache(size=_UNIGRAM_CACHE, weight=ngram_share)
    neural.cache = Cache(size=_CONTINUOUS_CACHE, weight=neural_share, sharpness=_SHARPNESSES[best])
    return Mixture([ngram, neural], pairs.sum(axis=1).tolist())
