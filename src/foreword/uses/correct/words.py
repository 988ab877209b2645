"""The words that a model knows, however it writes them; and the probability of one that it does not know."""

import math
from collections import defaultdict
from collections.abc import Sequence
from functools import cached_property
from itertools import filterfalse, islice
from typing import Any

import numpy as np

from foreword.model.backend import Backend
from foreword.model.stepper import NO_CONTEXT
from foreword.runtime.arrays import LOG10_ZERO, Doubles, Mask
from foreword.text.pieces import piece_spellings
from foreword.text.spelling import usual
from foreword.text.spelling.folding import caseless
from foreword.text.wordtable import MARKERS, UNK
from foreword.uses.correct.letters import LetterModel
from foreword.uses.correct.passages import Chunk
from foreword.uses.correct.typos import NearWords
from foreword.uses.unigrams import Unigrams, unigram_probs

_SHAPES = _LOWER, _CAPITAL, _UPPER = range(3)
_HEAPS_FACTOR = 15  # a model with V words lacks about this many in every sqrt(V) of a new text
_RARE = 2.0  # times the lower quartile of a model's unigram probabilities, which is that of a word seen once
_COLLOCATION = 1.5  # words that run together are likelier as a pair than by chance
_FOREIGN_LETTER = 0.001  # the share of a text's words that have such a letter is less than this
_MOST_UNKNOWN = 0.3
_MOST_SPELT_WORDS = 200_000  # the rarest words of a larger vocabulary are mostly noise


class WordList:
    """A word's key is its `caseless` form. A model of subwords knows the words that are one piece."""

    def __init__(self, model: Backend) -> None:
        model.vocabulary.require_spellings()
        self.model = model
        self.has_pieces = model.lexicon.rules.tokenizer.splits_words
        probs, is_rare = _unigrams(model)
        self.log10_unigrams = np.log10(probs.clip(min=10.0**LOG10_ZERO))
        self.letter_case = Unigrams.of(model, probs).as_text(model.lexicon.rules.tokenizer).letter_case()
        self.usual_spellings = usual.unpack(model.lexicon.usual_spellings)
        self.spellings: dict[str, dict[str, float]] = {}  # by key: each with its log10 P, the likeliest first
        self.tokens: dict[str, int] = {}  # the likeliest for each spelling; it may have marks attached
        self.common: set[str] = set()  # the keys that training saw more than once or twice
        written = self._written_tokens()
        log10_probs = self.log10_unigrams.tolist()
        rare = is_rare.tolist()
        for token in (len(MARKERS) + np.argsort(-probs[len(MARKERS) :], kind="stable")).tolist():
            word = written[token]
            if word.replace("'", "").replace("-", "").isalpha() or (not word.isascii() and Chunk.of(word).is_word):
                word = word if self.letter_case is str else word.lower()
                word = self.usual_spellings.get(word, word)
                self.tokens.setdefault(word, token)
                key = caseless(word)
                self.spellings.setdefault(key, {}).setdefault(word, log10_probs[token])
                if not rare[token]:
                    self.common.add(key)

    def _written_tokens(self) -> Sequence[str]:
        lexicon = self.model.lexicon
        if self.has_pieces:
            pieces = (piece.decode(errors="replace") for piece in piece_spellings(lexicon))
            return [piece.strip(" ") if " " in piece else "" for piece in pieces]
        if lexicon.rules.tokenizer.pretokenized:
            return [token if token.isalpha() else Chunk.of(token).body for token in lexicon.vocabulary]
        return list(lexicon.vocabulary)

    def log10_prob(self, key: str) -> float:
        """Of a word's likeliest spelling, with no context."""
        return next(iter(self.spellings[key].values())) if key in self.spellings else LOG10_ZERO

    def log10_prob_of_pair(self, first: str, second: str) -> float:
        """Of two known words in a row. Any model but an n-gram one of words would take too long, and gets a guess."""
        if self.has_pieces or not self.model.max_order:
            return self.log10_prob(first) + min(0.0, self.log10_prob(second) + _COLLOCATION)
        stepper = self.model.stepper
        state = stepper.state_after(NO_CONTEXT, self.tokens[self.usual_spelling(first)])
        return self.log10_prob(first) + stepper.advance(state, self.tokens[self.usual_spelling(second)])[0]

    def usual_spelling(self, key: str) -> str:
        return next(iter(self.spellings.get(key, [key])))

    def near(self, typed: Sequence[str], **limits: Any) -> list[list[tuple[str, float]]]:
        """For each typed key, the other keys that it may be a slip for, and the costs. See `NearWords.find`."""
        if not self.spellings:
            return [[] for _ in typed]
        keys, index = self._near_words
        return [[(keys[at], cost) for at, cost in found if cost] for found in index.find(typed, **limits)]

    @cached_property
    def _near_words(self) -> tuple[list[str], NearWords]:
        keys = list(self.spellings)
        return keys, NearWords(keys, np.array(list(map(self.log10_prob, keys))))

    def has_foreign_letter(self, key: str) -> bool:
        """Whether it has a letter that the model's language does without, as English does without `ã`."""
        return not key.isascii() and any(not letter.isascii() and letter not in self._own_letters for letter in key)

    @cached_property
    def _own_letters(self) -> set[str]:
        """Those beyond ASCII."""
        shares: defaultdict[str, float] = defaultdict(float)
        for key in filterfalse(str.isascii, self.spellings):
            for letter in set(key):
                shares[letter] += 10 ** self.log10_prob(key)
        return {letter for letter, share in shares.items() if share >= _FOREIGN_LETTER}

    @property
    def log10_unk(self) -> float:
        """Of `<unk>` with no context. It says more of how the model was trained than of unknown words."""
        return float(self.log10_unigrams[UNK])

    def log10_unknown(self, words: Sequence[str]) -> Doubles:
        """log10 P that a word of a new text is unknown, and is spelt so. A known word counts as never seen."""
        keys = list(map(caseless, words))
        shapes = list(map(_shape, words))
        log10_probs = np.empty(len(words))
        for shape in set(shapes):
            log10_share, known, model = self._letter_models[shape]
            chosen = [at for at, own in enumerate(shapes) if own == shape]
            own_keys = [keys[at] for at in chosen]
            left_out = np.array([key in known for key in own_keys])
            log10_probs[chosen] = log10_share + model.log10_probs(own_keys, left_out)
        return log10_probs + math.log10(min(_MOST_UNKNOWN, _HEAPS_FACTOR / math.sqrt(len(self.spellings) + 1)))

    @cached_property
    def _letter_models(self) -> list[tuple[float, set[str], LetterModel]]:
        """For each shape: log10 of its share of the known words, those words, and a model of their letters."""
        keys: list[list[str]] = [[] for _ in _SHAPES]
        for key, spellings in islice(self.spellings.items(), _MOST_SPELT_WORDS):
            keys[_LOWER if key in spellings else _shape(next(iter(spellings)))].append(key)
        total = sum(map(len, keys)) + 1
        return [(math.log10((len(own) + 0.1) / total), set(own), LetterModel(own)) for own in keys]


def _shape(word: str) -> int:
    if not word[:1].isupper():
        return _LOWER
    return _UPPER if word.isupper() and len(word) > 1 else _CAPITAL


def _unigrams(model: Backend) -> tuple[Doubles, Mask]:
    """Each token's probability with no context, and whether it is rare in each text that the model learnt from."""
    size = len(model.vocabulary)
    parts = [(part.stepper.distribution(NO_CONTEXT), *part[1:]) for part in model.stepper.ngram_parts(size)]
    total = np.zeros(size)
    is_rare = np.ones(size, bool)
    for probs, own_ids, weights in parts or [(unigram_probs(model), np.arange(size, dtype=np.uint32), np.ones(size))]:
        total += weights * np.nan_to_num(probs[own_ids])
        is_rare &= (own_ids == UNK) | (probs[own_ids] <= _RARE * np.quantile(probs, 0.25))
    return total, is_rare
