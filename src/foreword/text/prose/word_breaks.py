"""Where words end in raw prose.

The rules follow UAX 29. They differ in that a hyphen joins words, an underscore only does so between them, and times,
URLs, mail addresses, hashtags and `<unk>` stay whole. Thai, Lao, Khmer and Burmese would need a dictionary, so their
token is a consonant with its vowel signs. tests/text/prose_twins.py has the rules as regular expressions.
"""

import numpy as np

from foreword.jit.instructions import unsigned
from foreword.jit.kernels import inline, kernel
from foreword.runtime.arrays import Ids
from foreword.text.code_points import from_codes
from foreword.text.prose.addresses import address_end
from foreword.text.prose.properties import (
    APOSTROPHE,
    CONNECTOR,
    DIGIT,
    EXTEND,
    HEBREW,
    HYPHEN,
    INVISIBLE,
    JOINER,
    KATAKANA,
    LEADS,
    LETTER,
    MARGIN,
    MID_DIGIT,
    MID_LETTER,
    PICTOGRAPH,
    REGIONAL,
    SPACE,
    UNCASED,
    UNSPACED,
    Prose,
    has,
    prose_of,
    skip,
)

_NEWLINE, _SPACE, _DOUBLE_QUOTE, _APOSTROPHE, _HYPHEN, _DOT, _HASH, _AT = map(ord, "\n \"'-.#@")
_ZERO_WIDTH_JOINER = 0x200D
_UNKNOWN = tuple(map(ord, "<unk>"))
_ALPHANUMERIC = LETTER | DIGIT


@kernel
def _drop_invisible(text: Prose, out: Ids) -> int:
    """Copy the text without its invisible characters, but for joiners that shape a word or an emoji."""
    written = 0
    for at in range(len(text.codes)):
        if has(text, at, INVISIBLE | JOINER):
            if has(text, at, INVISIBLE):
                continue
            before = text.table[out[written - 1]]
            if not (before & (EXTEND | PICTOGRAPH) or (before & UNCASED and has(text, at + 1, LETTER))):
                continue
        out[unsigned(written)] = text.codes[unsigned(at)]
        written += 1
    return written


@inline
def _joins(text: Prose, at: int) -> bool:
    """Whether the mark at `at`, which follows a letter or a digit, is inside a word."""
    if not has(text, at + 1, _ALPHANUMERIC):
        return False
    before = at - 1
    while not has(text, before, _ALPHANUMERIC):
        before -= 1
    both = text.table[text.codes[before]] & text.table[text.codes[at + 1]]
    return (
        has(text, at, APOSTROPHE | HYPHEN | CONNECTOR)
        or (both & LETTER != 0 and has(text, at, MID_LETTER))
        or (both & DIGIT != 0 and has(text, at, MID_DIGIT))
        or (both & HEBREW != 0 and text.codes[at] == _DOUBLE_QUOTE)
    )


@inline
def _word_end(text: Prose, at: int) -> int:
    while True:
        while has(text, at, _ALPHANUMERIC | EXTEND):
            at += 1
        if has(text, at, SPACE) or not _joins(text, at):
            return at
        at += 1


@inline
def _is_unknown(text: Prose, at: int) -> bool:
    same = True
    for offset in range(len(_UNKNOWN)):
        same &= text.codes[at + offset] == _UNKNOWN[offset]
    return same


@inline
def _cluster_end(text: Prose, at: int) -> int:
    """The end of one character with all that belongs to it: its marks, the rest of an emoji, a stacked consonant."""
    at += 1 + (has(text, at, REGIONAL) and has(text, at + 1, REGIONAL))
    while (
        has(text, at, EXTEND)
        or (has(text, at, PICTOGRAPH) and text.codes[at - 1] == _ZERO_WIDTH_JOINER)
        or (has(text, at, UNSPACED) and has(text, at - 1, LEADS))
    ):
        at += 1
    return at


@inline
def _other_end(text: Prose, at: int) -> int:
    """The end of a token that does not start with a letter or a digit."""
    code = text.codes[at]
    if (code == _HYPHEN) | (code == _DOT):
        while text.codes[at] == code:
            at += 1
        return at
    if has(text, at, KATAKANA):
        return skip(text, at, KATAKANA | EXTEND)
    tag = _ALPHANUMERIC | UNSPACED
    if ((code == _HASH) | (code == _AT)) and has(text, at + 1, tag) and not has(text, at - 1, tag):
        return skip(text, at + 1, tag | EXTEND | CONNECTOR)
    return at + len(_UNKNOWN) if _is_unknown(text, at) else _cluster_end(text, at)


@kernel
def _write_tokens(text: Prose, out: Ids) -> int:
    """Write each line as its tokens with a space between them, and return the length of them all."""
    written = line_start = 0
    at = MARGIN
    while at < len(text.codes) - MARGIN:
        if has(text, at, SPACE):
            if text.codes[unsigned(at)] == _NEWLINE:
                out[written] = _NEWLINE
                written += 1
                line_start = written
            at += 1
            continue
        out[unsigned(written)] = _SPACE
        written += written > line_start
        is_word = has(text, at, _ALPHANUMERIC)
        end = _word_end(text, at) if is_word else _other_end(text, at)
        if is_word and not has(text, end, SPACE):
            end = address_end(text, at, end)
        for place in range(at, end):
            out[unsigned(written)] = text.codes[unsigned(place)]
            if has(text, place, APOSTROPHE | HYPHEN) and is_word:  # a word has one spelling
                out[written] = _HYPHEN if has(text, place, HYPHEN) else _APOSTROPHE
            written += 1
        at = end
    return written


def split_words(lines: str) -> str:
    """Each line as its words and punctuation marks, with a space between them."""
    text = prose_of(lines)
    if not lines.isascii():
        visible = np.empty_like(text.codes)
        visible = visible[: _drop_invisible(text, visible)]
        visible.flags.writeable = False  # as the codes are, so that one compiled kernel serves both
        text = text._replace(codes=visible)
    out = np.empty(2 * len(text.codes), np.uint32)
    return from_codes(out[: _write_tokens(text, out)])
