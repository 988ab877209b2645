"""One static back-off model from several, as a decoder needs it."""

from collections.abc import Sequence
from functools import partial
from typing import NamedTuple

import numpy as np

from foreword.jit.logarithms import to_log10
from foreword.ngram.edit.assembler import Assembler
from foreword.ngram.edit.context_sums import normalise, warn_if_unnormalised
from foreword.ngram.edit.entries import Entries
from foreword.ngram.edit.flows import Chain
from foreword.ngram.query import binary_search, node_lookup
from foreword.ngram.trie.plain import Shape, Trie
from foreword.runtime import progress, threads
from foreword.runtime.arrays import Doubles, Floats, Ids, exp10
from foreword.text.wordtable import UNK


class Part(NamedTuple):
    """One model of the mixture."""

    trie: Trie
    weight: float
    own_ids: Ids  # for each word of the merged vocabulary; `<unk>` for those that the part lacks
    log10_share: float  # of its `<unk>`, that each of those words gets


def _union(parts: Sequence[Part]) -> Shape:
    """The n-grams that any part has, in the merged vocabulary's ids."""
    size = len(parts[0].own_ids)
    assembler = Assembler(np.zeros(size, np.float32), np.zeros(size, np.float32))
    merged_ids = [np.zeros(part.trie.sizes[0], np.uint32) for part in parts]
    for part, ids in zip(parts, merged_ids, strict=True):
        ids[part.own_ids] = np.arange(size)
        ids[UNK] = UNK

    def place(piece: tuple[Trie, Ids, slice]) -> list[Entries]:
        trie, ids, nodes = piece
        entries = Entries.of(trie, assembler.order + 1, nodes)
        return assembler.place(entries._replace(ngrams=ids[entries.ngrams]))

    for order in range(2, max(part.trie.order for part in parts) + 1):
        reaching = [(part.trie, ids) for part, ids in zip(parts, merged_ids, strict=True) if part.trie.order >= order]
        pieces = [(trie, ids, nodes) for trie, ids in reaching for nodes in trie.spans(order)]
        assembler.add_level(threads.stream(place, pieces))
    return assembler.shape


def _add_part(shape: Shape, suffixes: Ids, part: Part, probs: Doubles, backoffs: Doubles) -> None:
    """Add the part's weighted score of each n-gram: its own node's, or else backoff(h) times the suffix's."""
    trie = part.trie
    unigrams = shape.level(1)
    own_nodes = np.full(len(backoffs), binary_search.MISSING)
    scores = np.empty(len(probs), np.float32)
    own_nodes[unigrams] = part.own_ids[: len(backoffs)]
    shares = np.where(part.own_ids == UNK, np.float32(part.log10_share), np.float32(0))
    scores[unigrams] = trie.log10_probs[part.own_ids] + shares

    def own_backoffs(contexts: slice | Ids) -> Floats:
        nodes = own_nodes[contexts]
        log10_backoffs = np.zeros(len(nodes), np.float32)
        weighted = (nodes != binary_search.MISSING) & (nodes < len(trie.log10_backoffs))
        log10_backoffs[weighted] = trie.log10_backoffs[nodes[weighted]]
        return log10_backoffs

    def score(order: int, nodes: slice) -> None:
        parents = shape.parents(nodes).astype(np.uint32)
        words = shape.words[nodes]
        scores[nodes] = own_backoffs(parents) + scores[suffixes[nodes]]
        if order <= trie.order:
            found = node_lookup.children_of(trie, order, own_nodes[parents], part.own_ids[words])
            np.copyto(scores[nodes], trie.log10_probs[found] + shares[words], where=found != binary_search.MISSING)
            if order < shape.order:
                own_nodes[nodes] = found

    for order in range(2, shape.order + 1):
        threads.each(partial(score, order), shape.spans(order))
    for span in threads.spans(0, len(probs)):
        probs[span] += part.weight * exp10(scores[span])
        backoffs[span] += part.weight * exp10(own_backoffs(span))


def interpolate(parts: Sequence[Part]) -> Chain:
    """The n-grams of all parts, with the mixture's exact probabilities. The back-off weights are yet to be set."""
    with progress.bar("Merging", len(parts) + 1) as report:
        shape = _union(parts)
        suffixes = node_lookup.checked_suffix_links(shape)
        probs = np.zeros(len(shape.words))
        backoffs = np.zeros(len(shape.children) - 1)
        for done, part in enumerate(parts, start=1):
            report(done)
            _add_part(shape, suffixes, part, probs, backoffs)
    return Chain(shape, suffixes, probs, backoffs)


def merge(parts: Sequence[Part]) -> Trie:
    """Interpolate the parts into one trie. Each part's n-grams get the mixture's exact probability; others back off."""
    for part in parts:
        warn_if_unnormalised(part.trie)
    chain = interpolate(parts)
    normalise(*chain)
    return Trie.on(chain.shape, to_log10(chain.probs), to_log10(chain.backoffs))
