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
_VERSION = re.compile(rb"mmap lm \S+ format version (\d+)")
_TEST_VALUES = struct.pack("<3f3IQ", 0, 1, -0.5, 1, 2**32 - 1, 0, 1)  # they show the byte order and the word size
_MAGIC_BYTES = 56

# The columns of `Layout.levels`. The last five are a trie's.
START = 0  # in bytes
SIZE = 1  # buckets of a hash table, or entries of a trie
STRIDE = 2  # bytes in a bucket or a unigram, or bits in an entry
PROB_CODEBOOK, BACKOFF_CODEBOOK = 3, 4  # where they start
POINTER_BITS = 5  # the low bits of the pointer to an entry's extensions, with which the entry ends
STEPS_START, STEPS = 6, 7  # a table of the first entry at which the pointers' high bits reach each value


class Layout(NamedTuple):
    kind: Kind
    counts: list[int]
    levels: Ints  # a row for each order
    prob_bits: int  # of a quantised value, or 0
    backoff_bits: int
    hashes: Array  # of the words, with 0 for an empty bucket
    hash_ids: Array  # the id that goes with each
    words: int
    spellings: Bytes | None  # each ends in a NUL


def _aligned(position: int) -> int:
    return -(-position // 8) * 8


def _unreadable(cause: str) -> ForewordError:
    return ForewordError(f"{cause}; build it again with KenLM's build_binary, or use the ARPA file that it came from")


class _Reader:
    """Goes through the file from its start. Damage raises a `ValueError`."""

    def __init__(self, data: Bytes, name: str) -> None:
        self.data = data
        self.name = name
        self.at = 0

    def skip(self, size: int) -> int:
        """Advance by `size` bytes, and return the offset at which they start."""
        self.at += size
        if self.at > len(self.data):
            raise ValueError(f"it is cut short: it has {len(self.data):,} bytes, and needs at least {self.at:,}")
        return self.at - size

    def read(self, form: str) -> tuple[int, ...]:
        return struct.unpack_from(form, self.data.data, self.skip(struct.calcsize(form)))

    def expect_version(self, part: str, found: int, known: int) -> None:
        if found != known:
            raise _unreadable(f"{self.name} is a KenLM binary with {part} version {found}, and Foreword reads {known}")

    def header(self) -> tuple[Kind, float, bool, list[int]]:
        """Read the header: the kind, the hash buckets per entry, whether the words are spelt, and the n-gram counts."""
        magic = self.data[self.skip(_MAGIC_BYTES) : self.at].tobytes()
        if not (version := _VERSION.match(magic)):
            raise _unreadable(f"{self.name} is a KenLM binary that was not built to its end")
        self.expect_version("format", int(version[1]), 5)
        if self.data[self.skip(len(_TEST_VALUES)) : self.at].tobytes() != _TEST_VALUES:
            raise _unreadable(f"{self.name} is a KenLM binary from a big-endian or an old 32-bit machine")
        order, multiplier, number, spelt, search_version = self.read("<B3xfI?3xI")
        if number >= len(KINDS):
            raise _unreadable(f"{self.name} is a KenLM binary of the unknown type {number}")
        kind = KINDS[number]
        self.expect_version(kind.name, search_version, int(kind.trie))
        if not (2 <= order <= MAX_ORDER and 1 <= multiplier < 1e6):
            raise ValueError(f"its header gives the order {order} and the probing multiplier {multiplier:g}")
        counts = list(self.read(f"<{order}Q"))
        if not (0 < counts[0] < 2**32 - 1 and max(counts) < 8 * len(self.data)):
            raise ValueError(f"it is cut short, or its header is wrong: it promises {sum(counts):,} n-grams")
        self.skip(_aligned(self.at) - self.at)
        return kind, multiplier, bool(spelt), counts

    def probing(self, counts: list[int], multiplier: float, value_bytes: int, levels: Ints) -> tuple[Array, Array, int]:
        """Locate a probing file's tables in `levels`. Returns the words' hashes, their ids, and the number of words."""
        buckets = [max(count + 1, int(np.float32(multiplier) * np.float32(count))) for count in counts]
        version, words = self.read("<2I")
        self.expect_version("vocabulary", version, 0)
        table = self.data[self.skip(12 * buckets[0]) : self.at].view([("hash", "<u8"), ("id", "<u4")])
        levels[0, :3] = self.skip((counts[0] + 1) * value_bytes), counts[0] + 1, value_bytes
        for index in range(1, len(counts)):
            stride = 8 + (value_bytes if index < len(counts) - 1 else 4)
            levels[index, :3] = self.skip(buckets[index] * stride), buckets[index], stride
        return table["hash"], table["id"], words

    def trie_words(self, count: int) -> tuple[Array, Array, int]:
        """Read a trie file's vocabulary: the words' hashes, their ids, and the number of words."""
        (listed,) = self.read("<Q")  # all but <unk>
        hashes = self.data[self.skip(8 * count) : self.at].view("<u8")[:listed]
        return hashes, np.arange(1, len(hashes) + 1, dtype=np.uint32), listed + 1

    def codebooks(self, levels: Ints) -> tuple[int, int]:
        """Locate the codebooks in `levels`. Returns the bits of a quantised probability and of a back-off."""
        version, prob_bits, backoff_bits = self.read("<3B5x")
        self.expect_version("quantisation", version, 2)
        if not (1 <= prob_bits <= 25 and 1 <= backoff_bits <= 25):
            raise ValueError(f"its values have {prob_bits} and {backoff_bits} bits")
        for index in range(1, len(levels)):
            levels[index, PROB_CODEBOOK] = self.skip(4 << prob_bits)
            levels[index, BACKOFF_CODEBOOK] = self.skip(4 << backoff_bits if index < len(levels) - 1 else 0)
        return prob_bits, backoff_bits

    def trie(
        self, counts: list[int], prob_bits: int, backoff_bits: int, compressed_pointers: bool, levels: Ints
    ) -> None:
        """Locate a trie file's n-grams in `levels`."""
        levels[0, :3] = self.skip(16 * (counts[0] + 2)), counts[0] + 1, 16
        for index in range(1, len(counts)):
            level = levels[index]
            bits = counts[0].bit_length() + (prob_bits or 31)
            if index < len(counts) - 1:
                level[POINTER_BITS] = counts[index + 1].bit_length()
                if compressed_pointers:
                    self.steps(counts[index] + 1, counts[index + 1], level)
                bits += (backoff_bits or 32) + int(level[POINTER_BITS])
            level[:3] = self.skip(-(-(counts[index] + 1) * bits // 8) + 8), counts[index], bits

    def steps(self, pointers: int, largest: int, level: Ints) -> None:
        """Locate a level's table of high pointer bits. It takes as many as save most room (Raj and Whittaker 2003)."""
        start = self.at
        bits = largest.bit_length()
        version, most = self.read("<2B")
        self.expect_version("pointer compression", version, 0)
        high = min(range(min(bits, most) + 1), key=lambda high: 64 * (largest >> bits - high) - pointers * high)
        level[POINTER_BITS] = bits - high
        level[STEPS_START] = _aligned(start) + 8
        level[STEPS] = (largest >> bits - high) + 1
        self.skip(8 * int(level[STEPS]) + 13)


def read_layout(data: Bytes, name: str) -> Layout:
    """Locate the parts of the KenLM binary `data`, and check that each lies inside it. `name` is for errors."""
    reader = _Reader(data, name)
    kind, multiplier, spelt, counts = reader.header()
    levels = np.zeros((len(counts), STEPS + 1), np.int64)
    prob_bits = backoff_bits = 0
    if kind.trie:
        hashes, ids, words = reader.trie_words(counts[0])
        if kind.quantised:
            prob_bits, backoff_bits = reader.codebooks(levels)
        reader.trie(counts, prob_bits, backoff_bits, kind.compressed_pointers, levels)
    else:
        hashes, ids, words = reader.probing(counts, multiplier, kind.value_bytes, levels)
    if not 0 < words <= counts[0] + 1:
        raise ValueError(f"it has {words:,} words for {counts[0]:,} unigrams")
    spellings = data[reader.at :] if spelt else None
    return Layout(kind, counts, levels, prob_bits, backoff_bits, hashes, ids, words, spellings)
