"""Select the n-grams to keep under a threshold or a size limit."""

import math
from collections.abc import Callable
from dataclasses import replace

import numpy as np

from foreword.errors import warn
from foreword.jit.instructions import choose, signed
from foreword.jit.kernels import kernel
from foreword.model.storage.file_format import Format
from foreword.model.storage.stored_lexicon import pack_lexicon
from foreword.ngram.edit.chain import MarkovChain
from foreword.ngram.kenlm.layout import STRIDE, BinaryConfig, file_offsets
from foreword.ngram.settings import PruneSettings
from foreword.ngram.trie.plain import Levels
from foreword.runtime import threads
from foreword.runtime.arrays import Array, Floats, Ids, Mask, read_only
from foreword.text.lexicon import Lexicon

Selector = Callable[[Floats], Mask]
"""Maps importances to the nodes to keep: all above some value, so that no context or suffix is lost."""

_HEADER_BYTES = 2048
_ARPA_NUMBER_BYTES = 11  # -1.2345678 and a tab
_ARPA_ZERO_BYTES = 2
_IGNORED_BITS = 9  # low bits of an importance's float32; the others rank it


def fw_byte_costs(levels: Levels, lexicon: Lexicon) -> tuple[int, Array]:
    """The bytes that a .fw file takes with no n-grams, and an array of those that each node adds.

    A node has a word and a probability; a context has an offset and a back-off too.
    """
    fixed = _HEADER_BYTES + sum(array.nbytes for array in pack_lexicon(lexicon).arrays.values())
    return fixed, np.repeat(np.array([16, 8], np.uint8), [levels.contexts, levels.sizes[-1]])


@kernel
def _complete_lines(children: Ids, importance: Floats, sizes: Ids) -> None:
    """Turn the bytes of each node's last word into those of its words and its back-off.

    A back-off is 0 until the context's best child stays, so that child pays for its digits.
    """
    for context in range(len(children) - 1):
        for node in range(signed(children[context]), signed(children[context + 1])):
            sizes[node] += sizes[context]
    for context in range(len(children) - 1):
        sizes[context] += _ARPA_ZERO_BYTES
        best = signed(children[context])
        for node in range(best, signed(children[context + 1])):
            best = choose(importance[node] > importance[best], node, best)
        if best < children[context + 1]:
            sizes[best] += _ARPA_NUMBER_BYTES - _ARPA_ZERO_BYTES


def arpa_byte_costs(chain: MarkovChain, lexicon: Lexicon, importance: Floats) -> tuple[int, Array]:
    """The bytes that an ARPA file takes with no n-grams, and an array of those that each node adds.

    A node has a line: its words, its probability, and for a context a back-off.
    """
    sizes = chain.of_last_words(lexicon.vocabulary.lengths)
    _complete_lines(chain.children, importance, sizes)
    sizes += _ARPA_NUMBER_BYTES
    return _HEADER_BYTES, sizes


def kenlm_byte_costs(levels: Levels, lexicon: Lexicon, config: BinaryConfig) -> tuple[int, Array]:
    """The bytes that a KenLM binary takes with only its words, and an array of those that each other node adds.

    A trie's pointers are counted as wide as they are before pruning.
    """
    words = levels.sizes[0]
    fixed = _HEADER_BYTES + file_offsets(config, [words, 0]).end + len(lexicon.vocabulary.spellings)
    strides = file_offsets(config, levels.sizes).levels[1:, STRIDE]
    costs = strides / 8 if config.model_type.trie else strides * config.multiplier
    return fixed, np.repeat(np.array([0, *costs], np.float32), levels.sizes)


def unigram_bytes(chain: MarkovChain, lexicon: Lexicon, output: Format) -> float:
    """The size, in the format `output`, of the model with all its words and no longer n-gram."""
    words = chain.levels.sizes[0]
    if chain.levels.order > 1:  # the words stay contexts, so one empty order stands for the rest
        children = read_only(np.full(words + 1, words, np.uint32))
        chain = replace(chain, levels=Levels(np.array([0, words, words])), children=children)
    fixed, costs = output.ngram_bytes(chain, lexicon, np.zeros(words, np.float32))
    return fixed + float(costs.sum())


def _least_that_fits(budget: float, costs: Array, importance: Floats) -> np.float32:
    """The lowest importance at which the costs of the nodes that stay fit in `budget`. Unigrams' is infinite."""
    totals = np.zeros(1 << (31 - _IGNORED_BITS))
    for span in threads.spans(0, len(importance)):
        np.add.at(totals, importance[span].view(np.uint32) >> _IGNORED_BITS, costs[span].astype(np.float64))
    ranks = np.flatnonzero(totals)[::-1]
    too_dear = ranks[np.cumsum(totals[ranks]) > budget]
    if not len(too_dear):
        return np.float32(0)
    if too_dear[0] == np.float32(np.inf).view(np.uint32) >> _IGNORED_BITS:
        warn("the 1-grams alone are larger than --size, and they all stay; to drop words too, pass --vocab")
        return np.float32(np.inf)
    return np.uint32((too_dear[0] + 1) << _IGNORED_BITS).view(np.float32)


def node_selector(
    settings: PruneSettings, chain: MarkovChain, lexicon: Lexicon, total_ngrams: int, output: Format
) -> Selector:
    """A function from each node's importance to the mask of nodes that --threshold or --size keeps.

    A --size in percent is a share of `total_ngrams` n-grams, and one in bytes is counted in the format `output`.
    """

    def least_importance(importance: Floats) -> float | np.float32:
        if settings.threshold is not None:
            return math.log1p(settings.threshold)
        amount, unit = settings.limit()
        if unit == "bytes":
            fixed, costs = output.ngram_bytes(chain, lexicon, importance)
            return _least_that_fits(amount - fixed, costs, importance)
        count = amount * total_ngrams / 100 if unit == "percent" else amount
        return _least_that_fits(count, np.broadcast_to(1, len(importance)), importance)

    return lambda importance: importance >= least_importance(importance)


def warn_if_overpruned(before: int, pruned: Levels, remedy: str) -> None:
    """Warn if pruning left almost none of the `before` n-grams above order 1."""
    left = sum(pruned.sizes[1:])
    if before and left <= min(before // 20, pruned.sizes[0] // 10):
        warn(f"pruning left {left:,} of {before:,} n-grams above order 1, and so next to no context; {remedy}")
