"""Bring a model to the place where the user is typing."""

from dataclasses import dataclass
from functools import cached_property, lru_cache
from itertools import pairwise

from foreword.model.backend import Backend
from foreword.model.stepper import State, Stepper
from foreword.runtime.arrays import Doubles
from foreword.text.prose.sentence_breaks import sentence_lines
from foreword.text.prose.word_breaks import split_words
from foreword.text.spelling.folding import FoldedIndex, fold
from foreword.text.tokenizers import WhitespaceTokenizer
from foreword.text.tokens import split_on_spaces
from foreword.text.wordtable import EOS, MARKERS, UNK
from foreword.uses.complete import typed
from foreword.uses.complete.typography import Typography

_STOPS_TRIED = 4
_MOST_JOINED = 6  # parts of an unknown token that may make up a known one


@dataclass(frozen=True, eq=False)
class Place:
    """Where a word is to come."""

    steps: Stepper
    state: State
    tokens: list[str]  # of the sentence so far
    after_space: bool = False
    ended: float = 0.0  # the probability that the sentence is over, and the word starts another

    @property
    def starts_sentence(self) -> bool:
        return self.ended > 0.5 or not any(token == MARKERS[UNK] or typed.is_word(token) for token in self.tokens)

    @cached_property
    def probs(self) -> Doubles:
        """Of the next token in this sentence. It is kept for the keys that follow, so no caller may change it."""
        return self.steps.distribution(self.state)


class TypedTextReader:
    """It remembers the last few places, so that a key costs no more in a long sentence. Threads may share it."""

    def __init__(self, model: Backend) -> None:
        self._model = model
        self._rules = model.lexicon.rules
        self._path: tuple[list[int], list[State]] = [], [model.stepper.start]  # tokens, and the states around them
        self.by_spaces = isinstance(self._rules.tokenizer, WhitespaceTokenizer)
        self._typography = Typography(self._knows)
        self.start = Place(model.stepper, model.stepper.start, [])
        self.place_after = lru_cache(8)(self._place_after)
        self._ends = lru_cache(64)(self._end_probability)

    @cached_property
    def index(self) -> FoldedIndex:
        """Of the vocabulary."""
        return FoldedIndex(self._model.vocabulary)

    @cached_property
    def _marks_word_ends(self) -> bool:
        tokenizer = self._rules.tokenizer
        last = self._rules.tokenize_context("a")[-1:]
        return tokenizer.splits_words and any(tokenizer.spelling(piece).endswith(b" ") for piece in last)

    def _knows(self, mark: str) -> bool:
        tokens = self._rules.tokenize_context(mark)
        return bool(tokens) and UNK not in self._model.vocabulary.ids_of(tokens)

    def _place_after(self, paragraph: str) -> Place:
        paragraph = self._typography.as_known(paragraph)
        starts = [0, *typed.after_stops(paragraph)][-_STOPS_TRIED - 1 :]
        ended = (end for begin, end in reversed(list(pairwise(starts))) if self._ends(paragraph[begin:end]) > 0.5)
        sentence = paragraph[next(ended, 0) :]
        if not (tokens := self._tokens(sentence)):
            return self.start
        state = self.state_after(tokens)
        return Place(self._model.stepper, state, tokens, sentence[-1].isspace(), self._end_probability(sentence, state))

    def _end_probability(self, text: str, state: State = None) -> float:
        """That `text` is a whole sentence. The model judges, if it knows the stop; or else the rules of prose."""
        if not (stop := typed.last_stop(text)):
            return 0.0
        if not any(token in self._model.vocabulary for token in self._tokens(stop)):
            return float(sentence_lines(f"{text} A\n").endswith("\nA \n"))
        state = self.state_after(self._tokens(text)) if state is None else state
        return float(10 ** min(self._model.stepper.advance(state, EOS)[0], 0))

    def _tokens(self, text: str) -> list[str]:
        if typed.ends_in_opening_mark(text) and self._marks_word_ends:  # its piece must be one that a word follows
            return self._rules.tokenize_context(text + "x")[:-1]
        tokens = self._rules.tokenize_context(text.rstrip())
        if self._rules.tokenizer.splits_words:
            return tokens
        if self._model.max_order:
            tokens = tokens[-self._model.max_order - _MOST_JOINED :]
        known = self._model.vocabulary.ids
        return [part for token in tokens for part in ([token] if token in known else self._known_parts(token))]

    def _known_parts(self, token: str) -> list[str]:
        """An unknown token as the model might have it: in another case, or cut into the longest known words."""
        parts = split_on_spaces(split_words(token + "\n")) if self.by_spaces else [token]
        found = []
        while parts:
            joined = ("".join(parts[:count]) for count in range(min(len(parts), _MOST_JOINED), 1, -1))
            longest = next((word for word in joined if word in self._model.vocabulary), parts[0])
            found.append(self._known_form(longest))
            while longest:
                longest = longest[len(parts.pop(0)) :]
        return found

    def _known_form(self, word: str) -> str:
        vocabulary = self._model.vocabulary
        if word in vocabulary or not typed.is_word(word):
            return word
        alike = self.index.equal_to(fold(word))
        return vocabulary[int(alike.min())] if len(alike) else word

    def commonest_case(self, word: str) -> str:
        """The first of the vocabulary's words that differ from this one in case alone."""
        alike = (self._model.vocabulary[own] for own in sorted(self.index.equal_to(fold(word)).tolist()))
        return next((other for other in alike if other.lower() == word.lower()), word)

    def state_after(self, tokens: list[str]) -> State:
        """The state after the tokens that start a sentence."""
        order = self._model.max_order
        ids = self._model.vocabulary.ids_of(tokens[-order:] if order else tokens)
        before, states = self._path
        shared = next((at for at, (old, new) in enumerate(zip(before, ids, strict=False)) if old != new), None)
        states = states[: 1 + (len(ids) if shared is None else shared)]
        for token in ids[len(states) - 1 :]:
            states.append(self._model.stepper.state_after(states[-1], token if token > EOS else UNK))
        self._path = ids, states
        return states[-1]
