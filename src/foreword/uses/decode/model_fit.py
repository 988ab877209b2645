"""How a model reads a recogniser's labels: as words, as characters, or as the very subwords that they are."""

import re
import unicodedata
from collections.abc import Callable, Mapping, Sequence
from functools import cached_property
from itertools import compress

import numpy as np

from foreword.errors import ForewordError, warn
from foreword.model.backend import Backend
from foreword.model.stepper import NO_CONTEXT, State, Stepper
from foreword.runtime.arrays import LOG10_ZERO, Doubles
from foreword.text.labels import BYTE_LEVEL_SPACE, INNER_MARK, WORD_DELIMITER
from foreword.text.prose.properties import UNSPACED, properties_of
from foreword.text.tokens import SPACE_MARK
from foreword.text.wordtable import EOS, MARKERS, UNK
from foreword.uses.decode.label_set import LabelSet
from foreword.uses.decode.search.automaton import build_automaton
from foreword.uses.decode.search.lookahead import build_lookahead
from foreword.uses.decode.search.records import Symbols
from foreword.uses.decode.search.text_scores import LOG10_HOTWORD, Scoring, Spelt, Weights
from foreword.uses.decode.transcript import Spellings

LONGEST_WORD = 200  # bytes; a longer one is left to be spelt as an unknown word

_SPACE_TOKENS = (SPACE_MARK, WORD_DELIMITER, "<space>", "<SPACE>", "_")
_FEW_TOKENS = 0.05  # as a share of the unigram probability
_MOST_TOKENS = 0.75
_SAMPLED_CONTEXTS = 64


def unigram_probs(model: Backend) -> Doubles:
    """Each token's probability with no context: an n-gram model's own, or else the mean over text that it writes."""
    stepper = model.stepper
    if stepper.tables:
        return stepper.distribution(NO_CONTEXT)
    random = np.random.default_rng(0)
    total = np.zeros(len(model.vocabulary))
    state = stepper.start
    for _ in range(_SAMPLED_CONTEXTS):
        probs = np.nan_to_num(stepper.distribution(state))
        total += probs
        token = min(int(np.cumsum(probs).searchsorted(random.random() * probs.sum())), len(probs) - 1)
        state = stepper.start if token == EOS else stepper.state_after(state, token)
    return total / _SAMPLED_CONTEXTS


def is_unspaced(character: str) -> bool:
    return not character.isascii() and bool(properties_of(character) & UNSPACED)


def with_word_ends(text: str) -> str:
    """Each character of a script without spaces counts as a word."""
    return text if text.isascii() else "".join(f" {one} " if is_unspaced(one) else one for one in text)


def _decoded(spelling: bytes) -> str:
    """A label may hold part of a character, whose bytes must come back as they were."""
    return spelling.decode(errors="surrogateescape")


def _encoded(texts: list[str]) -> list[bytes]:
    return [text.encode(errors="surrogateescape") for text in texts]


class _Indifferent(Stepper):
    """Stands in where there is no model."""

    start = NO_CONTEXT

    def advance_many(self, states: Sequence[State], tokens: Sequence[int]) -> tuple[Doubles, list[State]]:
        return np.zeros(len(states)), list(states)

    def distribution(self, state: State) -> Doubles:
        return np.ones(len(MARKERS))


class ModelFit:
    """Making one mends a difference in letter case, and names any other misfit."""

    def __init__(self, labels: LabelSet, model: Backend | None) -> None:
        self.labels = labels
        self._model = model
        self.has_model = model is not None
        self.stepper = model.stepper if model else _Indifferent()
        self._texts = list(map(_decoded, labels.spellings))
        self._words = list(model.vocabulary[len(MARKERS) :]) if model else []
        unigrams = unigram_probs(model) if model else np.ones(len(MARKERS))
        self._log10_unigrams = np.log10(np.maximum(unigrams, 10.0**LOG10_ZERO)).astype(np.float32)
        self._shares = unigrams[len(MARKERS) :] / max(unigrams[len(MARKERS) :].sum(), 1e-300)
        self._space_token = -1
        self._space = labels.space
        self._seconds: dict[int, str] = {}  # for a label that has a second symbol, that one's tokens
        self._reads_words = False
        self._folds_case = False
        self._tokens = self._choose_reading() if model else [""] * len(self._texts)

    def _share(self, test: Callable[[str], object]) -> float:
        """The share of the model's text in the tokens that pass a test."""
        return float(self._shares @ np.fromiter(map(bool, map(test, self._words)), bool, len(self._words)))

    def _choose_reading(self) -> list[str]:
        """The model's tokens in each label, with a space after each that ends there."""
        assert self._model is not None
        marks = (SPACE_MARK, BYTE_LEVEL_SPACE, INNER_MARK)
        own = set(self.labels.labels)
        shares_marks = any(len(word) > 1 and word.startswith(marks) for word in own.intersection(self._words))
        if shares_marks and self._share(own.__contains__) > _MOST_TOKENS:
            self._space = -1
            return [f"{label} " if text else "" for label, text in zip(self.labels.labels, self._texts, strict=True)]
        tokenizer = self._model.lexicon.rules.tokenizer
        if tokenizer.splits_words and not tokenizer.space_is_token:
            raise ForewordError(
                "the model's subwords are not the recogniser's labels; train it with --alphabet LABELS, on words or "
                "chars, or with the recogniser's own --tokenizer"
            )
        self._fold_case()
        spaces = [token for token in _SPACE_TOKENS if token in self._model.vocabulary]
        single = spaces and self._share(lambda word: len(word) == 1 or word in spaces) > 1 - _FEW_TOKENS
        if tokenizer.space_is_token or single:
            self._check_alphabet(spaces)
            self._space_token = self._model.vocabulary.index(spaces[0]) if spaces else -1
            gap = "\n" if spaces else ""
            return ["".join(gap if one == " " else f"{one} " for one in self._fold(text)) for text in self._texts]
        self._check_alphabet([])
        self._reads_words = True
        return self._as_words()

    def _as_words(self) -> list[str]:
        """With no spaces, a word may end after any character. If the model's words are longer, it may also go on."""
        assert self._model is not None
        texts = list(map(self._fold, self._texts))
        unspaced = [column for column, text in enumerate(texts) if any(map(is_unspaced, text))]
        if self._model.lexicon.rules.tokenizer.name == "words":  # it splits punctuation off
            texts = [re.sub(r"[^\w\s'\-\udc80-\udcff]", _spaced_if_mark, text) for text in texts]
        if unspaced and any(len(word) > 1 and is_unspaced(word[0]) for word in self._words):
            self._seconds = {column: texts[column] for column in unspaced}
            return [text + " " * (column in self._seconds) for column, text in enumerate(texts)]
        return list(map(with_word_ends, texts))

    def _fold_case(self) -> None:
        """Unless both the labels and the model have two letter cases, compare them in lower case."""
        letters = "".join(self._texts)
        labels_cased = letters not in (letters.lower(), letters.upper())
        if not (labels_cased and 0 < self._share(lambda word: word != word.lower()) < _MOST_TOKENS):
            self._folds_case = True
            self._words = "\n".join(self._words).lower().split("\n") if self._words else []

    def _fold(self, text: str) -> str:
        return text.lower() if self._folds_case else text

    @cached_property
    def _spellable(self) -> list[bool]:
        """For each word, whether labels can spell it. Labels that hold bytes can spell any."""
        characters = set(self._fold("".join(self._texts)))
        of_bytes = any("\udc80" <= character <= "\udcff" for character in characters)
        return [len(word) <= LONGEST_WORD and (of_bytes or characters.issuperset(word)) for word in self._words]

    def _check_alphabet(self, spaces: list[str]) -> None:
        lacking = [at for at, fits in enumerate(self._spellable) if not fits and self._words[at] not in spaces]
        share = float(self._shares[lacking].sum())
        if share <= _FEW_TOKENS:
            return
        examples = ", ".join(repr(self._words[at]) for at in sorted(lacking, key=lambda at: -self._shares[at])[:3])
        message = (
            f"the labels cannot spell {share:.0%} of the model's tokens, such as {examples}; "
            "train it with --alphabet LABELS, on text in the recogniser's language"
        )
        if share > _MOST_TOKENS:
            raise ForewordError(message)
        warn(message)

    @cached_property
    def symbols(self) -> Symbols:
        labels = len(self._texts)
        seconds = np.full(labels, -1)
        seconds[list(self._seconds)] = labels + np.arange(len(self._seconds))
        columns = np.array([*range(labels), *self._seconds, self.labels.blank])
        return Symbols(columns, seconds, self.labels.blank, self._space, len(columns) - 1)

    @cached_property
    def spellings(self) -> Spellings:
        texts = [self._texts[column] for column in self.symbols.columns[:-1].tolist()]
        return Spellings(_encoded(texts), _encoded(list(map(with_word_ends, texts))))

    def scoring(self, hotwords: Mapping[str, float]) -> Scoring:
        """With weights of 0. `hotwords` are spelt as the labels are."""
        words = list(compress(self._words, self._spellable)) if self._reads_words else self._words
        tokens = len(MARKERS) + (np.flatnonzero(self._spellable) if self._reads_words else np.arange(len(words)))
        log10_unigrams = self._log10_unigrams[tokens]
        if self._reads_words and hotwords:
            wanted = (phrase for phrase, weight in hotwords.items() if weight > 0)
            new = sorted(set(with_word_ends(self._fold(" ".join(wanted))).split()).difference(words))
            words = words + new
            tokens = np.append(tokens, np.full(len(new), UNK))
            log10_unigrams = np.append(log10_unigrams, np.full(len(new), LOG10_HOTWORD, np.float32))
        phrases = {" ".join(with_word_ends(phrase).split()).encode(): weight for phrase, weight in hotwords.items()}
        return Scoring(
            Spelt.of([*self.spellings.divided, b" "]),
            Spelt.of(_encoded([*self._tokens, *self._seconds.values(), " "])),
            build_lookahead(_encoded(words), tokens, log10_unigrams),
            build_automaton(phrases),
            self._space_token,
            float(self._log10_unigrams[UNK]),
            Weights(0.0, 0.0, 0.0),
        )


def _spaced_if_mark(found: re.Match[str]) -> str:
    return found[0] if unicodedata.category(found[0]).startswith("M") else f" {found[0]} "
