"""A trigram model of one user's words, with absolute discounting, that backs off to the language model.

With c a count, T the number of words seen after the context h, and h' that context less its first word:

    P(w | h) = (c(hw) - DISCOUNT + (strength + DISCOUNT T) P(w | h')) / (c(h) + strength)

Below the bigrams, the model's own probability is mixed with the user's unigrams. As in Kneser-Ney, the lower
orders use continuation counts. The words are found by the rules of prose, whatever the model's
tokenizer, so what was learnt serves any model.
"""

import heapq
import unicodedata
from bisect import bisect_left
from collections import defaultdict
from collections.abc import Iterator, Mapping
from typing import Any, Self

import regex

from foreword.text.prose.word_breaks import split_words
from foreword.text.spelling.folding import JOINERS, caseless, fold, prefix_span, single_edits
from foreword.text.spelling.usual import SENTENCE_INITIAL_WEIGHT
from foreword.text.tokens import split_on_spaces
from foreword.uses.complete import typed
from foreword.uses.complete.word_search import Candidate

DISCOUNT = 0.75
MAX_UNIGRAM_WEIGHT = 0.3  # of the user's unigrams, against the model
HALF_WEIGHT_AT = 300  # distinct bigrams

_START = "."  # a text starts as a sentence does
START_CONTEXT = (_START, _START)
_FORGOTTEN = ""
_CONTEXT_CHARACTERS = 3 * typed.MAX_WORD_LENGTH
_JOINER = regex.compile(f"[{regex.escape(JOINERS)}]")


class _Successors:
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

    def probability(self, word: str, lower_order: float, strength: float) -> float:
        discounted = max(self.counts.get(word, 0) - DISCOUNT, 0)
        return (discounted + (strength + DISCOUNT * len(self.counts)) * lower_order) / (self.total + strength)


def tokens_of(text: str) -> list[str]:
    return split_on_spaces(split_words(unicodedata.normalize("NFC", text) + "\n"))


class UserModel:
    """Words are `caseless` here, and each has a weighted count for each of its spellings."""

    strength = 1.0
    phrase_weight = 1.0  # of P(w | h), against the mixture below the bigrams

    def __init__(self) -> None:
        self._successors: dict[tuple[str, ...], _Successors] = {(): _Successors()}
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
        self._learn_after(START_CONTEXT, text)

    def _learn_after(self, context: tuple[str, str], text: str) -> tuple[str, str]:
        """Count the words of a text that follows two words. Returns its own last two."""
        for token in tokens_of(text):
            word = caseless(token) if len(token) <= typed.MAX_WORD_LENGTH and token != "<unk>" else _FORGOTTEN
            if typed.is_word(word):
                may_start_sentence = not typed.is_word(context[-1]) and context[-1] not in (",", ";")
                self._count_spelling(
                    word, token, SENTENCE_INITIAL_WEIGHT if may_start_sentence and token.istitle() else 1
                )
                if context[-1] == _START:
                    self._capital_lead += token[0].isupper() - token[0].islower()
            self._count(context, word, 1)
            context = (context[-1], word)
        self._commonest.clear()
        return context

    def _count_spelling(self, word: str, spelling: str, weight: float) -> None:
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
        if context not in self._successors:
            self._successors[context] = _Successors()
        if self._successors[context].add(word, count) and context:
            self._count(context[1:], word, 1)

    def contexts_after(self, text: str) -> list[tuple[str, ...]]:
        """The contexts that end a text and have counts, shortest first."""
        context = tuple(map(caseless, [*START_CONTEXT, *tokens_of(text[-_CONTEXT_CHARACTERS:])][-2:]))
        return [own for own in ((), context[1:], context) if own in self._successors]

    def interpolate(self, found: dict[str, Candidate], contexts: list[tuple[str, ...]]) -> dict[str, Candidate]:
        """The candidates with their interpolated probabilities, and the user's spellings."""
        longer = [self._successors[own] for own in contexts[1:]]
        interpolated = {}
        for word, (spelling, model_prob, spaced, tokens) in found.items():
            probability = without_phrases = self._with_unigram(word, model_prob)
            for successors in longer:
                probability = successors.probability(word, probability, self.strength)
            probability += (1 - self.phrase_weight) * (without_phrases - probability)
            interpolated[word] = Candidate(self._spelling(word, spelling), probability, spaced, tokens)
        return interpolated

    def has_spelling(self, spelling: str) -> bool:
        return spelling in self._spellings.get(caseless(spelling), ())

    def _with_unigram(self, word: str, model_prob: float) -> float:
        unigrams = self._successors[()]
        weight = MAX_UNIGRAM_WEIGHT * unigrams.total / (unigrams.total + HALF_WEIGHT_AT)
        return (1 - weight) * model_prob + weight * unigrams.counts.get(word, 0) / unigrams.total

    def _spelling(self, word: str, model_spelling: str) -> str:
        """The user's spelling. A capital that was only seen to open a sentence yields to the model's spelling."""
        if word not in self._spellings:
            return model_spelling
        spelling, weight = max(self._spellings[word].items(), key=lambda row: row[1])
        return model_spelling if model_spelling and (weight < 1 or spelling == word) else spelling

    def likeliest(self, contexts: list[tuple[str, ...]], prefix: str, k: int, typo: bool) -> Iterator[str]:
        """For each context, the `k` commonest of the words that match."""
        if not prefix:
            for context in contexts:
                if (context, k) not in self._commonest:
                    counts = self._successors[context].counts
                    self._commonest[context, k] = heapq.nlargest(k, counts, key=counts.__getitem__)
                yield from (word for word in self._commonest[context, k] if word in self._spellings)
            return
        key = fold(prefix)
        matching = self._words[prefix_span(self._keys, key)]
        if (exact := caseless(prefix)) != key:
            matching = [word for word in matching if word.startswith(exact)]
        if typo and not matching:
            matching = [
                word for start in single_edits(self._keys, key) for word in self._words[prefix_span(self._keys, start)]
            ]
        for table in self._count_tables(contexts):
            yield from heapq.nlargest(k, filter(table.__contains__, matching), key=table.__getitem__)

    def _count_tables(self, contexts: list[tuple[str, ...]]) -> list[Mapping[str, float]]:
        """The counts by which the words that match a prefix are shortlisted."""
        return [self._successors[context].counts for context in contexts]

    def stored(self) -> dict[str, Any]:
        """All that was learnt, in JSON's types."""
        trigrams = [
            [*context, word, count]
            for context, successors in self._successors.items()
            if len(context) == 2
            for word, count in successors.counts.items()
        ]
        return {"capital_lead": self._capital_lead, "spellings": self._spellings, "trigrams": trigrams}

    @classmethod
    def from_stored(cls, stored: dict[str, Any], without: str = "") -> Self:
        """The inverse of `stored`. The words of the text `without` are left out, also as parts of others."""
        unwanted = {caseless(token) for token in tokens_of(without) if typed.is_word(token)}

        def kept(word: str) -> str:
            return word if unwanted.isdisjoint([word, *_JOINER.split(word)]) else _FORGOTTEN

        user_model = cls()
        user_model._capital_lead = int(stored["capital_lead"])
        for *context, word, count in stored["trigrams"]:
            if len(context) != 2 or not count >= 1:
                raise ValueError("it has a row that is not three words and a count")
            user_model._count(tuple(map(kept, context)), kept(word), int(count))
        for word, weights in stored["spellings"].items():
            if kept(word) in user_model._successors[()].counts:
                for spelling, weight in weights.items():
                    user_model._count_spelling(word, spelling or word, float(weight))
        return user_model
