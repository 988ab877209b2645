"""Kernels that take one string out of each line of JSON, and that put each item of a JSON list on a line.

The first accepts only what the `json` module would read in the same way, and leaves any other line to it: a bad one,
but also one with NaN, a repeated key, half a surrogate pair, a NUL, or very deep nesting.
"""

from typing import NamedTuple

import numpy as np

from foreword.jit.instructions import load_eight, store_eight, trailing_zeros, unsigned
from foreword.jit.kernels import inline, kernel
from foreword.runtime.arrays import Bytes, Ints, Mask
from foreword.text.white_space import byte_at, padded

HELD_LF = 11  # these two stand for the line ends inside an item of a list; JSON allows neither
HELD_CR = 12

_TAB, _LF, _CR, _SPACE, _QUOTE, _BACKSLASH, _COMMA, _COLON = b'\t\n\r "\\,:'
_OPEN_OBJECT, _CLOSE_OBJECT, _OPEN_LIST, _CLOSE_LIST = b"{}[]"
_PLUS, _MINUS, _DOT, _ZERO, _NINE, _SMALL_A, _SMALL_E, _SMALL_F, _SMALL_U = b"+-.09aefu"
_TRUE, _FALSE, _NULL = (int.from_bytes(word, "little") for word in (b"true", b"false", b"null"))
_UNESCAPED = np.zeros(256, np.uint8)
_UNESCAPED[list(b'"\\/bfnrt')] = list(b'"\\/\b\f\n\r\t')

_EACH_BYTE = 0x0101010101010101
_TOP_BITS = -0x7F7F7F7F7F7F7F80  # 0x8080808080808080 as an int64
_DEEPEST = 60
_LONGEST_NUMBER = 100
_REFUSED = -1


class _Keys(NamedTuple):
    """The keys that lead to the field, from the outermost."""

    utf8: Bytes
    offsets: Ints


@inline
def _skip_spaces(text: Bytes, at: int) -> int:
    while byte_at(text, at) == _SPACE or byte_at(text, at) == _TAB:
        at += 1
    return at


@inline
def _bytes_below(eight: int, limit: int) -> int:
    """A mask whose lowest bit, if it has one, is in the first of eight bytes that is below `limit`."""
    return (eight - limit * _EACH_BYTE) & ~eight & _TOP_BITS


@inline
def _four_hex_digits(text: Bytes, at: int) -> int:
    value = 0
    for place in range(at, at + 4):
        byte = byte_at(text, place)
        if _ZERO <= byte <= _NINE:
            value = value * 16 + byte - _ZERO
        elif _SMALL_A <= byte | 32 <= _SMALL_F:
            value = value * 16 + (byte | 32) - _SMALL_A + 10
        else:
            return _REFUSED
    return value


@inline
def _escaped_code(text: Bytes, at: int) -> tuple[int, int]:
    """The end of the escape that starts at `at`, and its code point, which is 0 or less if it is refused."""
    if byte_at(text, at + 1) != _SMALL_U:
        return at + 2, _UNESCAPED[byte_at(text, at + 1)] + 0
    code = _four_hex_digits(text, at + 2)
    if not 0xD800 <= code < 0xE000:
        return at + 6, code
    if code >= 0xDC00 or byte_at(text, at + 6) != _BACKSLASH or byte_at(text, at + 7) != _SMALL_U:
        return at, _REFUSED
    low = _four_hex_digits(text, at + 8)
    if not 0xDC00 <= low < 0xE000:
        return at, _REFUSED
    return at + 12, 0x10000 + ((code - 0xD800) << 10) + low - 0xDC00


@inline
def _write_utf8(code: int, out: Bytes, written: int) -> int:
    if code < 0x80:
        out[written] = code
        return written + 1
    following = 1 if code < 0x800 else 2 if code < 0x10000 else 3
    out[written] = (0xFF80 >> following) & 0xFF | code >> 6 * following
    for place in range(1, following + 1):
        out[written + place] = 0x80 | code >> 6 * (following - place) & 0x3F
    return written + following + 1


@inline
def _copy_string(text: Bytes, at: int, out: Bytes, written: int) -> tuple[int, int]:
    """Unescape the string whose quote is at `at` into `out`. Returns its end in both, or `_REFUSED`."""
    at += 1
    while True:
        eight = load_eight(text, at)
        store_eight(out, written, eight)
        quotes = _bytes_below(eight ^ _QUOTE * _EACH_BYTE, 1)
        special = quotes | _bytes_below(eight ^ _BACKSLASH * _EACH_BYTE, 1) | _bytes_below(eight, _SPACE)
        if special == 0:
            at += 8
            written += 8
            continue
        plain = trailing_zeros(special) >> 3
        at += plain
        written += plain
        if byte_at(text, at) == _QUOTE:
            return at + 1, written
        if byte_at(text, at) != _BACKSLASH:
            return _REFUSED, written
        at, code = _escaped_code(text, at)
        if code <= 0:
            return _REFUSED, written
        written = _write_utf8(code, out, written)


@inline
def _digits_end(text: Bytes, at: int) -> int:
    """The end of one digit or more."""
    end = at
    while _ZERO <= byte_at(text, end) <= _NINE:
        end += 1
    return end if at < end <= at + _LONGEST_NUMBER else _REFUSED


@inline
def _scalar_end(text: Bytes, at: int) -> int:
    """The end of a number, `true`, `false` or `null`."""
    eight = load_eight(text, at)
    if eight & 0xFFFFFFFF == _TRUE or eight & 0xFFFFFFFF == _NULL:
        return at + 4
    if eight & 0xFFFFFFFFFF == _FALSE:
        return at + 5
    at += byte_at(text, at) == _MINUS
    at = at + 1 if byte_at(text, at) == _ZERO else _digits_end(text, at)
    if at != _REFUSED and byte_at(text, at) == _DOT:
        at = _digits_end(text, at + 1)
    if at != _REFUSED and byte_at(text, at) | 32 == _SMALL_E:
        has_sign = byte_at(text, at + 1) == _PLUS or byte_at(text, at + 1) == _MINUS
        at = _digits_end(text, at + 1 + has_sign)
    return at


@inline
def _is_key(keys: _Keys, level: int, out: Bytes, begin: int, end: int) -> bool:
    if level >= len(keys.offsets) - 1 or keys.offsets[level + 1] - keys.offsets[level] != end - begin:
        return False
    differences = 0
    for at in range(end - begin):
        differences += out[begin + at] != keys.utf8[keys.offsets[level] + at]
    return differences == 0


@inline
def _copy_field(text: Bytes, at: int, keys: _Keys, out: Bytes, written: int) -> tuple[int, int]:
    """Check the object at `at`, and copy its field to `out[written:]`. Returns their ends, or `_REFUSED` for either.

    Other strings are copied too, past the field's end, where the next one overwrites them.
    """
    depth = 0
    objects = 0  # a bit for each open bracket, the innermost lowest: 1 for an object, 0 for a list
    entered = 0  # how many of the keys lead to where we are
    seen = 0  # how many of the keys have been met
    field_end = _REFUSED
    while True:
        at = _skip_spaces(text, at)
        wanted = False
        if objects & 1:
            if byte_at(text, at) != _QUOTE:
                return _REFUSED, _REFUSED
            at, end = _copy_string(text, at, out, written)
            if at == _REFUSED:
                return _REFUSED, _REFUSED
            wanted = depth == entered + 1 and _is_key(keys, entered, out, written, end)
            at = _skip_spaces(text, at)
            if byte_at(text, at) != _COLON or (wanted and seen >= depth):
                return _REFUSED, _REFUSED
            seen += wanted
            at = _skip_spaces(text, at + 1)
        byte = byte_at(text, at)
        if byte == _QUOTE:
            at, end = _copy_string(text, at, out, written)
            if wanted and depth == len(keys.offsets) - 1:
                field_end = written = end
        elif byte != _OPEN_OBJECT and byte != _OPEN_LIST:
            at = _scalar_end(text, at)
        elif depth == _DEEPEST:
            return _REFUSED, _REFUSED
        else:
            entered += wanted and byte == _OPEN_OBJECT
            objects = objects << 1 | (byte == _OPEN_OBJECT)
            depth += 1
            at = _skip_spaces(text, at + 1)
            if byte_at(text, at) != (_CLOSE_OBJECT if objects & 1 else _CLOSE_LIST):
                continue
        if at == _REFUSED or depth == 0:
            return _REFUSED, _REFUSED
        at = _skip_spaces(text, at)
        while byte_at(text, at) == (_CLOSE_OBJECT if objects & 1 else _CLOSE_LIST):
            objects >>= 1
            depth -= 1
            entered = min(entered, depth - 1)
            at = _skip_spaces(text, at + 1)
            if depth == 0:
                return at, field_end
        if byte_at(text, at) != _COMMA:
            return _REFUSED, _REFUSED
        at += 1


@kernel
def _copy_fields(text: Bytes, keys: _Keys, out: Bytes, found: Mask) -> int:
    """For each line, write its field, if it is `found`, and a NUL. Returns the bytes written."""
    at = written = 0
    for line in range(len(found)):
        end, field_end = _copy_field(text, at, keys, out, written)
        at = max(at, end)
        found[line] = field_end != _REFUSED and (byte_at(text, at) == _LF or byte_at(text, at) == _CR)
        if found[line]:
            written = field_end
        out[unsigned(written)] = 0
        written += 1
        while byte_at(text, at) != _LF and byte_at(text, at) != _CR:
            at += 1
        at += 1 + (byte_at(text, at) == _CR and byte_at(text, at + 1) == _LF)
    return written


def fields_of(utf8: bytes, lines: int, field: str) -> tuple[list[str], Mask]:
    """The field of each of the `lines` of valid UTF-8, and whether it was found. Where not, the string is empty."""
    names = [name.encode(errors="surrogatepass") for name in field.split(".")]
    keys = _Keys(padded(b"".join(names)), np.cumsum([0, *map(len, names)]))
    text = padded(utf8)
    out = np.empty(len(text), np.uint8)
    found = np.empty(lines, bool)
    written = _copy_fields(text, keys, out, found)
    return str(out[:written].data, "utf-8").split("\0")[:-1], found


@kernel
def _divide(text: Bytes, state: Ints, item_depth: int) -> None:
    """Rewrite `text` so that its only line ends are those after items. `state` carries over to the next chunk."""
    depth = state[0]
    in_string = state[1] != 0
    escaped = state[2] != 0
    for at in range(len(text)):
        byte = text[at]
        if (byte == _LF) | (byte == _CR):
            if depth > 0 or item_depth > 0:
                text[at] = HELD_LF if byte == _LF else HELD_CR
        elif in_string:
            in_string = escaped or byte != _QUOTE
            escaped = byte == _BACKSLASH and not escaped
        elif byte == _QUOTE:
            in_string = True
        elif (byte == _OPEN_OBJECT) | (byte == _OPEN_LIST):
            depth += 1
            if depth == item_depth and byte == _OPEN_LIST:
                text[at] = _SPACE
        elif (byte == _CLOSE_OBJECT) | (byte == _CLOSE_LIST):
            if depth == item_depth and byte == _CLOSE_LIST:
                text[at] = _LF
            depth -= 1
        elif byte == _COMMA and depth == item_depth:
            text[at] = _LF
    state[0] = depth
    state[1] = in_string
    state[2] = escaped


class ItemDivider:
    """Turns the chunks of a JSON list, or of objects that each take several lines, into those of JSON Lines."""

    def __init__(self, is_list: bool) -> None:
        self._item_depth = int(is_list)
        self._state = np.zeros(3, np.int64)

    def __call__(self, chunk: bytes) -> bytes:
        text = np.frombuffer(chunk, np.uint8).copy()
        _divide(text, self._state, self._item_depth)
        return text.tobytes()

    @property
    def is_closed(self) -> bool:
        """Whether all brackets and quotes so far pair up."""
        return not self._state.any()
