"""Bytes to token ids: a hash table of words, and the kernel that scans text with it.

A slot holds a word's first eleven bytes, its length and its id. A longer word is also compared with its
stored spelling, so that a match never rests on the hash alone.
"""

from typing import NamedTuple

import numpy as np

from foreword.jit.instructions import load_int64, prefetch, store_int64, unsigned
from foreword.jit.kernels import HASH_MIX, inline, kernel
from foreword.runtime.arrays import Bytes, Ids, Ints
from foreword.text.white_space import (
    NEWLINE,
    PADDING,
    WINDOW_BYTES,
    byte_at,
    find_spaces,
    first_bytes,
    padded,
    spaces_buffer,
)

UNK, BOS, EOS = 0, 1, 2
MARKERS = ("<unk>", "<s>", "</s>")
CAPITAL_UNK = b"<UNK>"  # ARPA's other name for `<unk>`, which some corpora use too

_KEY_BYTES = 11  # of a word that are stored in its slot
_HEAD_MASKS = np.array([first_bytes(-1, length) for length in range(_KEY_BYTES + 2)])  # by a word's length, up to 12
# These keep a word's bytes 8 to 10, which are the top three of the eight that start at its byte 3.
_REST_MASKS = np.array([first_bytes(-1 << 40, max(0, length - 3)) for length in range(_KEY_BYTES + 2)])
_ID_BITS = 0xFFFFFFFF


class Slots(NamedTuple):
    """The arrays of the hash table, which uses linear probing."""

    keys_and_ids: Ints  # for each slot, the two numbers of `_key`, with the id in the second; both 0 if empty
    spellings: Bytes  # the words in id order, each with a newline
    offsets: Ints  # where each word starts in `spellings`


@inline
def _up_to_eight(text: Bytes, begin: int, end: int) -> int:
    """The first eight bytes of `text[begin:end]` as an integer, with zeros for those past `end`."""
    return first_bytes(load_int64(text, begin), end - begin)


@inline
def _key(text: Bytes, begin: int, end: int) -> tuple[int, int]:
    """A word's first eight bytes; and, above the bits of an id, its next three and its length up to `_KEY_BYTES + 1`.

    No read passes the next multiple of eight bytes from `begin`, so a `str` that is one word needs no padding.
    """
    length = min(end - begin, _KEY_BYTES + 1)
    head = load_int64(text, begin) & _HEAD_MASKS[unsigned(length)]
    rest = load_int64(text, begin + 3 * (length > 8)) & _REST_MASKS[unsigned(length)]
    return head, rest | length << 32


@inline
def _matches_spelling(table: Slots, word: int, text: Bytes, begin: int, end: int) -> bool:
    """Whether `text[begin:end]` is the word with that id, given that their first eight bytes agree."""
    offset = table.offsets[word]
    length = table.offsets[word + 1] - offset - 1
    if length != end - begin:
        return False
    for at in range(8, length, 8):
        if _up_to_eight(text, begin + at, end) != _up_to_eight(table.spellings, offset + at, offset + length):
            return False
    return True


@inline
def first_slot(table: Slots, text: Bytes, begin: int, end: int) -> int:
    """Hash `text[begin:end]` to the slot at which its search starts, and prefetch that slot."""
    head, rest = _key(text, begin, end)
    mixed = head * HASH_MIX ^ rest
    if end - begin > _KEY_BYTES:
        for at in range(begin + 8, end, 8):
            mixed = (mixed ^ (mixed >> 29) ^ _up_to_eight(text, at, end)) * HASH_MIX
    slot = ((mixed ^ (mixed >> 32)) * HASH_MIX) >> 31 & (len(table.keys_and_ids) - 2)
    prefetch(table.keys_and_ids, slot)
    return slot


@inline
def is_empty(table: Slots, slot: int) -> bool:
    return table.keys_and_ids[unsigned(slot + 1)] == 0


@inline
def id_in(table: Slots, slot: int) -> int:
    """The id of the word in a slot. An empty slot gives that of `<unk>`."""
    return table.keys_and_ids[unsigned(slot + 1)] & _ID_BITS


@inline
def find_slot(table: Slots, slot: int, text: Bytes, begin: int, end: int) -> int:
    """Probe from `slot` on. Returns the slot that holds `text[begin:end]`, or the empty one where it would go."""
    slots = table.keys_and_ids
    head, rest = _key(text, begin, end)
    while True:
        if (slots[unsigned(slot)] == head) & (slots[unsigned(slot + 1)] & ~_ID_BITS == rest):
            if end - begin <= _KEY_BYTES or _matches_spelling(table, id_in(table, slot), text, begin, end):
                return slot
        elif is_empty(table, slot):
            return slot
        slot = (slot + 2) & (len(slots) - 2)


@inline
def _copy_line(text: Bytes, begin: int, end: int, lines: Bytes, offset: int) -> int:
    """Write `text[begin:end]` and a newline to `lines` at `offset`. Returns the offset after them."""
    for at in range(0, end - begin, 8):
        store_int64(lines, offset + at, load_int64(text, begin + at))
    lines[offset + end - begin] = NEWLINE
    return offset + end - begin + 1


@inline
def _add_word(table: Slots, slot: int, word: int, text: Bytes, begin: int, end: int) -> None:
    table.offsets[word + 1] = _copy_line(text, begin, end, table.spellings, table.offsets[word])
    head, rest = _key(text, begin, end)
    table.keys_and_ids[slot] = head
    table.keys_and_ids[slot + 1] = rest | word


@kernel
def _scan(
    table: Slots,
    size: int,
    grow: bool,
    keep_blank: bool,
    text: Bytes,
    ids: Ids,
    unknown: Bytes,
    spaces: Ints,
    slots: Ints,
) -> tuple[int, ...]:
    """Write `<s> word ... </s>` for each line of `text`. `spaces` and `slots` are scratch arrays.

    With `grow`, a new word takes the next id; otherwise it is `<unk>`, and is listed in `unknown`. Returns the table's
    new size (-1 if it has no room), the ids written, the bytes in their words, the stray markers met, and the bytes
    written to `unknown`.
    """
    length = len(text) - len(PADDING)
    line_start = word_bytes = strays = oov_bytes = 0
    ids[line_start] = BOS
    written = 1
    spaces[0] = -1  # each word lies between two of these
    for first in range(0, length, WINDOW_BYTES):
        count = find_spaces(text, first, min(first + WINDOW_BYTES, length), spaces[1:])
        for i in range(count):
            slots[i] = first_slot(table, text, spaces[i] + 1, spaces[i + 1])
        for i in range(count):
            begin = spaces[i] + 1
            end = spaces[i + 1]
            if end > begin:
                slot = find_slot(table, slots[i], text, begin, end)
                if grow and is_empty(table, slot):
                    if size == len(table.offsets) - 1:
                        return -1, 0, 0, 0, 0
                    _add_word(table, slot, size, text, begin, end)
                    size += 1
                word = id_in(table, slot)
                if word <= EOS:
                    oov_end = end if is_empty(table, slot) else begin
                    oov_bytes = _copy_line(text, begin, oov_end, unknown, oov_bytes)
                    strays += word != UNK
                    word = UNK
                ids[unsigned(written)] = word
                written += 1
            if byte_at(text, end) == NEWLINE and (keep_blank or written > line_start + 1):
                ids[written] = EOS
                line_start = written + 1
                ids[line_start] = BOS
                written += 2
        word_bytes += spaces[count] - spaces[0] - count
        spaces[0] = spaces[count]
    return size, line_start, word_bytes, strays, oov_bytes


@kernel
def _list_words(table: Slots, words: Ints, lines: Bytes) -> int:
    """Write a line with the spelling of each of the `words`. Returns the bytes written."""
    size = 0
    for word in words:
        for at in range(table.offsets[word], table.offsets[word + 1]):
            lines[size] = table.spellings[at]
            size += 1
    return size


class Scanned(NamedTuple):
    ids: Ids
    word_bytes: int
    stray_markers: int  # `<s>` or `</s>` inside a line, which became `<unk>`
    unknown: bytes  # a line for each `<unk>` among the ids: the word, or nothing where a marker was written


class WordTable:
    """Words and their ids. The markers have ids 0 to 2, and the others follow in the order they came."""

    def __init__(self, capacity: int = 1 << 10) -> None:
        self._clear(capacity, 1 << 10)
        self.scan("".join(f"{marker}\n" for marker in MARKERS).encode(), grow=True)

    def _clear(self, capacity: int, spelling_bytes: int) -> None:
        capacity = 1 << (max(capacity, 4) - 1).bit_length()
        self.size = 0
        self.slots = Slots(
            np.zeros(4 * capacity, np.int64),
            np.empty(spelling_bytes, np.uint8),
            np.zeros(capacity + 1, np.int64),
        )

    @property
    def spellings(self) -> bytes:
        return self.slots.spellings[: self.slots.offsets[self.size]].tobytes()

    def spellings_of(self, words: Ints) -> bytes:
        """`spellings` for some of the ids, in their order. None may come twice."""
        lines = np.empty(self.slots.offsets[self.size], np.uint8)
        return lines[: _list_words(self.slots, words, lines)].tobytes()

    def scan(self, lines: bytes, *, grow: bool = False, keep_blank: bool = False) -> Scanned:
        """The ids of `lines`, whose last may lack its newline. Without `grow`, threads may share the table."""
        text = padded(lines if lines.endswith(b"\n") or not lines else lines + b"\n")
        ids = np.empty(2 * len(text), np.uint32)  # a blank line is one byte and two ids
        unknown = np.empty(len(text), np.uint8)
        arrays = text, ids, unknown, spaces_buffer(), spaces_buffer()
        while True:
            if grow:
                self._reserve(len(text))
            size, written, word_bytes, strays, oov_bytes = _scan(self.slots, self.size, grow, keep_blank, *arrays)
            if size >= 0:
                self.size = size
                return Scanned(ids[:written].copy(), word_bytes, strays, unknown[:oov_bytes].tobytes())
            self.size = len(self.slots.offsets) - 1
            self._rehash()

    def word_ids(self, words: bytes, *, grow: bool = False) -> Ids:
        """The id of each word, given one to a line. `<s>` and `</s>` come back as `<unk>`."""
        return self.scan(words, grow=grow).ids[1::3].copy()

    def _reserve(self, more_bytes: int) -> None:
        used = int(self.slots.offsets[self.size])
        if used + more_bytes > len(self.slots.spellings):
            spellings = np.empty(2 * used + more_bytes, np.uint8)
            spellings[:used] = self.slots.spellings[:used]
            self.slots = self.slots._replace(spellings=spellings)

    def _rehash(self) -> None:
        known = self.spellings
        self._clear(4 * self.size, 0)
        self.scan(known, grow=True)
