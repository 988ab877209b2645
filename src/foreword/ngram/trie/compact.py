"""A trie in about a quarter of the space: quantised, bit-packed, and queried without unpacking."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Self, cast

import numpy as np

from foreword.ngram.trie.plain import Levels, Trie
from foreword.packed.columns import BLOCK, PADDING, Offsets, Packed, Quantized, VarInts, read
from foreword.packed.packer import pack_offsets, pack_varints, packed_size, quantise
from foreword.runtime.arrays import Array
from foreword.store import checked_array
from foreword.text.wordtable import UNK

# With these, the probabilities after any context of a ten-million-word 5-gram add up to within 6% of 1.
_PROB_BITS = 7
_BACKOFF_BITS = 5
_MAX_BITS = 8

_ARRAY_PREFIXES = ("level_", "word_", "child_", "prob_", "backoff_")  # a file has other arrays too


@dataclass(frozen=True, eq=False, repr=False)
class CompactTrie(Levels):
    """A `Trie` with packed columns. Its nodes have the same numbers."""

    words: VarInts | Packed
    children: Offsets
    log10_probs: Quantized
    log10_backoffs: Quantized
    stored: dict[str, Array]  # the arrays that those are made of

    @classmethod
    def of(cls, trie: Trie) -> Self:
        words = pack_varints(trie.words, _word_width(trie))
        children = pack_offsets(trie.children)
        # A weight above 1, as Katz's back-off has, multiplies the rounding errors of all the shorter contexts.
        needs_precision = trie.log10_backoffs.max(initial=0) > 0
        # Every unknown word has the probability of `<unk>`, so its rounding errors would add up.
        probs = quantise(trie.log10_probs, _MAX_BITS if needs_precision else _PROB_BITS, most_used=UNK)
        backoffs = quantise(trie.log10_backoffs, _MAX_BITS if needs_precision else _BACKOFF_BITS)
        return cls.from_arrays(
            {
                "level_starts": trie.level_starts,
                "word_step": np.array([words.step]),
                "word_blocks": words.blocks,
                "word_bits": words.bits,
                "child_blocks": children.blocks,
                "child_bits": children.bits,
                "prob_bits": cast(Packed, probs.codes).bits,
                "prob_codebook": probs.codebook,
                "backoff_bits": cast(Packed, backoffs.codes).bits,
                "backoff_codebook": backoffs.codebook,
            }
        )

    @classmethod
    def from_arrays(cls, arrays: Mapping[str, Array]) -> Self:
        """A compact trie from a file's arrays. Checks what scoring relies on."""
        levels = Levels.from_arrays(arrays)
        child_blocks = checked_array(arrays, "child_blocks", np.uint32, levels.contexts // BLOCK + 2, 2)
        child_bits = checked_array(arrays, "child_bits", np.uint8, 4 * int(child_blocks[-1, 1]) + PADDING)
        return cls(
            levels.level_starts,
            _words(arrays, levels),
            Offsets(child_blocks, child_bits),
            _values(arrays, "prob", levels.nodes),
            _values(arrays, "backoff", levels.contexts),
            {name: array for name, array in arrays.items() if name.startswith(_ARRAY_PREFIXES)},
        )

    def arrays(self) -> dict[str, Array]:
        return dict(self.stored)

    def __reduce__(self) -> tuple[Any, ...]:
        return CompactTrie.from_arrays, (self.arrays(),)

    def expanded(self) -> Trie:
        """Unpack into a plain `Trie`. The values stay quantised."""
        return Trie(
            self.level_starts,
            read(self.words, 0, self.nodes),
            read(self.children, 0, self.contexts + 1),
            read(self.log10_probs, 0, self.nodes),
            read(self.log10_backoffs, 0, self.contexts),
        )


def _word_width(levels: Levels) -> int:
    return (levels.sizes[0] - 1).bit_length()


def _words(arrays: Mapping[str, Array], levels: Levels) -> VarInts | Packed:
    """The column of words. Its bits may have any size that covers the padding, since reads are clamped to them."""
    width = _word_width(levels)
    if "word_step" not in arrays:  # format version 1
        return Packed(checked_array(arrays, "word_bits", np.uint8, packed_size(levels.nodes, width)), width)
    step = int(checked_array(arrays, "word_step", np.int64, 1)[0])
    if not 0 <= 3 * step <= width:
        raise ValueError("its words have an impossible width")
    blocks = checked_array(arrays, "word_blocks", np.uint32, -(-levels.nodes // BLOCK), 3)
    bits = checked_array(arrays, "word_bits", np.uint8, max(PADDING, arrays["word_bits"].size))
    return VarInts(blocks, bits, width - 3 * step, step)


def _values(arrays: Mapping[str, Array], name: str, size: int) -> Quantized:
    """The column of `size` probabilities or back-offs. Its codebook must have a value for every possible code."""
    if f"{name}_bits" not in arrays:  # format version 1 has a byte for each code
        codebook = checked_array(arrays, f"{name}_codebook", np.float32, 1 << 8)
        return Quantized(checked_array(arrays, f"{name}_codes", np.uint8, size), codebook)
    width = max(1, arrays[f"{name}_codebook"].size - 1).bit_length()
    codebook = checked_array(arrays, f"{name}_codebook", np.float32, 1 << width)
    bits = checked_array(arrays, f"{name}_bits", np.uint8, packed_size(size, width))
    return Quantized(Packed(bits, width), codebook)
