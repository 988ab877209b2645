"""The likeliest words of a model whose tokens are words."""

from functools import cached_property, lru_cache
from typing import NamedTuple

import numpy as np

from foreword.model.backend import Backend
from foreword.model.prediction import sampler
from foreword.runtime.arrays import Doubles, Ints, Mask
from foreword.text.spelling.folding import caseless, fold
from foreword.text.wordtable import MARKERS
from foreword.uses.complete.context import Context, ContextTracker
from foreword.uses.complete.rescaling import Rescaling
from foreword.uses.unspaced import is_unspaced

_WORDS_KEPT = 1 << 16
_PREFIXES_KEPT = 1024


class Candidate(NamedTuple):
    word: str
    probability: float
    spaced: bool = True  # whether the model has a space before it
    tokens: tuple[int, ...] = ()  # its tokens after the context, if the sentence may continue from there


class WordFinder:
    def __init__(self, model: Backend, tracker: ContextTracker) -> None:
        self._model = model
        self._vocabulary = model.vocabulary
        self._tracker = tracker
        self.probs = lru_cache(2)(self._next_word_probs)
        self._forms = lru_cache(_WORDS_KEPT)(self._find_forms)
        self._matching = lru_cache(_PREFIXES_KEPT)(self._find_matching)

    def find(self, context: Context, prefix: str, k: int, rescaling: Rescaling | None) -> list[Candidate]:
        """The `k` likeliest words that start with `prefix`."""
        probs = self.probs(context, rescaling)
        if not prefix:
            ids = sampler.best(probs[len(MARKERS) :], k) + len(MARKERS)
            return with_longer_tokens(self._model, self._tracker, context, self._candidates(ids, probs), k)
        ids = self._matching(prefix)
        return self._candidates(ids[sampler.best(probs[ids], k)], probs)

    def look_up(self, context: Context, word: str, rescaling: Rescaling | None) -> list[Candidate]:
        """The vocabulary's forms of a caseless word, likeliest first."""
        probs = self.probs(context, rescaling)
        forms = (Candidate(self._vocabulary[own], probs.item(own), True, (own,)) for own in self._forms(word))
        return sorted(forms, key=lambda form: -form.probability)

    def _find_forms(self, word: str) -> list[int]:
        ids = self._tracker.index.equal_to(fold(word)).tolist()
        return [own for own in ids if own >= len(MARKERS) and self._caseless(own) == word]

    def _next_word_probs(self, context: Context, rescaling: Rescaling | None) -> Doubles:
        """If the sentence may be over, they include the first word of the next."""
        if context.eos_prob:
            probs = self._tracker.next_sentence(context).probs * context.eos_prob
            if context.eos_prob < 1:
                probs += context.probs
        else:
            probs = context.probs
        return rescaling.apply(probs) if rescaling else probs

    def _candidates(self, ids: Ints, probs: Doubles) -> list[Candidate]:
        rows = zip(ids.tolist(), probs[ids].tolist(), strict=True)
        return [Candidate(self._vocabulary[word], prob, True, (word,)) for word, prob in rows]

    def _find_matching(self, prefix: str) -> Ints:
        ids = self._with_typed_marks(prefix)
        return np.sort(ids[ids >= len(MARKERS)])

    def _with_typed_marks(self, prefix: str) -> Ints:
        """An accent or an apostrophe that was typed must match. If no word matches, accents are ignored."""
        ids = self._tracker.index.starting_with(fold(prefix))
        exact = caseless(prefix)
        if exact == fold(prefix):
            return ids
        marked = [word for word in ids[self._has_marks[ids]].tolist() if self._caseless(word).startswith(exact)]
        return np.array(marked, np.int64) if marked or not prefix.isalnum() else ids

    def _caseless(self, word: int) -> str:
        return caseless(self._vocabulary[word])

    @cached_property
    def _has_marks(self) -> Mask:
        return np.array([not (word.isascii() and word.isalnum()) for word in self._vocabulary])


def with_longer_tokens(
    model: Backend, tracker: ContextTracker, context: Context, following: list[Candidate], k: int
) -> list[Candidate]:
    """The `following` candidates; and in a script without spaces, the rest of each token that extends the last."""
    if not context.tokens or context.after_space or not is_unspaced(context.tokens[-1][-1]):
        return following
    vocabulary = model.vocabulary
    last = context.tokens[-1]
    matching = tracker.index.starting_with(fold(last)).tolist()
    longer = [token for token in matching if vocabulary[token].startswith(last) and vocabulary[token] != last]
    if not longer:
        return following
    probs = context.stepper.distribution(tracker.state_before_last(context))
    whole = float(probs[vocabulary.ids[last]]) if last in vocabulary else 0.0
    total = whole + float(probs[longer].sum()) or 1.0
    likeliest = [longer[at] for at in sampler.best(probs[longer], k).tolist()]
    rests = [Candidate(vocabulary[token][len(last) :], float(probs[token]) / total, False) for token in likeliest]
    return rests + [found._replace(probability=found.probability * whole / total) for found in following if whole]
