"""Text as a person types it: the prefix of the current word, and the sentence that it is in."""

from collections.abc import Iterator

import regex

from foreword.text.prose.properties import CLASSES, UNSPACED
from foreword.text.prose.spacing import SPACELESS
from foreword.text.spelling.folding import JOINERS
from foreword.uses.unspaced import is_unspaced

MAX_WORD_LENGTH = 64  # characters

MIN_CONTEXT = 1000  # the characters that a model reads, at least
_MAX_PASSAGE = 300  # characters

_UNSPACED = f"[{CLASSES[UNSPACED]}]"
_LETTER = rf"[[\p{{L}}\p{{M}}\p{{N}}\u200c\u200d]--{_UNSPACED}]"
_JOINER = f"[{regex.escape(JOINERS)}]"
_TERMINATOR = r"[\p{SB=STerm}\p{SB=ATerm}…]"
_CLOSER = r"[\p{Pe}\p{Pf}\"'_“]"

WORD = regex.compile(rf"{_LETTER}+(?:{_JOINER}{_LETTER}+)*", regex.VERSION1)
"""A word of a script that is written with spaces."""

UNIT = regex.compile(rf"(?:{_UNSPACED}\p{{M}}*|[^\s{_UNSPACED}]+)", regex.VERSION1)
"""What stands between spaces, or one character of a script that has none."""

PART = regex.compile(rf"{_LETTER}+|\S", regex.VERSION1)
"""A run of letters, a mark, or one character of a script without spaces."""

WIDE_MARKS = "。，！？、；：（）「」『』《》"
INNER_SPACE = regex.compile(rf"(?<=[{SPACELESS}{WIDE_MARKS}]) (?=[{SPACELESS}{WIDE_MARKS}])", regex.VERSION1)
"""A space where a script has none."""

PASSAGE = regex.compile(
    rf"(?s).{{0,{_MAX_PASSAGE}}}?(?:{_TERMINATOR}{_CLOSER}{{0,3}}\s|[\n\r。！？])"
    rf"|.{{{_MAX_PASSAGE}}}(?:\S{{0,{MAX_WORD_LENGTH}}}\s|\S{{{MAX_WORD_LENGTH + 1}}})",
    regex.VERSION1,
)
"""Text up to the end of a sentence or a line, or else of some word. Later typing never changes a match."""

_WORD_PREFIX = regex.compile(rf"(?r){_LETTER}+(?:{_JOINER}{_LETTER}+)*{_JOINER}?", regex.VERSION1)
_LETTERS = regex.compile(rf"(?r){_LETTER}+", regex.VERSION1)
_CHUNK = regex.compile(r"(?r)[^ \t\n\r\f\v]+")
_SENTENCE_END = regex.compile(rf"({_TERMINATOR})(?: ?{_CLOSER}(?!\w))*(?:\s+|$|(?={_UNSPACED}))", regex.VERSION1)
_LAST_TERMINATOR = regex.compile(rf"(?r)({_TERMINATOR})(?: ?{_CLOSER})*\s*", regex.VERSION1)
_OPENING_MARK = regex.compile(r"(?r)(?<!\S)[\p{Ps}\p{Pi}\"']+")
_OPENING_QUOTE = regex.compile(r'(?r)(?<!\S)"(?!\s)')
_CLOSING_QUOTE = regex.compile(r"(?r)[\p{L}\p{N}.,;!?][\"']")


def is_word(token: str) -> bool:
    return any(map(str.isalnum, token))


def window_start(length: int, least: int) -> int:
    """Where to start reading a text, so as to read from `least` characters to half as many again.

    The start moves in steps, so that what was worked out for one key serves for most of the next.
    """
    step = least // 2
    return max(0, length - least) // step * step


def word_prefixes(text: str, with_punctuation: bool) -> Iterator[str]:
    """The ends of `text` that may be the start of a word, longest first. An empty one asks for the next word.

    `with_punctuation` is for a model whose words are whatever stands between spaces.
    """
    patterns = (_CHUNK, _WORD_PREFIX, _LETTERS) if with_punctuation else (_WORD_PREFIX, _LETTERS)
    ends = [found[0] for pattern in patterns if (found := pattern.match(text))]
    if not (text and is_unspaced(text[-1])):
        yield from (end for end in dict.fromkeys(ends) if is_word(end) and len(end) <= MAX_WORD_LENGTH)
    if not _LETTERS.match(text[-1:]) or (len(text) > 1 and is_unspaced(text[-2]) and not text[-1].isalnum()):
        yield ""


def sentence_starts(text: str) -> list[int]:
    """Each position in `text`, but for its end, where a sentence may start after a terminator."""
    return [found.end() for found in _SENTENCE_END.finditer(text) if found.end() < len(text)]


def ends_in_opening_mark(text: str) -> bool:
    return bool(_OPENING_MARK.match(text))


def from_last_opening_quote(text: str) -> str:
    """The text from the last straight quotation mark that clearly opens, or all of it if there is none."""
    return text[found.start() :] if (found := _OPENING_QUOTE.search(text)) else text


def ends_in_closing_quote(text: str) -> bool:
    """A straight quotation mark closes if it touches the word or the mark before it."""
    return bool(_CLOSING_QUOTE.match(text))


def last_terminator(text: str) -> str:
    """The terminator that ends `text`, before any closing marks and spaces; or nothing."""
    return found[1] if (found := _LAST_TERMINATOR.match(text)) else ""
