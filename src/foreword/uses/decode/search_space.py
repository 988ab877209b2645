"""A recogniser's labels, a model and hotwords, compiled into the arrays that the search kernel reads."""

import copy
import re
import unicodedata
from collections.abc import Callable, Mapping, Sequence
from functools import cache, cached_property
from typing import NamedTuple, Self

import numpy as np

from foreword.model.backend import Backend
from foreword.model.stepper import NO_CONTEXT, State, Stepper
from foreword.runtime.arrays import LOG10_ZERO, Array, Doubles, Ints
from foreword.text.labels import alphabet_of
from foreword.text.wordtable import MARKERS, UNK
from foreword.uses.decode.hotwords import spell_hotwords
from foreword.uses.decode.label_set import LabelSet
from foreword.uses.decode.pieces.hotword_finder import folded
from foreword.uses.decode.search.automaton import Automaton, build_automaton
from foreword.uses.decode.search.fusion import LOG10_HOTWORD, ByteStrings, Fusion, FusionWeights
from foreword.uses.decode.search.lookahead import Lookahead, build_lookahead
from foreword.uses.decode.search.state import Symbols
from foreword.uses.decode.subwords import SpellingStepper
from foreword.uses.decode.token_map import TokenMap, map_labels, spellable
from foreword.uses.decode.transcript import Spellings
from foreword.uses.unigrams import unigram_probs
from foreword.uses.unspaced import with_word_ends

MAX_WORD_LENGTH = 200  # characters; a longer one scores as an unknown word


def _decoded(spelling: bytes) -> str:
    """Any white space separates words. A label may hold part of a character, whose bytes must survive."""
    return re.sub(r"\s", " ", spelling.decode(errors="surrogateescape"))


def _encoded(texts: list[str]) -> list[bytes]:
    return [text.encode(errors="surrogateescape") for text in texts]


class _NoModel(Stepper):
    """Gives every token the probability 1."""

    start = NO_CONTEXT

    def advance_many(self, states: Sequence[State], tokens: Sequence[int]) -> tuple[Doubles, list[State]]:
        return np.zeros(len(states)), list(states)

    def distribution(self, state: State) -> Doubles:
        return np.ones(len(MARKERS))


class LabelShapes(NamedTuple):
    """What each label does to a text."""

    starts_word: Array  # a label that is only a space belongs to the word before it
    ends_word: Array
    letters: Ints  # spaces count, so a Chinese character is three. So is a Korean syllable of three jamo


@cache
def _no_hotwords() -> Automaton:
    return build_automaton({})


class SearchSpace:
    """What all searches with these labels, this model and these hotwords share. Threads may share it."""

    def __init__(
        self, labels: LabelSet, model: Backend | None, hotwords: Mapping[str, float], any_case: bool = False
    ) -> None:
        """With `any_case`, a hotword matches whatever capitals and punctuation the labels give it."""
        self._any_case = any_case
        self.labels = labels
        self.model = model = model.for_ranking() if model else None
        self.stepper = model.stepper if model else _NoModel()
        self._texts = list(map(_decoded, labels.spellings))
        if model:
            unigrams = unigram_probs(model)
            self._map = map_labels(labels, self._texts, model, unigrams)
            if self._map.to_model_case:
                self.stepper = SpellingStepper(model, self._map.to_model_case)
        else:
            unigrams = np.ones(len(MARKERS))
            self._map = TokenMap(tokens=[""] * labels.width)
        self._log10_unigrams = np.log10(np.maximum(unigrams, 10.0**LOG10_ZERO)).astype(np.float32)
        self.symbols = _symbols(labels, self._map)
        self.spellings = Spellings.of([labels.spellings[column] for column in self.symbols.columns[:-1].tolist()])
        self.kernels: dict[Callable[..., int], Callable[..., int]] = {}  # typed for these arrays, to skip the dispatch
        self._set_hotwords(hotwords)

    def for_width(self, width: int) -> "SearchSpace":
        """The space for logits with that many columns. Only they show whether the list of labels lacks the blank."""
        if width == self.labels.width:
            return self
        if width not in self._other_widths:
            self._other_widths[width] = SearchSpace(
                LabelSet(self.labels.listed, width), self.model, self._hotwords, self._any_case
            )
        return self._other_widths[width]

    def with_hotwords(self, hotwords: Mapping[str, float]) -> Self:
        """A copy with other hotwords, which shares the work that depends only on the labels and the model."""
        other = copy.copy(self)
        if hotwords != self._hotwords:
            other._set_hotwords(hotwords)
        return other

    def without_bonuses(self) -> Self:
        """A copy in which a hotword earns nothing, though it still counts as a known word."""
        other = copy.copy(self)
        other.fusion = self.fusion._replace(hotwords=_no_hotwords())
        return other

    @cached_property
    def shapes(self) -> LabelShapes:
        texts = list(map(_decoded, self.spellings.divided))
        return LabelShapes(
            np.array([text.startswith(" ") and not text.isspace() for text in texts]),
            np.array([text.endswith(" ") for text in texts]),
            np.array([len(unicodedata.normalize("NFD", text)) for text in texts]),
        )

    def _set_hotwords(self, hotwords: Mapping[str, float]) -> None:
        """Build `fusion`, with weights of 0: each search has its own."""
        self._hotwords = hotwords
        self._other_widths: dict[int, SearchSpace] = {}
        self.hotword_spellings = (
            spell_hotwords(hotwords, alphabet_of(self.labels.labels), self.model) if hotwords else {}
        )
        spelt = {spelling: hotwords[phrase] for phrase, spelling in self.hotword_spellings.items()}
        self.favoured = {phrase for phrase, weight in spelt.items() if weight > 0}  # as the labels spell them
        texts = self.spellings.divided
        form = with_word_ends
        if self._any_case and spelt:
            form = folded
            texts = _encoded([folded(_decoded(text)) for text in self.spellings.plain])
        phrases = {key.encode(): weight for phrase, weight in spelt.items() if (key := " ".join(form(phrase).split()))}
        self.fusion = Fusion(
            ByteStrings.of([*texts, b" "]),
            ByteStrings.of(_encoded([*self._map.tokens, *self._map.alternates.values(), " "])),
            self._lookahead(list(self.favoured)),
            build_automaton(phrases),
            self._map.space_token,
            self._map.to_model_case is not None,
            float(self._log10_unigrams[UNK]),
            FusionWeights(0.0, 0.0, 0.0),
        )

    @cached_property
    def _spellable(self) -> Ints:
        """The indices of the model's tokens that the labels can spell."""
        words = self._map.words
        if not self._map.tokens_are_words:
            return np.arange(len(words))
        fitting = spellable(words, list(map(self._map.fold, self._texts)))
        return np.flatnonzero(
            [fits and 0 < len(word) <= MAX_WORD_LENGTH for word, fits in zip(words, fitting, strict=True)]
        )

    def _lookahead(self, hotwords: list[str]) -> Lookahead:
        """Over the model's tokens. If those are words, the hotwords that the model lacks join them as `<unk>`."""
        words = list(map(self._map.words.__getitem__, self._spellable.tolist()))
        tokens = len(MARKERS) + self._spellable
        log10_unigrams = self._log10_unigrams[tokens]
        if self._map.tokens_are_words and hotwords:
            new = sorted(set(with_word_ends(self._map.fold(" ".join(hotwords))).split()).difference(words))
            words += new
            tokens = np.append(tokens, np.full(len(new), UNK))
            log10_unigrams = np.append(log10_unigrams, np.full(len(new), LOG10_HOTWORD, np.float32))
        return build_lookahead(_encoded(words), tokens, log10_unigrams)


def _symbols(labels: LabelSet, token_map: TokenMap) -> Symbols:
    ambiguous = list(token_map.alternates)
    alternates = np.full(labels.width, -1)
    alternates[ambiguous] = labels.width + np.arange(len(ambiguous))
    columns = np.array([*range(labels.width), *ambiguous, labels.blank])
    space = -1 if token_map.labels_are_tokens else labels.space
    return Symbols(columns, alternates, labels.blank, space, len(columns) - 1)
