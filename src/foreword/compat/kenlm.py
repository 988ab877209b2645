"""The interface of the `kenlm` module, over any model that Foreword can open."""

import math
import os
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from enum import IntEnum
from functools import cached_property, lru_cache, partial
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from foreword.api import language_model
from foreword.api.load import load
from foreword.compat.kenlm_state import State
from foreword.compat.tokenized import TokenDetector
from foreword.errors import ForewordError
from foreword.model import stepper
from foreword.model.stepper import NO_CONTEXT
from foreword.ngram.settings import MAX_ORDER
from foreword.ngram.word_escapes import escaped, has_escapes, unescaped
from foreword.runtime.arrays import LOG10_ZERO
from foreword.text.rules import TextRules
from foreword.text.wordtable import BOS, EOS, MARKERS, UNK

__all__ = ["ARPALoadComplain", "Config", "FullScoreReturn", "LanguageModel", "LoadMethod", "Model", "State"]

_CACHED_WORDS = 1 << 16


class LoadMethod(IntEnum):
    LAZY, POPULATE_OR_LAZY, POPULATE_OR_READ, READ, PARALLEL_READ = range(5)


class ARPALoadComplain(IntEnum):
    ALL, EXPENSIVE, NONE = range(3)


@dataclass(slots=True)
class Config:
    """None of these changes a score. Foreword always maps a binary file, and has no complaint about ARPA."""

    load_method: int = LoadMethod.POPULATE_OR_READ
    show_progress: bool = True
    arpa_complain: int = ARPALoadComplain.ALL


class FullScoreReturn(NamedTuple):
    log_prob: float
    ngram_length: int
    oov: bool


def _as_bytes(text: str | bytes) -> bytes:
    if not isinstance(text, str | bytes):
        raise TypeError(f"expected a string, and got {type(text).__name__}")
    return text.encode() if isinstance(text, str) else text


def _words(text: bytes, eos: bool) -> list[str]:
    words = escaped(b" ".join(text.split())).decode().split(" ") if text.strip() else []
    return [*words, MARKERS[EOS]] if eos else words


def _unescaped_word(word: str) -> str:
    return unescaped(word.encode()).decode(errors="surrogateescape")


def _tokens_of_word(rules: TextRules, detector: TokenDetector, word: str, is_first: bool) -> list[str]:
    is_token = word in MARKERS or detector.is_marked_piece(word)
    return [word] if is_token else rules.tokenize_word(word, first=is_first)


class Model:
    """Text is read by the model's text rules, unless it is tokenized by them already."""

    def __init__(
        self, path: str | bytes | os.PathLike[str] | language_model.LanguageModel, config: Config | None = None
    ) -> None:
        if isinstance(path, language_model.LanguageModel):
            self.path = b""
            self._model = path
        else:
            self.path = os.fsencode(Path(os.fsdecode(path)).absolute())
            try:
                self._model = load(os.fsdecode(path))
            except ForewordError as error:
                raise OSError(f"Cannot read model {os.fsdecode(path)!r} ({error})") from error
        rules = self._model.backend.lexicon.rules
        self._rules = None if rules.is_plain else rules
        self._detector = TokenDetector(self._model.backend.lexicon)
        self._tokens_of_word = lru_cache(_CACHED_WORDS)(partial(_tokens_of_word, rules, self._detector))
        self.order = self._model.backend.max_order or MAX_ORDER  # a recurrent network reports the highest
        self._stepper = self._model.backend.stepper
        self._advance = self._stepper.advance
        self._compiled = self._stepper.compiled
        self._step_word = None
        if self._compiled and not (self._has_escapes or self._rules):
            self._step_word = self._compiled.kenlm_word_step()
        self._ids: dict[str, int] = {}  # filled by `_word_id`, since a program that only calls `score` needs none

    def score(self, sentence: str | bytes, bos: bool = True, eos: bool = True) -> float:
        """log10 P of the words, after `<s>` if `bos`, and with `</s>` if `eos`."""
        if self._rules is not None:
            return sum(self._score_tokens(*own) for own in self._sentences(sentence, bos, eos))
        text = sentence.encode() if type(sentence) is str else self._escaped_sentence(sentence)
        if bos and eos and (total := self._score_sentence(text)) > -math.inf:
            return total
        return self._score_text(text, self._stepper.start if bos else NO_CONTEXT, eos)

    def perplexity(self, sentence: str | bytes) -> float:
        if self._rules is None:
            return 10 ** (-self.score(sentence) / (len(_as_bytes(sentence).split()) + 1))
        predicted = sum(len(tokens) + 1 for tokens, _, _ in self._sentences(sentence, True, True))
        return 10 ** (-self.score(sentence) / predicted)

    def full_scores(self, sentence: str | bytes, bos: bool = True, eos: bool = True) -> Iterator[FullScoreReturn]:
        """A row for each token, and for each `</s>`."""
        for tokens, begins, ends in self._sentences(sentence, bos, eos):
            state = State()
            if begins:
                self.BeginSentenceWrite(state)
            for token in [*tokens, MARKERS[EOS]] if ends else tokens:
                yield self._step(state, token, state)

    def BeginSentenceWrite(self, state: State) -> None:
        state._inner = self._stepper.start
        state._tokens_read = 1

    def NullContextWrite(self, state: State) -> None:
        state._inner = NO_CONTEXT
        state._tokens_read = 0

    def BaseScore(self, in_state: State, word: str, out_state: State) -> float:
        """log10 P of the word in `in_state`. `out_state` becomes the state after it."""
        if (step := self._step_word) is not None:
            try:
                log10_prob, out_state._inner = step(in_state._inner, word)
                return log10_prob
            except (TypeError, UnicodeError):  # no string, or one that only the general way can look up
                pass
        if self._rules is not None:
            return self.BaseFullScore(in_state, word, out_state).log_prob
        token = self._ids.get(word) or self._word_id(word)
        log10_prob, after = self._advance(in_state._inner, token)
        if not log10_prob > LOG10_ZERO or token == BOS:  # rare, and the slower call knows KenLM's rules for both
            return self.BaseFullScore(in_state, word, out_state).log_prob
        out_state._inner = after
        out_state._tokens_read = in_state._tokens_read + 1
        return log10_prob

    def BaseFullScore(self, in_state: State, word: str, out_state: State) -> FullScoreReturn:
        """A word of several tokens gets their sum and the first one's n-gram length, and is `oov` if any is."""
        if self._rules is None or not isinstance(word, str):
            return self._step(in_state, word, out_state)
        if self._detector.is_marked_piece(word):  # the pieces around it would be taken for words
            raise ForewordError(
                f"{word!r} is one of the model's pieces, and BaseScore takes whole words; "
                "give a line of pieces to score or full_scores"
            )
        is_first = in_state._tokens_read <= (in_state._inner == self._stepper.start)
        out_state._inner, out_state._tokens_read = in_state._inner, in_state._tokens_read
        steps = [self._step(out_state, token, out_state) for token in self._tokens_of_word(word, is_first)]
        log10_prob = math.fsum(step.log_prob for step in steps)
        return FullScoreReturn(log10_prob, steps[0].ngram_length if steps else 0, any(step.oov for step in steps))

    def _step(self, in_state: State, word: str, out_state: State) -> FullScoreReturn:
        token = self._ids.get(word) or self._word_id(word)
        log10_prob, out_state._inner, ngram_length = self._step_token(in_state._inner, token)
        out_state._tokens_read = 1 if token == BOS else in_state._tokens_read + 1
        return FullScoreReturn(log10_prob, ngram_length or out_state._tokens_read, token == UNK)

    def __contains__(self, word: str | bytes) -> bool:
        spelling = word if type(word) is str else escaped(_as_bytes(word)).decode()
        if self._rules is not None:
            tokens = self._tokens_of_word(spelling, False)
            return bool(tokens) and UNK not in self._model.vocabulary.ids_of(tokens)
        return (self._ids.get(spelling) or self._word_id(spelling)) != UNK

    def _sentences(self, text: str | bytes, bos: bool, eos: bool) -> list[tuple[list[str], bool, bool]]:
        """The tokens of each sentence of a text, and whether `<s>` comes before them and `</s>` after."""
        if self._rules is None:
            return [(_words(_as_bytes(text), eos=False), bos, eos)]
        (sentences,) = self._detector.sentences([_as_bytes(text).decode(errors="replace")])
        return [(tokens, bos or at > 0, eos or at < len(sentences) - 1) for at, tokens in enumerate(sentences)]

    def _score_tokens(self, tokens: list[str], bos: bool, eos: bool) -> float:
        return self._score_text(" ".join(tokens).encode(), self._stepper.start if bos else NO_CONTEXT, eos)

    def _word_id(self, word: str) -> int:
        """The id of a word that `_ids` does not give."""
        if not isinstance(word, str):
            raise TypeError(f"expected the word as a string, and got {type(word).__name__}")
        if self._ids:
            return UNK
        vocabulary = self._model.vocabulary
        if vocabulary.has_spellings:
            self._ids = vocabulary.ids
            if self._has_escapes:  # a single word may hold a form feed
                self._ids = {_unescaped_word(own): token for own, token in self._ids.items()} | self._ids
            return self._ids.get(word, UNK)
        return vocabulary.ids_of([word])[0]

    def _escaped_sentence(self, sentence: str | bytes) -> bytes:
        """A sentence in which bytes that are not UTF-8 are escaped as in the vocabulary."""
        text = _as_bytes(sentence)
        return escaped(b" ".join(text.split())) if self._has_escapes else text

    @cached_property
    def _has_escapes(self) -> bool:
        return has_escapes(self._model.vocabulary.spellings)

    @cached_property
    def _score_sentence(self) -> Callable[[bytes], float]:
        return (self._compiled and self._compiled.sentence_scorer()) or (lambda text: math.nan)

    @cached_property
    def _score_text(self) -> Callable[[bytes, stepper.State, bool], float]:
        return (self._compiled and self._compiled.kenlm_text_scorer()) or self._score_uncompiled

    @cached_property
    def _step_token(self) -> Callable[[stepper.State, int], tuple[float, stepper.State, int]]:
        return self._compiled.kenlm_step() if self._compiled else self._step_uncompiled

    def _step_uncompiled(self, state: stepper.State, token: int) -> tuple[float, stepper.State, int]:
        """`advance` with KenLM's -99 for a probability of 0, and with no n-gram length."""
        if token == BOS:
            return LOG10_ZERO, self._stepper.start, 0
        log10_prob, after = self._advance(state, token)
        return log10_prob if log10_prob > -math.inf else LOG10_ZERO, after, 0

    def _score_uncompiled(self, text: bytes, state: stepper.State, eos: bool) -> float:
        tokens = self._model.vocabulary.ids_of(_words(text, eos))
        if state is self._stepper.start and eos and {BOS, EOS}.isdisjoint(tokens[:-1]):  # a batch is far quicker
            log10_probs = self._model.backend.score_ids(np.array([BOS, *tokens], np.uint32))
            return float(np.where(log10_probs == -np.inf, LOG10_ZERO, log10_probs).sum(dtype=np.float64))
        total = 0.0
        for token in tokens:
            log10_prob, state, _ = self._step_token(state, token)
            total += log10_prob
        return total

    def __reduce__(self) -> tuple[Any, ...]:
        return Model, (self.path or self._model,)

    def __repr__(self) -> str:
        return f"<Model from {Path(os.fsdecode(self.path)).name or 'memory'}>"


class LanguageModel(Model):
    """The older name."""
