"""The likeliest words of a model whose tokens are words."""

from functools import cached_property, lru_cache
from typing import NamedTuple

import numpy as np

from foreword.model import sampler
from foreword.model.backend import Backend
from foreword.runtime.arrays import Doubles, Ints, Mask
from foreword.text.spelling.folding import caseless, fold
from foreword.text.wordtable import MARKERS
from foreword.uses.complete import typed
from foreword.uses.complete.reader import Place, TypedTextReader


class Candidate(NamedTuple):
    word: str
    probability: float
    spaced: bool = True  # whether the model has a space before it
    tokens: tuple[int, ...] = ()  # those that lead to it from the place, if the sentence may go on from there


class WordFinder:
    def __init__(self, model: Backend, reader: TypedTextReader) -> None:
        self._vocabulary = model.vocabulary
        self._reader = reader
        self._with_next_sentence = lru_cache(1)(self._mixed)

    def find(self, place: Place, begun: str, k: int, slip: bool) -> list[Candidate]:
        """The `k` likeliest words that start with `begun`, or with what one `slip` turned into it."""
        probs = self._with_next_sentence(place) if place.ended else place.probs
        if not begun:
            ids = sampler.best(probs[len(MARKERS) :], k) + len(MARKERS)
            return self._candidates(ids, probs) if not self._may_extend(place) else self._unspaced(place, ids, k)
        index = self._reader.index
        ids = index.starting_near(fold(begun)) if slip else self._with_typed_marks(begun)
        ids = np.sort(ids[ids >= len(MARKERS)])
        return self._candidates(ids[sampler.best(probs[ids], k)], probs)

    def _mixed(self, place: Place) -> Doubles:
        probs = self._reader.start.probs * place.ended
        if place.ended < 1:
            probs += place.probs
        return probs

    def _candidates(self, ids: Ints, probs: Doubles, scale: float = 1.0) -> list[Candidate]:
        rows = zip(ids.tolist(), probs[ids].tolist(), strict=True)
        return [Candidate(self._vocabulary[word], prob * scale, tokens=(word,)) for word, prob in rows]

    def _with_typed_marks(self, begun: str) -> Ints:
        """An accent or an apostrophe that was typed is meant. Only accents are let go if no word has them."""
        ids = self._reader.index.starting_with(fold(begun))
        exact = caseless(begun)
        if exact == fold(begun):
            return ids
        marked = [word for word in ids[self._has_marks[ids]].tolist() if self._caseless(word).startswith(exact)]
        return np.array(marked, np.int64) if marked or not begun.isalnum() else ids

    def _caseless(self, word: int) -> str:
        return caseless(self._vocabulary[word])

    @cached_property
    def _has_marks(self) -> Mask:
        return np.array([not (word.isascii() and word.isalnum()) for word in self._vocabulary])

    def _may_extend(self, place: Place) -> bool:
        return bool(place.tokens) and not place.after_space and typed.is_unspaced(place.tokens[-1][-1])

    def _unspaced(self, place: Place, next_ids: Ints, k: int) -> list[Candidate]:
        """With no space to show it, the last token may be a whole word or the start of a longer one."""
        *before, last = place.tokens
        fitting = self._reader.index.starting_with(fold(last)).tolist()
        longer = [
            word for word in fitting if self._vocabulary[word].startswith(last) and self._vocabulary[word] != last
        ]
        if not longer:
            return self._candidates(next_ids, place.probs)
        probs = place.steps.distribution(self._reader.state_after(before))
        whole = probs[self._vocabulary.ids[last]] if last in self._vocabulary else 0.0
        total = float(whole + probs[longer].sum()) or 1.0
        rests = self._candidates(np.array(longer)[sampler.best(probs[longer], k)], probs, 1 / total)
        found = [Candidate(rest.word[len(last) :], rest.probability) for rest in rests]
        return found + (self._candidates(next_ids, place.probs, float(whole) / total) if whole else [])
