"""A back-off model in the form that is edited in place."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Self

import numpy as np

from foreword.jit.kernels import kernel
from foreword.ngram.query import node_lookup
from foreword.ngram.trie.plain import Levels, Trie
from foreword.runtime import threads
from foreword.runtime.arrays import Array, Floats, Ids, Mask, read_only
from foreword.runtime.files.mapping import release_pages


@kernel
def _number_kept(kept: Mask, new_nodes: Ids) -> None:
    """The number that each kept node will have. A node that goes, and the end, get that of the next that stays."""
    new_nodes[0] = 0
    for node in range(len(kept)):
        new_nodes[node + 1] = new_nodes[node] + kept[node]


def _copy_of(column: Array) -> Array:
    copy = column.copy()
    release_pages(column)
    return copy


@dataclass(eq=False, repr=False)
class MarkovChain:
    """A `Trie` with writable values, and with each node's suffix link in the place of its word.

    It takes no more memory than the trie, and loses nothing: the links lead from a node to its last word's unigram.
    """

    levels: Levels
    children: Ids
    suffixes: Ids  # the node of the n-gram without its first word; unigrams have none
    log10_probs: Floats
    log10_backoffs: Floats

    @classmethod
    def of(cls, trie: Trie) -> Self:
        """A chain that shares no memory with the trie, so that the trie can be freed."""
        suffixes = node_lookup.checked_suffix_links(trie)
        release_pages(trie.words)
        columns = trie.children, trie.log10_probs, trie.log10_backoffs
        children, log10_probs, log10_backoffs = map(_copy_of, columns)
        return cls(Levels(trie.level_starts.copy()), read_only(children), suffixes, log10_probs, log10_backoffs)

    @property
    def inner_contexts(self) -> int:
        """How many nodes are contexts that a longer one may back off to: all but those of the two top orders."""
        return int(self.levels.level_starts[max(0, self.levels.order - 2)])

    def run_on_order(self, order: int, span_kernel: Callable[..., None], *arguments: object) -> None:
        """Call `span_kernel(*arguments, begin, end)` on all threads, for spans that cover the nodes of an order."""
        threads.each(lambda span: span_kernel(*arguments, span.start, span.stop), self.levels.spans(order))

    def to_trie(self) -> Trie:
        words = self.of_last_words(np.arange(self.levels.sizes[0], dtype=np.uint32))
        return Trie(self.levels.level_starts, words, self.children, self.log10_probs, self.log10_backoffs)

    def last_words(self, order: int, nodes: slice) -> Ids:
        """The last word of each of `nodes`, which are all of this order, 2 or more."""
        shorter = self.suffixes[nodes]
        for _ in range(2, order):
            shorter = self.suffixes.take(shorter)
        return shorter

    def of_last_words(self, values: Array, last_order: int | None = None) -> Array:
        """For each node up to `last_order` (default: the top), the value that `values` has for its last word."""
        last_order = last_order or self.levels.order
        spread = np.empty(self.levels.level(last_order).stop, values.dtype)
        spread[: len(values)] = values

        def copy_from_suffixes(nodes: slice) -> None:
            spread[nodes] = spread.take(self.suffixes[nodes])

        for order in range(2, last_order + 1):
            threads.each(copy_from_suffixes, self.levels.spans(order))
        return spread

    def keep(self, kept: Mask) -> None:
        """Drop all but the `kept` nodes, which must include the context and the suffix of each. Words are renumbered.

        One column is replaced at a time, so that only one is ever held twice.
        """
        contexts = kept[: self.levels.contexts]
        self.log10_probs = self.log10_probs[kept]
        self.log10_backoffs = self.log10_backoffs[contexts]
        self.suffixes = self.suffixes[kept]
        self.children = self.children[np.append(contexts, True)]
        new_nodes = np.empty(len(kept) + 1, np.uint32)
        _number_kept(kept, new_nodes)
        self.levels = Levels(new_nodes[self.levels.level_starts].astype(np.int64))
        for links in (self.children, self.suffixes[self.levels.sizes[0] :]):
            for span in threads.spans(0, len(links)):
                links[span] = new_nodes.take(links[span])
        self.children = read_only(self.children)
        self.suffixes = read_only(self.suffixes)

    def drop_empty_orders(self) -> None:
        self.levels = Levels(self.levels.level_starts[: np.count_nonzero(self.levels.sizes) + 1])
        self.children = self.children[: self.levels.contexts + 1]
        self.log10_backoffs = self.log10_backoffs[: self.levels.contexts]
