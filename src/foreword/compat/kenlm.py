"""The interface of the `kenlm` module, over any model that Foreword can open."""

import math
import os
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from enum import IntEnum
from functools import cached_property
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from foreword.api import language_model
from foreword.api.load import load
from foreword.compat.kenlm_state import State
from foreword.errors import ForewordError, warn
from foreword.model import stepper
from foreword.model.stepper import NO_CONTEXT, TextScorer
from foreword.ngram.odd_words import escaped, has_escapes, unescaped
from foreword.ngram.settings import MAX_ORDER
from foreword.runtime.arrays import LOG10_ZERO
from foreword.text.rules import TextRules
from foreword.text.wordtable import BOS, EOS, MARKERS, UNK

__all__ = ["ARPALoadComplain", "Config", "FullScoreReturn", "LanguageModel", "LoadMethod", "Model", "State"]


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


def _as_given(word: str) -> str:
    return unescaped(word.encode()).decode(errors="surrogateescape")


def warn_of_unapplied_rules(rules: TextRules) -> None:
    if not rules.is_plain:
        warn(
            f"the model was trained with the text rules {rules.signature}, which the kenlm module does not apply, "
            "so other text is scored as unknown words; prepare the text by those rules, or use foreword.load"
        )


class Model:
    """Text is split on white space. The model's own text rules are not applied, and it warns if there are any."""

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
        warn_of_unapplied_rules(self._model.backend.lexicon.rules)
        self.order = self._model.backend.max_order or MAX_ORDER  # a recurrent network reports the highest
        self._stepper = self._model.backend.stepper
        self._advance = self._stepper.advance
        self._step_word = None if self._has_escapes else self._stepper.kenlm_word_stepper()
        self._ids: dict[str, int] = {}  # filled by `_word_id`, since a program that only calls `score` needs none

    def score(self, sentence: str | bytes, bos: bool = True, eos: bool = True) -> float:
        """log10 P of the words, after `<s>` if `bos`, and with `</s>` if `eos`."""
        text = sentence.encode() if type(sentence) is str else self._as_spelt(sentence)
        if bos and eos and (total := self._score_sentence(text)) > -math.inf:
            return total
        return self._score_text(text, self._stepper.start if bos else NO_CONTEXT, eos)

    def perplexity(self, sentence: str | bytes) -> float:
        return 10 ** (-self.score(sentence) / (len(_as_bytes(sentence).split()) + 1))

    def full_scores(self, sentence: str | bytes, bos: bool = True, eos: bool = True) -> Iterator[FullScoreReturn]:
        state = State()
        if bos:
            self.BeginSentenceWrite(state)
        for word in _words(_as_bytes(sentence), eos):
            yield self.BaseFullScore(state, word, state)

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
        token = self._ids.get(word) or self._word_id(word)
        log10_prob, after = self._advance(in_state._inner, token)
        if not log10_prob > LOG10_ZERO or token == BOS:  # rare, and the slower call knows KenLM's rules for both
            return self.BaseFullScore(in_state, word, out_state).log_prob
        out_state._inner = after
        out_state._tokens_read = in_state._tokens_read + 1
        return log10_prob

    def BaseFullScore(self, in_state: State, word: str, out_state: State) -> FullScoreReturn:
        token = self._ids.get(word) or self._word_id(word)
        log10_prob, out_state._inner, ngram_length = self._stepper.kenlm_step(in_state._inner, token)
        out_state._tokens_read = 1 if token == BOS else in_state._tokens_read + 1
        return FullScoreReturn(log10_prob, ngram_length or out_state._tokens_read, token == UNK)

    def __contains__(self, word: str | bytes) -> bool:
        spelling = word if type(word) is str else escaped(_as_bytes(word)).decode()
        return (self._ids.get(spelling) or self._word_id(spelling)) != UNK

    def _word_id(self, word: str) -> int:
        """The id of a word that `_ids` does not give."""
        if not isinstance(word, str):
            raise TypeError(f"expected the word as a string, and got {type(word).__name__}")
        if self._ids:
            return UNK
        vocabulary = self._model.vocabulary
        if vocabulary.is_spelt:
            self._ids = vocabulary.ids
            if self._has_escapes:  # a single word may hold a form feed
                self._ids = {_as_given(own): token for own, token in self._ids.items()} | self._ids
            return self._ids.get(word, UNK)
        return vocabulary.ids_of([word])[0]

    def _as_spelt(self, sentence: str | bytes) -> bytes:
        """A sentence in which bytes that are not UTF-8 are spelt as in the vocabulary."""
        text = _as_bytes(sentence)
        return escaped(b" ".join(text.split())) if self._has_escapes else text

    @cached_property
    def _has_escapes(self) -> bool:
        return has_escapes(self._model.vocabulary.spellings)

    @cached_property
    def _score_sentence(self) -> Callable[[bytes], float]:
        return self._stepper.sentence_scorer() or (lambda text: math.nan)

    @cached_property
    def _score_text(self) -> TextScorer:
        return self._stepper.text_scorer() or self._score_uncompiled

    def _score_uncompiled(self, text: bytes, state: stepper.State, eos: bool) -> float:
        tokens = self._model.vocabulary.ids_of(_words(text, eos))
        if state is self._stepper.start and eos and {BOS, EOS}.isdisjoint(tokens[:-1]):  # a batch is far quicker
            log10_probs = self._model.backend.score_ids(np.array([BOS, *tokens], np.uint32))
            return float(np.where(log10_probs == -np.inf, LOG10_ZERO, log10_probs).sum(dtype=np.float64))
        total = 0.0
        for token in tokens:
            log10_prob, state, _ = self._stepper.kenlm_step(state, token)
            total += log10_prob
        return total

    def __reduce__(self) -> tuple[Any, ...]:
        return Model, (self.path or self._model,)

    def __repr__(self) -> str:
        return f"<Model from {Path(os.fsdecode(self.path)).name or 'memory'}>"


class LanguageModel(Model):
    """The older name."""
