"""Which n-grams a pruned model has room for."""

import math
from collections.abc import Callable
from functools import partial
from typing import Literal

import numpy as np

from foreword.errors import warn
from foreword.model.stored_lexicon import pack_lexicon
from foreword.ngram.settings import PruneSettings
from foreword.ngram.trie.plain import Levels, Trie
from foreword.runtime import threads
from foreword.runtime.arrays import Array, Floats, Mask
from foreword.text.lexicon import Lexicon
from foreword.text.vocabulary import Vocabulary

Choice = Callable[[Floats], Mask]
"""From each node's worth, the nodes to keep: all those above some value, so that no context or suffix is lost."""

_HEADER_BYTES = 2048
_ARPA_NUMBER_BYTES = 11  # -1.2345678 and a tab
_IGNORED_BITS = 9  # of a worth's float32; the others rank it


def _file_bytes(trie: Trie, vocabulary: Vocabulary, output: Literal["fw", "arpa"], worth: Floats) -> Array:
    """What each node adds to a file."""
    if output == "fw":  # a word and a probability; for a context, an offset and a back-off too
        return np.where(np.arange(trie.nodes) < trie.contexts, np.uint8(16), np.uint8(8))
    sizes = vocabulary.lengths[trie.words]
    for nodes, parents in trie.descent():
        sizes[nodes] += sizes[parents]
    sizes[: trie.contexts] += len("\t0")
    for nodes, parents in trie.descent():  # a context's back-off needs digits once its worthiest child stays
        ranked = np.lexsort((-worth[nodes], parents))
        sizes[nodes][ranked[np.diff(parents, prepend=-1) > 0]] += _ARPA_NUMBER_BYTES - len("\t0")
    return sizes + _ARPA_NUMBER_BYTES


def _worthiest(room: float, costs: Array, worth: Floats) -> Mask:
    """The nodes above the lowest worth at which their costs fit; the unigrams, which are worth infinity, always."""
    ranks = np.abs(worth).view(np.uint32) >> _IGNORED_BITS
    totals = np.zeros(1 << (31 - _IGNORED_BITS))
    for span in threads.spans(0, len(ranks), 1 << 22):
        totals += np.bincount(ranks[span], costs[span], len(totals))
    fitting = np.cumsum(totals[::-1]).searchsorted(room, side="right")
    kept: Mask = (ranks >= len(totals) - fitting) | np.isinf(worth)
    if costs[kept].sum() > room:
        warn("the 1-grams alone are larger than --size, and they all stay; to drop words too, pass --vocab")
    return kept


def choice(settings: PruneSettings, trie: Trie, lexicon: Lexicon, whole: int, output: Literal["fw", "arpa"]) -> Choice:
    """`whole` is the number of n-grams of which --size may be a share, and `output` the format of its bytes."""
    if settings.threshold is not None:
        least = math.log1p(settings.threshold)
        return lambda worth: worth >= least
    amount, unit = settings.limit()
    if unit == "bytes":
        stored = pack_lexicon(lexicon).arrays.values() if output == "fw" else []
        room = amount - _HEADER_BYTES - sum(array.nbytes for array in stored)
        return lambda worth: _worthiest(room, _file_bytes(trie, lexicon.vocabulary, output, worth), worth)
    return partial(_worthiest, amount * whole / 100 if unit == "percent" else amount, np.ones(trie.nodes, np.uint8))


def warn_if_bare(before: int, pruned: Levels, remedy: str) -> None:
    """`before` is the number of n-grams above order 1 that there were."""
    left = sum(pruned.sizes[1:])
    if before and left <= min(before // 20, pruned.sizes[0] // 10):
        warn(f"pruning left {left:,} of {before:,} n-grams above order 1, and so next to no context; {remedy}")
