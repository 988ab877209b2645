"""The Unicode properties that the rules of prose ask about, as a table of bits for each code point.

A character is looked up when a text first holds it, since filling the whole table would take seconds.
"""

from functools import cache
from typing import NamedTuple

import numpy as np
import regex

from foreword.jit.instructions import unsigned
from foreword.jit.kernels import inline, kernel
from foreword.runtime.arrays import Ids
from foreword.text.code_points import CODE_POINTS, to_codes

CLASSES: dict[int, str] = {}
"""For each bit, the inside of a character class. WB is the property Word_Break, and SB Sentence_Break."""


def _bit(characters: str) -> int:
    bit = 1 << len(CLASSES)
    CLASSES[bit] = characters
    return bit


_LOOKED_UP = _bit(r"\p{Any}")
SPACE = _bit(r"\p{White_Space}\p{Cc}\u200b")
_JOINERS = r"\p{Join_Control}\p{Variation_Selector}\U000e0020-\U000e007f"
JOINER = _bit(_JOINERS)  # invisible, but part of some scripts' words and of emoji
INVISIBLE = _bit(rf"\p{{Default_Ignorable_Code_Point}}--[\u200b{_JOINERS}]")
_LEADING_VOWELS = r"\p{Logical_Order_Exception}"
_TRAILING_VOWELS = rf"[\p{{Line_Break=SA}}&&\p{{InSC=Vowel_Dependent}}--{_LEADING_VOWELS}]"
EXTEND = _bit(rf"\p{{WB=Extend}}\p{{WB=ZWJ}}\p{{WB=Format}}{_TRAILING_VOWELS}")  # belongs to the character before
LEADS = _bit(rf"{_LEADING_VOWELS}\p{{InSC=Invisible_Stacker}}")  # belongs to the letter after
UNSPACED = _bit(r"\p{Han}\p{Hiragana}\p{WB=Katakana}\p{Line_Break=SA}")  # SA is Thai, Lao, Khmer and Burmese

LETTER = _bit(r"\p{WB=ALetter}\p{WB=Hebrew_Letter}--\u02bc")
HEBREW = _bit(r"\p{WB=Hebrew_Letter}")
KATAKANA = _bit(r"\p{WB=Katakana}")
DIGIT = _bit(r"\p{WB=Numeric}")
MID_LETTER = _bit(r"\p{WB=MidLetter}\p{WB=MidNumLet}")
MID_DIGIT = _bit(r"\p{WB=MidNum}\p{WB=MidNumLet}:")
APOSTROPHE = _bit(r"'‘’\u02bc´＇")
HYPHEN = _bit(r"\-\u2010\u2011\u05be")
CONNECTOR = _bit(r"\p{Pc}")
PICTOGRAPH = _bit(r"\p{Extended_Pictographic}")
REGIONAL = _bit(r"\p{WB=Regional_Indicator}")  # two make a flag

STOP = _bit(r"\p{SB=STerm}")
PERIOD = _bit(r"\p{SB=ATerm}…")  # a stop that may also mark an abbreviation or a pause
QUOTE = _bit(r"\p{SB=Close}_*")  # quotation marks, brackets, and marks of emphasis
OPENING = _bit(r"\p{Ps}\p{Pi}")
CLOSING = _bit(r"\p{Pe}\p{Pf}")
COMMA = _bit(r"\p{SB=SContinue};--\p{Dash}")
UPPER = _bit(r"\p{SB=Upper}")
LOWER = _bit(r"\p{SB=Lower}")
UNCASED = _bit(r"\p{SB=OLetter}")

MARGIN = 8  # line ends that are put before and after a text, so that a kernel may look past its ends

_TABLE = np.zeros(CODE_POINTS, np.uint32)


class Prose(NamedTuple):
    codes: Ids  # the text's code points, between two margins
    table: Ids


@inline
def has(text: Prose, at: int, properties: int) -> bool:
    """Whether the character at `at` has any of these properties."""
    return text.table[text.codes[unsigned(at)]] & properties != 0


@inline
def skip(text: Prose, at: int, properties: int) -> int:
    """The first place from `at` on whose character has none of these properties, or the end of the text."""
    while has(text, at, properties) and at < len(text.codes) - MARGIN:
        at += 1
    return at


@kernel
def _all_looked_up(text: Prose) -> bool:
    shared = _LOOKED_UP
    for code in text.codes:
        shared &= text.table[code]
    return shared != 0


@cache
def _pattern(bit: int) -> regex.Pattern[str]:
    return regex.compile(f"[{CLASSES[bit]}]", regex.VERSION1)


@cache
def properties_of(character: str) -> int:
    return sum(bit for bit in CLASSES if _pattern(bit).match(character))


def prose_of(text: str) -> Prose:
    """`text` in the form that the kernels read."""
    margin = "\n" * MARGIN
    prose = Prose(to_codes("".join([margin, text, margin])), _TABLE)
    if not _all_looked_up(prose):
        new = np.flatnonzero(np.bincount(prose.codes[_TABLE.take(prose.codes) == 0]))
        _TABLE[new] = [properties_of(chr(code)) for code in new.tolist()]
    return prose
