"""Steps of the kernels that write n-grams as text. Each takes the place to write at, and returns the next."""

import numpy as np

from foreword.jit.instructions import load_eight, signed, store_eight
from foreword.jit.kernels import inline
from foreword.runtime.arrays import Bytes, Ids, Ints

TAB, SPACE, ZERO, MINUS, POINT = b"\t 0-."


@inline
def write_digits(out: Bytes, at: int, value: int, digits: int) -> int:
    """Write `value` as exactly `digits` digits, with leading zeros."""
    rest = np.uint64(value)
    for place in range(digits):
        out[at + digits - 1 - place] = ZERO + signed(rest % np.uint64(10))
        rest //= np.uint64(10)
    return at + digits


@inline
def write_integer(out: Bytes, at: int, value: int) -> int:
    """Write a non-negative integer."""
    digits = 1
    while value >= 10**digits:
        digits += 1
    return write_digits(out, at, value, digits)


@inline
def write_words(out: Bytes, at: int, ngram: Ids, spellings: Bytes, offsets: Ints) -> int:
    """Write an n-gram's words with spaces between them. Up to eight bytes past the end are overwritten."""
    for word in ngram:
        begin = offsets[word]
        length = offsets[signed(word) + 1] - offsets[word]
        for done in range(0, length, 8):
            store_eight(out, at + done, load_eight(spellings, begin + done))
        at += length
        out[at - 1] = SPACE
    return at - 1
