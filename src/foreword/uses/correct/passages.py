"""Cut a text into passages, and those into chunks. This module alone says what is code, and what is a plain word."""

import re
from collections.abc import Iterator
from enum import IntEnum
from itertools import accumulate
from typing import NamedTuple

import regex

from foreword.text.prose.sentence_breaks import ABBREVIATIONS
from foreword.uses.unspaced import is_unspaced

FENCE = "```"
WINDOW = 1000  # chunks, so that the lattice of a long line stays small

_MARGIN = 32
_LINE = re.compile(r"[^\r\n]+")
_FENCE = re.compile(r"\s*(?:```[^`]*$|~~~)")
_CODE_LINE = re.compile(
    r"""(?:\ {4}|\t)\s*+[a-z_#/<{}$@]  # indented, and no sentence
    | \s*+(?:\$\ |>>>\ |<!--|[{}]|[\w.\[\]]++\ ?[-+*:]?=)  # a prompt, a comment, a brace or an assignment
    | \s*+(?:from\ [\w.]++\ )?import\ [\w.]++(?:\ as\ \w++|,\ \w++)*+\s*+$
    | [a-z][\w.-]*+(?:\ [^\s,]++){0,3}\ --?[a-z][^,]*+(?<![.?!])$  # a command with a flag
    | [a-z_][\w.]*+\(.*\)\s*+$  # a call
    | .*(?:\{|\w\([^()]*+\)[;:])\s*+$""",
    re.VERBOSE,
)
_UNIT = r" (?:[mµμn]?s|[kcmµμn]?m|[kmµμ]?g|ml|[kKMGT]i?B|[kMG]?Hz|[kMG]Wh?)(?![\w'’-])"  # with the space before it
_CODE = r"``[^\n]{1,500}?``|`[^`\n]{1,500}+`|</?[A-Za-z][^<>\n]{0,500}+>"
_CHUNK = re.compile(rf"((?:{_CODE}|\d{_UNIT}|[^\s—])++—*+|—++)")
_LEAD = "\"'“‘„‚«»‹([¿¡*\ufeff"
_TRAIL = "\"'”’“‘»«›)].,;:!?…*—"
_WORD = regex.compile(r"\p{L}[\p{L}\p{M}]*+(?:['’-]\p{L}[\p{L}\p{M}]*+)*+")
_NUMBER = re.compile(rf"[$€£]?\d[\d.,:]*+(?:%|[a-z]{{1,2}}|{_UNIT})?")
_ROMAN_NUMERAL = re.compile(r"(?=..)X{0,3}(?:IX|IV|V?I{0,3})")
_ABBREVIATIONS = frozenset(ABBREVIATIONS.lower().split())
_INITIALS = re.compile(r"[A-HJ-Z]|[^\W\d](?:\.[^\W\d])+")
_MARK = re.compile(r"[,.;!?](?:\s|$)")
_INNER_MARK = re.compile(r"[,.;!?]\s++\S")
_FORCED_CAPITALS = re.compile(r"^\W*+\w|\bI\b")  # a phone's keyboard makes these by itself
_ENDS_SENTENCE = re.compile(r"[.!?…:][\"'”’»)\]]*$")
_WRAPPED_WIDTHS = range(40, 201)


class Letters(IntEnum):
    MIXED = 0
    LOWER = 1
    UPPER = 2


class Style(NamedTuple):
    """How a passage was typed. Where a writer uses capitals, marks or accents, their absence means something."""

    letters: Letters
    has_marks: bool
    has_accents: bool

    @classmethod
    def of(cls, text: str) -> "Style":
        if text.isupper():
            letters = Letters.UPPER
        else:
            rest = text if _ENDS_SENTENCE.search(text[-8:]) else _FORCED_CAPITALS.sub("", text)
            letters = Letters.LOWER if rest == rest.lower() else Letters.MIXED
        has_accents = not text.isascii() and any(letter.isalpha() and not letter.isascii() for letter in set(text))
        return cls(letters, bool(_INNER_MARK.search(text)), has_accents)


class Chunk(NamedTuple):
    """A run of text without spaces: any opening marks, a word or something else, and any closing marks."""

    lead: str
    body: str
    trail: str

    @classmethod
    def of(cls, text: str) -> "Chunk":
        head = text.rstrip(_TRAIL)
        body = head.lstrip(_LEAD)
        return cls(head[: len(head) - len(body)], body, text[len(head) :])

    @property
    def is_word(self) -> bool:
        """Whether it has only letters, and their case is as any word's may be: so not `iPhone` or `camelCase`."""
        body = self.body
        if not (body.isascii() and body.isalpha()) and (not _WORD.fullmatch(body) or any(map(is_unspaced, body))):
            return False
        return body[1:] == body[1:].lower() or (body.isupper() and not _ROMAN_NUMERAL.fullmatch(body))

    @property
    def is_number(self) -> bool:
        return bool(_NUMBER.fullmatch(self.body))

    @property
    def abbreviates(self) -> bool:
        """Whether a full stop after it is its own, as in `Dr.`, `J.` or `e.g.`"""
        return self.trail == "." and (self.body.lower() in _ABBREVIATIONS or bool(_INITIALS.fullmatch(self.body)))

    @property
    def follows_mark(self) -> bool:
        """Whether a mark may come before it, which is not so if it is a mark or a sign itself."""
        return any(map(str.isalnum, self.body))

    @property
    def takes_mark(self) -> bool:
        """Whether a mark may follow it. After an address or code, one might be taken for a part of that."""
        return self.is_number or bool(_WORD.fullmatch(self.body) and not is_unspaced(self.body[-1]))


class Window(NamedTuple):
    """What one search takes: a passage, or a part of a long one with some context on each side."""

    text: int  # the index of the text that it is from
    offset: int  # in that text
    parts: list[str]  # white space and chunks by turns. Quoted code, a tag and a number's unit are part of a chunk
    style: Style
    own: range  # the chunks that are not just context
    is_heading: bool
    apostrophe: str  # as its text writes one

    @property
    def chunks(self) -> list[str]:
        return self.parts[1::2]

    def starts(self) -> list[int]:
        """Where each chunk starts in the text."""
        return list(accumulate(map(len, self.parts), initial=self.offset))[1::2]


def windows_of(text: str, index: int) -> Iterator[Window]:
    for offset, end in _passages(text):
        passage = text[offset:end]
        parts = _CHUNK.split(passage)
        style = Style.of(passage)
        apostrophe = "’" if "’" in passage else "'"
        for first in range(0, len(parts) // 2, WINDOW):
            begin = max(0, first - _MARGIN)
            own_parts = parts[2 * begin : 2 * (first + WINDOW + _MARGIN)]
            own = range(first - begin, min(first - begin + WINDOW, len(own_parts) // 2))
            yield Window(index, offset, own_parts, style, own, passage.startswith("#"), apostrophe)
            if len(own) == WINDOW:
                offset += sum(map(len, own_parts[: 2 * (own.stop - _MARGIN)]))


def ends_in_fence(text: str) -> bool:
    """Whether a block of code is still open at the end of the text."""
    return (FENCE in text or "~~~" in text) and sum(bool(_FENCE.match(line)) for line in _LINE.findall(text)) % 2 == 1


def _passages(text: str) -> Iterator[tuple[int, int]]:
    """Where each starts and ends. A passage is a line, or the lines over which a sentence is wrapped; code is none."""
    in_fence = False
    start = end = 0
    above = ""
    for found in _LINE.finditer(text):
        line = found[0]
        is_fence = bool(_FENCE.match(line))
        in_fence ^= is_fence
        if in_fence or is_fence or line.isspace() or _CODE_LINE.match(line):
            continue
        is_next = text[end : found.start()] in ("\n", "\r\n", "\r") if found.start() - end < 3 else False
        if not (is_next and _is_wrapped(above.rstrip(), line.lstrip(), end - start > len(above))):
            if above:
                yield start, end
            start = found.start()
        end = found.end()
        above = line
    if above:
        yield start, end


def _is_wrapped(above: str, line: str, was_wrapped: bool) -> bool:
    """Whether a line goes on with the sentence above it. Lines with no marks are utterances."""
    if len(above) not in _WRAPPED_WIDTHS or _ENDS_SENTENCE.search(above[-8:]):
        return False
    return was_wrapped or (line[0].islower() and bool(_MARK.search(above) or _MARK.search(line)))
