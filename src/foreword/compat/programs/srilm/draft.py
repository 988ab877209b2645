"""A model that is being edited as SRILM edits one. Below, h' is the context h less its first word."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Self

import numpy as np

from foreword.jit.logarithms import to_log10
from foreword.ngram.query import node_lookup
from foreword.ngram.trie.plain import Shape, Trie
from foreword.runtime.arrays import LOG10_ZERO, Doubles, Ids, Ints, Mask, exp10
from foreword.text.wordtable import BOS, EOS

EPSILON = 3e-6  # SRILM takes a smaller probability mass for none
_ROUNDING = 4e-6  # two probabilities from a file are equal if they differ by less than this share
_TINY = 1e-100


@dataclass(frozen=True)
class Draft:
    """A back-off model whose values are not logarithms, and change in place.

    SRILM may list an n-gram without its suffix, and a trie may not. So a node can be unlisted: it then holds the
    probability that backing off gives it, and has no part in its context's back-off weight.
    """

    shape: Shape
    suffixes: Ids
    probs: Doubles
    backoffs: Doubles
    listed: Mask
    events: Mask  # the words that can be predicted

    @classmethod
    def of(cls, trie: Trie, events: Mask) -> Self:
        """A node counts as unlisted if it is there only as a suffix, and has just its backed-off probability."""
        probs, backoffs = (exp10(logs) * (logs > LOG10_ZERO) for logs in (trie.log10_probs, trie.log10_backoffs))
        draft = cls(trie, node_lookup.checked_suffix_links(trie), probs, backoffs, np.ones(trie.nodes, bool), events)
        only_suffix = np.zeros(trie.contexts, bool)
        only_suffix[draft.suffixes[trie.level(1).stop :]] = True
        only_suffix &= np.diff(trie.children) == 0
        for order in range(2, trie.order):
            for nodes, parents in draft._spans(order):
                redundant = np.abs(draft._backed_off(nodes, parents) - probs[nodes]) < _ROUNDING * probs[nodes]
                draft.listed[nodes] = ~(redundant & only_suffix[nodes])
        return draft

    def finish(self) -> Trie:
        """The trie of the listed n-grams, with their contexts and suffixes. It uses the draft up."""
        self.list_contexts()
        kept = self.listed
        for order in range(self.shape.order, 1, -1):
            for nodes, parents in self._spans(order):
                kept[parents[kept[nodes]]] = True
                kept[self.suffixes[nodes][kept[nodes]]] = True
        trie = Trie.on(self.shape, to_log10(self.probs), to_log10(self.backoffs))
        return trie if kept.all() else trie.subset(kept)

    def list_contexts(self) -> None:
        """List the context of each listed n-gram, which changes no probability."""
        for order in range(self.shape.order, 1, -1):
            for nodes, parents in self._spans(order):
                self.listed[parents[self.listed[nodes]]] = True

    def renormalise(self) -> None:
        for order in range(1, self.shape.order + 1):
            self.renormalise_order(order)

    def renormalise_order(self, order: int) -> None:
        """Share out what the listed n-grams of this order leave: backoff(h) = P(unlisted | h) / P(unlisted | h')."""
        if order == 1:
            self._share_unigram_rest()
            return
        rests, rests_below = self._rests(order)
        has_unlisted = rests_below > 0
        backoffs = np.ones(len(rests))
        backoffs[has_unlisted] = rests[has_unlisted] / rests_below[has_unlisted]
        backoffs[rests < 0] = 0  # the listed words take more than all there is
        unclaimed = ~has_unlisted & (rests > 0)  # no word is left to take the rest, so the listed ones are scaled up
        scales = np.ones(len(rests))
        scales[unclaimed] = 1 / np.maximum(1 - rests[unclaimed], _TINY)
        contexts = self.shape.level(order - 1)
        self.backoffs[contexts] = backoffs
        for nodes, parents in self._spans(order):
            scaled = self.probs[nodes] * scales[parents - contexts.start]
            self.probs[nodes] = np.where(self.listed[nodes], scaled, self._backed_off(nodes, parents))

    def prune(self, threshold: float, least_order: int) -> None:
        """Drop each n-gram whose loss raises perplexity by less than the share `threshold` (Stolcke 1998).

        One stays if it is the context of an n-gram that stays, or ends such a context.
        """
        shape = self.shape
        context_probs = self._context_probs()
        needed = np.zeros(shape.nodes, bool)
        for order in range(shape.order, max(2, least_order) - 1, -1):
            for nodes, parents, losses in self._losses(order):
                self.listed[nodes] &= needed[nodes] | (context_probs[parents] * losses >= math.log1p(threshold))
                needed[parents[self.listed[nodes]]] = True
                needed[self.suffixes[nodes][needed[nodes]]] = True
        self.renormalise()

    def prune_low_probs(self, least_order: int) -> None:
        """Drop each n-gram that is less likely than backing off would make it, until none is."""
        before = -1
        while before != (count := int(np.count_nonzero(self.listed))):
            before = count
            for order in range(max(2, least_order), self.shape.order + 1):
                for nodes, parents in self._spans(order):
                    backed_off = self._backed_off(nodes, parents)
                    self.listed[nodes] &= backed_off <= self.probs[nodes] * (1 + _ROUNDING)
                    np.copyto(self.probs[nodes], backed_off, where=~self.listed[nodes])
            self.renormalise()

    def _spans(self, order: int) -> Iterator[tuple[slice, Ints]]:
        """Slices of one order's nodes, with their parents."""
        return ((nodes, self.shape.parents(nodes)) for nodes in self.shape.spans(order))

    def _backed_off(self, nodes: slice, parents: Ints) -> Doubles:
        return self.backoffs[parents] * self.probs[self.suffixes[nodes]]

    def _context_probs(self) -> Doubles:
        """P(h) of each context h: the product of its words' probabilities, each given those before it."""
        shape = self.shape
        probs = self.probs[: shape.contexts].copy()
        if shape.order > 1:
            probs[BOS] = probs[EOS]  # sentences start as often as they end
        never_predicted = ~self.events[shape.words[: shape.contexts]] & (probs == 0)
        probs[never_predicted] = 1  # such a word, as a pause is, leaves the product as it was
        for order in range(2, shape.order):
            for nodes, parents in self._spans(order):
                probs[nodes] *= probs[parents]
        return probs

    def _share_unigram_rest(self) -> None:
        """What the unigrams leave goes in equal parts to the words that have nothing; failing those, to all."""
        unigrams = self.probs[self.shape.level(1)]
        rest = 1 - unigrams.sum()
        if rest >= EPSILON:
            unseen = self.events & (unigrams == 0)
            takers = unseen if unseen.any() else self.events
            unigrams[takers] += rest / np.count_nonzero(takers)
        self.listed[self.shape.level(1)] = True

    def _rests(self, order: int) -> tuple[Doubles, Doubles]:
        """For each context h of this order's n-grams, P(unlisted | h) and P(unlisted | h')."""
        first = self.shape.level(order - 1).start
        rests, rests_below = np.ones((2, self.shape.sizes[order - 2]))
        for nodes, parents in self._spans(order):
            contexts = slice(parents[0] - first, parents[-1] + 1 - first)
            listed = self.listed[nodes]
            rests[contexts] -= np.bincount(parents - parents[0], self.probs[nodes] * listed)
            rests_below[contexts] -= np.bincount(parents - parents[0], self.probs[self.suffixes[nodes]] * listed)
        rests[np.abs(rests) < EPSILON] = 0
        rests_below[rests_below < EPSILON] = 0
        return rests, rests_below

    def _losses(self, order: int) -> Iterator[tuple[slice, Ints, Doubles]]:
        """`_spans`, with the relative entropy in nats, given its context, from dropping each n-gram."""
        first = self.shape.level(order - 1).start
        rests, rests_below = self._rests(order)
        for nodes, parents in self._spans(order):
            rest = np.maximum(rests[parents - first], 0)
            own = np.maximum(self.probs[nodes], _TINY)
            below = np.maximum(self.probs[self.suffixes[nodes]], _TINY)
            old_backoff = np.maximum(self.backoffs[parents], _TINY)
            new_backoff = (rest + own) / (rests_below[parents - first] + below)
            yield nodes, parents, own * np.log(own / (new_backoff * below)) + rest * np.log(old_backoff / new_backoff)
