"""The words that a half-typed one may be a slip for, by the spelling channel of `correct`."""

from functools import lru_cache
from typing import NamedTuple

import numpy as np

from foreword.model.backend import Backend
from foreword.text.spelling.folding import caseless
from foreword.uses.correct.typos import NearWords
from foreword.uses.correct.words import WordList

_WORDS_KEPT = 4096
_LOG10_UNCHECKED = 1.0  # the channel's costs are for finished text, and slips are commoner while it is being typed
_LOG10_BENEFIT = 1.0  # of the doubt, for a word that the model lacks
_LOG10_SEEN_BY_CHANCE = 1.5  # how far a typo's share of the training text may exceed what its slip would give


class Slip(NamedTuple):
    forms: list[tuple[str, int]]  # each way in which the model writes the word that was meant, and the token
    probability: float  # that it is typed so


class Slips:
    def __init__(self, model: Backend) -> None:
        self._words = words = WordList(model)
        self._forms: dict[str, list[tuple[str, int]]] = {}
        for word, token in words.tokens.items():
            self._forms.setdefault(caseless(word), []).append((word, token))
        self._keys = list(self._forms)
        self._log10_probs = words.log10_unigrams[np.array([forms[0][1] for forms in self._forms.values()], np.int64)]
        self._near = NearWords(self._keys, self._log10_probs) if self._keys else None
        self.of_typo = lru_cache(_WORDS_KEPT)(self._of_typo)

    def of_prefix(self, prefix: str, limit: int) -> list[Slip]:
        """The likeliest with no context. Words that start just as was typed are left out, and count toward `limit`."""
        near = self._near.find([caseless(prefix)], limit=limit, is_prefix=True)[0] if self._near else []
        return [self._slip(at, cost) for at, cost in near if cost]

    def _of_typo(self, key: str) -> Slip | None:
        """What a whole word is a typo for, if a slip explains it better than its being a word does.

        So a typo that occurs in the training text does not protect itself.
        """
        words = self._words
        if not self._near or words.has_pieces or not key.isalpha():
            return None
        floor = float(words.log10_unknown([key])[0])
        if key in words.spellings:
            floor = max(floor, words.log10_prob(key) - _LOG10_SEEN_BY_CHANCE)
        else:
            floor += _LOG10_BENEFIT
        near = self._near.find([key], limit=2, floors=[floor])[0]
        return next((self._slip(at, cost) for at, cost in near if cost), None)

    def _slip(self, at: int, cost: float) -> Slip:
        return Slip(self._forms[self._keys[at]], 10 ** (_LOG10_UNCHECKED - cost))
