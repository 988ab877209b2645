"""The n-gram model: a trie behind the `Backend` protocol."""

from abc import abstractmethod
from dataclasses import replace
from functools import cached_property
from typing import Any, Self

import numpy as np

from foreword.errors import ForewordError, warn
from foreword.model.backend import Backend, outweighs_rarest_word
from foreword.model.stepper import Stepper
from foreword.model.storage.stored_lexicon import imported_rules, unpack_cache, unpack_lexicon
from foreword.model.sums import QUANTISED_TOLERANCE, TOLERANCE, Sums
from foreword.ngram.query import batch_scores, binary_search, node_lookup
from foreword.ngram.trie.compact import CompactTrie
from foreword.ngram.trie.plain import Trie, TrieArrays
from foreword.packed.columns import read
from foreword.runtime.arrays import LOG10_ZERO, Floats, Ids, Ints, exp10
from foreword.store import Bundle
from foreword.text.lexicon import Lexicon
from foreword.text.wordtable import EOS, UNK

LOG10_UNLISTED = -100.0  # for a special token that a file lacks, as in KenLM
_NODES_PER_SCORED_TOKEN = 64  # after one scored token per this many nodes, building the skip index pays off


class BackoffModel(Backend):
    """An n-gram model in any layout."""

    def __init__(self, lexicon: Lexicon, order: int) -> None:
        super().__init__(lexicon)
        self.order = order

    @property
    def max_order(self) -> int:
        return self.order

    def ngram_lengths(self, ids: Ids) -> Ints | None:
        return self.score_with_lengths(ids)[1]

    @abstractmethod
    def as_trie(self, purpose: str) -> "NgramModel":
        """The model as a trie, for work on all its n-grams. `purpose` completes the error "it cannot be ..."."""


def require_backoff(model: Backend, message: str) -> BackoffModel:
    """The model, for a job that only n-gram models can do. Raises the `message` if it is of another kind."""
    if not isinstance(model, BackoffModel):
        raise ForewordError(message)
    return model


class NgramModel(BackoffModel):
    kind = "ngram"
    log10_start = LOG10_ZERO  # of `<s>` as a word, which only KenLM's interface scores; an ARPA file may list another
    room: int | None = None  # if it was made under --memory, the bytes that saving it may take

    def __init__(self, lexicon: Lexicon, trie: Trie | CompactTrie, settings: dict[str, Any]) -> None:
        """`settings` records how the model was made; scoring does not depend on it."""
        if settings.get("source") == "arpa":
            lexicon = replace(lexicon, rules=imported_rules(lexicon.rules))
        super().__init__(lexicon, trie.order)
        if trie.sizes[0] != len(lexicon.vocabulary):
            raise ValueError("its unigrams do not match its vocabulary")
        self.trie = trie
        self.settings = settings
        self._tokens_scored = 0

    @classmethod
    def unpack(cls, bundle: Bundle) -> Self:
        trie = (CompactTrie if bundle.metadata["compact"] else Trie).from_arrays(bundle.arrays)
        model = cls(unpack_lexicon(bundle), trie, bundle.metadata["settings"])
        model.cache = unpack_cache(bundle)
        model.log10_start = float(bundle.metadata["log10_start"])
        return model

    def pack(self) -> Bundle:
        metadata = {"settings": self.settings, "compact": self.compact, "log10_start": self.log10_start}
        return super().pack() | Bundle(metadata, self.trie.arrays())

    def info(self) -> dict[str, Any]:
        return super().info() | self.details()

    def details(self) -> dict[str, Any]:
        """What `info` says of the n-grams."""
        return {**self.settings, "order": self.order, "ngram_counts": self.trie.sizes, "compact": self.compact}

    @property
    def compact(self) -> bool:
        return isinstance(self.trie, CompactTrie)

    @cached_property
    def unk_is_trained(self) -> bool:
        """Computed from the trie, with no stepper. It is also true if any n-gram extends `<unk>`."""
        first_child, end = read(self.trie.children, UNK, UNK + 2) if self.order > 1 else (0, 0)
        log10_unigrams = read(self.trie.log10_probs, 0, len(self.vocabulary))
        if log10_unigrams[UNK] <= LOG10_ZERO:  # as in a file that lists no `<unk>`
            return False
        return bool(end > first_child) or outweighs_rarest_word(exp10(log10_unigrams))

    def as_trie(self, purpose: str) -> Self:
        return self

    def plain_trie(self) -> Trie:
        """The trie for work that walks all of it, with its links checked."""
        trie = self.trie.expanded() if isinstance(self.trie, CompactTrie) else self.trie
        trie.check_links()
        return trie

    def source_trie(self) -> Trie:
        """`plain_trie`, for making another model from this one. Warns if its values are quantised."""
        if self.compact:
            warn("the values of a compact model are rounded, and stay so; start from the full model if you have it")
        return self.plain_trie()

    def compacted(self) -> "NgramModel":
        trie = self.trie if self.compact else CompactTrie.of(self.plain_trie())
        model = NgramModel(self.lexicon, trie, self.settings)
        model.cache = self.cache
        model.log10_start = self.log10_start
        return model

    def score_ids(self, ids: Ids) -> Floats:
        return batch_scores.score(self._columns, ids, self._skip_index_for(ids), with_lengths=False)[0]

    def score_with_lengths(self, ids: Ids) -> tuple[Floats, Ints]:
        return batch_scores.score(self._columns, ids, self._skip_index_for(ids), with_lengths=True)

    def make_stepper(self) -> Stepper:
        from foreword.ngram.query.stepper import TrieStepper

        exact = "smoothing" in self.settings and "source" not in self.settings and not self.compact
        return TrieStepper(self._columns, self.order, self.vocabulary, sums_to_one=exact)

    def check_sums(self, tolerance: float | None) -> list[Sums]:
        """For every context: the empty one, and each node below the top order but those that end a sentence."""
        from foreword.ngram.edit.context_sums import context_sums

        trie = self.plain_trie()
        unigram_sum, node_sums = context_sums(trie, node_lookup.checked_suffix_links(trie))
        nodes = np.flatnonzero(trie.words[: trie.contexts] != EOS)

        def context_at(index: int) -> str:
            if index == 0:
                return ""
            node = int(nodes[index - 1])
            order = int(trie.level_starts.searchsorted(node, side="right"))
            return " ".join(self.vocabulary[word] for word in trie.ngrams(order, slice(node, node + 1))[0].tolist())

        tolerance = tolerance or (QUANTISED_TOLERANCE if self.compact else TOLERANCE)
        return [Sums.of(self.kind, np.append(unigram_sum, node_sums[nodes]), tolerance, context_at)]

    @property
    def _columns(self) -> TrieArrays:
        trie = self.trie
        return TrieArrays(
            trie.level_starts, trie.words, trie.children, trie.log10_probs, trie.log10_backoffs, self.log10_start
        )

    @cached_property
    def _skip_index(self) -> binary_search.SkipIndex:
        return binary_search.build_skip_index(read(self.trie.words, 0, self.trie.nodes))

    def _skip_index_for(self, ids: Ids) -> binary_search.SkipIndex:
        self._tokens_scored += len(ids)
        worthwhile = self._tokens_scored > self.trie.nodes // _NODES_PER_SCORED_TOKEN and not self.compact
        return self._skip_index if worthwhile else binary_search.NO_SKIP_INDEX
