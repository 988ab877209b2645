"""What one person has typed, as a trigram model of words that backs off to the language model.

With c a count, T the number of words seen after the context h, and h' that context less its first word:

    P(w | h) = (c(hw) - DISCOUNT + (STRENGTH + DISCOUNT T) P(w | h')) / (c(h) + STRENGTH)

Below the bigrams, the model's own probability is mixed with that of the person's words. As in Kneser-Ney, the lower
orders count the different words that came before. The words are found by the rules of prose, whatever the model's
tokenizer, so what was learnt serves any model.
"""

import heapq
import unicodedata
from bisect import bisect_left
from collections import defaultdict
from collections.abc import Iterator
from typing import Any, Self

import regex

from foreword.text.prose.word_breaks import split_words
from foreword.text.spelling.folding import JOINERS, caseless, fold, slips, span_of
from foreword.text.spelling.usual import OPENING_WEIGHT
from foreword.text.tokens import split_on_spaces
from foreword.uses.complete import typed
from foreword.uses.complete.whole_words import Candidate

DISCOUNT = 0.75
STRENGTH = 1.0
LARGEST_SHARE = 0.3  # of the person's own words, against the model's
HALF_SHARE_AT = 300  # different pairs of words

_START = "."  # a text starts as a sentence does
_FORGOTTEN = ""
_CONTEXT_CHARACTERS = 3 * typed.LONGEST_WORD
_JOINER = regex.compile(f"[{regex.escape(JOINERS)}]")


class _Followers:
    """The counts of the words after one context."""

    __slots__ = ("counts", "total")

    def __init__(self) -> None:
        self.counts: dict[str, int] = {}
        self.total = 0

    def add(self, word: str, count: int) -> bool:
        """Returns whether the word is new here."""
        is_new = word not in self.counts
        self.counts[word] = self.counts.get(word, 0) + count
        self.total += count
        return is_new

    def probability(self, word: str, below: float) -> float:
        own = max(self.counts.get(word, 0) - DISCOUNT, 0)
        return (own + (STRENGTH + DISCOUNT * len(self.counts)) * below) / (self.total + STRENGTH)


def _tokens(text: str) -> list[str]:
    return split_on_spaces(split_words(unicodedata.normalize("NFC", text) + "\n"))


class Habits:
    """Words are `caseless` here, and each has votes for its spellings."""

    def __init__(self) -> None:
        self._followers: dict[tuple[str, ...], _Followers] = {(): _Followers()}
        self._spellings: dict[str, defaultdict[str, float]] = {}
        self._keys: list[str] = []  # the words, folded and sorted
        self._words: list[str] = []  # in the same order
        self._capital_lead = 0  # how many more sentences began with a capital than with a small letter
        self._commonest: dict[tuple[tuple[str, ...], int], list[str]] = {}

    def __bool__(self) -> bool:
        return bool(self._words)

    @property
    def starts_with_capitals(self) -> bool:
        return self._capital_lead > 0

    def learn(self, text: str) -> None:
        context = (_START, _START)
        for token in _tokens(text):
            word = caseless(token) if len(token) <= typed.LONGEST_WORD and token != "<unk>" else _FORGOTTEN
            if typed.is_word(word):
                may_open = not typed.is_word(context[-1]) and context[-1] not in (",", ";")
                self._vote(word, token, OPENING_WEIGHT if may_open and token.istitle() else 1)
                if context[-1] == _START:
                    self._capital_lead += token[0].isupper() - token[0].islower()
            self._count(context, word, 1)
            context = (context[-1], word)
        self._commonest.clear()

    def _vote(self, word: str, spelling: str, weight: float) -> None:
        if word not in self._spellings:
            self._spellings[word] = defaultdict(float)
            key = fold(word)
            at = bisect_left(self._keys, key)
            self._keys.insert(at, key)
            self._words.insert(at, word)
        self._spellings[word][spelling] += weight

    def _count(self, context: tuple[str, ...], word: str, count: int) -> None:
        if word == _FORGOTTEN:
            return
        if context not in self._followers:
            self._followers[context] = _Followers()
        if self._followers[context].add(word, count) and context:
            self._count(context[1:], word, 1)

    def blend(self, found: dict[str, Candidate], before: str, begun: str, k: int, slip: bool) -> dict[str, Candidate]:
        """The model's candidates and the person's own, with their new probabilities.

        A word that is not among the model's candidates counts as one that the model does not expect.
        """
        context = tuple(map(caseless, [_START, _START, *_tokens(before[-_CONTEXT_CHARACTERS:])][-2:]))
        known = [own for own in ((), context[1:], context) if own in self._followers]
        unigrams, *longer = (self._followers[own] for own in known)
        share = LARGEST_SHARE * unigrams.total / (unigrams.total + HALF_SHARE_AT)
        blended = {}
        for word in dict.fromkeys([*found, *self._likeliest(known, begun, 2 * k, slip)]):
            candidate = found.get(word) or Candidate(self._spelling(word), 0.0)
            probability = (1 - share) * candidate.probability + share * unigrams.counts.get(word, 0) / unigrams.total
            for followers in longer:
                probability = followers.probability(word, probability)
            blended[word] = candidate._replace(word=self._spelling(word, candidate.word), probability=probability)
        return blended

    def _spelling(self, word: str, models: str = "") -> str:
        """The person's spelling. A capital that was only seen to open a sentence yields to the model's spelling."""
        if word not in self._spellings:
            return models
        spelling, votes = max(self._spellings[word].items(), key=lambda row: row[1])
        return models if models and (votes < 1 or spelling == word) else spelling

    def _likeliest(self, contexts: list[tuple[str, ...]], begun: str, k: int, slip: bool) -> Iterator[str]:
        """For each context, the `k` commonest of the words that fit."""
        if not begun:
            for context in contexts:
                if (context, k) not in self._commonest:
                    counts = self._followers[context].counts
                    self._commonest[context, k] = heapq.nlargest(k, counts, key=counts.__getitem__)
                yield from (word for word in self._commonest[context, k] if word in self._spellings)
            return
        key = fold(begun)
        fitting = self._words[span_of(self._keys, key)]
        if (exact := caseless(begun)) != key:
            fitting = [word for word in fitting if word.startswith(exact)]
        if slip and not fitting:
            fitting = [word for start in slips(self._keys, key) for word in self._words[span_of(self._keys, start)]]
        for context in contexts:
            counts = self._followers[context].counts
            yield from heapq.nlargest(k, filter(counts.__contains__, fitting), key=counts.__getitem__)

    def stored(self) -> dict[str, Any]:
        """All that was learnt, in JSON's types."""
        trigrams = [
            [*context, word, count]
            for context, followers in self._followers.items()
            if len(context) == 2
            for word, count in followers.counts.items()
        ]
        return {"capital_lead": self._capital_lead, "spellings": self._spellings, "trigrams": trigrams}

    @classmethod
    def from_stored(cls, stored: dict[str, Any], without: str = "") -> Self:
        """The inverse of `stored`. The words of the text `without` are left out, also as parts of others."""
        unwanted = {caseless(token) for token in _tokens(without) if typed.is_word(token)}

        def kept(word: str) -> str:
            return word if unwanted.isdisjoint([word, *_JOINER.split(word)]) else _FORGOTTEN

        habits = cls()
        habits._capital_lead = int(stored["capital_lead"])
        for *context, word, count in stored["trigrams"]:
            if len(context) != 2 or not count >= 1:
                raise ValueError("it has a row that is not three words and a count")
            habits._count(tuple(map(kept, context)), kept(word), int(count))
        for word, votes in stored["spellings"].items():
            if kept(word) in habits._followers[()].counts:
                for spelling, weight in votes.items():
                    habits._vote(word, spelling or word, float(weight))
        return habits
