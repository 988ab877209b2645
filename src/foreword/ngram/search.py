"""Look n-grams up in a trie, many at a time.

A lone search waits for memory at every step. Here a batch of binary searches advances in lock-step, each
prefetching its next probe, so that their waits overlap.
"""

from functools import partial
from typing import Any

import numpy as np

from foreword.errors import ForewordError
from foreword.ngram.columns import Column, Packed, fetch, item
from foreword.ngram.compact import CompactTrie
from foreword.ngram.trie import DAMAGED, NO_NODE, Shape, Trie
from foreword.runtime import threads
from foreword.runtime.arrays import Array, Floats, Ids, Ints, read_only
from foreword.runtime.jit import (
    AHEAD,
    choose,
    generic,
    inline,
    kernel,
    match_sixteen,
    signed,
    trailing_zeros,
    unsigned,
    variant,
    word_id,
)
from foreword.text.wordtable import BOS

MISSING = -1
_BATCH = 2048
_SCANNED = 16
_TOKENS_A_TASK = 1 << 16


@inline
def _narrow(words: Column, targets: Ids, begins: Ints, widths: Ints, waiting: Ints) -> None:
    """Halve each range of siblings, keeping the side with its target, until `_SCANNED` or fewer are left."""
    active = 0
    for i in range(len(targets)):
        waiting[active] = i
        active += widths[i] > _SCANNED
    while active:
        for slot in range(active):
            i = unsigned(waiting[slot])
            half = widths[i] >> 1
            begins[i] += choose(item(words, begins[i] + half) <= targets[i], half, 0)
            widths[i] -= half
            fetch(words, begins[i] + (widths[i] >> 1))
        before, active = active, 0
        for slot in range(before):
            i = unsigned(waiting[slot])
            waiting[unsigned(active)] = i
            active += widths[i] > _SCANNED


@generic
def _scan(words: Any, begin: int, width: int, target: int) -> int:
    """The node with the target word among at most `_SCANNED` siblings."""
    if begin <= len(words) - _SCANNED:
        matches = match_sixteen(words, begin, target) & ((1 << width) - 1)
        return choose(matches != 0, begin + trailing_zeros(matches), MISSING)
    for node in range(begin, begin + width):
        if words[node] == target:
            return node
    return MISSING


@variant(_scan, Packed)
def _scan_packed(words: Packed, begin: int, width: int, target: int) -> int:
    for _ in range(4):  # halvings that bring `_SCANNED` down to one
        half = width >> 1
        begin += choose(item(words, begin + half) <= target, half, 0)
        width -= half
    return choose((width > 0) & (item(words, begin) == target), begin, MISSING)


@inline
def _find_children(
    words: Column, children: Column, level_end: int, parents: Ints, targets: Ids, found: Ints, scratch: Ints
) -> None:
    """found[i] is the child of parents[i] whose word is targets[i]. Either may be `MISSING`."""
    widths = scratch[0]
    for i in range(len(targets)):
        fetch(children, parents[i + AHEAD if i + AHEAD < len(targets) else i])
        parent = max(parents[i], 0)
        begin, end = max(0, signed(item(children, parent))), min(signed(item(children, parent + 1)), level_end)
        # Siblings' words differ and ascend, so word w is among the first w + 1. Common words have low ids.
        width = choose(parents[i] == MISSING, 0, max(0, min(end - begin, signed(targets[i]) + 1)))
        found[i], widths[i] = begin, width
        fetch(words, begin + (width >> 1))
    _narrow(words, targets, found, widths, scratch[1])
    for i in range(len(targets)):
        fetch(words, found[i])
        fetch(words, found[i] + _SCANNED - 1)
    for i in range(len(targets)):
        found[i] = _scan(words, found[i], widths[i], targets[i])


@inline
def find_child(words: Column, children: Column, level_end: int, parent: int, target: int) -> int:
    """One search on its own."""
    begin = max(0, signed(item(children, parent)))
    width = max(0, min(min(signed(item(children, parent + 1)), level_end) - begin, target + 1))
    while width > _SCANNED:
        half = width >> 1
        fetch(words, begin + (half >> 1))
        fetch(words, begin + half + (half >> 1))
        begin += choose(item(words, begin + half) <= target, half, 0)
        width -= half
    return _scan(words, begin, width, word_id(target))


@kernel
def _score(
    level_starts: Ints,
    words: Column,
    children: Column,
    log10_probs: Column,
    log10_backoffs: Column,
    ids: Ids,
    begin: int,
    end: int,
    scores: Floats,
    scratch: Ints,
) -> None:
    """log10 P of ids[begin:end]: that of the longest n-gram found, plus the back-offs of longer contexts.

    The k-gram that ends at one token is the parent of the (k+1)-gram that ends at the next.
    """
    order = len(level_starts) - 1
    nodes, found, longest = scratch[2], scratch[3], scratch[4]
    for first in range(begin, end, _BATCH):
        lead = min(first, order - 1)  # tokens before the batch, which are only its context
        text = ids[first - lead : min(first + _BATCH, end)]
        for i in range(len(text)):
            nodes[i + 1] = longest[i] = text[i]
        for i in range(lead, len(text)):
            scores[first - lead + i] = 0
        for level in range(2, order + 1):
            nodes[0] = MISSING
            for i in range(len(text)):
                nodes[i] = choose(text[i] == BOS, MISSING, nodes[i])
            _find_children(words, children, level_starts[level], nodes, text, found, scratch)
            for i in range(lead, len(text)):
                backs_off = (nodes[i] != MISSING) & (found[i] == MISSING)
                weight = item(log10_backoffs, choose(backs_off, nodes[i], 0))
                so_far = scores[first - lead + i] + (weight if backs_off else np.float32(0))
                scores[first - lead + i] = so_far if found[i] == MISSING else np.float32(0)
                longest[i] = max(longest[i], found[i])
            for i in range(len(text)):
                nodes[i + 1] = found[i]
        for i in range(lead, len(text)):
            fetch(log10_probs, longest[i])
        for i in range(lead, len(text)):
            so_far = scores[first - lead + i] + item(log10_probs, longest[i])
            scores[first - lead + i] = np.float32(0) if text[i] == BOS else so_far


def score(trie: Trie | CompactTrie, ids: Ids) -> Floats:
    """log10 P of each id given those before it, back to `<s>`. Every id must be in the vocabulary."""
    scores = np.empty(len(ids), np.float32)

    def score_span(span: slice) -> None:
        scratch = np.empty((5, _BATCH + trie.order), np.int64)
        arrays = trie.level_starts, trie.words, trie.children, trie.log10_probs, trie.log10_backoffs
        _score(*arrays, ids, span.start, span.stop, scores, scratch)

    threads.each(score_span, threads.spans(0, len(ids), _TOKENS_A_TASK))
    return scores


@kernel
def _descend(words: Column, children: Column, level_end: int, nodes: Ints, targets: Ids, scratch: Ints) -> None:
    found = scratch[2]
    for first in range(0, len(nodes), _BATCH):
        batch = targets[first : first + _BATCH]
        _find_children(words, children, level_end, nodes[first:], batch, found, scratch)
        for i in range(len(batch)):
            nodes[first + i] = found[i]


def children_of(trie: Shape | CompactTrie, order: int, parents: Array, words: Ids) -> Ints:
    """The node of the given order that extends each parent by each word. `MISSING` has no children."""
    nodes = parents.astype(np.int64)
    scratch = np.empty((3, _BATCH), np.int64)
    _descend(trie.words, trie.children, trie.level(order).stop, nodes, np.array(words, order="C"), scratch)
    return nodes


def find(trie: Shape | CompactTrie, ngrams: Ids) -> Ints:
    """The node of each row of `ngrams`, or `MISSING`. Rows are no longer than the trie's order."""
    nodes = ngrams[:, 0].astype(np.int64)
    for column in range(1, ngrams.shape[1]):
        nodes = children_of(trie, column + 1, nodes, ngrams[:, column])
    return nodes


def matches(trie: Trie | CompactTrie, ids: Ids, longest: int) -> Ints:
    """Row k - 1 has the node of the k-gram that ends at each id, or `MISSING`."""
    nodes = np.full((longest, len(ids)), MISSING)
    nodes[:1] = ids
    for order in range(2, longest + 1):
        nodes[order - 1, 1:] = children_of(
            trie, order, np.where(ids[1:] == BOS, MISSING, nodes[order - 2, :-1]), ids[1:]
        )
    return nodes


def suffix_links(trie: Shape) -> Ids:
    """For each node above the unigrams, that of its n-gram less the first word, or `NO_NODE`."""
    suffixes = np.full(len(trie.words), NO_NODE, np.uint32)
    suffixes[trie.level(1).stop :] = trie.words[trie.level(1).stop :]  # right for bigrams

    def link(order: int, nodes: slice) -> None:
        shorter = suffixes.take(trie.parents(nodes)).astype(np.int64)
        shorter[shorter == NO_NODE] = MISSING
        suffixes[nodes] = children_of(trie, order - 1, shorter, trie.words[nodes])  # MISSING wraps to NO_NODE

    for order in range(3, trie.order + 1):
        threads.each(partial(link, order), trie.spans(order))
    return read_only(suffixes)


def whole_suffix_links(trie: Shape) -> Ids:
    """`suffix_links`, for kernels that follow them."""
    suffixes = suffix_links(trie)
    if suffixes[trie.level(1).stop :].max(initial=0) == NO_NODE:
        raise ForewordError(DAMAGED)
    return suffixes
