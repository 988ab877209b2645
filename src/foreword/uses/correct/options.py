"""What may fill a slot: the channels' proposals for a word or a gap, each as it is written and as the model reads it.

A word is read in each letter case that the model knows, whether or not that shows in the result. So `london` in a text
without capitals is no typo, and `Overpriced` is known if `overpriced` is.
"""

import math
import re
from collections.abc import Collection, Iterator, Sequence
from typing import NamedTuple

from foreword.text.normalize.characters import lower
from foreword.text.spelling.folding import caseless
from foreword.uses.correct.channels.base import MARKS, Channel, Form
from foreword.uses.correct.passages import Chunk, Letters, Style
from foreword.uses.correct.search.lattice import AT_START, INSIDE, SAME_PLACE
from foreword.uses.correct.settings import Costs
from foreword.uses.correct.words import WordList

_LOST_CAPITAL = 1.5  # these three are for a writer who uses capitals
_LOST_FIRST_CAPITAL = 1.0
_STRAY_CAPITAL = 2.0
_ADDED_CAPITAL = 0.45  # writers differ on capitals, so the model's best guess is wrong more often than it thinks
_UNKNOWN_CAPITAL = -0.2  # most unknown words are names
_UNSEEN_CASE = 1.0  # of a known word in a letter case that the model lacks
_RARER_CASE = 2.5  # how far behind a word's likeliest letter case another may be, in log10
_NO_SENTENCE_END = 0.5  # after a stop
_OPEN_END = 1.0  # of a passage that stops in mid-sentence
_LONGEST_ACRONYM = 5
_CLITIC = re.compile("(.+)('(?:s|d|m|re|ve|ll))")
_STOP = re.compile("[.!?…]")


class Option(NamedTuple):
    text: str  # in place of the word, or of the marks after it
    reading: str  # the text that the model scores
    cost: float
    cost_at_start: float
    leads_to: int = INSIDE
    is_doubted: bool = False
    span: int = 1
    mark: int = 0  # 0, or the place of an added mark in `MARKS`, counted from 1
    ends_sentence: bool = False


class Proposer:
    def __init__(self, words: WordList, channels: Sequence[Channel], keep: Collection[str], costs: Costs) -> None:
        self.channels = channels
        self.costs = costs
        self._words = words
        self._keep = keep
        self._restores_case = any(channel.restores_case for channel in channels)

    def is_kept(self, word: str) -> bool:
        return bool(self._keep) and caseless(word).removesuffix("'s") in self._keep

    def for_words(self, chunks: Sequence[Chunk], style: Style) -> list[list[Option]]:
        words = list(dict.fromkeys(chunk.body for chunk in chunks if chunk.is_word))
        free = [word for word in words if not self.is_kept(word)]
        forms = {word: {(key := caseless(word)): Form(key, 0.0, 0.0)} for word in words}
        for channel in self.channels:
            for word, proposed in zip(free, channel.forms(free, style, self.costs), strict=True):
                own = forms[word]
                own.update((one.key, one) for one in proposed if one.is_doubted or one <= own.get(one.key, one))
        options = {
            word: [option for form in own.values() for option in self._written(word, form, style)]
            for word, own in forms.items()
        }
        return [options.get(chunk.body) or [_untouched(chunk)] for chunk in chunks]

    def for_join(self, joined: str, form: Form, style: Style) -> list[Option]:
        """Options that cover a word, its gap and the next word."""
        return [option._replace(span=3) for option in self._written(joined, form, style)]

    def for_gap(self, trail: str, style: Style, *, is_open: bool, is_last: bool, abbreviates: bool) -> list[Option]:
        """`trail` has the typed marks. Only a gap that `is_open` may get one."""
        marks: dict[str, float] = {}
        for channel in self.channels if is_open and not trail else ():
            marks |= channel.marks(style, self.costs, is_last=is_last)
        ending = Option(trail, trail, 0.0, 0.0, AT_START, ends_sentence=True)
        if is_last:
            options = [ending]
            if not (marks or _STOP.search(trail)):
                options.append(Option(trail, trail, _OPEN_END, _OPEN_END))
        elif _STOP.search(trail) and not abbreviates:
            options = [ending, Option(trail, trail, _NO_SENTENCE_END, _NO_SENTENCE_END)]
        else:
            options = [Option(trail, trail, 0.0, 0.0, SAME_PLACE)]
        for mark, cost in marks.items():
            added = Option(mark, mark, cost, cost, mark=MARKS.index(mark) + 1)
            options.append(added if mark == "," else added._replace(leads_to=AT_START, ends_sentence=True))
        return options

    def _written(self, typed: str, form: Form, style: Style) -> Iterator[Option]:
        """An option for each reading of a form, or two if it is written otherwise at the start of a sentence."""
        is_typed = form.key == caseless(typed)
        plain = _cased_like(form.key, typed)
        kept = typed if is_typed else plain
        is_mixed = style.letters is Letters.MIXED
        is_free = style.letters is Letters.UPPER or typed.islower()
        recases = self._restores_case and is_free and not self.is_kept(typed)
        start_cost = form.cost_at_start + _LOST_FIRST_CAPITAL * (is_mixed and is_free)
        for reading, cost in self._readings(form, plain, is_typed, is_mixed or not is_free):
            inside = form.cost + cost
            if reading != plain and not is_free:
                inside += _STRAY_CAPITAL
            elif reading != plain and is_mixed:
                inside += _LOST_CAPITAL
            if not recases:
                yield Option(kept, reading, inside, start_cost + cost, is_doubted=form.is_doubted)
            elif reading.islower():
                small = kept if typed.islower() else lower(kept)
                yield Option(small, reading, inside, math.inf, is_doubted=form.is_doubted)
                yield Option(_capitalized(small), reading, math.inf, start_cost + cost, is_doubted=form.is_doubted)
            else:
                text = _cased_like(lower(kept), reading)
                inside += _ADDED_CAPITAL if is_mixed or form.key in self._words.spellings else _UNKNOWN_CAPITAL
                if is_mixed and form.key not in self._words.common:  # training may have seen it only in a title
                    yield Option(kept, reading, form.cost + _UNSEEN_CASE, math.inf)
                yield Option(
                    text, reading, inside + self.costs.capital_cost, start_cost + cost, INSIDE, form.is_doubted
                )

    def _readings(self, form: Form, plain: str, is_typed: bool, shows_case: bool) -> Iterator[tuple[str, float]]:
        """The letter cases in which the model reads a form, each with a cost. `plain` has the case that was typed."""
        words, key = self._words, form.key
        known = {} if form.is_doubted else words.spellings.get(key, {})
        if " " in key:
            readings = [
                " ".join(part if part in words.spellings[part] else words.usual_spelling(part) for part in key.split())
            ]
            readings += [] if plain == key else [_capitalized(readings[0])]
        elif plain in known and shows_case and not (is_typed or self._restores_case):
            readings = [plain]  # the others would seldom win, and take time
        elif known and not words.has_pieces:
            least = words.log10_prob(key) - _RARER_CASE
            readings = [one for one, log10_prob in known.items() if log10_prob > least or one in (plain, key)]
        elif self._restores_case and not (shows_case or words.has_pieces) and (usual := self._cased_by_stem(key)):
            readings = [usual]
        else:
            readings = [key, _capitalized(key), *known]
            readings += [key.upper()] if len(key) <= _LONGEST_ACRONYM and not shows_case else []
        if is_typed and plain not in readings and (shows_case or plain.islower()):
            yield plain, _UNSEEN_CASE
        yield from ((reading, 0.0) for reading in dict.fromkeys(readings))

    def _cased_by_stem(self, key: str) -> str | None:
        """An unknown contraction or possessive, such as `we've`, is a name only if its stem is one."""
        parts = _CLITIC.fullmatch(key)
        if parts and parts[1] in self._words.spellings:
            return self._words.usual_spelling(parts[1]) + parts[2]
        return key if key.endswith("n't") else None


def _untouched(chunk: Chunk) -> Option:
    """A sign such as a bullet or a dash does not start a sentence."""
    return Option(chunk.body, chunk.body, 0.0, 0.0, INSIDE if chunk.follows_mark else SAME_PLACE)


def _capitalized(word: str) -> str:
    return word[:1].title() + word[1:]


def _cased_like(small: str, example: str) -> str:
    if example.islower():
        return small
    if example.isupper() and len(example) > 1:
        return small.upper()
    if len(small) == len(example):
        return "".join(own.upper() if other.isupper() else own for own, other in zip(small, example, strict=True))
    return _capitalized(small) if example[0].isupper() else small
