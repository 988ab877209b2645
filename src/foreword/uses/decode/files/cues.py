"""Divide timed words into subtitles. The limits are those that broadcasters' guidelines agree on."""

import math
import unicodedata
from collections.abc import Iterator, Sequence
from itertools import pairwise
from typing import NamedTuple

from foreword.text.prose.sentence_breaks import ABBREVIATIONS
from foreword.uses.unspaced import is_unspaced

LINE_WIDTH = 42  # characters, of which a wide one such as a Chinese character counts two
MIN_SECONDS = 1.0
MAX_SECONDS = 7.0
READING_SPEED = 17.0  # characters a second

_LONG_PAUSE = 2.0  # seconds; a cue spans none that is longer
_MAX_LEAD = 0.5  # seconds that a cue may show before its first word, if it has too few after its last
_CLOSERS = "\"'”’»)]」』"
_STOPS = tuple(".?!…。？！؟।")
_COMMAS = tuple(",;:—，、；：،")
_ABBREVIATIONS = frozenset(f"{word}." for word in ABBREVIATIONS.split())

# The costs that `_divided` weighs.
_AFTER_SENTENCE = -3.0
_AFTER_CLAUSE = 1.0
_IN_PHRASE = 3.0
_AFTER_SHORT_WORD = 4.0  # which is likely an article or a preposition, and belongs with the next
_BEFORE_MARK = 50.0
_PER_SECOND_OF_PAUSE = -6.0  # up to one second
_PER_SECOND_TOO_FAST = 1.0
_TOO_SHORT = 20.0


class TimedWord(NamedTuple):
    text: str
    start: float  # in seconds
    end: float
    confidence: float


class Cue(NamedTuple):
    start: float
    end: float
    lines: list[str]


def cues_of(words: Sequence[TimedWord]) -> Iterator[Cue]:
    """Cues of one or two lines. Each stays up long enough to be read, if the speech around it leaves room."""
    shown_until = 0.0
    for first, last in pairwise(_divided(words)):
        lines = _lines(words[first:last])
        wanted = _reading_seconds(_width(" ".join(lines)))
        start = max(words[first].start, shown_until)
        following = words[last].start if last < len(words) else math.inf
        end = min(max(words[last - 1].end, start + wanted), start + MAX_SECONDS, following)
        start = max(min(start, end - wanted), start - _MAX_LEAD, shown_until)
        shown_until = max(end, start + 0.001)
        yield Cue(start, shown_until, lines)


def joined(texts: Sequence[str]) -> str:
    """With a space between words, except in a script that has none."""
    return "".join([*texts[:1], *(_gap(*pair) + pair[1] for pair in pairwise(texts))])


def _divided(words: Sequence[TimedWord]) -> list[int]:
    """The bounds of the cheapest division into cues, by dynamic programming."""
    count = len(words)
    widths = [_width(word.text) for word in words]
    gaps = [0, *(len(_gap(one.text, other.text)) for one, other in pairwise(words))]
    break_costs = [0.0, *(_break_cost(*pair) for pair in pairwise(words)), 0.0]
    costs = [0.0] + [math.inf] * count
    firsts = [0] * (count + 1)
    for first in range(count):
        start = words[first].start
        lines, line_width, width = 1, -gaps[first], -gaps[first]
        for at in range(first, count):
            width += gaps[at] + widths[at]
            line_width += gaps[at] + widths[at]
            if at > first:
                if line_width > LINE_WIDTH:
                    lines, line_width = lines + 1, widths[at]
                pause = words[at].start - words[at - 1].end
                if lines > 2 or words[at].end - start > MAX_SECONDS or pause > _LONG_PAUSE:
                    break
            room = words[at + 1].start - start if at + 1 < count else math.inf
            cost = costs[first] + break_costs[at + 1] + _cue_cost(width, room)
            if cost < costs[at + 1]:
                costs[at + 1], firsts[at + 1] = cost, first
    bounds = [count]
    while bounds[-1]:
        bounds.append(firsts[bounds[-1]])
    return bounds[::-1]


def _cue_cost(width: int, room: float) -> float:
    """`room` is the seconds up to the next cue. The first term favours cues of even lengths."""
    cost = 2 * (1 - width / (2 * LINE_WIDTH)) ** 2 + _PER_SECOND_TOO_FAST * max(0.0, width / READING_SPEED - room)
    return cost + _TOO_SHORT * (2 - room / MIN_SECONDS) if room < MIN_SECONDS else cost


def _break_cost(word: TimedWord, following: TimedWord) -> float:
    text = word.text.rstrip(_CLOSERS)
    if unicodedata.category(following.text[0]) in ("Po", "Pe", "Pf") and not any(map(str.isalnum, following.text)):
        return _BEFORE_MARK
    if text in _ABBREVIATIONS:
        cost = _AFTER_SHORT_WORD
    elif text.endswith(_STOPS):
        cost = _AFTER_CLAUSE if following.text[0].islower() else _AFTER_SENTENCE
    elif text.endswith(_COMMAS):
        cost = _AFTER_CLAUSE
    else:
        cost = _AFTER_SHORT_WORD if len(text) <= 3 else _IN_PHRASE
    return cost + _PER_SECOND_OF_PAUSE * min(1.0, max(0.0, following.start - word.end))


def _lines(words: Sequence[TimedWord]) -> list[str]:
    """One line if that fits. Else two of about one length, parted where a cue might be."""
    texts = [word.text for word in words]
    if _width(whole := joined(texts)) <= LINE_WIDTH or len(texts) == 1:
        return [whole]

    def cost(at: int) -> tuple[int, float]:
        upper, lower = _width(joined(texts[:at])), _width(joined(texts[at:]))
        excess = max(0, upper - LINE_WIDTH) + max(0, lower - LINE_WIDTH)
        return excess, abs(upper - lower) / 6 + _break_cost(words[at - 1], words[at])

    best = min(range(1, len(texts)), key=cost)
    return [joined(texts[:best]), joined(texts[best:])]


def _reading_seconds(width: int) -> float:
    return min(MAX_SECONDS, max(MIN_SECONDS, width / READING_SPEED))


def _gap(text: str, following: str) -> str:
    ends = text[-1], following[0]
    return "" if all(is_unspaced(end) or (_width(end) == 2 and not end.isalpha()) for end in ends) else " "


def _width(text: str) -> int:
    return len(text) if text.isascii() else sum(1 + (unicodedata.east_asian_width(one) in "WF") for one in text)
