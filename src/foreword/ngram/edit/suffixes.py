"""Link a trie's nodes to their suffixes an order at a time, whether the trie is in memory or on disk.

An order's nodes are read in sequence, but their suffixes lie anywhere in the order below. So that order is read in
slabs that fit in memory, and each slab takes a pass. There is mostly one.
"""

from collections.abc import Iterator
from functools import partial
from itertools import pairwise

import numpy as np

from foreword.ngram.edit.budget import Budget, SpillableArray, discard, view, write_at
from foreword.ngram.query import binary_search, node_lookup
from foreword.ngram.trie.plain import NO_NODE, Topology, Trie
from foreword.runtime import threads
from foreword.runtime.arrays import Floats, Ids

_TASK_NODES = 1 << 16

Links = SpillableArray
"""The node of the suffix of each node of one order, or `NO_NODE` where the trie lacks it."""


def families(trie: Topology, order: int, size: int = 0) -> list[slice]:
    """An order's nodes in slices of about `size`. Each has whole families of siblings, from at most `size` contexts."""
    size = size or _TASK_NODES
    level, contexts = trie.level(order), trie.level(order - 1)
    parents = {*range(contexts.start, contexts.stop, size), contexts.stop}
    parents.update(trie.parents_of(range(level.start, level.stop, size)).tolist())
    starts = sorted({int(trie.children[parent : parent + 1][0]) for parent in parents})
    return [slice(*nodes) for nodes in pairwise(starts)]


def _within(nodes: slice, level: slice) -> slice:
    return slice(nodes.start - level.start, nodes.stop - level.start)


class _Slab:
    """Some whole families of one order, in memory."""

    def __init__(self, trie: Topology, nodes: slice) -> None:
        self._first_parent, last = trie.parents_of([nodes.start, nodes.stop - 1]).tolist()
        self._first_node = nodes.start if trie.on_disk else 0
        children = trie.children[self._first_parent : last + 2]
        children = children - np.uint32(self._first_node) if trie.on_disk else children
        words = trie.words[self._first_node : nodes.stop]
        self._part = Topology(np.array([0, max(len(children), len(words))]), words, children)
        self._skips = binary_search.build_skip_index(self._part.words)

    def find(self, parents: Ids, words: Ids, found: Ids) -> None:
        """Write to `found` each child that is in the slab, given its parent and its word."""
        parents = parents - np.uint32(self._first_parent)
        inside = parents < len(self._part.children) - 1
        which = slice(None) if inside.all() else np.flatnonzero(inside)
        nodes = node_lookup.children_of(self._part, 1, parents[which], words[which], self._skips)
        found[which] = np.where(nodes == binary_search.MISSING, NO_NODE, nodes + self._first_node)


def _links(trie: Topology, order: int, shorter: Links, budget: Budget) -> Links:
    """A node's suffix is the child, with the node's word, of its parent's suffix. `shorter` has the parents' links."""
    level, contexts = trie.level(order), trie.level(order - 1)
    links = budget.allocate(np.uint32, level.stop - level.start)

    def link(slab: _Slab, is_first: bool, nodes: slice) -> None:
        parents = trie.parents(nodes)
        first = int(parents[0])
        theirs = shorter[_within(slice(first, int(parents[-1]) + 1), contexts)]
        found = np.full(len(parents), NO_NODE, np.uint32) if is_first else links[_within(nodes, level)]
        slab.find(theirs.take(parents - first), trie.words[nodes], found)
        write_at(links, nodes.start - level.start, found)

    tasks = families(trie, order)
    for index, slab in enumerate(families(trie, order - 1, budget.slab_nodes)):
        threads.each(partial(link, _Slab(trie, slab), index == 0), tasks)
    return links


def _levels_of_links(trie: Topology, last_order: int, budget: Budget) -> Iterator[tuple[int, Links]]:
    """Yield each order from 2 to `last_order`, with its links."""
    if last_order < 2:
        return
    links = view(trie.words, trie.level(2))
    yield 2, links
    for order in range(3, last_order + 1):
        shorter, links = links, _links(trie, order, links, budget)
        discard(shorter if order > 3 else None)
        del shorter
        yield order, links
    discard(links if last_order > 2 else None)


def missing_suffixes(trie: Topology, budget: Budget) -> Iterator[Ids]:
    """Yield in batches, as a row of words, the suffix of each n-gram whose suffix is not in the trie."""

    def missing(order: int, links: Links, nodes: slice) -> Ids | None:
        unlinked = links[_within(nodes, trie.level(order))] == NO_NODE
        return trie.ngrams(order, nodes)[unlinked, 1:] if unlinked.any() else None

    for order, links in _levels_of_links(trie, trie.order, budget):
        batches = threads.stream(partial(missing, order, links), trie.spans(order))
        yield from (rows for rows in batches if rows is not None)


def score_by_backing_off(trie: Trie, log10_probs: SpillableArray, budget: Budget) -> None:
    """Replace each NaN below the top order by backoff(context) P(suffix). `log10_probs` is the trie's, to write to."""

    def score(level: slice, links: Links, slab: slice, lower: Floats, nodes: slice) -> None:
        probs = log10_probs[nodes]
        suffixes = links[_within(nodes, level)]
        rows = np.flatnonzero(np.isnan(probs) & (slab.start <= suffixes) & (suffixes < slab.stop))
        if len(rows):
            parents = trie.parents(nodes)[rows]
            backoffs = trie.log10_backoffs[int(parents[0]) : int(parents[-1]) + 1]
            probs[rows] = backoffs[parents - parents[0]] + lower[suffixes[rows] - slab.start]
            write_at(log10_probs, nodes.start, probs)

    for order, links in _levels_of_links(trie, trie.order - 1, budget):
        below = trie.level(order - 1)
        for slab in threads.spans(below.start, below.stop, budget.slab_nodes):
            threads.each(partial(score, trie.level(order), links, slab, log10_probs[slab]), families(trie, order))
