"""Where sentences start in raw prose.

The rules follow UAX 29: a sentence ends after its stops and the quotation marks that close it. They differ in that a
line end is only a space, an empty line always ends a sentence, and none starts with a small letter or ends with an
abbreviation. tests/text/prose_twins.py has them as regular expressions.
"""

from collections.abc import Iterable, Iterator, Sequence

import numpy as np

from foreword.jit.instructions import choose, unsigned
from foreword.jit.kernels import inline, kernel
from foreword.runtime.arrays import Ids, Ints
from foreword.text.code_points import from_codes
from foreword.text.prose.properties import (
    APOSTROPHE,
    CLOSING,
    COMMA,
    DIGIT,
    EXTEND,
    INVISIBLE,
    LETTER,
    LOWER,
    MARGIN,
    OPENING,
    PERIOD,
    PICTOGRAPH,
    QUOTE,
    SPACE,
    STOP,
    UNCASED,
    UNSPACED,
    UPPER,
    Prose,
    has,
    prose_of,
    skip,
)

ABBREVIATIONS = (
    "Mr Mrs Ms Messrs Dr Prof St Sr Jr Mt Rev Hon Capt Col Gen Lt Sgt Gov Sen Rep vs v cf e.g i.e approx "
    "Mme Mlle MM Sra Srta Dra Hr Fr Nr bzw ca vgl sog z"
)
BEFORE_ORDINALS = "am im vom zum zur beim der die das den dem des Am Im Vom Der Die Das"  # German writes "am 3. Mai"
LONGEST_UNLISTED_ABBREVIATION = 4  # before a number, as in "Sept. 11" or "pp. 12"

_NEWLINE = ord("\n")
_PARAGRAPH_SEPARATOR = 0x2029
_DOT = ord(".")
_CAPITAL_I = ord("I")
_BLANK = SPACE | INVISIBLE
_CHUNK = 1 << 20
_TAIL = 1 << 12


def _keys(words: str) -> Ints:
    return np.array([int.from_bytes(word.encode(), "big") for word in words.split()])


_ABBREVIATION_KEYS = _keys(ABBREVIATIONS)
_ORDINAL_KEYS = _keys(BEFORE_ORDINALS)


@inline
def _is_listed(text: Prose, begin: int, end: int, keys: Ints) -> bool:
    """Whether `text[begin:end]` is one of the short ASCII words whose bytes are the `keys`."""
    if end - begin > 7:
        return False
    key = 0
    for at in range(begin, end):
        key = key << 8 | min(text.codes[at], 255)
    found = False
    for listed in keys:
        found |= listed == key
    return found


@inline
def _word_start(text: Prose, first: int, end: int) -> int:
    """Where the word that ends at `end` starts, with any dots and apostrophes inside it; not before `first`."""
    at = end
    while at > first:
        inner = text.codes[at - 1] == _DOT or has(text, at - 1, APOSTROPHE)
        if not (has(text, at - 1, LETTER | DIGIT | EXTEND) or (inner and at - 1 > first and has(text, at - 2, LETTER))):
            break
        at -= 1
    return at


@inline
def _abbreviates(text: Prose, first: int, dot: int, following: int) -> bool:
    """Whether the dot marks an abbreviation, an initial or an ordinal in the sentence that starts at `first`."""
    word = _word_start(text, first, dot)
    if word == dot:
        return False
    if has(text, following, DIGIT) and dot - word <= LONGEST_UNLISTED_ABBREVIATION:
        return True
    if dot - word <= 2 and has(text, word, DIGIT) and has(text, dot - 1, DIGIT):
        if word == first:  # the number of an item in a list
            return True
        return has(text, word - 1, SPACE) and _is_listed(
            text, _word_start(text, first, word - 1), word - 1, _ORDINAL_KEYS
        )
    alone = word == dot - 1 or text.codes[dot - 2] == _DOT
    if alone and has(text, dot - 1, UPPER) and text.codes[dot - 1] != _CAPITAL_I:
        return True
    return _is_listed(text, word, dot, _ABBREVIATION_KEYS)


@inline
def _starts_empty_line(text: Prose, at: int) -> bool:
    if text.codes[at] != _NEWLINE:
        return text.codes[at] == _PARAGRAPH_SEPARATOR
    at += 1
    while text.codes[at] != _NEWLINE and has(text, at, _BLANK):
        at += 1
    return text.codes[at] == _NEWLINE


@inline
def _skip_in_paragraph(text: Prose, at: int, properties: int) -> int:
    while has(text, at, properties) and not _starts_empty_line(text, at):
        at += 1
    return at


@inline
def _after_closers(text: Prose, stops_end: int) -> int:
    """The end of the quotation marks, brackets and emoji that belong to the sentence before them."""
    end = skip(text, stops_end, QUOTE | EXTEND | INVISIBLE)
    if not has(text, end, SPACE):  # with no space to show it, an opening mark starts the next sentence
        at = stops_end
        while at < end and not has(text, at, OPENING):
            at += 1
        return at
    while True:  # French puts a space before its closing mark
        spaced = _skip_in_paragraph(text, end, _BLANK)
        after = skip(text, spaced, CLOSING | PICTOGRAPH | EXTEND)
        if after == spaced or not has(text, after, SPACE):
            return end
        end = after


@inline
def _first_significant(text: Prose, at: int) -> int:
    """The next letter, digit, stop or comma; or the end of the paragraph."""
    while not (has(text, at, UPPER | LOWER | UNCASED | DIGIT | STOP | PERIOD | COMMA) or _starts_empty_line(text, at)):
        at += 1
    return at


@inline
def _ends_sentence(text: Prose, first: int, stops: int, stops_end: int, end: int) -> bool:
    """Whether the sentence from `first` ends at `end`, after the stops `text[stops:stops_end]` and their closers."""
    following = _first_significant(text, end)
    if not has(text, following, UPPER | UNCASED | DIGIT):
        return False
    last = text.codes[stops_end - 1]
    if has(text, stops_end - 1, STOP):
        return has(text, end, SPACE) or last > 127 or has(text, following, UNSPACED)
    if not has(text, end, SPACE):
        return last == 0xFF0E and has(text, following, UNSPACED)  # the full-width dot
    return not (last == _DOT and stops_end == stops + 1 and _abbreviates(text, first, stops, following))


@kernel
def _find_starts(text: Prose, starts: Ints) -> int:
    """Write where each sentence's first character is, and return their number."""
    size = len(text.codes) - MARGIN
    count = 0
    at = skip(text, MARGIN, _BLANK)
    while at < size:
        first = at
        starts[count] = first - MARGIN
        count += 1
        while True:
            code = text.codes[unsigned(at)]
            if has(text, at, STOP | PERIOD):
                stops = at
                stops_end = skip(text, at, STOP | PERIOD)
                at = _after_closers(text, stops_end)
                if _ends_sentence(text, first, stops, stops_end, at):
                    break
            elif ((code == _NEWLINE) | (code == _PARAGRAPH_SEPARATOR)) and _starts_empty_line(text, at):
                break
            else:
                at += 1
        at = skip(text, at, _BLANK)
    return count


@kernel
def _write_lines(codes: Ids, bounds: Ints, out: Ids) -> int:
    """Copy the text between each two `bounds` as one line, and return the length of them all."""
    written = 0
    for line in range(len(bounds) - 1):
        for at in range(bounds[line], bounds[line + 1]):
            code = codes[unsigned(at)]
            out[unsigned(written)] = choose(code == _NEWLINE, 32, code)
            written += 1
        out[written] = _NEWLINE
        written += 1
    return written


def _starts(text: Prose) -> Ints:
    starts = np.empty(len(text.codes), np.int64)
    return starts[: _find_starts(text, starts)]


def _lines(text: Prose, starts: Ints) -> str:
    codes = text.codes[MARGIN:-MARGIN]
    out = np.empty(len(codes) + len(starts), np.uint32)
    return from_codes(out[: _write_lines(codes, np.append(starts, len(codes)), out)])


def sentence_starts(text: str) -> Ints:
    """The index of each sentence's first character."""
    return _starts(prose_of(text))


def sentence_lines(text: str) -> str:
    """The sentences of `text`, one a line."""
    prose = prose_of(text)
    return _lines(prose, _starts(prose))


def sentence_lines_of_each(texts: Sequence[str]) -> tuple[str, Ints]:
    """The sentences of all texts, one a line, and the line on which each text starts. A blank one gets a line too."""
    prose = prose_of("\n\n".join(texts))
    starts = _starts(prose)
    sizes = np.fromiter(map(len, texts), np.int64, len(texts)) + 2
    offsets = np.cumsum(sizes) - sizes
    firsts = starts.searchsorted(offsets)
    blank = np.diff(firsts, append=len(starts)) == 0
    starts = np.insert(starts, firsts[blank], offsets[blank])
    return _lines(prose, starts), starts.searchsorted(offsets)


def whole_sentences(blocks: Iterable[str]) -> Iterator[str]:
    """The same text, in blocks that end where a sentence does."""
    unfinished: list[str] = []
    for piece in (block[at : at + _CHUNK] for block in blocks for at in range(0, len(block), _CHUNK)):
        if cut := _late_start(piece, max(0, len(piece) - _TAIL)) or _late_start(piece, 0):
            yield "".join([*unfinished, piece[:cut]])
            unfinished.clear()
        unfinished.append(piece[cut:])
    yield "".join(unfinished)


def _late_start(piece: str, begin: int) -> int:
    """A late place after `begin` where a sentence surely starts, or 0. The first two and the last lack context."""
    starts = _starts(prose_of(piece[begin:]))
    return begin + int(starts[-2]) if len(starts) > 3 else 0
