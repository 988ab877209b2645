"""Passes over an array of token ids. NumPy's `bincount` and `take` would first copy the ids to int64."""

import numpy as np

from foreword.jit.kernels import kernel
from foreword.runtime.arrays import Ids, Ints, read_only


@kernel
def _count(ids: Ids, counts: Ints) -> None:
    for at in range(len(ids)):
        counts[ids[at]] += 1


def count_ids(ids: Ids, vocabulary_size: int) -> Ints:
    """How often each word occurs. Every id must be in the vocabulary."""
    counts = np.zeros(vocabulary_size, np.int64)
    _count(read_only(ids), counts)
    return counts


@kernel
def renumber(ids: Ids, new_ids: Ids) -> None:
    """Replace each id by its item of `new_ids`."""
    for at in range(len(ids)):
        ids[at] = new_ids[ids[at]]
