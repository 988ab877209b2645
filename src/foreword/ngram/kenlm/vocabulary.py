"""The vocabulary of a KenLM binary: spelt out, or known only by its hashes."""

from collections.abc import Iterable
from functools import cached_property
from typing import Any

import numpy as np

from foreword.jit.instructions import load_eight
from foreword.jit.kernels import inline, kernel
from foreword.ngram.kenlm.layout import Layout
from foreword.runtime.arrays import Array, Bytes, Ids, Ints
from foreword.text.vocabulary import Vocabulary, encode_utf8
from foreword.text.wordtable import BOS, EOS, MARKERS, NEWLINE, UNK, Scanned, WordTable, padded

_MURMUR = 0xC6A4A7935BD1E995 - 2**64
_AS_LINES = bytes.maketrans(b"\0\v\f", b"\n\0\0")  # a word that holds white space can match no token


@inline
def _xor_shift(value: int) -> int:
    return value ^ (value >> 47 & 0x1FFFF)


@kernel
def _murmur(text: Bytes, ends: Ints, hashes: Ints) -> None:
    """Appleby's MurmurHash64A, with seed 0, of the word before each newline."""
    at = 0
    for index in range(len(ends)):
        value = (ends[index] - at) * _MURMUR
        while at + 8 <= ends[index]:
            value = (value ^ _xor_shift(load_eight(text, at) * _MURMUR) * _MURMUR) * _MURMUR
            at += 8
        if at < ends[index]:
            value = (value ^ load_eight(text, at) & ((1 << 8 * (ends[index] - at)) - 1)) * _MURMUR
        hashes[index] = _xor_shift(_xor_shift(value) * _MURMUR)
        at = ends[index] + 1


def _hashes(words: bytes) -> Array:
    """KenLM's hash of each of `words`, which each end in a newline."""
    ends = np.flatnonzero(np.frombuffer(words, np.uint8) == NEWLINE)
    hashes = np.empty(len(ends), np.int64)
    _murmur(padded(words), ends, hashes)
    return hashes.view(np.uint64)


class HashedVocabulary(Vocabulary):
    """A vocabulary of hashes alone: it looks words up, and so can score, but cannot list them. It is its own table."""

    is_spelt = False

    def __init__(self, hashes: Array) -> None:
        """`hashes` are those of the words after the markers, in ascending order."""
        super().__init__("".join(f"{word}\n" for word in [*MARKERS, *hashes.tolist()]).encode())
        self._hashes = hashes

    def word_ids(self, words: bytes) -> Ids:
        """The id of each of `words`, which each end in a newline; `<unk>` for an unknown one."""
        hashes = _hashes(words)
        places = self._hashes.searchsorted(hashes)
        found = self._hashes.take(places, mode="clip") == hashes if len(self._hashes) else False
        return np.where(found, places + len(MARKERS), UNK).astype(np.uint32)

    def scan(self, lines: bytes, *, grow: bool = False, keep_blank: bool = False) -> Scanned:
        table = WordTable()
        scanned = table.scan(lines, grow=True, keep_blank=keep_blank)
        ids = self.word_ids(table.spellings)
        ids[: len(MARKERS)] = range(len(MARKERS))
        return scanned._replace(ids=ids[scanned.ids])

    def ids_of(self, words: Iterable[str]) -> list[int]:
        listed = list(words)
        ids = self.word_ids(encode_utf8("".join(word.replace("\n", " ") + "\n" for word in listed))).tolist()
        return [MARKERS.index(word) if word in MARKERS else found for word, found in zip(listed, ids, strict=True)]

    def __contains__(self, word: object) -> bool:
        return isinstance(word, str) and (word in MARKERS or self.ids_of([word]) != [UNK])

    @cached_property
    def table(self) -> Any:
        return self

    def __reduce__(self) -> tuple[Any, ...]:
        return HashedVocabulary, (self._hashes,)


def read_vocabulary(layout: Layout) -> tuple[Vocabulary, Ids]:
    """A binary's vocabulary, and the file's id for each word in it. A marker that the file lacks maps to `<unk>`."""
    vocabulary: Vocabulary
    if layout.spellings is None:
        used = np.flatnonzero(layout.hashes)
        ranked = used[np.argsort(layout.hashes[used])]
        hashes = layout.hashes[ranked]
        ids = layout.hash_ids[ranked]
        is_marker = [hashes == own for own in _hashes(f"{MARKERS[BOS]}\n{MARKERS[EOS]}\n".encode())]
        others = ~np.any(is_marker, axis=0)
        vocabulary = HashedVocabulary(hashes[others])
        markers = [ids[own].max(initial=0) for own in is_marker]
        rest = ids[others]
    else:
        words = layout.spellings.tobytes().translate(_AS_LINES).split(b"\n")[:-1]
        if words[:1] != [b"<unk>"] or len(words) < layout.words:
            raise ValueError(f"it is cut short: it spells {len(words):,} of its {layout.words:,} words")
        words = words[: layout.words]
        markers = [words.index(marker) if marker in words else 0 for marker in map(str.encode, MARKERS[BOS:])]
        rest = np.delete(np.arange(len(words)), [0, *markers])
        vocabulary = Vocabulary(b"\n".join([*map(str.encode, MARKERS), *map(words.__getitem__, rest.tolist()), b""]))
    file_ids = np.concatenate([[0], markers, rest]).astype(np.uint32)
    if file_ids.max() >= layout.words:
        raise ValueError("its table of words is wrong")
    return vocabulary, file_ids
