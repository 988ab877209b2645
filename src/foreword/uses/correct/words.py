"""The words that a model knows, however it writes them; and the probability of one that it does not know."""

import math
from collections import Counter
from collections.abc import Sequence
from functools import cached_property

import numpy as np

from foreword.model.backend import Backend
from foreword.model.stepper import NO_CONTEXT
from foreword.runtime.arrays import LOG10_ZERO, Doubles, Mask
from foreword.text.pieces import piece_spellings
from foreword.text.spelling import usual
from foreword.text.spelling.folding import caseless
from foreword.text.spelling.unknown import SpellingModel
from foreword.text.wordtable import MARKERS, UNK
from foreword.uses.correct.passages import Chunk
from foreword.uses.unigrams import Unigrams, unigram_probs

_SHAPES = _LOWER, _CAPITAL, _UPPER = range(3)
_HEAPS_FACTOR = 15  # a model with V words lacks about this many in every sqrt(V) of a new text
_RARE = 2.0  # times the lower quartile of a model's unigram probabilities, which is that of a word seen once
_AFFIX_LENGTHS = range(1, 5)
_MIN_STEM = 4
_MIN_AFFIX_SHARE = 0.001
_SAMPLED_WORDS = 10_000
_COMPOUND = ("", "")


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
        self.tokens: dict[str, int] = {}  # the likeliest for each word, which may have marks attached
        self.common: set[str] = set()  # the keys that training saw more than once or twice
        written = self._written_tokens()
        log10_probs = self.log10_unigrams.tolist()
        rare = is_rare.tolist()
        for token in (len(MARKERS) + np.argsort(-probs[len(MARKERS) :], kind="stable")).tolist():
            word = written[token]
            if word.replace("'", "").replace("-", "").isalpha() or (not word.isascii() and Chunk.of(word).is_word):
                self.tokens.setdefault(word, token)
                word = word if self.letter_case is str else word.lower()
                word = self.usual_spellings.get(word, word)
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
        """Of a known word's likeliest spelling, with no context."""
        return next(iter(self.spellings[key].values()))

    def usual_spelling(self, key: str) -> str:
        return next(iter(self.spellings.get(key, [key])))

    @property
    def log10_unk(self) -> float:
        """Of `<unk>` with no context. It says more of how the model was trained than of unknown words."""
        return float(self.log10_unigrams[UNK])

    def log10_unknown(self, words: Sequence[str]) -> Doubles:
        """log10 P that a word of a new text is unknown, and is spelt so.

        It may be any letters, by a model of the known words with its letter case, or be built from known words.
        """
        keys = list(map(caseless, words))
        shapes = np.array(list(map(_shape, words)), np.int64)
        probs = np.array(list(map(self._prob_as_derived, keys, shapes.tolist())), np.float64)
        for shape, (share, model) in enumerate(self._spelling_models):
            chosen = np.flatnonzero(shapes == shape)
            probs[chosen] += share * 10 ** model.log10_probs(_as_lines([keys[at] for at in chosen.tolist()]))
        rate = min(0.3, _HEAPS_FACTOR / math.sqrt(len(self.spellings) + 1))
        return np.log10(rate * probs.clip(min=10.0**LOG10_ZERO))

    @cached_property
    def _spelling_models(self) -> list[tuple[float, SpellingModel]]:
        """For each shape, its share of the known words, and a model of their letters."""
        keys: list[list[str]] = [[] for _ in _SHAPES]
        for key, spellings in self.spellings.items():
            keys[_LOWER if key in spellings else _shape(next(iter(spellings)))].append(key)
        return [((len(own) + 0.1) / (len(self.spellings) + 1), SpellingModel.of(_as_lines(own))) for own in keys]

    def _derivations(self, key: str) -> list[tuple[tuple[str, str], str]]:
        """The ways to make a word from a known one: each prefix and ending, or `_COMPOUND`, and that word."""
        known = self.spellings
        found = []
        for size in _AFFIX_LENGTHS[: max(0, len(key) - _MIN_STEM)]:
            if key[:-size] in known:
                found.append((("", key[-size:]), key[:-size]))
            if size > 1 and key[size:] in known:
                found.append(((key[:size], ""), key[size:]))
        cuts = range(_MIN_STEM, min(len(key) - _MIN_STEM + 1, 30))
        return found + [(_COMPOUND, key[cut:]) for cut in cuts if key[:cut] in known and key[cut:] in known]

    @cached_property
    def _affix_probs(self) -> dict[tuple[str, str], float]:
        """For each usual affix, the probability that a word is one given stem with it."""
        keys = list(self.spellings)
        sample = keys[:: 1 + len(keys) // _SAMPLED_WORDS]
        counts = Counter(affix for key in sample for affix, _ in self._derivations(key))
        least = max(3, _MIN_AFFIX_SHARE * len(sample))
        return {
            affix: count / len(sample) / len(keys) ** (1 + (affix == _COMPOUND))
            for affix, count in counts.items()
            if count >= least
        }

    def _prob_as_derived(self, key: str, shape: int) -> float:
        return sum(
            self._affix_probs.get(affix, 0.0)
            for affix, stem in self._derivations(key)
            if _shape(self.usual_spelling(stem)) == shape
        )


def _shape(word: str) -> int:
    if not word[:1].isupper():
        return _LOWER
    return _UPPER if word.isupper() and len(word) > 1 else _CAPITAL


def _as_lines(words: Sequence[str]) -> bytes:
    return "".join(f"{word}\n" for word in words).encode()


def _unigrams(model: Backend) -> tuple[Doubles, Mask]:
    """Each token's probability with no context, and whether it is rare in each text that the model learnt from."""
    size = len(model.vocabulary)
    parts = [(part.stepper.distribution(NO_CONTEXT), *part[1:]) for part in model.stepper.ngram_parts(size)]
    total = np.zeros(size)
    is_rare = np.ones(size, bool)
    for probs, own_ids, weights in parts or [(unigram_probs(model), np.arange(size), np.ones(size))]:
        total += weights * np.nan_to_num(probs[own_ids])
        is_rare &= (own_ids == UNK) | (probs[own_ids] <= _RARE * np.quantile(probs, 0.25))
    return total, is_rare
