"""Parse the lines of one ARPA section: a log10 probability, the words, and perhaps a log10 back-off."""

import numpy as np

from foreword.errors import ForewordError
from foreword.ngram.assembly import Entries
from foreword.ngram.spelling import LOG10_ZERO
from foreword.runtime.arrays import Bytes, Doubles, Floats, Ids
from foreword.runtime.jit import inline, kernel, load_eight
from foreword.text.lines import Block
from foreword.text.wordtable import NEWLINE, PADDING, Slots, WordTable, find_slot, is_space, padded, token_end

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


@inline
def _skip_spaces(text: Bytes, at: int) -> int:
    while is_space(text[at]) and text[at] != NEWLINE:
        at += 1
    return at


@inline
def _read_digits(text: Bytes, at: int, value: int) -> tuple[int, int, int]:
    """Append digits to `value` while it has room. Returns it, the end, and how many digits were left off."""
    dropped = 0
    while _ZERO <= text[at] <= _ZERO + 9:
        if value < 10**17:
            value = 10 * value + text[at] - _ZERO
        else:
            dropped += 1
        at += 1
    return value, at, dropped


@inline
def _read_number(text: Bytes, at: int, powers: Doubles) -> tuple[float, int]:
    """The number and its end, or NaN if the token is not one. -99 stands for the logarithm of zero."""
    negative = text[at] == _MINUS
    if negative and (load_eight(text, at) | 0x20202000) & 0xFFFFFFFF == _MINUS_INF:
        return -np.inf, token_end(text, at)
    begin = at + (negative | (text[at] == _PLUS))
    mantissa, at, exponent = _read_digits(text, begin, 0)
    digits = at - begin
    if text[at] == _POINT:
        mantissa, end, dropped = _read_digits(text, at + 1, mantissa)
        exponent, digits, at = exponent - (end - at - 1 - dropped), digits + end - at - 1, end
    if text[at] | 0x20 == _LETTER_E:
        begin = at + 1 + ((text[at + 1] == _MINUS) | (text[at + 1] == _PLUS))
        shift, end, _ = _read_digits(text, begin, 0)
        exponent, digits, at = (
            exponent + (-shift if text[at + 1] == _MINUS else shift),
            digits * (end > begin),
            end,
        )
    value = (-mantissa if negative else mantissa) * powers[max(0, min(exponent + 60, 120))]
    if digits == 0 or not is_space(text[at]) or value > 1e38:
        return np.nan, at
    return (-np.inf if value == LOG10_ZERO else value), at


@kernel
def _parse(
    table: Slots, text: Bytes, powers: Doubles, ngrams: Ids, log10_probs: Floats, log10_backoffs: Floats
) -> tuple[int, int, int]:
    """Fill a row for each line that is not blank. Returns the rows, the lines read, and the fault met."""
    at = row = line = 0
    while at < len(text) - len(PADDING):
        at = _skip_spaces(text, at)
        if text[at] != NEWLINE:
            log10_probs[row], at = _read_number(text, at, powers)
            if np.isnan(log10_probs[row]):
                return row, line, _BAD_PROBABILITY
            for column in range(ngrams.shape[1]):
                begin = _skip_spaces(text, at)
                at = token_end(text, begin)
                entry = table.heads_and_ids[find_slot(table, text, begin, at) + 1]
                if entry == 0:
                    return row, line, _UNLISTED_WORD if at > begin else _TOO_FEW_WORDS
                ngrams[row, column] = entry & 0xFFFFFFFF
            at, log10_backoffs[row] = _skip_spaces(text, at), 0
            if text[at] != NEWLINE:
                log10_backoffs[row], at = _read_number(text, at, powers)
                at = _skip_spaces(text, at)
                if np.isnan(log10_backoffs[row]) or text[at] != NEWLINE:
                    return row, line, _BAD_ENDING
            row += 1
        at, line = at + 1, line + 1
    return row, line, _FINE


def parse_lines(block: Block, order: int, table: WordTable, name: str) -> Entries:
    """`name` is the file's, for the message about a bad line."""
    room = min(block.lines, len(block.utf8) // (2 * order)) + 1
    ngrams, log10_probs, log10_backoffs = np.empty((room, order), np.uint32), *np.empty((2, room), np.float32)
    rows, line, fault = _parse(table.slots, padded(block.utf8), _POWERS_OF_TEN, ngrams, log10_probs, log10_backoffs)
    if fault:
        bad = block.text(name).split("\n")[line].strip()
        raise ForewordError(f"{name}:{block.first_line + line}: {bad!r:.100} {_FAULTS[fault].format(order=order)}")
    return Entries(ngrams[:rows], log10_probs[:rows], log10_backoffs[:rows])
