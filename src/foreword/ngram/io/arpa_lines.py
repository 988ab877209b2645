"""Parse the lines of one ARPA section: a log10 probability, the words, and perhaps a log10 back-off."""

import numpy as np

from foreword.errors import ForewordError
from foreword.jit.instructions import choose, load_eight, trailing_zeros, unsigned
from foreword.jit.kernels import inline, kernel
from foreword.ngram.edit.entries import Entries
from foreword.runtime.arrays import LOG10_ZERO, Bytes, Doubles, Ints
from foreword.text.readers.lines import Block
from foreword.text.white_space import NEWLINE, PADDING, byte_at, is_space, padded, token_end
from foreword.text.wordtable import Slots, WordTable, find_slot, first_slot, id_in, is_empty

_LINES_AT_ONCE = 32
_PLUS, _MINUS, _POINT, _ZERO, _LETTER_E = b"+-.0e"
_MINUS_INF = int.from_bytes(b"-inf", "little")
_POWERS_OF_TEN: Doubles = np.array([float(f"1e{power}") for power in range(-60, 61)])

_FINE, _BAD_PROBABILITY, _TOO_FEW_WORDS, _UNLISTED_WORD, _BAD_ENDING = range(5)
_FAULTS = {
    _BAD_PROBABILITY: "does not start with a log10 probability, such as -1.25",
    _TOO_FEW_WORDS: "has fewer than the {order} words of its section",
    _UNLISTED_WORD: "has a word that is not among the 1-grams",
    _BAD_ENDING: "has more than a probability, {order} words and a back-off weight",
}


class UnlistedWord(ForewordError):
    """An n-gram has a word that is not among the 1-grams."""


@inline
def _skip_spaces(text: Bytes, at: int) -> int:
    while is_space(byte_at(text, at)) and byte_at(text, at) != NEWLINE:
        at += 1
    return at


@inline
def _read_up_to_eight_digits(text: Bytes, at: int) -> tuple[int, int]:
    """The value and the count of the digits at `at`. With no branch, it joins pairs, then fours, then all eight."""
    eight = load_eight(text, at) ^ 0x3030303030303030  # a digit's byte is now its value
    not_digits = ((eight + 0x0606060606060606) | eight) & ~0x0F0F0F0F0F0F0F0F
    count = trailing_zeros(not_digits) >> 3
    eight = choose(count > 0, eight << (64 - 8 * count & 63), 0)
    eight = (eight * 10 + (eight >> 8)) & 0x00FF00FF00FF00FF
    eight = (eight * 100 + (eight >> 16)) & 0x0000FFFF0000FFFF
    return (eight * 10_000 + (eight >> 32)) & 0xFFFFFFFF, count


@inline
def _read_digits(text: Bytes, at: int, value: int) -> tuple[int, int, int]:
    """Append digits to `value` while it has room. Returns it, the end, and how many digits were left off."""
    dropped = 0
    while _ZERO <= byte_at(text, at) <= _ZERO + 9:
        if value < 10**17:
            value = 10 * value + byte_at(text, at) - _ZERO
        else:
            dropped += 1
        at += 1
    return value, at, dropped


@inline
def _read_number(text: Bytes, at: int, powers: Doubles) -> tuple[float, int]:
    """Parse the token at `at`. Returns its value, NaN if it is no number, and its end. -99 is the logarithm of zero."""
    negative = byte_at(text, at) == _MINUS
    if negative and (load_eight(text, at) | 0x20202000) & 0xFFFFFFFF == _MINUS_INF:
        return -np.inf, token_end(text, at)
    begin = at + (negative | (byte_at(text, at) == _PLUS))
    mantissa, at, exponent = _read_digits(text, begin, 0)
    digits = at - begin
    if byte_at(text, at) == _POINT:
        decimals, count = _read_up_to_eight_digits(text, at + 1) if mantissa < 10**7 else (0, 0)
        mantissa, end, dropped = _read_digits(text, at + 1 + count, int(mantissa * powers[60 + count]) + decimals)
        exponent -= end - at - 1 - dropped
        digits += end - at - 1
        at = end
    if byte_at(text, at) | 0x20 == _LETTER_E:
        begin = at + 1 + ((byte_at(text, at + 1) == _MINUS) | (byte_at(text, at + 1) == _PLUS))
        shift, end, _ = _read_digits(text, begin, 0)
        exponent += -shift if byte_at(text, at + 1) == _MINUS else shift
        digits *= end > begin  # an exponent with no digits makes the token invalid
        at = end
    value = (-mantissa if negative else mantissa) * powers[max(0, min(exponent + 60, 120))]
    if digits == 0 or not is_space(byte_at(text, at)) or value > 1e38:
        return np.nan, at
    return (-np.inf if value == LOG10_ZERO else value), at


@inline
def _split_line(
    table: Slots, text: Bytes, at: int, powers: Doubles, entries: Entries, row: int, spans: Ints
) -> tuple[int, int]:
    """Read a line's numbers, and note each word's begin, end and first slot. Returns its end and its fault."""
    entries.log10_probs[row], at = _read_number(text, at, powers)
    if np.isnan(entries.log10_probs[row]):
        return at, _BAD_PROBABILITY
    for column in range(entries.ngrams.shape[1]):
        begin = _skip_spaces(text, at)
        at = token_end(text, begin)
        if at == begin:
            return at, _TOO_FEW_WORDS
        slot = first_slot(table, text, begin, at)
        spans[column, 0], spans[column, 1], spans[column, 2] = begin, at, slot
    at = _skip_spaces(text, at)
    entries.log10_backoffs[row] = 0
    if byte_at(text, at) != NEWLINE:
        entries.log10_backoffs[row], at = _read_number(text, at, powers)
        at = _skip_spaces(text, at)
    return at, _BAD_ENDING if np.isnan(entries.log10_backoffs[row]) or byte_at(text, at) != NEWLINE else _FINE


@kernel
def _parse(table: Slots, text: Bytes, powers: Doubles, entries: Entries, spans: Ints) -> tuple[int, int, int]:
    """Fill a row for each line that is not blank. Returns the rows, and the place and kind of any fault.

    The words of a few lines are looked up together, once their slots have had time to reach the cache.
    """
    at = row = 0
    while at < len(text) - len(PADDING):
        first = row
        while at < len(text) - len(PADDING) and row - first < len(spans):
            at = _skip_spaces(text, at)
            if byte_at(text, at) != NEWLINE:
                at, fault = _split_line(table, text, at, powers, entries, row, spans[row - first])
                if fault:
                    return row, at, fault
                row += 1
            at += 1
        for line in range(row - first):
            for column in range(entries.ngrams.shape[1]):
                span = spans[unsigned(line), unsigned(column)]
                slot = find_slot(table, span[2], text, span[0], span[1])
                if is_empty(table, slot):
                    return row, span[0], _UNLISTED_WORD
                entries.ngrams[first + line, column] = id_in(table, slot)
    return row, at, _FINE


def parse_lines(block: Block, order: int, table: WordTable, name: str) -> Entries:
    """The n-grams in a block of lines of one order. A bad line raises an error that gives the file's `name`."""
    room = min(block.lines, len(block.utf8) // (2 * order)) + 1
    entries = Entries(np.empty((room, order), np.uint32), *np.empty((2, room), np.float32))
    spans = np.empty((_LINES_AT_ONCE, order, 3), np.int64)
    # All but the last lines are parsed where they lie, with the bytes that follow as their padding.
    tail = block.utf8.rfind(b"\n", 0, -len(PADDING)) + 1
    rows = 0
    body = np.frombuffer(block.utf8, np.uint8)[: tail + len(PADDING)]
    for start, text in [(0, body), (tail, padded(block.utf8[tail:]))]:
        filled, at, fault = _parse(table.slots, text, _POWERS_OF_TEN, entries.select(slice(rows, None)), spans)
        if fault:
            line = block.utf8.count(b"\n", 0, start + at)
            bad = block.utf8.split(b"\n", line + 1)[line].strip().decode(errors="replace")
            error = UnlistedWord if fault == _UNLISTED_WORD else ForewordError
            raise error(f"{name}:{block.first_line + line}: {bad!r:.100} {_FAULTS[fault].format(order=order)}")
        rows += filled
    return entries.select(slice(rows))
