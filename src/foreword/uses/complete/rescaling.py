"""Unigram rescaling (Kneser, Peters and Klakow 1997): it moves a model of words toward the vocabulary of a text.

Each word's probability is multiplied by (count + 1) / (expected count + 1), and all are normalised again.
Unlike interpolation, that keeps what the model knows of where a word fits, and can make a word less likely.
"""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from foreword.model.backend import Backend
from foreword.runtime.arrays import Doubles, Ints
from foreword.text.spelling.folding import fold
from foreword.uses.unigrams import mean_distribution
from foreword.uses.unspaced import is_unspaced

_SAMPLED_CONTEXTS = 1000


@dataclass(frozen=True, eq=False)
class Rescaling:
    factors: Doubles  # of each token

    def apply(self, probs: Doubles) -> Doubles:
        rescaled = probs * self.factors
        rescaled *= probs.sum() / (rescaled.sum() or 1)
        return rescaled


class Rescaler:
    """Only plain words are rescaled, since the model may divide the others differently from those who count them."""

    def __init__(self, model: Backend) -> None:
        self._model = model

    def toward(self, counts: Mapping[str, int], total: int) -> Rescaling:
        """The rescaling for a text of `total` tokens, with these counts of its folded words."""
        groups, group_of, unigrams = self._words
        found = np.zeros(len(unigrams))
        found[[groups.get(word, 0) for word in counts]] = list(counts.values())
        factors = (found + 1) / (total * unigrams + 1)
        factors[0] = 1
        return Rescaling(factors[group_of])

    @cached_property
    def _words(self) -> tuple[dict[str, int], Ints, Doubles]:
        """Each folded word's group, each token's group, and each group's probability. Group 0 is not rescaled."""
        groups = {"": 0}
        keys = (fold(word) if word.isalpha() and not is_unspaced(word[0]) else "" for word in self._model.vocabulary)
        group_of = np.array([groups.setdefault(key, len(groups)) for key in keys])
        unigrams = np.bincount(group_of, mean_distribution(self._model, _SAMPLED_CONTEXTS))
        return groups, group_of, unigrams.astype(np.float64)
