"""Typos: slips of up to two letters, words that sound alike, and a space too few or too many."""

import math
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import permutations
from operator import add
from typing import NamedTuple

from foreword.errors import ForewordError
from foreword.records.batch import Splice, spliced
from foreword.text.spelling.folding import caseless, fold
from foreword.uses.correct.channels.base import Channel, Form
from foreword.uses.correct.passages import Chunk, Letters, Style, Window
from foreword.uses.correct.settings import Costs
from foreword.uses.correct.tokens import TokenReader
from foreword.uses.correct.typos import LOST_APOSTROPHE, MAX_LETTERS, usual_edits
from foreword.uses.correct.words import WordList

_CANDIDATES = 6  # for a word
_REACH = 3.5  # how far a candidate may be behind the typed word with no context, in log10
_LONG_REACH = 5.0  # where a model with a long context has a say
_TYPO = 1.2  # these are on top of the cost of the slips
_REAL_WORD = 0.3
_RARE_CANDIDATE = 1.0  # it may be a typo itself
_LOG10_TRUSTED = -4.0  # in a short training text, nearly every word is seen only once or twice
_MAYBE_NAME = 2.0
_INFORMAL = 0.5  # off the cost of a lost apostrophe, where the capitals are lost too
_LOST_SPACE = 3.3
_MAYBE_COMPOUND = 1.5  # for a split whose first word is no function word, and again if its second is none
_LOG10_FUNCTION_WORD = -2.7
_MAYBE_INFLECTED = 1.0  # where one word is the other with an ending
_MAYBE_ABBREVIATED = 1.0  # for a word of two letters
_STRAY_SPACE = 3.5
_HOMOPHONE = 2.0
_DOUBT = 1.0  # a rare word is doubted unless it is this much likelier as a new word than as a typo, in log10
_TYPO_IS_RARER = 0.6  # than its word, by at least this much
_UNLIKE_A_WORD = 2.0  # a commoner one is doubted only if it is this much less likely as a new word
_RECURRING = 0.7  # a typo that a writer is prone to may be this much commoner than its cost says
_SEEN_BEFORE = -0.5  # the cost of keeping a doubted word, which is likelier than one that training never saw
_SHORT_ACRONYM = 3  # letters
_LEAST_FOREIGN_WORDS = 3
_CONTRACTION = re.compile(  # a model of formal or old prose may lack any of them
    r"(?:i|you|s?he|it|we|they|who|what|that|there)'(?:ll|d)|i'm|(?:you|we|they)'re"
    r"|(?:i|you|we|they|who|could|should|would|might|must)'ve"
    r"|(?:ai|are|is|was|were|do|does|did|has|have|had|ca|could|sha|should|wo|would|must|need)n't"
)
_CONTRACTIONS_OF_I = ("Im", "Ive", "IM", "IVE")  # which are no names
_HOMOPHONES = (
    "your you're, their there they're, whose who's, were where we're, then than, to too, lose loose, affect effect, "
    "accept except, know no, knew new, hear here, write right, whether weather, piece peace, buy by, through threw, "
    "passed past, whole hole, break brake, principal principle, advice advise, site sight, quiet quite, week weak"
)


class _Slip(NamedTuple):
    meant: str
    log10_prob: float  # with no context
    cost: float


class Spelling(Channel):
    tuned = ("typo_cost", "real_word_cost")

    def __init__(self, words: WordList, tokens: TokenReader, *, is_revised: bool) -> None:
        super().__init__(words, tokens, is_revised=is_revised)
        if not words.spellings:
            raise ForewordError(
                "--fix spelling proposes the model's own words, and this one has none, as a model of characters has "
                "none; train one with --tokenizer words, and pass this one as --also"
            )
        self._reach = _LONG_REACH if is_revised or not words.model.max_order else _REACH
        self._trusted = words.common | {key for key in words.spellings if words.log10_prob(key) > _LOG10_TRUSTED}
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
        edits = [self._edits(word, key, style) for word, key in zip(typed, keys, strict=True)]
        reach = self._reach - min(_TYPO + costs.typo_cost, _REAL_WORD + costs.real_word_cost)
        near = words.near(keys, limit=_CANDIDATES + 1, edits=edits, floors=[prior - reach for prior in priors])
        found = []
        for word, key, prior, allowed, neighbours in zip(typed, keys, priors, edits, near, strict=True):
            slips = list(self._slips(key, neighbours)) if allowed else []
            found.append(list(self._forms(word, key, prior, slips, style, costs)) if slips else [])
        return found

    def _edits(self, word: str, key: str, style: Style) -> int:
        """How many slips a word may have.

        An acronym has none. Nor has an unknown word that is a contraction, a known word's possessive, or foreign.
        """
        if word.isupper() and style.letters is not Letters.UPPER:
            return 0
        if key in self.words.spellings:
            return min(usual_edits(key), 1)
        is_possessive = key.endswith("'s") and key[:-2] in self.words.spellings
        if is_possessive or _CONTRACTION.fullmatch(key) or self.words.has_foreign_letter(key):
            return 0
        return min(usual_edits(key), 1 + (word.islower() or word.isupper()))

    def _slips(self, key: str, neighbours: Sequence[tuple[str, float]]) -> Iterator[_Slip]:
        words = self.words
        homophones = self._homophones.get(key, ())
        for meant in homophones:
            yield _Slip(meant, words.log10_prob(meant), LOST_APOSTROPHE if "'" in meant else _HOMOPHONE)
        for meant, cost in neighbours:
            if meant not in homophones and not _differ_in_style(key, meant):
                cost += _MAYBE_INFLECTED * (len(key) > 2 and (meant == key + "s" or key.startswith(meant)))
                yield _Slip(meant, words.log10_prob(meant), cost + _RARE_CANDIDATE * (meant not in self._trusted))
        for cut in range(1, len(key) if key not in words.common and len(key) <= MAX_LETTERS else 0):
            if key[:cut] in self._trusted and key[cut:] in self._trusted:
                both = key[:cut], key[cut:]
                first, second = (words.log10_prob(one) < _LOG10_FUNCTION_WORD for one in both)
                cost = _LOST_SPACE + _MAYBE_COMPOUND * first * (1 + second)
                yield _Slip(" ".join(both), words.log10_prob_of_pair(*both), cost)

    def _forms(
        self, word: str, key: str, prior: float, slips: Sequence[_Slip], style: Style, costs: Costs
    ) -> Iterator[Form]:
        is_known = key in self.words.spellings
        if is_known and self._is_doubted(key, prior, slips):
            is_known = False
            yield Form(key, _SEEN_BEFORE, _SEEN_BEFORE, is_doubted=True)
        if is_known:
            usual = _REAL_WORD + costs.real_word_cost
            prior = self.words.log10_prob(key)
        else:
            usual = _TYPO + costs.typo_cost + _MAYBE_ABBREVIATED * (len(key) <= 2)
        for meant, log10_prob, cost in slips:
            inside = at_start = cost + usual
            lost_apostrophe = meant.replace("'", "") == key
            if lost_apostrophe and style.letters is not Letters.MIXED:
                inside = at_start = inside - _INFORMAL
            if not (lost_apostrophe and (word.islower() or word in _CONTRACTIONS_OF_I)):
                inside, at_start = self._sparing_names(word, meant, inside, is_known)
            if log10_prob - at_start > prior - self._reach:
                yield Form(meant, inside, at_start)

    def _sparing_names(self, word: str, meant: str, cost: float, is_known: bool) -> tuple[float, float]:
        """The costs inside a sentence and at its start. A capital inside one marks a name, and none becomes another."""
        if not word[0].isupper():
            return (cost + _MAYBE_NAME * self._is_name(meant),) * 2
        if self._is_name(meant):
            return math.inf, math.inf
        if word.isupper() and len(word) <= _SHORT_ACRONYM and not is_known and sorted(meant) != sorted(word.lower()):
            return math.inf, math.inf  # one letter more, less or other makes a word of nearly any short acronym
        cost += _MAYBE_NAME * (not is_known or self._is_name(caseless(word)))
        return cost if word.isupper() else math.inf, cost

    def _is_name(self, key: str) -> bool:
        return key not in self.words.spellings.get(key, [key])

    def _is_doubted(self, key: str, prior: float, slips: Sequence[_Slip]) -> bool:
        """Whether slips explain the word's occurrences in training better than its being a word does."""
        if self.words.has_pieces or self._is_name(key) or key in self._homophones:
            return False
        least = self.words.log10_prob(key) + _TYPO_IS_RARER
        as_typo = max((slip.log10_prob - slip.cost for slip in slips if slip.log10_prob > least), default=-math.inf)
        if key not in self.words.common:
            return as_typo > prior - _DOUBT
        return as_typo > prior - _RECURRING and as_typo > self.words.log10_unknown([key])[0] + _UNLIKE_A_WORD

    def declines(self, window: Window, splices: Iterable[Splice]) -> bool:
        """A passage is in another language if most of its words are still strange. Names do not count."""
        edits = ((start - window.offset, end - window.offset, text) for start, end, text in splices)
        chunks = map(Chunk.of, spliced("".join(window.parts), edits).split())
        keys = [caseless(chunk.body) for chunk in chunks if chunk.body.islower() and chunk.is_word]
        strange = sum(key not in self._trusted for key in keys)
        return strange >= _LEAST_FOREIGN_WORDS and 2 * strange >= len(keys)

    def joins(self, chunks: Sequence[str], style: Style, costs: Costs) -> Mapping[int, Form]:
        found = {}
        for at, pair in enumerate(map(add, chunks, chunks[1:]), 1):
            key = pair.rstrip(".,;:!?").lower()
            if key not in self._trusted or not chunks[at - 1].isalpha():
                continue
            second = chunks[at].rstrip(".,;:!?")
            if second.isalpha() and (style.letters is Letters.UPPER or (chunks[at - 1][1:] + second).islower()):
                cost = _STRAY_SPACE + _REAL_WORD + costs.real_word_cost
                found[at] = Form(key, math.inf if pair.istitle() else cost, cost)
        return found


def _differ_in_style(typed: str, meant: str) -> bool:
    """Whether they differ in a hyphen, or the typed word has accents that the other does without."""
    return typed.count("-") != meant.count("-") or (not typed.isascii() and meant.isascii() and fold(typed) == meant)
