"""A trie in the form that kernels take."""

from typing import NamedTuple

from foreword.packed.columns import Column
from foreword.runtime.arrays import Ints


class Columns(NamedTuple):
    """A model's arrays, plain or packed."""

    level_starts: Ints
    words: Column
    children: Column
    log10_probs: Column
    log10_backoffs: Column
    log10_start: float
