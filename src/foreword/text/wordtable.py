"""Bytes to token ids: a hash table of words, and the kernels that scan text with it.

Text is scanned eight bytes at a time, so every buffer ends in a newline and `PADDING`.
A slot holds a word's first eight bytes, its length and its id. A longer word is also compared with its
stored spelling, so that a match never rests on the hash alone.
"""

from typing import NamedTuple

import numpy as np

from foreword.jit.instructions import choose, load_eight, store_eight, trailing_zeros, unsigned
from foreword.jit.kernels import inline, kernel
from foreword.runtime.arrays import Bytes, Ids, Ints

UNK, BOS, EOS = 0, 1, 2
MARKERS = ("<unk>", "<s>", "</s>")
PADDING = b"\n" * 16
NEWLINE = 10

_EACH_BYTE = 0x0101010101010101
_TOP_BITS = -0x7F7F7F7F7F7F7F80  # 0x8080808080808080 as an int64
_MIX = 0x2545F4914F6CDD1D


class Slots(NamedTuple):
    """The arrays of the hash table, which uses linear probing."""

    heads_and_ids: Ints  # for each slot, the first eight bytes, then length << 32 | id; both 0 if empty
    spellings: Bytes  # the words in id order, each with a newline
    offsets: Ints  # where each word starts in `spellings`


def padded(text: bytes) -> Bytes:
    """`text` as an array with `PADDING` after it, so that kernels may read eight bytes at a time."""
    return np.frombuffer(text + PADDING, np.uint8)


@inline
def byte_at(text: Bytes, at: int) -> int:
    return text[unsigned(at)]


@inline
def is_space(byte: int) -> bool:
    return (byte == 32) | ((byte >= 9) & (byte <= 13))


@inline
def token_end(text: Bytes, at: int) -> int:
    """The index of the first white space from `at` on."""
    while True:
        eight = load_eight(text, at)
        below_33 = (eight - 33 * _EACH_BYTE) & ~eight & _TOP_BITS
        if below_33 == 0:
            at += 8
            continue
        at += trailing_zeros(below_33) >> 3
        if is_space(byte_at(text, at)):
            return at
        at += 1


@inline
def _up_to_eight(text: Bytes, begin: int, end: int) -> int:
    """The first eight bytes of `text[begin:end]` as an integer, with zeros for those past `end`."""
    return load_eight(text, begin) & choose(end - begin < 8, (1 << (8 * (end - begin) & 63)) - 1, -1)


@inline
def _same_tail(text: Bytes, begin: int, end: int, spellings: Bytes, offset: int) -> bool:
    """Whether `text[begin:end]` matches the spelling at `offset`, from the ninth byte on."""
    for at in range(8, end - begin, 8):
        if _up_to_eight(text, begin + at, end) != _up_to_eight(spellings, offset + at, offset + end - begin):
            return False
    return True


@inline
def first_slot(table: Slots, text: Bytes, begin: int, end: int) -> int:
    """Hash `text[begin:end]` to the slot at which its search starts."""
    mixed = _up_to_eight(text, begin, end) * _MIX
    for at in range(begin + 8, end, 8):
        mixed = (mixed ^ (mixed >> 29) ^ _up_to_eight(text, at, end)) * _MIX
    return ((mixed ^ (mixed >> 32)) * _MIX) >> 31 & (len(table.heads_and_ids) - 2)


@inline
def find_slot(table: Slots, slot: int, text: Bytes, begin: int, end: int) -> int:
    """Probe from `slot` on. Returns the slot that holds `text[begin:end]`, or the empty one where it would go."""
    slots = table.heads_and_ids
    head = _up_to_eight(text, begin, end)
    while True:
        entry = slots[unsigned(slot + 1)]
        if slots[unsigned(slot)] == head and entry >> 32 == end - begin:
            if end - begin <= 8 or _same_tail(text, begin, end, table.spellings, table.offsets[entry & 0xFFFFFFFF]):
                return slot
        elif entry == 0:
            return slot
        slot = (slot + 2) & (len(slots) - 2)


@inline
def _add_word(table: Slots, slot: int, word: int, text: Bytes, begin: int, end: int) -> None:
    offset = table.offsets[word]
    for at in range(0, end - begin, 8):
        store_eight(table.spellings, offset + at, load_eight(text, begin + at))
    table.spellings[offset + end - begin] = NEWLINE
    table.offsets[word + 1] = offset + end - begin + 1
    table.heads_and_ids[slot] = _up_to_eight(text, begin, end)
    table.heads_and_ids[slot + 1] = (end - begin) << 32 | word


@inline
def id_in(table: Slots, slot: int) -> int:
    """The id of the word in a slot. An empty slot gives that of `<unk>`."""
    return table.heads_and_ids[unsigned(slot + 1)] & 0xFFFFFFFF


@kernel
def _scan(table: Slots, size: int, grow: bool, keep_blank: bool, text: Bytes, ids: Ids) -> tuple[int, ...]:
    """Write `<s> word ... </s>` for each line of `text`.

    With `grow`, a new word takes the next id; otherwise it is `<unk>`. Returns the table's new size
    (-1 if it has no room), the ids written, the bytes in their words, and the stray markers met.
    """
    at = written = word_bytes = strays = 0
    while at < len(text) - len(PADDING):
        line_start = written
        ids[written] = BOS
        written += 1
        while byte_at(text, at) != NEWLINE:
            end = token_end(text, at)
            if end > at:
                slot = find_slot(table, first_slot(table, text, at, end), text, at, end)
                if grow and table.heads_and_ids[slot + 1] == 0:
                    if size == len(table.offsets) - 1:
                        return -1, 0, 0, 0
                    _add_word(table, slot, size, text, at, end)
                    size += 1
                word = id_in(table, slot)
                stray = (word == BOS) | (word == EOS)
                ids[written] = choose(stray, UNK, word)
                written += 1
                word_bytes += end - at
                strays += stray
            at = end + (byte_at(text, end) != NEWLINE)
        at += 1
        ids[written] = EOS
        written = written + 1 if keep_blank or written > line_start + 1 else line_start
    return size, written, word_bytes, strays


class Scanned(NamedTuple):
    ids: Ids
    word_bytes: int
    stray_markers: int  # `<s>` or `</s>` inside a line, which became `<unk>`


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

    def scan(self, lines: bytes, *, grow: bool = False, keep_blank: bool = False) -> Scanned:
        """The ids of `lines`, each of which ends in a newline. Without `grow`, threads may share the table."""
        text = padded(lines)
        ids = np.empty(2 * len(text), np.uint32)  # a blank line is one byte and two ids
        while True:
            if grow:
                self._reserve(len(text))
            size, written, word_bytes, strays = _scan(self.slots, self.size, grow, keep_blank, text, ids)
            if size >= 0:
                self.size = size
                return Scanned(ids[:written].copy(), word_bytes, strays)
            self.size = len(self.slots.offsets) - 1
            self._enlarge()

    def word_ids(self, words: bytes, *, grow: bool = False) -> Ids:
        """The id of each word, given one to a line. `<s>` and `</s>` come back as `<unk>`."""
        return self.scan(words, grow=grow).ids[1::3].copy()

    def _reserve(self, more_bytes: int) -> None:
        used = int(self.slots.offsets[self.size])
        if used + more_bytes > len(self.slots.spellings):
            spellings = np.empty(2 * used + more_bytes, np.uint8)
            spellings[:used] = self.slots.spellings[:used]
            self.slots = self.slots._replace(spellings=spellings)

    def _enlarge(self) -> None:
        known = self.spellings
        self._clear(4 * self.size, 0)
        self.scan(known, grow=True)
