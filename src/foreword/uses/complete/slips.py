"""The words that a half-typed one may be a slip for, by the spelling channel of `correct`."""

from functools import lru_cache
from itertools import starmap
from typing import NamedTuple

from foreword.model.backend import Backend
from foreword.text.spelling.folding import caseless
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
        self._words = WordList(model)
        self.of_typo = lru_cache(_WORDS_KEPT)(self._of_typo)

    def of_prefix(self, prefix: str, limit: int) -> list[Slip]:
        """The likeliest with no context. Words that start just as was typed are left out, and count toward `limit`."""
        return list(starmap(self._slip, self._words.near([caseless(prefix)], limit=limit, is_prefix=True)[0]))

    def _of_typo(self, key: str) -> Slip | None:
        """What a whole word is a typo for, if a slip explains it better than its being a word does.

        So a typo that occurs in the training text does not protect itself.
        """
        words = self._words
        if not words.spellings or words.has_pieces or not key.isalpha():
            return None
        floor = float(words.log10_unknown([key])[0])
        if key in words.spellings:
            floor = max(floor, words.log10_prob(key) - _LOG10_SEEN_BY_CHANCE)
        else:
            floor += _LOG10_BENEFIT
        return next(starmap(self._slip, words.near([key], limit=2, floors=[floor])[0]), None)

    def _slip(self, key: str, cost: float) -> Slip:
        forms = [(word, self._words.tokens[word]) for word in self._words.spellings[key]]
        return Slip(forms, 10 ** (_LOG10_UNCHECKED - cost))
