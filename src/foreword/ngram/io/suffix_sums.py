"""Show by checksums that an ARPA file lacks no suffix, which spares a search for each of its n-grams.

In an unpruned model, the suffixes of an order's n-grams are exactly the n-grams of the order below that do not start
with `<s>`. KenLM writes those with one suffix next to each other, so both sets can be summed up as the lines go by.
For any other file the sums differ, but for a chance of one in 2**64, and the searches are made.
"""

from collections import Counter
from typing import NamedTuple

from foreword.jit.instructions import signed, unsigned
from foreword.jit.kernels import HASH_MIX, inline, kernel
from foreword.runtime.arrays import Ids, read_only
from foreword.text.wordtable import BOS


class _BlockSums(NamedTuple):
    """Sums of hashes, modulo 2**64."""

    first_line: int
    order: int
    ngrams: int  # of those that do not start with `<s>`
    suffixes: int  # of those that differ from the line before, and of the first
    first_suffix: int
    last_suffix: int


@inline
def _mixed(state: int, word: int) -> int:
    """In uint64, since the compiler takes a signed product that it can see overflow for undefined."""
    state = (state + unsigned(word + 1)) * unsigned(HASH_MIX)
    return state ^ state >> unsigned(32)


@kernel
def _sum_hashes(ngrams: Ids) -> tuple[int, int, int, int]:
    ngram_sum = suffix_sum = first = previous = unsigned(0)
    for row in range(len(ngrams)):
        state = unsigned(0)
        for column in range(ngrams.shape[1] - 1, 0, -1):
            state = _mixed(state, signed(ngrams[row, unsigned(column)]))
        suffix = _mixed(state, 0)
        ngram_sum += _mixed(_mixed(state, signed(ngrams[row, 0])), 0) * unsigned(ngrams[row, 0] != BOS)
        suffix_sum += suffix * unsigned(suffix != previous)
        if row == 0:
            first = suffix
        previous = suffix
    return ngram_sum, suffix_sum, first, previous


class SuffixSums:
    def __init__(self) -> None:
        self._blocks: list[_BlockSums] = []

    def add(self, first_line: int, ngrams: Ids) -> None:
        """Take a block of lines. Threads may add them in any order."""
        if len(ngrams):
            self._blocks.append(_BlockSums(first_line, ngrams.shape[1], *_sum_hashes(read_only(ngrams))))

    def agree(self) -> bool:
        """Whether they show that every suffix is listed."""
        differences: Counter[int] = Counter()
        previous = None
        for block in sorted(self._blocks):
            differences[block.order] += block.ngrams
            differences[block.order - 1] -= block.suffixes
            if block.first_suffix == previous:  # the block before has counted it
                differences[block.order - 1] += block.first_suffix
            previous = block.last_suffix
        return not any(differences[order] % (1 << 64) for order in range(2, max(differences, default=0)))
