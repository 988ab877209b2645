"""The n-gram model: a trie behind the `LanguageModel` contract."""

import math
from abc import abstractmethod
from functools import cached_property
from typing import TYPE_CHECKING, Any, Self

import numpy as np

from foreword.errors import warn
from foreword.model import stored_lexicon
from foreword.model.backend import LanguageModel
from foreword.ngram.query import batch_scores, binary_search, node_lookup
from foreword.ngram.settings import NgramSettings
from foreword.ngram.trie.columns import Columns, read
from foreword.ngram.trie.compact import CompactTrie
from foreword.ngram.trie.plain import Trie
from foreword.runtime.arrays import LOG10_ZERO, Doubles, Floats, Ids, Ints, exp10
from foreword.runtime.files import FilePath
from foreword.store import Bundle
from foreword.text.lexicon import Lexicon
from foreword.text.tokenizers import Tokenizer
from foreword.text.training_text import TrainingText
from foreword.text.wordtable import BOS

if TYPE_CHECKING:
    from foreword.ngram.train.estimator import Estimator

_NODES_A_SCORED_TOKEN = 64  # from there on, signposts save more time than it takes to make them
History = tuple[int, ...]  # the last order - 1 ids, or fewer at the start of a sentence


class BackoffModel(LanguageModel):
    """An n-gram model in any form."""

    def __init__(self, lexicon: Lexicon, order: int) -> None:
        super().__init__(lexicon)
        self.order = order

    @abstractmethod
    def listed(self, purpose: str) -> "NgramModel":
        """The model as a trie, for work on all its n-grams. `purpose` ends a refusal: "it cannot be ..."."""

    @property
    @abstractmethod
    def records_tokenizer(self) -> bool:
        """Other tools' files do not."""

    @abstractmethod
    def with_tokenizer(self, tokenizer: Tokenizer) -> "BackoffModel": ...

    def contexts(self) -> set[str]:
        return set()

    def first_state(self) -> History:
        return self.next_state((), BOS)

    def null_state(self) -> History:
        return ()

    def next_state(self, state: History, token: int) -> History:
        return (*state, token)[len(state) == self.order - 1 :]

    def step(self, state: History, token: int) -> tuple[float, History]:
        return float(self.score_ids(np.array([*state, token], np.uint32))[-1]), self.next_state(state, token)


class NgramModel(BackoffModel):
    kind = "ngram"
    log10_start = LOG10_ZERO  # of `<s>` as a word, which only KenLM's interface scores; an ARPA file may list another

    def __init__(self, lexicon: Lexicon, trie: Trie | CompactTrie, settings: dict[str, Any]) -> None:
        """`settings` records how the model was made; scoring does not depend on it."""
        super().__init__(lexicon, trie.order)
        if trie.sizes[0] != len(lexicon.vocabulary):
            raise ValueError("its unigrams do not match its vocabulary")
        self.trie, self.settings, self._scored = trie, settings, 0

    @classmethod
    def train(cls, text: TrainingText, settings: NgramSettings, estimator: "Estimator | None" = None) -> Self:
        """A caller that brings its own estimator also decides whether to `tell_of_fallback`."""
        from foreword.ngram.edit.size_limit import warn_if_bare
        from foreword.ngram.train.counter import count_ngrams
        from foreword.ngram.train.estimator import Estimator, estimate

        counted, usual = count_ngrams(text.ids, text.counts, settings.order), Estimator.of(settings, len(text.counts))
        trie = estimate(counted, estimator or usual)
        usual.tell_of_fallback()
        warn_if_bare(sum(counted.sizes[1:]), trie, "lower --prune")
        return cls(text.lexicon, trie, settings.in_effect())

    @classmethod
    def unpack(cls, bundle: Bundle) -> Self:
        trie = (CompactTrie if bundle.metadata["compact"] else Trie).from_arrays(bundle.arrays)
        model = cls(stored_lexicon.unpack_lexicon(bundle), trie, bundle.metadata["settings"])
        model.cache, model.log10_start = stored_lexicon.unpack_cache(bundle), float(bundle.metadata["log10_start"])
        return model

    @property
    def compact(self) -> bool:
        return isinstance(self.trie, CompactTrie)

    @property
    def records_tokenizer(self) -> bool:
        return self.settings.get("source") != "arpa" or self.lexicon.tokenizer != Tokenizer()

    def listed(self, purpose: str) -> Self:
        return self

    def plain_trie(self) -> Trie:
        """The trie for work that walks all of it, with its links checked."""
        trie = self.trie.expanded() if isinstance(self.trie, CompactTrie) else self.trie
        trie.check_links()
        return trie

    def source_trie(self) -> Trie:
        """`plain_trie`, for making another model from this one."""
        if self.compact:
            warn("the values of a compact model are rounded, and stay so; start from the full model if you have it")
        return self.plain_trie()

    def with_tokenizer(self, tokenizer: Tokenizer) -> "NgramModel":
        return NgramModel(Lexicon(tokenizer, self.vocabulary), self.trie, self.settings)

    def compacted(self) -> "NgramModel":
        trie = self.trie if self.compact else CompactTrie.of(self.plain_trie())
        model = NgramModel(self.lexicon, trie, self.settings)
        model.cache, model.log10_start = self.cache, self.log10_start
        return model

    def score_ids(self, ids: Ids) -> Floats:
        self._scored += len(ids)
        worthwhile = self._scored > self.trie.nodes // _NODES_A_SCORED_TOKEN and not self.compact
        return batch_scores.score(self.columns, ids, self._signposts if worthwhile else binary_search.NO_SIGNPOSTS)

    @property
    def columns(self) -> Columns:
        trie = self.trie
        return Columns(
            trie.level_starts, trie.words, trie.children, trie.log10_probs, trie.log10_backoffs, self.log10_start
        )

    @cached_property
    def _signposts(self) -> binary_search.Signposts:
        return binary_search.signposts(read(self.trie.words, 0, self.trie.nodes))

    def next_probs(self, state: History) -> Doubles:
        """From the shortest context to the longest, put in its children, scaled by the back-offs of longer ones."""
        trie, found = self.trie, node_lookup.matches(self.trie, np.array(state, np.uint32), len(state))[:, -1:]
        nodes = found[found != binary_search.MISSING].tolist()
        backoffs = [10 ** min(float(read(trie.log10_backoffs, node, node + 1)[0]), 38) for node in nodes]
        probs = self._unigram_probs * math.prod(backoffs)
        for length, node in enumerate(nodes, start=1):
            seen = np.minimum(read(trie.children, node, node + 2), trie.nodes).tolist()
            scaled = exp10(read(trie.log10_probs, *seen)) * math.prod(backoffs[length:])
            probs.put(read(trie.words, *seen), scaled, mode="clip")
        probs[BOS] = 0
        return probs

    def ngram_lengths(self, ids: Ids) -> Ints:
        return np.count_nonzero(node_lookup.matches(self.trie, ids, self.order) != binary_search.MISSING, axis=0)

    @cached_property
    def _unigram_probs(self) -> Doubles:
        return exp10(read(self.trie.log10_probs, 0, len(self.vocabulary)))

    def details(self) -> dict[str, Any]:
        return {**self.settings, "order": self.order, "ngram_counts": self.trie.sizes, "compact": self.compact}

    def parameters(self) -> Bundle:
        about = {"settings": self.settings, "compact": self.compact, "log10_start": self.log10_start}
        return Bundle(about, self.trie.arrays())

    def save(self, path: FilePath, *, compact: bool = False) -> None:
        if stored_lexicon.output_format(path, ngram=True, compact=compact) == "fw":
            super().save(path, compact=compact)
            return
        from foreword.ngram.io.arpa_writer import write_arpa

        if self.lexicon.tokenizer != Tokenizer():
            warn(
                f"ARPA cannot record the tokenizer ({self.lexicon.tokenizer.signature}), so text for that file "
                "must be tokenized beforehand; a .fw file keeps it"
            )
        write_arpa(path, self.source_trie(), self.vocabulary)
