"""The CTC search for a user who gives no weights. It finds the model's weight from the speech itself.

A weight that mends unclear speech with a model of its domain ruins clear speech with a model of another. So the weight
grows with the recogniser's doubt, and falls as the model is surprised by the words of which the recogniser is sure.
"""

import math
from functools import lru_cache
from statistics import fmean
from typing import NamedTuple

import numpy as np

from foreword.runtime.arrays import Array, Doubles, Floats, Mask
from foreword.uses.decode.beam_search import BeamSearch, text_score
from foreword.uses.decode.search.transitions import TransitionCache
from foreword.uses.decode.search_space import SearchSpace
from foreword.uses.decode.settings import FittedSettings, SearchSettings

BLOCK_FRAMES = 1500  # these share a weight
_ENOUGH_SPEECH = 100  # frames that are not blank. A block with fewer is mostly a pause, and says little
_MAX_FIRST_BLOCKS = 10  # the first block waits for enough speech up to this length, since its frames are kept
_SURE = 0.5  # the probability of a word's likeliest alignment, above which the word counts as heard
_MIN_ODDS = 1e-7  # float32 shows no less
_MODEL_ALONE = SearchSettings(beam=8, weight=1.0, penalty=0.0, unk_penalty=0.0)
_FULL = SearchSettings()
_WEIGHTS = (0.1, 0.25, 0.35, 0.5, 0.75, 1.0, 1.35, 1.75, _FULL.weight)  # few, as each change restarts a stream

# These were chosen on the development sets of docs/benchmarks.md, with ten models. A surprisal is in log10 per letter.
_SURE_LOG_ODDS = 11.0  # the surest tenth of the frames are sharpened to these
_FULL_DOUBT = 0.04  # more adds no weight, since a recogniser may be unsure and yet right
_DOUBT_POWER = 2
_FULL_SURPRISAL = 0.75  # up to this, a model gets the full weight at the full doubt
_SURPRISAL_SLOPE = 8.0
_PRIOR_COUNT = 30  # of frames and of letters, so that a word or two say little
_PRIOR_DOUBT = 0.02
_PRIOR_SURPRISAL = 0.6
_SHORT_LETTERS = 18  # a shorter clip can hardly show that a model is of another domain,
_SHORT_SURPRISAL = 0.4  # so its prior surprisal is higher, by up to this


class Evidence(NamedTuple):
    doubt: float = 0.0  # the probability of all but the likeliest label and the blank, summed over `frames`
    frames: float = 0.0  # in which the blank is not the likeliest
    greedy_letters: float = 0.0
    surprisal: float = 0.0  # the model's, of the sure words
    letters: float = 0.0  # of those words

    def followed_by(self, later: "Evidence") -> "Evidence":
        """The earlier speech counts half. A pause does not make it count less."""
        kept = 0.5 ** min(1.0, later.frames / _ENOUGH_SPEECH)
        return Evidence(*(kept * old + new for old, new in zip(self, later, strict=True)))

    def weight(self) -> float:
        doubt = (self.doubt + _PRIOR_COUNT * _PRIOR_DOUBT) / (self.frames + _PRIOR_COUNT)
        prior_surprisal = _PRIOR_SURPRISAL + _SHORT_SURPRISAL * max(0.0, 1 - self.greedy_letters / _SHORT_LETTERS)
        surprisal = (self.surprisal + _PRIOR_COUNT * prior_surprisal) / (self.letters + _PRIOR_COUNT)
        log_share = _DOUBT_POWER * math.log(min(1.0, doubt / _FULL_DOUBT))
        log_share -= _SURPRISAL_SLOPE * (surprisal - _FULL_SURPRISAL)
        return min(_WEIGHTS, key=lambda weight: abs(math.log(weight / _FULL.weight) - log_share))


@lru_cache(maxsize=256)
def _settings_with(beam: int, weight: float) -> FittedSettings:
    """The penalty gives back part of what the model takes for a word, so it keeps in step with the weight."""
    return FittedSettings(beam=beam, weight=round(weight, 2), penalty=round(_FULL.penalty * weight / _FULL.weight, 2))


class FittedSearch(BeamSearch):
    """The first block's weight comes from its own frames, and each later one's from the blocks before it.

    So the first block is searched only when it is complete, or when a text is asked for. If later frames then change
    its weight, its search starts again. The result does not depend on how the frames were cut.
    """

    def __init__(self, space: SearchSpace, beam: int, nodes_per_frame: int) -> None:
        super().__init__(space, _settings_with(beam, _FULL.weight), nodes_per_frame=nodes_per_frame)
        self._weights = [_FULL.weight]  # of each block so far
        self._evidence = Evidence()  # from the complete blocks
        self._room = BLOCK_FRAMES
        self._best: list[Array] = []  # for each chunk of this block, its frames' likeliest labels
        self._certainty: list[Floats] = []  # and their probabilities, with the blank's
        self._first_block: list[Floats] = []  # its chunks, until it is complete
        self._searched = 0  # of those chunks
        self._sure_words_cache: TransitionCache | None = None

    @property
    def settings(self) -> SearchSettings:
        """With the mean weight of the blocks."""
        return _settings_with(self._settings.beam, fmean(self._weights))

    def advance(self, probs: Floats) -> None:
        blank = self._space.labels.blank
        while len(probs):
            if not self._room and self._waits_for_speech():
                self._room = BLOCK_FRAMES
            elif not self._room:
                self._start_block()
            chunk, probs = probs[: self._room], probs[self._room :]
            self._room -= len(chunk)
            best = chunk.argmax(axis=1)
            self._best.append(best)
            self._certainty.append(chunk[np.arange(len(chunk)), best] + chunk[:, blank] * (best != blank))
            if len(self._weights) == 1:
                self._first_block.append(chunk)
            else:
                super().advance(chunk)

    def partial_text(self) -> str:
        self._search_first_block()
        return super().partial_text()

    def final_scores(self) -> Array:
        self._search_first_block()
        return super().final_scores()

    def _waits_for_speech(self) -> bool:
        """Whether this is the first block, and must grow because the recording starts with a long pause."""
        if len(self._weights) > 1:
            return False
        best = np.concatenate(self._best)
        spoken = int(np.count_nonzero(best != self._space.labels.blank))
        return spoken < _ENOUGH_SPEECH and len(best) < _MAX_FIRST_BLOCKS * BLOCK_FRAMES

    def _search_first_block(self) -> None:
        if self._searched == len(self._first_block):
            return
        weight = self._block_evidence().weight()
        if self._searched and weight != self._weights[0]:
            self._start(self._space)  # with an empty cache, since its hits change the order of pruning
            self._searched = 0
        self._weights = [weight]
        self._set_weights(_settings_with(self._settings.beam, weight))
        for chunk in self._first_block[self._searched :]:
            super().advance(chunk)
        self._searched = len(self._first_block)

    def _start_block(self) -> None:
        self._search_first_block()
        self._evidence = self._evidence.followed_by(self._block_evidence())
        self._weights.append(self._evidence.weight())
        self._set_weights(_settings_with(self._settings.beam, self._weights[-1]))
        self._room = BLOCK_FRAMES
        self._best, self._certainty, self._first_block = [], [], []
        self._searched = 0

    def _block_evidence(self) -> Evidence:
        space = self._space
        best = np.concatenate(self._best)
        spoken = best != space.labels.blank
        if not spoken.any():
            return Evidence()
        certainty = _sharpened(np.concatenate(self._certainty, dtype=np.float64), spoken)
        doubts = 1 - certainty[spoken]
        greedy, is_sure = _greedy_labels(space, best, certainty)
        acoustic = Evidence(float(doubts.sum()), len(doubts), int(space.shapes.letters[greedy].sum()))
        labels = greedy[is_sure]
        if not len(labels):
            return acoustic
        self._sure_words_cache = self._sure_words_cache or TransitionCache(space.stepper)
        log10_prob = text_score(space.without_bonuses(), _MODEL_ALONE, self._sure_words_cache, labels)
        return acoustic._replace(surprisal=-log10_prob, letters=int(space.shapes.letters[labels].sum()))


def _sharpened(certainty: Doubles, spoken: Array) -> Doubles:
    """Some recognisers are never very sure. Undo that temperature, so that it does not pass for unclear speech."""
    odds_against = np.maximum(1 / certainty - 1, _MIN_ODDS)
    ranked = np.sort(odds_against[spoken])
    log_odds = -math.log(ranked[len(ranked) // 10])
    if not 0 < log_odds < _SURE_LOG_ODDS:
        return certainty
    odds_against[odds_against < 1] **= _SURE_LOG_ODDS / log_odds
    return 1 / (1 + odds_against)


def _greedy_labels(space: SearchSpace, best: Array, certainty: Doubles) -> tuple[Array, Mask]:
    """The labels of the greedy text, and for each, whether the recogniser is sure of its word."""
    is_new = best != space.labels.blank
    is_new[1:] &= best[1:] != best[:-1]
    frames = np.flatnonzero(is_new)
    labels = best[frames]
    starts_word = space.shapes.starts_word[labels]
    starts_word[1:] |= space.shapes.ends_word[labels[:-1]]
    starts_word[0] = True
    is_sure = np.multiply.reduceat(certainty, frames[starts_word]) > _SURE
    return labels, is_sure[starts_word.cumsum() - 1]
