"""Static linear interpolation: merge several back-off models into one, as a decoder needs it.

A part is read a span at a time, and the pages of its file are given back, so memory holds little but the merged model.
"""

from collections.abc import Sequence
from functools import partial, reduce
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from foreword.jit.logarithms import to_log10
from foreword.ngram.edit.chain import MarkovChain
from foreword.ngram.edit.context_sums import normalise, warn_if_unnormalised
from foreword.ngram.query import node_lookup
from foreword.ngram.query.binary_search import MISSING
from foreword.ngram.trie.plain import NO_NODE, Levels, Topology, Trie, check_capacity
from foreword.runtime import progress, threads
from foreword.runtime.arrays import Array, Floats, Ids, Ints, exp10
from foreword.runtime.files.mapping import release_pages
from foreword.text.wordtable import UNK

_WORDS_PER_SPAN = 1 << 8  # the commonest words start most of the bigrams
_CONTEXTS_PER_SPAN = 1 << 15


class Part(NamedTuple):
    """One component of the mixture."""

    trie: Trie
    weight: float
    part_ids: Ids  # for each word of the merged vocabulary; `<unk>` for those that the part lacks
    log10_share: float  # the fraction of its P(`<unk>`) that each of those words gets


class _Source(NamedTuple):
    """N-grams to be merged."""

    topology: Topology
    merged_ids: Ids  # for each of its words

    @classmethod
    def of(cls, part: Part) -> "_Source":
        merged_ids = np.zeros(part.trie.sizes[0], np.uint32)
        merged_ids[part.part_ids] = np.arange(len(part.part_ids))
        merged_ids[UNK] = UNK
        return cls(part.trie, merged_ids)

    def children_of(self, contexts: Ids) -> tuple[Ints, Ints]:
        """The children of these nodes, and for each the key `row << 32 | merged id`. `NO_NODE` has none."""
        rows = np.flatnonzero(contexts < self.topology.contexts)
        begins = self.topology.children.take(contexts[rows]).astype(np.int64)
        counts = self.topology.children[1:].take(contexts[rows]) - begins
        nodes = np.arange(counts.sum()) + np.repeat(begins - (np.cumsum(counts) - counts), counts)
        keys = np.repeat(rows << 32, counts) | self.merged_ids.take(self.topology.words.take(nodes))
        release_pages(self.topology.words)
        return nodes, keys


def _joint_children(sources: Sequence[_Source], own_contexts: Ids, span: slice) -> tuple[Ints, Ids]:
    """The sorted keys of the children that any source has for a span of contexts, and each source's node for each."""
    nodes, keys = zip(*map(_Source.children_of, sources, own_contexts[:, span]), strict=True)
    joined = np.concatenate(keys)
    ranked = joined.argsort(kind="stable")  # quick, as the keys come in sorted runs
    distinct = np.diff(joined[ranked], prepend=-1) > 0
    places = np.empty_like(ranked)
    places[ranked] = np.cumsum(distinct) - 1
    own_nodes = np.full((len(sources), np.count_nonzero(distinct)), NO_NODE, np.uint32)
    for row, found, own_places in zip(own_nodes, nodes, np.split(places, [len(keys[0])]), strict=True):
        row[own_places] = found
    return joined[ranked[distinct]], own_nodes


def _union(size: int, first: _Source, second: _Source) -> _Source:
    """The n-grams that either source has, in a merged vocabulary of `size` words."""
    sources = first, second
    top_order = max(source.topology.order for source in sources)
    most = size + first.topology.nodes + second.topology.nodes  # what stays unused takes no memory
    words = np.empty(most, np.uint32)
    children = np.empty(most + 1, np.uint32)
    own_nodes = np.empty((len(sources), most), np.uint32)  # each source's node for each context
    words[:size] = np.arange(size)
    children[0] = nodes = size
    own_nodes[:, :size] = NO_NODE
    for row, source in zip(own_nodes, sources, strict=True):
        row[source.merged_ids] = np.arange(len(source.merged_ids))
    starts = [0, size]
    for order in range(2, top_order + 1):
        spans = threads.spans(starts[-2], starts[-1], _WORDS_PER_SPAN if order == 2 else _CONTEXTS_PER_SPAN)
        joint_children = threads.stream(partial(_joint_children, sources, own_nodes), spans)
        for span, (keys, found) in zip(spans, joint_children, strict=True):
            check_capacity(nodes + len(keys), "n-grams")
            children[1:][span] = nodes + np.cumsum(np.bincount(keys >> 32, minlength=span.stop - span.start))
            words[nodes : nodes + len(keys)] = keys.astype(np.uint32)
            if order < top_order:
                own_nodes[:, nodes : nodes + len(keys)] = found
            nodes += len(keys)
        starts.append(nodes)
    return _Source(Topology(np.array(starts), words[:nodes], children[: starts[-2] + 1]), words[:size].copy())


def _blend(log10_means: Floats, log10_values: Floats, share: float) -> None:
    """Give the values that share of a running mean, in place."""
    if share < 1:
        log10_values = to_log10((1 - share) * exp10(log10_means) + share * exp10(log10_values))
    log10_means[:] = log10_values


def _context_spans(chain: MarkovChain, order: int) -> list[slice]:
    """The contexts of the n-grams of an order, cut into slices that have about equally many children."""
    contexts = chain.levels.level(order - 1)
    firsts = np.array([nodes.start for nodes in chain.levels.spans(order)[1:]], np.uint32)
    cuts = [contexts.start, *chain.children.searchsorted(firsts).tolist(), contexts.stop]
    return [slice(*span) for span in pairwise(cuts)]


def _add_part(chain: MarkovChain, part: Part, share: float) -> None:
    """Blend in the part's score of each n-gram: its own node's, or else backoff(h) times the suffix's."""
    trie = part.trie
    part_nodes = np.empty(chain.levels.contexts, np.uint32)
    scores = np.empty(chain.levels.contexts, np.float32)
    unknown_shares = np.where(part.part_ids == UNK, np.float32(part.log10_share), np.float32(0))

    def record(nodes: slice, found: Array, log10_probs: Floats) -> None:
        _blend(chain.log10_probs[nodes], log10_probs, share)
        if nodes.start < chain.levels.contexts:
            part_nodes[nodes] = found  # MISSING becomes NO_NODE
            scores[nodes] = log10_probs

    def add_children(order: int, contexts: slice) -> None:
        parents = part_nodes[contexts]
        weighted = parents < trie.contexts
        log10_backoffs = np.zeros(len(parents), np.float32)
        log10_backoffs[weighted] = trie.log10_backoffs.take(parents[weighted])
        _blend(chain.log10_backoffs[contexts], log10_backoffs, share)

        counts = np.diff(chain.children[contexts.start : contexts.stop + 1])
        nodes = slice(int(chain.children[contexts.start]), int(chain.children[contexts.stop]))
        log10_probs = np.repeat(log10_backoffs, counts) + scores.take(chain.suffixes[nodes])
        found = np.full(len(log10_probs), MISSING)
        if order <= trie.order:
            words = chain.last_words(order, nodes)
            found = node_lookup.children_of(trie, order, np.repeat(parents, counts), part.part_ids.take(words))
            np.copyto(log10_probs, trie.log10_probs.take(found) + unknown_shares.take(words), where=found != MISSING)
        record(nodes, found, log10_probs)
        release_pages(trie.words)

    record(chain.levels.level(1), part.part_ids, trie.log10_probs[part.part_ids] + unknown_shares)
    for order in range(2, chain.levels.order + 1):
        threads.each(partial(add_children, order), _context_spans(chain, order))


def _unscored(topology: Topology) -> MarkovChain:
    suffixes = node_lookup.checked_suffix_links(topology)
    values = np.empty(topology.nodes, np.float32), np.empty(topology.contexts, np.float32)
    return MarkovChain(Levels(topology.level_starts), topology.children, suffixes, *values)


def interpolate(parts: Sequence[Part]) -> MarkovChain:
    """The n-grams of two parts or more, with the mixture's exact probabilities. The back-offs are yet to be set."""
    with progress.bar("Merging", len(parts) + 1) as report:
        chain = _unscored(reduce(partial(_union, len(parts[0].part_ids)), map(_Source.of, parts)).topology)
        total = 0.0
        for done, part in enumerate(parts, start=1):
            report(done)
            total += part.weight
            _add_part(chain, part, part.weight / total if total else 1.0)
    return chain


def merge(parts: Sequence[Part]) -> Trie:
    """Interpolate the parts into one trie. Each part's n-grams get the mixture's exact probability; others back off."""
    for part in parts:
        warn_if_unnormalised(part.trie)
    chain = interpolate(parts)
    normalise(chain)
    return chain.to_trie()
