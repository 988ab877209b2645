"""A trie in about a third of the space: quantised, bit-packed, and still queried where it lies."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from foreword.ngram.trie.plain import Levels, Trie
from foreword.packed.columns import BLOCK, PADDING, Coded, Offsets, Packed, read
from foreword.packed.packer import CODES, pack_numbers, pack_offsets, packed_size, quantise
from foreword.runtime.arrays import Array
from foreword.store import checked_array


def _word_width(levels: Levels) -> int:
    return (levels.sizes[0] - 1).bit_length()


@dataclass(frozen=True)
class CompactTrie(Levels):
    """A `Trie` with packed columns. Its nodes have the same numbers."""

    words: Packed
    children: Offsets
    log10_probs: Coded
    log10_backoffs: Coded

    @classmethod
    def of(cls, trie: Trie) -> Self:
        words = pack_numbers(trie.words, _word_width(trie))
        probs = quantise(trie.log10_probs)
        backoffs = quantise(trie.log10_backoffs)
        return cls(trie.level_starts, words, pack_offsets(trie.children), probs, backoffs)

    @classmethod
    def from_arrays(cls, arrays: Mapping[str, Array]) -> Self:
        """A compact trie from a file's arrays. Checks what scoring relies on."""
        levels = Levels.from_arrays(arrays)
        width = _word_width(levels)
        blocks = levels.contexts // BLOCK + 1
        word_bits = checked_array(arrays, "word_bits", np.uint8, packed_size(levels.nodes, width))
        child_blocks = checked_array(arrays, "child_blocks", np.uint32, blocks + 1, 2)
        child_bits = checked_array(arrays, "child_bits", np.uint8, 4 * int(child_blocks[-1, 1]) + PADDING)
        probs, backoffs = (
            Coded(
                checked_array(arrays, f"{name}_codes", np.uint8, size),
                checked_array(arrays, f"{name}_codebook", np.float32, CODES),
            )
            for name, size in (("prob", levels.nodes), ("backoff", levels.contexts))
        )
        return cls(levels.level_starts, Packed(word_bits, width), Offsets(child_blocks, child_bits), probs, backoffs)

    def arrays(self) -> dict[str, Array]:
        return {
            "level_starts": self.level_starts,
            "word_bits": self.words.bits,
            "child_blocks": self.children.blocks,
            "child_bits": self.children.bits,
            "prob_codes": self.log10_probs.codes,
            "prob_codebook": self.log10_probs.codebook,
            "backoff_codes": self.log10_backoffs.codes,
            "backoff_codebook": self.log10_backoffs.codebook,
        }

    def __reduce__(self) -> tuple[Any, ...]:
        return CompactTrie.from_arrays, (self.arrays(),)

    def expanded(self) -> Trie:
        """Unpack into a plain `Trie`. The values stay rounded."""
        return Trie(
            self.level_starts,
            read(self.words, 0, self.nodes),
            read(self.children, 0, self.contexts + 1),
            read(self.log10_probs, 0, self.nodes),
            read(self.log10_backoffs, 0, self.contexts),
        )
