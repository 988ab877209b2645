"""Detect from a sample whether a text is tokenized, and whether its lines are hard-wrapped.

Both tests say yes only to plain cases, so that phones, name lists, transcripts and source code are read as they stand.
This is a module of its own, and not of `prose`, since tokenized text should not wait for that package's tables.
"""

import re
import unicodedata
from collections.abc import Sequence
from itertools import pairwise

_STOPS = tuple(".!?…。！？।؟۔։።")
_COMMAS = tuple(",;،，、；")  # a colon marks a long vowel among phones
_CLOSERS = "\"'”’“»«)]」』）*_"
_NEVER_SPACED = (".", ",", "。", "，", "、")  # French puts a space before the other marks
_MARKS = re.escape("".join(_STOPS + _COMMAS))
_MARK_AT_END = re.compile(rf"[{_MARKS}](?<=\S.)[{re.escape(_CLOSERS)}]*(?!\S)")  # of a longer token

_HAN_AND_KANA = "\u3040-\u30ff\u3400-\u9fff\uf900-\ufaff\U00020000-\U0003ffff"
_SOUTH_EAST_ASIAN = "\u0e00-\u0eff\u1000-\u109f\u1780-\u17ff"  # Thai, Lao, Burmese and Khmer
# These two are slow to compile, and ASCII text needs neither.
_LONGER_THAN_A_WORD = rf"[{_HAN_AND_KANA}]{{5,}}|[{_SOUTH_EAST_ASIAN}]{{15,}}"
_UNSPACED = rf"[{_HAN_AND_KANA}]"

_CODE = re.compile(r"[={}]|\w[(\[]")
_SUBWORD_MARK = re.compile(r"\w@@ | ▁\w")  # subword-nmt and SentencePiece may leave punctuation in a word's piece
_SPEAKER = re.compile(r"\S+:\s|[\[<]")

_MIN_ATTACHED = 0.015  # of the tokens. Prose has a tenth, and the Penn Treebank's abbreviations a thousandth
_MIN_MARKED = 0.01  # of the tokens
_MIN_UNSEGMENTED = 0.25  # of the characters
_USUAL_WIDTHS = range(30, 201)
_FULL = 0.9  # of the width
_LONGEST_WORD = 20
_LONGEST_ABBREVIATION = 4
_MAX_LINES_PER_SENTENCE = 12
_LONGEST_PARAGRAPH = 4000  # characters, on average


def is_untokenized(passages: Sequence[str]) -> bool:
    """Whether punctuation is attached to the words, or no spaces divide them. Text that is cut into subwords is not."""
    text = "\n".join(passages)
    tokens = text.split()
    if len(_SUBWORD_MARK.findall(text)) > _MIN_MARKED * len(tokens):
        return False
    if not text.isascii():
        unsegmented = sum(map(len, re.findall(_LONGER_THAN_A_WORD, text)))
        if unsegmented > _MIN_UNSEGMENTED * sum(map(len, tokens)):
            return True
    attached = sum(_ends_a_word(text, mark.start()) for mark in _MARK_AT_END.finditer(text))
    if attached <= _MIN_ATTACHED * len(tokens):
        return False
    detached = sum(map(tokens.count, _NEVER_SPACED))
    return attached > detached and attached > len(_CODE.findall(text))


def _ends_a_word(text: str, mark: int) -> bool:
    """Whether the mark at `text[mark]` follows a word, and is not the dot of an abbreviation or an initial."""
    before = text[max(0, mark - _LONGEST_WORD) : mark + 1].split()[-1]
    word = before.rstrip("".join(_STOPS) + _CLOSERS) if text[mark] in _STOPS else before[:-1].rstrip(_CLOSERS)
    if len(word) < 2 or not all(unicodedata.category(character)[0] in "LM" for character in word[-2:]):
        return False
    if text[mark] != ".":
        return True
    may_be_abbreviation = len(word) <= _LONGEST_ABBREVIATION
    following = text[mark + 1 : mark + 3]
    if following.startswith(" ") and following.strip():  # within a line, `Mr.`, `Calif.` and `inc.` are common
        return not (may_be_abbreviation or word.istitle())
    return not (may_be_abbreviation and word.istitle())  # in a list of names, lines end in `Jr.` or `Ltd.`


def has_broken_sentences(passages: Sequence[str]) -> bool:
    """Whether the lines of prose are plainly not its sentences: they are wrapped, or hold whole chapters."""
    _, lines, stops = _lines_and_stops(passages)
    if sum(map(len, passages)) > _LONGEST_PARAGRAPH * lines:
        return stops > _MAX_LINES_PER_SENTENCE * lines
    return is_wrapped(passages)


def _lines_and_stops(passages: Sequence[str]) -> tuple[list[list[str]], int, int]:
    """Each passage's lines, the number of all that are not empty, and that of the stops."""
    pages = [[line.rstrip() for line in passage.splitlines()] for passage in passages]
    lines = sum(bool(line) for page in pages for line in page)
    return pages, lines, sum(passage.count(stop) for passage in passages for stop in _STOPS)


def is_wrapped(passages: Sequence[str]) -> bool:
    """Whether it is plainly prose whose lines are hard-wrapped."""
    pages, lines, stops = _lines_and_stops(passages)
    if stops * _MAX_LINES_PER_SENTENCE < lines:
        return False
    wrapped = [line for page in pages for line in _wrapped_lines(page)]
    uncapitalised = sum(line[0].isalpha() and not line[0].isupper() for line in wrapped)  # verse and titles have none
    return len(wrapped) > max(1, lines / 3) and uncapitalised > len(wrapped) / 3


def _wrapped_lines(lines: Sequence[str]) -> list[str]:
    """The lines whose first word had no room on the line before, which ends in no stop."""
    lengths = sorted(filter(None, map(len, lines)))
    width = lengths[len(lengths) * 9 // 10] if lengths else 0  # a few may be longer, as with an address
    if width not in _USUAL_WIDTHS:
        return []
    wrapped = []
    for line, following in pairwise(lines):
        following = following.lstrip()
        if not following or _SPEAKER.match(following) or line.rstrip(_CLOSERS).endswith(_STOPS):
            continue
        unspaced = not following.isascii() and re.match(_UNSPACED, following)
        word = 1 if unspaced else min(len(following.split(maxsplit=1)[0]), _LONGEST_WORD)
        if _FULL * width <= len(line) + 1 + word and _FULL * len(line) <= width:
            wrapped.append(following)
    return wrapped
