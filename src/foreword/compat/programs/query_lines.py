"""The lines that KenLM's `query` prints: `word=id length log10_prob` for each word, and a sentence's total."""

from typing import NamedTuple

import numpy as np

from foreword.jit.instructions import single
from foreword.jit.kernels import inline, kernel
from foreword.ngram.io.text_fields import MINUS, POINT, SPACE, TAB, write_digits, write_integer
from foreword.runtime.arrays import Bytes, Floats, Ints
from foreword.text.wordtable import NEWLINE, UNK, is_space, padded, token_end

_END, _TOTAL, _OOV = (np.frombuffer(label, np.uint8) for label in (b"</s>", b"Total: ", b" OOV: "))
_EQUALS = ord("=")
_MOST_DECIMALS = 15
_LARGEST = 1e15
_ROW_BYTES = 80  # all of a word's entry but its spelling, or a total with its labels


class Scored(NamedTuple):
    """The id, the score and the matched n-gram length of each word in a block of lines."""

    ids: Ints
    log10_probs: Floats
    lengths: Ints  # of the n-grams that matched
    bounds: Ints  # where each line starts, and where the last ends


@inline
def _write(out: Bytes, at: int, text: Bytes, begin: int, end: int) -> int:
    """Copy `text[begin:end]` into `out` at `at`, and return the position after it."""
    for index in range(begin, end):
        out[at + index - begin] = text[index]
    return at + end - begin


@inline
def _write_shortest(out: Bytes, at: int, value: float) -> int:
    """Write `value` with the fewest decimals that tell it from other 32-bit floats. Returns the position after it."""
    size = single(abs(value) if abs(value) < _LARGEST else _LARGEST)
    decimals = 0
    scale = 1
    while decimals < _MOST_DECIMALS and single(np.rint(size * np.float64(scale)) / scale) != size:
        decimals += 1
        scale *= 10
    scaled = int(np.rint(size * np.float64(scale)))
    out[at] = MINUS
    at = write_integer(out, at + (value < 0), scaled // scale)
    out[at] = POINT
    return write_digits(out, at + (decimals > 0), scaled % scale, decimals)


@kernel
def _write_lines(text: Bytes, scored: Scored, words: bool, totals: bool, out: Bytes) -> int:
    """Write into `out` each word's entry if `words`, and each line's total if `totals`. Returns the bytes written."""
    at = place = 0
    for line in range(len(scored.bounds) - 1):
        total = single(0)  # KenLM adds in 32 bits
        unknown = 0
        for word in range(scored.bounds[line], scored.bounds[line + 1]):
            total += scored.log10_probs[word]
            unknown += scored.ids[word] == UNK
            if not words:
                continue
            while text[place] != NEWLINE and is_space(text[place]):
                place += 1
            begin = place
            place = token_end(text, place)
            at = _write(out, at, text, begin, place) if place > begin else _write(out, at, _END, 0, len(_END))
            out[at] = _EQUALS
            at = write_integer(out, at + 1, scored.ids[word])
            out[at] = SPACE
            at = write_integer(out, at + 1, scored.lengths[word])
            out[at] = SPACE
            at = _write_shortest(out, at + 1, scored.log10_probs[word])
            out[at] = TAB
            at += 1
        while text[place] != NEWLINE:
            place += 1
        place += 1
        if totals:
            at = _write_shortest(out, _write(out, at, _TOTAL, 0, len(_TOTAL)), total)
            at = write_integer(out, _write(out, at, _OOV, 0, len(_OOV)), unknown)
            out[at] = NEWLINE
            at += 1
    return at


def lines_of(block: bytes, scored: Scored, *, words: bool, totals: bool) -> str:
    """The text that `query` prints for the lines in `block`.

    `scored` has an entry for each word of `block`, and may have one more for each line's `</s>`.
    """
    entries = len(scored.ids) if words else 0
    out = np.empty(len(block) + _ROW_BYTES * (entries + len(scored.bounds)), np.uint8)
    return str(out[: _write_lines(padded(block), scored, words, totals, out)].data, "utf-8")
