"""A model's words and values in the form that a KenLM binary stores."""

from typing import NamedTuple

import numpy as np

from foreword.errors import ForewordError
from foreword.ngram.backend import LOG10_UNLISTED, NgramModel
from foreword.ngram.kenlm.vocabulary import word_hashes
from foreword.ngram.trie.plain import Trie
from foreword.ngram.word_escapes import named, unescaped
from foreword.runtime.arrays import LOG10_ZERO, Array, Floats, Mask
from foreword.text.wordtable import BOS, UNK

Segment = tuple[int, Array | bytes]
"""A part of a file, and the offset at which it starts. The gaps between segments are zero."""


class ExportedModel(NamedTuple):
    trie: Trie  # of order 2 or more; its columns may lie on disk, so they are read only by slices
    spellings: bytes  # a word a line
    hashes: Array  # of the words
    log10_start: float
    log10_unknown: float

    def probs(self, nodes: slice) -> Floats:
        """The log10 probabilities of nodes of one order."""
        probs = exported_probs(self.trie.log10_probs[nodes])
        if nodes.start == 0:
            probs[BOS] = self.log10_start
            probs[UNK] = self.log10_unknown
        return probs

    def backoffs(self, nodes: slice) -> Floats:
        """The log10 back-offs of nodes below the top order."""
        childless = np.diff(self.trie.children[nodes.start : nodes.stop + 1]) == 0
        return exported_backoffs(self.trie.log10_backoffs[nodes], childless)


def exported_probs(log10_probs: Floats) -> Floats:
    return np.minimum(_finite(log10_probs), 0)


def exported_backoffs(log10_backoffs: Floats, childless: Mask | bool) -> Floats:
    """Minus zero says that a state need not keep the n-gram."""
    backoffs = _finite(log10_backoffs) + np.float32(0)
    signs = (childless & (backoffs == 0)).astype(np.uint32) << 31
    flagged: Floats = (backoffs.view(np.uint32) | signs).view(np.float32)
    return flagged


def _finite(log10_values: Floats) -> Floats:
    return np.where(log10_values == -np.inf, np.float32(LOG10_ZERO), log10_values)


def with_empty_bigrams(log10_probs: Floats, log10_backoffs: Floats) -> Trie:
    """A trie of these unigrams. KenLM has no models of order 1."""
    words = len(log10_probs)
    children = np.full(words + 1, words, np.uint32)
    return Trie(np.array([0, words, words]), np.arange(words, dtype=np.uint32), children, log10_probs, log10_backoffs)


def _check_distinct(hashes: Array, spellings: bytes) -> None:
    """KenLM knows a word only by its hash, and takes 0 for an empty bucket."""
    ranked = np.sort(np.append(hashes, np.uint64(0)))
    if len(shared := ranked[1:][ranked[1:] == ranked[:-1]]):
        words = spellings.split(b"\n")
        clashing = [words[word] for word in np.flatnonzero(hashes == shared[0]).tolist()]
        raise ForewordError(
            f"KenLM knows words only by a hash, which is not unique for {named(clashing)}; "
            "drop one with `foreword prune --vocab`, or keep the model in a .fw file"
        )


def exported_model(model: NgramModel, log10_unknown: float = LOG10_UNLISTED) -> ExportedModel:
    """`log10_unknown` is for a model whose file listed no `<unk>`."""
    trie = model.source_trie()
    spellings = model.vocabulary.spellings
    if model.settings.get("source") == "arpa":  # its escaped words get their original bytes back
        spellings = unescaped(spellings)
    hashes = word_hashes(spellings)
    _check_distinct(hashes, spellings)
    if (listed := float(_finite(trie.log10_probs[: UNK + 1])[UNK])) != LOG10_UNLISTED:
        log10_unknown = listed
    if trie.order == 1:
        trie = with_empty_bigrams(trie.log10_probs[:], np.zeros(trie.nodes, np.float32))
    return ExportedModel(trie, spellings, hashes, min(model.log10_start, 0), log10_unknown)
