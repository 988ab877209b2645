"""`--model auto`: spend a budget on an n-gram model and an LSTM, and mix them."""

import numpy as np
from torch import Tensor

from foreword.combine.mixture import Mixture
from foreword.combine.weights import fit_weights
from foreword.model.cache import Cache, UnigramCache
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
_MOST_TUNING_TOKENS = 25_000
_TUNING_TOKENS_A_SECOND = 7_000  # on two cores; this and the next size the reserve at the end
_NGRAMS_SAVED_A_SECOND = 30e6


def train_auto(
    whole: TrainingText, split: Split, ngram_settings: NgramSettings, settings: NeuralSettings, budget: Budget
) -> Mixture:
    tuning = split.valid[
        : int(min(_MOST_TUNING_TOKENS, 2000 + 0.03 * _TUNING_TOKENS_A_SECOND * (budget.seconds or 1e9)))
    ]
    tuning = tuning[:-1] if tuning[-1] == BOS else tuning
    # The weights are fitted with an n-gram model that has not seen the validation text; the one kept has.
    ngram = NgramModel.train(split.train, ngram_settings)
    ngram_probs = exp10(ngram.score_ids(tuning))[tuning != BOS]
    if split.train is not whole:
        del ngram
        ngram = NgramModel.train(whole, ngram_settings)
    reserve = len(tuning) / _TUNING_TOKENS_A_SECOND + len(ngram.trie.words) / _NGRAMS_SAVED_A_SECOND
    try:
        neural = train_network("lstm", split, settings, budget.less(reserve))
    except (TrainingInterrupted, TrainingDiverged) as stopped:
        assert isinstance(stopped.model, NeuralModel)
        stopped.model = _mix(ngram, ngram_probs, stopped.model, tuning)
        raise
    return _mix(ngram, ngram_probs, neural, tuning)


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
