"""The prefix probability of a text that grows by another model's tokens, and so may end in a partial word."""

import math
import re
import unicodedata
from collections.abc import Callable, Iterable, Sequence
from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np

from foreword.errors import ForewordError
from foreword.jit.kernels import specialized
from foreword.model.backend import Backend
from foreword.model.stepper import State
from foreword.runtime.arrays import LOG10_ZERO
from foreword.text.labels.marks import BYTE_LEVEL_SPACE, INNER_MARK
from foreword.text.tokenizers.base import tokens_after_word
from foreword.text.tokens import SPACE_MARK
from foreword.text.vocabulary import encode_utf8
from foreword.text.wordtable import EOS, MARKERS, UNK
from foreword.uses.decode.search.fusion import LOG10_HOTWORD
from foreword.uses.decode.search.lookahead import best_completion, build_lookahead
from foreword.uses.decode.search_space import MAX_WORD_LENGTH
from foreword.uses.oov import log10_oov_correction
from foreword.uses.second_pass.text_form import number_spelling
from foreword.uses.unigrams import Unigrams, unigram_probs
from foreword.uses.unspaced import with_word_ends

_LOG10_FLOOR = -12.0  # so that no model forbids a token
_SUBWORD_MARKS = (BYTE_LEVEL_SPACE, SPACE_MARK, INNER_MARK)
_SPACE = re.compile(rb"(\s)")
_SENTENCE_END = re.compile(r"[.?!。][\"')”’]*$")
_PUNCTUATION = re.compile(r"(?!(?<=\w)'\w)[^\w\s]")  # punctuation, except an apostrophe inside a word


class Prefix(NamedTuple):
    state: State  # after the finished words
    log10_prob: float  # of those
    starts_sentence: bool
    word: bytes  # the partial word
    words: int = 0  # how many are finished
    unknown: int = 0  # how many of those the model lacks


class PrefixScorer:
    """The model splits each word by its own rules, so a sentence's first has no space before it, as in training.

    Letter case and punctuation that the model lacks are ignored, and numbers are spelt out if its text has them so.
    """

    def __init__(
        self,
        model: Backend,
        tokenizer: Any,
        spellings: Sequence[bytes],
        hotwords: Iterable[str] = (),
        log10_word_floor: float = -math.inf,
    ) -> None:
        """`tokenizer` is the other model's, and `spellings` are the texts of its tokens.

        Those words of the `hotwords` that the model lacks count as fairly common ones. No word scores below the floor.
        """
        self._log10_word_floor = log10_word_floor
        self._stepper = model.stepper
        self._vocabulary = model.vocabulary
        self._rules = model.lexicon.rules
        self.start = Prefix(self._stepper.start, 0.0, True, b"")
        probs = unigram_probs(model)
        tokens, shares = Unigrams.of(model, probs)
        self._log10_lift = log10_oov_correction(model)

        self._hf_tokenizer: Any = None  # the recogniser's, for a file such as ARPA that holds subwords and no rules
        own = self._rules.tokenizer
        if not own.splits_words and shares @ [token.startswith(_SUBWORD_MARKS) for token in tokens] > 0.1:
            if shares @ list(map(tokenizer.get_vocab().__contains__, tokens)) < 0.99:
                raise ForewordError(
                    "the model's tokens are subwords that this tokenizer lacks, and its file does not say how to make "
                    "them; train it on plain text, with --tokenizer hf:NAME or on words"
                )
            self._hf_tokenizer = tokenizer
        self._is_word_model = not (own.splits_words or self._hf_tokenizer)
        detokenize = tokenizer.convert_tokens_to_string if self._hf_tokenizer else own.detokenize
        texts = tokens if self._is_word_model else [detokenize([token]) for token in tokens]

        self._fold = Unigrams(texts, shares).letter_case()
        self._spell_numbers = number_spelling(model, Unigrams([text.strip() for text in texts], shares))
        self._characters = set("".join(texts))
        self._punctuation = {text.strip() for text in texts if _PUNCTUATION.fullmatch(text.strip())}
        if not any(
            self.can_score(spelling) and spelling.decode(errors="ignore").strip().isalpha() for spelling in spellings
        ):
            raise ForewordError(
                f"the model's tokens, such as {', '.join(map(repr, tokens[:3]))}, have none of this tokenizer's "
                "letters; train it on text in the recogniser's language"
            )
        self._in_form = lru_cache(1 << 14)(self._put_in_form)
        self._tokens_of = lru_cache(1 << 14)(self._split)
        self._word_score = lru_cache(1 << 14)(self._score)
        self._best_completion = lru_cache(1 << 14)(self._look_ahead)
        log10_unigrams = np.log10(np.maximum(probs, 10.0**LOG10_ZERO))
        self._log10_hotword_share = LOG10_HOTWORD - max(float(log10_unigrams[UNK]), _LOG10_FLOOR)
        self._hotwords: set[str] = set()
        if self._is_word_model:
            spelt = {token for phrase in hotwords for word in phrase.split() for token in self._split(word, False)}
            self._hotwords = {token for token in spelt if token not in self._vocabulary}
            whole = {self._fold(one[1:].decode(errors="ignore")) for one in spellings if one[:1] == b" "}
            words = dict(zip(tokens, log10_unigrams[len(MARKERS) :].tolist(), strict=True))
            words |= dict.fromkeys(self._hotwords, LOG10_HOTWORD)
            longer = [word for word in words if word not in whole]  # a word of one token would have come whole
            values = np.array([words[word] for word in longer], np.float32)
            self._lookahead = build_lookahead(list(map(encode_utf8, longer)), np.arange(len(longer)), values)
            self._walk = specialized(best_completion, self._lookahead, np.frombuffer(b"", np.uint8))

    def can_score(self, spelling: bytes) -> bool:
        """Whether a token's text has a letter, a digit or punctuation that the model has."""
        text = self._fold(spelling.decode(errors="ignore"))
        return any(one in (self._characters if one.isalnum() else self._punctuation) for one in text)

    def extend(self, prefix: Prefix, spelling: bytes) -> Prefix:
        """The prefix with one more token's text."""
        for part in filter(None, _SPACE.split(spelling)):
            if part.isspace() or len(prefix.word) > MAX_WORD_LENGTH:
                prefix = self._end_word(prefix, ends_line=part == b"\n")
            if not part.isspace():
                prefix = Prefix(*prefix[:3], prefix.word + part, *prefix[4:])
        return prefix

    def log10_prob(self, prefix: Prefix) -> float:
        """log10 P of the prefix. In a word model, a partial word scores as itself or by unigram lookahead."""
        word = prefix.word.decode(errors="ignore")
        tokens = self._tokens_of(word, prefix.starts_sentence)
        if not (self._is_word_model and tokens and word[-1].isalnum()):
            return prefix.log10_prob + self._word_score(prefix.state, tokens, True)[0]
        before = self._word_score(prefix.state, tokens[:-1], True)[0] if tokens[1:] else 0.0
        as_it_is = self._word_score(prefix.state, tokens, False)[0]
        return prefix.log10_prob + max(as_it_is, before + self._best_completion(tokens[-1]))

    def log10_prob_of_end(self, prefix: Prefix) -> float:
        """That of `</s>` after the prefix, whose partial word is then finished."""
        tokens = self._tokens_of(prefix.word.decode(errors="ignore"), prefix.starts_sentence)
        if prefix.starts_sentence and not tokens:  # there is no sentence to end
            return 0.0
        state = self._word_score(prefix.state, tokens, True)[1]
        return max(self._stepper.advance(state, EOS)[0], self._log10_word_floor, _LOG10_FLOOR)

    def word_count(self, prefix: Prefix) -> int:
        """The words that the model sees, the partial one among them."""
        return prefix.words + self._in_form(prefix.word.decode(errors="ignore"))[1]

    def _look_ahead(self, start: str) -> float:
        return self._walk(self._lookahead, np.frombuffer(encode_utf8(start), np.uint8))

    def _end_word(self, prefix: Prefix, ends_line: bool) -> Prefix:
        word = prefix.word.decode(errors="ignore")
        tokens = self._tokens_of(word, prefix.starts_sentence)
        log10_prob, state, unknown = self._word_score(prefix.state, tokens, True)
        starts_sentence = prefix.starts_sentence and not tokens
        if ends_line or _SENTENCE_END.search(word):
            state, starts_sentence = self.start.state, True
        counts = self.word_count(prefix), prefix.unknown + unknown
        return Prefix(state, prefix.log10_prob + log10_prob, starts_sentence, b"", *counts)

    def _score(self, state: State, tokens: Sequence[str], is_finished: bool) -> tuple[float, State, int]:
        """log10 P of the tokens, the state after them, and how many are unknown."""
        total = 0.0
        unknown = 0
        for at, (token, number) in enumerate(zip(tokens, self._vocabulary.ids_of(tokens), strict=True), 1):
            log10_prob, state = self._stepper.advance(state, number)
            if token in self._hotwords:
                log10_prob += self._log10_hotword_share
            elif number == UNK:
                log10_prob += self._log10_share(token + "\n" * (is_finished or at < len(tokens)))
                unknown += 1
            total += max(log10_prob, _LOG10_FLOOR)
        words = len(tokens) if self._is_word_model else 1
        return max(total, self._log10_word_floor * max(1, words)), state, unknown

    def _log10_share(self, start: str) -> float:
        """The part of P(`<unk>`) that goes to the tokens with this start. A newline ends a token."""
        return self._log10_lift + self._vocabulary.spelling_model.log10_prob_of_start(encode_utf8(start))

    def _put_in_form(self, word: str) -> tuple[str, int]:
        """A word as the model's text would have it, and how many words that makes."""
        text = _PUNCTUATION.sub(self._fit_punctuation, self._fold(self._spell_numbers(word)).replace("’", "'")).strip()
        return text, sum(any(map(str.isalnum, part)) for part in with_word_ends(text).split())

    def _split(self, word: str, starts_sentence: bool) -> tuple[str, ...]:
        """The model's tokens for a word, which depend on whether another comes before it."""
        text, _ = self._in_form(word)
        if not self._hf_tokenizer:
            return tuple(self._rules.tokenize_word(text, first=starts_sentence or not text))
        tokenize: Callable[[str], list[str]] = self._hf_tokenizer.tokenize
        return tuple(tokenize(text) if starts_sentence or not text else tokens_after_word(tokenize, text))

    def _fit_punctuation(self, mark: re.Match[str]) -> str:
        if unicodedata.category(mark[0]).startswith("M"):  # an accent or a vowel sign
            return mark[0]
        if mark[0] not in self._punctuation:
            return " "
        return f" {mark[0]} " if self._is_word_model else mark[0]
