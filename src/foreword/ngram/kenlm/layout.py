"""The layout of a KenLM binary. The file stores few offsets: most follow from its n-gram counts.

After the header come the vocabulary's hashes, a level of n-grams for each order, and perhaps the vocabulary strings. An
n-gram is reached from its last word, by extending it to the left one word at a time.
"""

import re
import struct
from typing import NamedTuple

import numpy as np

from foreword.errors import ForewordError
from foreword.ngram.settings import MAX_ORDER
from foreword.runtime.arrays import Array, Bytes, Ints


class ModelType(NamedTuple):
    name: str
    trie: bool = True
    value_bytes: int = 0  # of a probing file's entry below the top order
    quantised: bool = False
    compressed_pointers: bool = False


MODEL_TYPES = (  # by the number in the header
    ModelType("probing", trie=False, value_bytes=8),
    ModelType("probing with rest costs", trie=False, value_bytes=12),
    ModelType("trie"),
    ModelType("quantised trie", quantised=True),
    ModelType("array trie", compressed_pointers=True),
    ModelType("quantised array trie", quantised=True, compressed_pointers=True),
)
PROBING, PROBING_WITH_REST_COSTS, TRIE, QUANTISED_TRIE, ARRAY_TRIE, QUANTISED_ARRAY_TRIE = MODEL_TYPES
MAX_VALUE_BITS = 25
MAX_MULTIPLIER = 1e6

_MAGIC = b"mmap lm http://kheafield.com/code format version 5\n".ljust(56, b"\0")
_VERSION = rb"mmap lm \S+ format version (\d+)"
_TEST_VALUES = struct.pack("<3f3IQ", 0, 1, -0.5, 1, 2**32 - 1, 0, 1)  # they show the byte order and the word size
_PARAMETERS = struct.Struct("<B3xfI?3xI")  # order, probing multiplier, model type, has_vocabulary, search version
_COUNTS_START = len(_MAGIC) + len(_TEST_VALUES) + _PARAMETERS.size

VOCAB_HEADER = struct.Struct("<2I")  # of a probing file: a version, and the number of words
WORD_BUCKET = np.dtype([("hash", "<u8"), ("id", "<u4")])
CODEBOOKS_HEADER = struct.Struct("<3B5x")  # a version, and the bits of a probability and of a back-off
CODEBOOKS_VERSION = 2
BHIKSHA_HEADER = struct.Struct("<2B")  # a version, and `BinaryConfig.pointer_bits`

# The columns of `Layout.levels`. The last six are a trie's.
START = 0  # in bytes
SIZE = 1  # buckets of a hash table, or entries of a trie
STRIDE = 2  # bytes in a bucket or a unigram, or bits in an entry
PROB_CODEBOOK, BACKOFF_CODEBOOK = 3, 4  # where they start
POINTER_BITS = 5  # the low bits of the pointer to an entry's extensions, with which the entry ends
BHIKSHA_HEADER_START = 6
BHIKSHA_START, BHIKSHA_SIZE = 7, 8  # an array of the first entry at which the pointers' high bits reach each value


class BinaryConfig(NamedTuple):
    """The options of `build_binary` that, with the n-gram counts, fix a file's layout."""

    model_type: ModelType
    multiplier: float = 1.5  # hash buckets for each entry
    prob_bits: int = 0  # of a quantised value, or 0
    backoff_bits: int = 0
    pointer_bits: int = 0  # the most high bits of a pointer that the Bhiksha array may hold
    has_vocabulary: bool = True


class FileOffsets(NamedTuple):
    """Byte offsets in a file."""

    vocab_start: int
    vocab_end: int
    levels: Ints  # a row for each order
    end: int  # where any spellings start


class Layout(NamedTuple):
    config: BinaryConfig
    counts: list[int]
    levels: Ints
    hashes: Array  # of the words, with 0 for an empty bucket
    hash_ids: Array  # the id that goes with each
    words: int
    spellings: Bytes | None  # each ends in a NUL


def _aligned(position: int) -> int:
    return -(-position // 8) * 8


def buckets_for(count: int, multiplier: float) -> int:
    return max(count + 1, int(np.float32(multiplier) * np.float32(count)))


class _Allocator:
    """Allocates each part of a file its offset, in file order."""

    def __init__(self, config: BinaryConfig, counts: list[int]) -> None:
        self.config = config
        self.counts = counts
        self.levels = np.zeros((len(counts), BHIKSHA_SIZE + 1), np.int64)
        self.at = _aligned(_COUNTS_START + 8 * len(counts))

    def allocate(self, size: int) -> int:
        """Advance by `size` bytes, and return the offset at which they start."""
        self.at += size
        return self.at - size

    def words(self) -> int:
        if self.config.model_type.trie:
            return self.allocate(8 + 8 * self.counts[0])
        buckets = buckets_for(self.counts[0], self.config.multiplier)
        return self.allocate(VOCAB_HEADER.size + WORD_BUCKET.itemsize * buckets)

    def tables(self) -> None:
        counts = self.counts
        value_bytes = self.config.model_type.value_bytes
        self.levels[0, :3] = self.allocate((counts[0] + 1) * value_bytes), counts[0] + 1, value_bytes
        for index in range(1, len(counts)):
            buckets = buckets_for(counts[index], self.config.multiplier)
            stride = 8 + (value_bytes if index < len(counts) - 1 else 4)
            self.levels[index, :3] = self.allocate(buckets * stride), buckets, stride

    def codebooks(self) -> None:
        self.allocate(CODEBOOKS_HEADER.size)
        for index in range(1, len(self.levels)):
            top = index == len(self.levels) - 1
            self.levels[index, PROB_CODEBOOK] = self.allocate(4 << self.config.prob_bits)
            self.levels[index, BACKOFF_CODEBOOK] = self.allocate(0 if top else 4 << self.config.backoff_bits)

    def trie(self) -> None:
        counts = self.counts
        self.levels[0, :3] = self.allocate(16 * (counts[0] + 2)), counts[0] + 1, 16
        for index in range(1, len(counts)):
            level = self.levels[index]
            bits = counts[0].bit_length() + (self.config.prob_bits or 31)
            if index < len(counts) - 1:
                level[POINTER_BITS] = counts[index + 1].bit_length()
                if self.config.model_type.compressed_pointers:
                    self.bhiksha_array(counts[index] + 1, counts[index + 1], level)
                bits += (self.config.backoff_bits or 32) + int(level[POINTER_BITS])
            level[:3] = self.allocate(-(-(counts[index] + 1) * bits // 8) + 8), counts[index], bits

    def bhiksha_array(self, pointers: int, largest: int, level: Ints) -> None:
        """Allocate a level's array of high pointer bits, with as many bits as save most (Raj and Whittaker 2003)."""
        bits = largest.bit_length()
        choices = range(min(bits, self.config.pointer_bits) + 1)
        high = min(choices, key=lambda high: 64 * (largest >> bits - high) - pointers * high)
        level[POINTER_BITS] = bits - high
        level[BHIKSHA_START] = _aligned(self.at) + 8
        level[BHIKSHA_SIZE] = (largest >> bits - high) + 1
        level[BHIKSHA_HEADER_START] = self.allocate(8 * int(level[BHIKSHA_SIZE]) + 15)


def file_offsets(config: BinaryConfig, counts: list[int]) -> FileOffsets:
    """The offsets in a file of this configuration, with so many n-grams of each order."""
    allocator = _Allocator(config, counts)
    vocab_start = allocator.words()
    vocab_end = allocator.at
    if config.model_type.quantised:
        allocator.codebooks()
    if config.model_type.trie:
        allocator.trie()
    else:
        allocator.tables()
    return FileOffsets(vocab_start, vocab_end, allocator.levels, allocator.at)


def header_of(config: BinaryConfig, counts: list[int]) -> bytes:
    model_type = config.model_type
    number = MODEL_TYPES.index(model_type)
    parameters = _PARAMETERS.pack(len(counts), config.multiplier, number, config.has_vocabulary, model_type.trie)
    return _MAGIC + _TEST_VALUES + parameters + struct.pack(f"<{len(counts)}Q", *counts)


def _unreadable(cause: str) -> ForewordError:
    return ForewordError(f"{cause}; build it again with KenLM's build_binary, or use the ARPA file that it came from")


class _HeaderReader:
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

    def header(self) -> tuple[BinaryConfig, list[int]]:
        """The configuration, without a trie's bit widths; and the n-gram counts."""
        if not (version := re.match(_VERSION, self.part(0, len(_MAGIC)).tobytes())):
            raise _unreadable(f"{self.name} is a KenLM binary that was not built to its end")
        self.expect_version("format", int(version[1]), 5)
        if self.part(len(_MAGIC), len(_MAGIC) + len(_TEST_VALUES)).tobytes() != _TEST_VALUES:
            raise _unreadable(f"{self.name} is a KenLM binary from a big-endian or an old 32-bit machine")
        parameters = self.read(_PARAMETERS, _COUNTS_START - _PARAMETERS.size)
        order, multiplier, type_number, has_vocabulary, search_version = parameters
        if type_number >= len(MODEL_TYPES):
            raise _unreadable(f"{self.name} is a KenLM binary of the unknown type {type_number}")
        model_type = MODEL_TYPES[type_number]
        self.expect_version(model_type.name, search_version, int(model_type.trie))
        if not (2 <= order <= MAX_ORDER and 1 <= multiplier <= MAX_MULTIPLIER):
            raise ValueError(f"its header gives the order {order} and the probing multiplier {multiplier:g}")
        counts = list(self.read(struct.Struct(f"<{order}Q"), _COUNTS_START))
        if not (0 < counts[0] < 2**32 - 1 and max(counts) < 8 * len(self.data)):
            raise ValueError(f"it is cut short, or its header is wrong: it promises {sum(counts):,} n-grams")
        return BinaryConfig(model_type, multiplier, has_vocabulary=bool(has_vocabulary)), counts

    def with_bits(self, config: BinaryConfig, counts: list[int]) -> BinaryConfig:
        """The configuration with a trie's bit widths. Each is stored before the parts whose size it sets."""
        if config.model_type.quantised:
            version, prob_bits, backoff_bits = self.read(CODEBOOKS_HEADER, file_offsets(config, counts).vocab_end)
            self.expect_version("quantisation", version, CODEBOOKS_VERSION)
            if not (1 <= prob_bits <= MAX_VALUE_BITS and 1 <= backoff_bits <= MAX_VALUE_BITS):
                raise ValueError(f"its values have {prob_bits} and {backoff_bits} bits")
            config = config._replace(prob_bits=prob_bits, backoff_bits=backoff_bits)
        if config.model_type.compressed_pointers and len(counts) > 2:
            start = int(file_offsets(config, counts).levels[1, BHIKSHA_HEADER_START])
            version, pointer_bits = self.read(BHIKSHA_HEADER, start)
            self.expect_version("pointer compression", version, 0)
            config = config._replace(pointer_bits=pointer_bits)
        return config

    def words(self, model_type: ModelType, offsets: FileOffsets) -> tuple[Array, Array, int]:
        """The words' hashes, their ids, and the number of words."""
        part = self.part(offsets.vocab_start, offsets.vocab_end)
        if model_type.trie:
            numbers = part.view("<u8")
            listed = int(numbers[0])  # all but <unk>
            hashes = numbers[1:][:listed]
            return hashes, np.arange(1, len(hashes) + 1, dtype=np.uint32), listed + 1
        version, words = self.read(VOCAB_HEADER, offsets.vocab_start)
        self.expect_version("vocabulary", version, 0)
        table = part[VOCAB_HEADER.size :].view(WORD_BUCKET)
        return table["hash"], table["id"], words


def read_layout(data: Bytes, name: str) -> Layout:
    """Locate the parts of the KenLM binary `data`, and check that each lies inside it. `name` is for errors."""
    reader = _HeaderReader(data, name)
    config, counts = reader.header()
    config = reader.with_bits(config, counts)
    offsets = file_offsets(config, counts)
    reader.part(0, offsets.end)
    hashes, ids, words = reader.words(config.model_type, offsets)
    if not 0 < words <= counts[0] + 1:
        raise ValueError(f"it has {words:,} words for {counts[0]:,} unigrams")
    spellings = data[offsets.end :] if config.has_vocabulary else None
    return Layout(config, counts, offsets.levels, hashes, ids, words, spellings)
