"""Typos: slips of up to two letters, words that sound alike, and a space too few or too many."""

import math
from collections.abc import Iterator, Mapping, Sequence
from itertools import permutations
from operator import add

import numpy as np

from foreword.errors import ForewordError
from foreword.text.spelling.folding import caseless
from foreword.uses.correct.channels.base import Channel, Form
from foreword.uses.correct.passages import Letters, Style
from foreword.uses.correct.settings import Costs
from foreword.uses.correct.tokens import TokenReader
from foreword.uses.correct.typos import MAX_LETTERS, NearWords, usual_edits
from foreword.uses.correct.words import WordList

_CANDIDATES = 6  # for a word
_CONTEXT_GAIN = 4.0  # how far a candidate may be behind the typed word with no context, in log10
_TYPO = 0.5  # these are on top of the cost of the slips
_REAL_WORD = 0.3
_RARE_CANDIDATE = 1.0  # it may be a typo itself
_MAYBE_NAME = 1.5
_LOST_SPACE = 3.0
_STRAY_SPACE = 3.5
_HOMOPHONE = 2.0
_SEEN_BEFORE = -0.5  # the cost of keeping a doubted word, which is likelier than one that training never saw
_HOMOPHONES = (
    "your you're, their there they're, whose who's, were where we're, then than, to too, lose loose, affect effect, "
    "accept except, know no, knew new, hear here, write right, whether weather, piece peace, buy by, through threw, "
    "passed past, whole hole, break brake, principal principle, advice advise, site sight, quiet quite, week weak"
)


class Spelling(Channel):
    tuned = ("typo_cost", "real_word_cost")

    def __init__(self, words: WordList, tokens: TokenReader) -> None:
        super().__init__(words, tokens)
        if not words.spellings:
            raise ForewordError(
                "--fix spelling proposes the model's own words, and this one has none, as a model of characters has "
                "none; train one with --tokenizer words, and pass this one as --also"
            )
        self._keys = list(words.spellings)
        self._near = NearWords(self._keys, np.array(list(map(words.log10_prob, self._keys))))
        self._homophones: dict[str, list[str]] = {}
        for group in _HOMOPHONES.split(","):
            for typed, meant in permutations(filter(words.spellings.__contains__, group.split()), 2):
                self._homophones.setdefault(typed, []).append(meant)

    def forms(self, typed: Sequence[str], style: Style, costs: Costs) -> list[list[Form]]:
        words = self.words
        keys = list(map(caseless, typed))
        unsure = [key for key in keys if key not in words.common]
        as_new = dict(zip(unsure, words.log10_unknown(unsure).tolist(), strict=True))
        priors = [as_new[key] if key in as_new else words.log10_prob(key) for key in keys]
        edits = [min(usual_edits(key), 1 + (key in as_new)) for key in keys]
        floors = [prior - _CONTEXT_GAIN for prior in priors]
        near = self._near.find(keys, limit=_CANDIDATES + 1, edits=edits, floors=floors)
        found = []
        for word, key, prior, neighbours in zip(typed, keys, priors, near, strict=True):
            slips = {self._keys[at]: cost for at, cost in neighbours if cost}
            slips |= dict.fromkeys(self._homophones.get(key, ()), _HOMOPHONE)
            found.append(list(self._forms(word, key, prior, slips, style, costs)))
        return found

    def _forms(
        self, word: str, key: str, prior: float, slips: dict[str, float], style: Style, costs: Costs
    ) -> Iterator[Form]:
        words = self.words
        if word.isupper() and style.letters is not Letters.UPPER:
            return
        as_typo = max((words.log10_prob(meant) - cost for meant, cost in slips.items()), default=-math.inf)
        if key not in words.common:
            for split, log10_prob in self._splits(key):
                if log10_prob - _LOST_SPACE > prior - _CONTEXT_GAIN:
                    slips[split] = _LOST_SPACE
                    as_typo = max(as_typo, log10_prob - _LOST_SPACE)
        is_known = key in words.spellings
        if is_known and self._is_doubted(key, prior, as_typo):
            is_known = False
            yield Form(key, _SEEN_BEFORE, _SEEN_BEFORE, is_doubted=True)
        usual = _REAL_WORD + costs.real_word_cost if is_known else _TYPO + costs.typo_cost
        for meant, cost in slips.items():
            cost += usual + _RARE_CANDIDATE * (" " not in meant and meant not in words.common)
            is_contraction = meant.replace("'", "") == key and not meant.endswith("'s")
            if is_contraction or (word[0] == word[0].lower() and not self._is_name(meant)):
                yield Form(meant, cost, cost)
            elif not self._is_name(meant):
                cost += _MAYBE_NAME * (not is_known)
                yield Form(meant, cost if word.isupper() else math.inf, cost)
            elif word.islower():
                yield Form(meant, cost + _MAYBE_NAME, cost + _MAYBE_NAME)

    def _is_name(self, key: str) -> bool:
        return key not in self.words.spellings.get(key, [key])

    def _is_doubted(self, key: str, prior: float, as_typo: float) -> bool:
        """Whether slips explain the word's occurrences in training better than its being a word does."""
        if self.words.has_pieces or as_typo < prior or self._is_name(key):
            return False
        return key not in self.words.common or as_typo > self.words.log10_unknown([key])[0] + 1

    def _splits(self, key: str) -> Iterator[tuple[str, float]]:
        common = self.words.common
        for cut in range(1, len(key) if len(key) <= MAX_LETTERS else 0):
            if key[:cut] in common and key[cut:] in common:
                yield f"{key[:cut]} {key[cut:]}", self.words.log10_prob(key[:cut]) + self.words.log10_prob(key[cut:])

    def joins(self, chunks: Sequence[str], style: Style, costs: Costs) -> Mapping[int, Form]:
        words = self.words
        found = {}
        for at, pair in enumerate(map(add, chunks, chunks[1:]), 1):
            key = pair.rstrip(".,;:!?").lower()
            if key not in words.common or not chunks[at - 1].isalpha():
                continue
            second = chunks[at].rstrip(".,;:!?")
            if second.isalpha() and (style.letters is Letters.UPPER or (chunks[at - 1][1:] + second).islower()):
                cost = _STRAY_SPACE + _REAL_WORD + costs.real_word_cost
                found[at] = Form(key, math.inf if pair.istitle() else cost, cost)
        return found
