"""Counts of words that one task leaves on disk for another to add up, so that none pass through a cluster's head."""

from collections.abc import Iterable
from pathlib import Path

import numpy as np

from foreword.ngram.trie.plain import NO_NODE
from foreword.runtime.arrays import Array, Ints
from foreword.runtime.disk import DiskArray


def as_uint32_if_fits(counts: Array) -> Array:
    """`counts` as uint32, for which the kernels are already compiled, unless a count needs 64 bits."""
    return counts.astype(np.uint32, copy=False) if counts.max(initial=0) < NO_NODE else counts


def store_tally(folder: Path, occurrences: Array, continuations: Array) -> DiskArray:
    """Write the words that occur, and the two counts of each. The arguments are indexed by word."""
    words = np.flatnonzero(occurrences)
    return DiskArray.of(folder, as_uint32_if_fits(np.stack([words, occurrences[words], continuations[words]])))


def sum_tallies(vocabulary_size: int, tallies: Iterable[DiskArray]) -> tuple[Ints, Ints]:
    """Each word's occurrences and continuations, in all of these."""
    occurrences, continuations = np.zeros((2, vocabulary_size), np.int64)
    for tally in tallies:
        words, more_occurrences, more_continuations = tally[:].reshape(3, -1)
        occurrences[words] += more_occurrences
        continuations[words] += more_continuations
    return occurrences, continuations
