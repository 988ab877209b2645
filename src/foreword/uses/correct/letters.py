"""A Kneser-Ney model of the letters of words, which tells a new word from a typo.

Its long context learns stems, endings and compounds: it expects `helicopter` if it has seen `helicopters`, which the
trigrams of `SpellingModel` do not. It can also score one of its own words as if it had never seen it.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from foreword.runtime.arrays import Doubles, Ints, Mask
from foreword.text.code_points import to_codes
from foreword.text.white_space import NEWLINE

_ORDER = 7  # an n-gram is a number with a byte for each letter, the last lowest
_DISCOUNT = 0.9
_UNSEEN = 1 << 62  # above any n-gram
_ALPHABET = 40  # for the uniform distribution at the bottom


class _Level(NamedTuple):
    """The n-grams of one order, and their contexts. Each array has one more entry, for all that is unseen."""

    ngrams: Ints
    counts: Ints
    contexts: Ints
    totals: Ints
    followers: Ints  # how many distinct letters follow each context


class LetterModel:
    def __init__(self, words: Sequence[str]) -> None:
        self._levels = []  # the highest order first
        seen = _ngrams(words)[0]
        for order in range(_ORDER, 0, -1):
            seen, counts = np.unique(_shortened(seen, order), return_counts=True)
            contexts, firsts, followers = np.unique(seen >> 8, return_index=True, return_counts=True)
            totals = np.add.reduceat(counts, firsts)
            columns = (seen, _UNSEEN), (counts, 0), (contexts, _UNSEEN), (totals, 0), (followers, 0)
            self._levels.append(_Level(*(np.append(column, last) for column, last in columns)))

    def log10_probs(self, words: Sequence[str], left_out: Mask) -> Doubles:
        """Of each word's letters and its end. The counts of the words that are `left_out` are taken off first."""
        ngrams, word_of = _ngrams(words)
        removed = left_out[word_of]
        probs = np.zeros(len(ngrams))
        backoff = np.ones(len(ngrams))
        for order, level in zip(range(_ORDER, 0, -1), self._levels, strict=True):
            own = _shortened(ngrams, order)
            context = _places(level.contexts, own >> 8)
            counts = level.counts[_places(level.ngrams, own)] - removed
            totals = level.totals[context] - removed
            removed = removed & (counts == 0)  # then the next lower order loses a continuation too
            share = backoff / totals.clip(min=1)
            probs += share * (counts - _DISCOUNT).clip(min=0)
            backoff = np.where(totals > 0, share * _DISCOUNT * (level.followers[context] - removed), backoff)
        return np.bincount(word_of, np.log10(probs + backoff / _ALPHABET), len(words)).astype(np.float64)


def _shortened(ngrams: Ints, order: int) -> Ints:
    return ngrams & ((1 << 8 * order) - 1)


def _places(keys: Ints, wanted: Ints) -> Ints:
    places = keys.searchsorted(wanted)
    return np.where(keys[places] == wanted, places, -1)


def _ngrams(words: Sequence[str]) -> tuple[Ints, Ints]:
    """The n-gram that ends with each letter and each word's end, and the word of each. Zeros pad a word's start."""
    codes = to_codes("".join(f"{word}\n" for word in words)).astype(np.int64)
    is_end = codes == NEWLINE
    word_of = np.cumsum(is_end) - is_end
    letters = np.where(is_end, 0, codes % 255 + 1)  # those of one script stay distinct
    ngrams = letters.copy()
    for back in range(1, _ORDER):
        ngrams[back:] |= letters[:-back] * (word_of[:-back] == word_of[back:]) << 8 * back
    return ngrams, word_of
