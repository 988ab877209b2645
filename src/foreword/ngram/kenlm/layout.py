"""Where the parts of a KenLM binary lie. The file states few offsets: most follow from its counts.

After the header come the words' hashes, a level of n-grams for each order, and perhaps the words' spellings.
An n-gram is reached from its last word, by adding the words before it one at a time.
"""

import re
import struct
from typing import NamedTuple

import numpy as np

from foreword.errors import ForewordError
from foreword.ngram.settings import MAX_ORDER
from foreword.runtime.arrays import Array, Bytes, Ints


class Kind(NamedTuple):
    name: str
    trie: bool = True
    value_bytes: int = 0  # of a probing file's entry below the top order
    quantised: bool = False
    compressed_pointers: bool = False


KINDS = (  # by the number in the header
    Kind("probing", trie=False, value_bytes=8),
    Kind("probing with rest costs", trie=False, value_bytes=12),
    Kind("trie"),
    Kind("quantised trie", quantised=True),
    Kind("array trie", compressed_pointers=True),
    Kind("quantised array trie", quantised=True, compressed_pointers=True),
)
PROBING, PROBING_WITH_REST_COSTS, TRIE, QUANTISED_TRIE, ARRAY_TRIE, QUANTISED_ARRAY_TRIE = KINDS
MOST_VALUE_BITS = 25
MOST_MULTIPLIER = 1e6

_MAGIC = b"mmap lm http://kheafield.com/code format version 5\n".ljust(56, b"\0")
_VERSION = re.compile(rb"mmap lm \S+ format version (\d+)")
_TEST_VALUES = struct.pack("<3f3IQ", 0, 1, -0.5, 1, 2**32 - 1, 0, 1)  # they show the byte order and the word size
_PARAMETERS = struct.Struct("<B3xfI?3xI")  # the order, the multiplier, the kind, whether spelt, and the kind's version
_COUNTS_START = len(_MAGIC) + len(_TEST_VALUES) + _PARAMETERS.size

WORDS_HEAD = struct.Struct("<2I")  # of a probing file: a version, and the number of words
WORD_BUCKET = np.dtype([("hash", "<u8"), ("id", "<u4")])
CODEBOOKS_HEAD = struct.Struct("<3B5x")  # a version, and the bits of a probability and of a back-off
CODEBOOKS_VERSION = 2
STEPS_HEAD = struct.Struct("<2B")  # a version, and `Form.pointer_bits`

# The columns of `Layout.levels`. The last six are a trie's.
START = 0  # in bytes
SIZE = 1  # buckets of a hash table, or entries of a trie
STRIDE = 2  # bytes in a bucket or a unigram, or bits in an entry
PROB_CODEBOOK, BACKOFF_CODEBOOK = 3, 4  # where they start
POINTER_BITS = 5  # the low bits of the pointer to an entry's extensions, with which the entry ends
STEPS_HEAD_START = 6
STEPS_START, STEPS = 7, 8  # a table of the first entry at which the pointers' high bits reach each value


class Form(NamedTuple):
    """The choices that, with the counts of n-grams, fix a file's layout."""

    kind: Kind
    multiplier: float = 1.5  # hash buckets for each entry
    prob_bits: int = 0  # of a quantised value, or 0
    backoff_bits: int = 0
    pointer_bits: int = 0  # the most high bits of a pointer that a table may take over
    spelt: bool = True


class Places(NamedTuple):
    """Offsets in a file."""

    words_start: int
    words_end: int
    levels: Ints  # a row for each order
    end: int  # where any spellings start


class Layout(NamedTuple):
    form: Form
    counts: list[int]
    levels: Ints
    hashes: Array  # of the words, with 0 for an empty bucket
    hash_ids: Array  # the id that goes with each
    words: int
    spellings: Bytes | None  # each ends in a NUL

    @property
    def kind(self) -> Kind:
        return self.form.kind


def _aligned(position: int) -> int:
    return -(-position // 8) * 8


def buckets_for(count: int, multiplier: float) -> int:
    return max(count + 1, int(np.float32(multiplier) * np.float32(count)))


class _Planner:
    """Gives each part of a file its place, in the order in which they lie."""

    def __init__(self, form: Form, counts: list[int]) -> None:
        self.form = form
        self.counts = counts
        self.levels = np.zeros((len(counts), STEPS + 1), np.int64)
        self.at = _aligned(_COUNTS_START + 8 * len(counts))

    def take(self, size: int) -> int:
        """Advance by `size` bytes, and return the offset at which they start."""
        self.at += size
        return self.at - size

    def words(self) -> int:
        if self.form.kind.trie:
            return self.take(8 + 8 * self.counts[0])
        return self.take(WORDS_HEAD.size + WORD_BUCKET.itemsize * buckets_for(self.counts[0], self.form.multiplier))

    def tables(self) -> None:
        counts = self.counts
        value_bytes = self.form.kind.value_bytes
        self.levels[0, :3] = self.take((counts[0] + 1) * value_bytes), counts[0] + 1, value_bytes
        for index in range(1, len(counts)):
            buckets = buckets_for(counts[index], self.form.multiplier)
            stride = 8 + (value_bytes if index < len(counts) - 1 else 4)
            self.levels[index, :3] = self.take(buckets * stride), buckets, stride

    def codebooks(self) -> None:
        self.take(CODEBOOKS_HEAD.size)
        for index in range(1, len(self.levels)):
            top = index == len(self.levels) - 1
            self.levels[index, PROB_CODEBOOK] = self.take(4 << self.form.prob_bits)
            self.levels[index, BACKOFF_CODEBOOK] = self.take(0 if top else 4 << self.form.backoff_bits)

    def trie(self) -> None:
        counts = self.counts
        self.levels[0, :3] = self.take(16 * (counts[0] + 2)), counts[0] + 1, 16
        for index in range(1, len(counts)):
            level = self.levels[index]
            bits = counts[0].bit_length() + (self.form.prob_bits or 31)
            if index < len(counts) - 1:
                level[POINTER_BITS] = counts[index + 1].bit_length()
                if self.form.kind.compressed_pointers:
                    self.steps(counts[index] + 1, counts[index + 1], level)
                bits += (self.form.backoff_bits or 32) + int(level[POINTER_BITS])
            level[:3] = self.take(-(-(counts[index] + 1) * bits // 8) + 8), counts[index], bits

    def steps(self, pointers: int, largest: int, level: Ints) -> None:
        """Place a level's table of high pointer bits. It takes as many as save most room (Raj and Whittaker 2003)."""
        bits = largest.bit_length()
        choices = range(min(bits, self.form.pointer_bits) + 1)
        high = min(choices, key=lambda high: 64 * (largest >> bits - high) - pointers * high)
        level[POINTER_BITS] = bits - high
        level[STEPS_START] = _aligned(self.at) + 8
        level[STEPS] = (largest >> bits - high) + 1
        level[STEPS_HEAD_START] = self.take(8 * int(level[STEPS]) + 15)


def places_of(form: Form, counts: list[int]) -> Places:
    """Where the parts lie in a file of this form, with so many n-grams of each order."""
    planner = _Planner(form, counts)
    words_start = planner.words()
    words_end = planner.at
    if form.kind.quantised:
        planner.codebooks()
    if form.kind.trie:
        planner.trie()
    else:
        planner.tables()
    return Places(words_start, words_end, planner.levels, planner.at)


def header_of(form: Form, counts: list[int]) -> bytes:
    parameters = _PARAMETERS.pack(len(counts), form.multiplier, KINDS.index(form.kind), form.spelt, form.kind.trie)
    return _MAGIC + _TEST_VALUES + parameters + struct.pack(f"<{len(counts)}Q", *counts)


def _unreadable(cause: str) -> ForewordError:
    return ForewordError(f"{cause}; build it again with KenLM's build_binary, or use the ARPA file that it came from")


class _Reader:
    """Reads the fields that describe a file. Damage raises a `ValueError`."""

    def __init__(self, data: Bytes, name: str) -> None:
        self.data = data
        self.name = name

    def part(self, start: int, end: int) -> Bytes:
        if end > len(self.data):
            raise ValueError(f"it is cut short: it has {len(self.data):,} bytes, and needs at least {end:,}")
        return self.data[start:end]

    def read(self, fields: struct.Struct, start: int) -> tuple[int, ...]:
        return fields.unpack(self.part(start, start + fields.size).data)

    def expect_version(self, part: str, found: int, known: int) -> None:
        if found != known:
            raise _unreadable(f"{self.name} is a KenLM binary with {part} version {found}, and Foreword reads {known}")

    def header(self) -> tuple[Form, list[int]]:
        """The form, but for a trie's numbers of bits; and the n-gram counts."""
        if not (version := _VERSION.match(self.part(0, len(_MAGIC)).tobytes())):
            raise _unreadable(f"{self.name} is a KenLM binary that was not built to its end")
        self.expect_version("format", int(version[1]), 5)
        if self.part(len(_MAGIC), len(_MAGIC) + len(_TEST_VALUES)).tobytes() != _TEST_VALUES:
            raise _unreadable(f"{self.name} is a KenLM binary from a big-endian or an old 32-bit machine")
        order, multiplier, number, spelt, search_version = self.read(_PARAMETERS, _COUNTS_START - _PARAMETERS.size)
        if number >= len(KINDS):
            raise _unreadable(f"{self.name} is a KenLM binary of the unknown type {number}")
        kind = KINDS[number]
        self.expect_version(kind.name, search_version, int(kind.trie))
        if not (2 <= order <= MAX_ORDER and 1 <= multiplier <= MOST_MULTIPLIER):
            raise ValueError(f"its header gives the order {order} and the probing multiplier {multiplier:g}")
        counts = list(self.read(struct.Struct(f"<{order}Q"), _COUNTS_START))
        if not (0 < counts[0] < 2**32 - 1 and max(counts) < 8 * len(self.data)):
            raise ValueError(f"it is cut short, or its header is wrong: it promises {sum(counts):,} n-grams")
        return Form(kind, multiplier, spelt=bool(spelt)), counts

    def with_bits(self, form: Form, counts: list[int]) -> Form:
        """The form with a trie's numbers of bits. Each lies before the parts whose size it sets."""
        if form.kind.quantised:
            version, prob_bits, backoff_bits = self.read(CODEBOOKS_HEAD, places_of(form, counts).words_end)
            self.expect_version("quantisation", version, CODEBOOKS_VERSION)
            if not (1 <= prob_bits <= MOST_VALUE_BITS and 1 <= backoff_bits <= MOST_VALUE_BITS):
                raise ValueError(f"its values have {prob_bits} and {backoff_bits} bits")
            form = form._replace(prob_bits=prob_bits, backoff_bits=backoff_bits)
        if form.kind.compressed_pointers and len(counts) > 2:
            version, pointer_bits = self.read(STEPS_HEAD, int(places_of(form, counts).levels[1, STEPS_HEAD_START]))
            self.expect_version("pointer compression", version, 0)
            form = form._replace(pointer_bits=pointer_bits)
        return form

    def words(self, kind: Kind, places: Places) -> tuple[Array, Array, int]:
        """The words' hashes, their ids, and the number of words."""
        part = self.part(places.words_start, places.words_end)
        if kind.trie:
            numbers = part.view("<u8")
            listed = int(numbers[0])  # all but <unk>
            hashes = numbers[1:][:listed]
            return hashes, np.arange(1, len(hashes) + 1, dtype=np.uint32), listed + 1
        version, words = self.read(WORDS_HEAD, places.words_start)
        self.expect_version("vocabulary", version, 0)
        table = part[WORDS_HEAD.size :].view(WORD_BUCKET)
        return table["hash"], table["id"], words


def read_layout(data: Bytes, name: str) -> Layout:
    """Locate the parts of the KenLM binary `data`, and check that each lies inside it. `name` is for errors."""
    reader = _Reader(data, name)
    form, counts = reader.header()
    form = reader.with_bits(form, counts)
    places = places_of(form, counts)
    reader.part(0, places.end)
    hashes, ids, words = reader.words(form.kind, places)
    if not 0 < words <= counts[0] + 1:
        raise ValueError(f"it has {words:,} words for {counts[0]:,} unigrams")
    return Layout(form, counts, places.levels, hashes, ids, words, data[places.end :] if form.spelt else None)
