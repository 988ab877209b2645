"""Look n-grams up in a trie, many at a time.

A lone search waits for memory at every step. Here a batch of binary searches advances in lock-step, each
prefetching its next probe, so that their waits overlap.
"""

from functools import partial
from typing import Any, NamedTuple

import numpy as np

from foreword.errors import ForewordError
from foreword.ngram.columns import Column, Packed, fetch, item
from foreword.ngram.compact import CompactTrie
from foreword.ngram.trie import DAMAGED, NO_NODE, Shape, Trie
from foreword.runtime import threads
from foreword.runtime.arrays import Array, Ids, Ints, read_only
from foreword.runtime.instructions import (
    choose,
    prefetch,
    signed,
    sixteen_equal,
    sixteen_up_to,
    trailing_zeros,
    unsigned,
)
from foreword.runtime.jit import AHEAD, inline, kernel, variant
from foreword.text.wordtable import BOS

MISSING = -1
_SCANNED = 16  # siblings that one comparison covers
BATCH = 1024
_SIGNPOSTED = 3
Signposts = tuple[Ids, ...]


class Searches(NamedTuple):
    """Room for a batch. Search i looks for `targets[i]` among the `widths[i]` nodes from `nodes[i]` on."""

    nodes: Ints
    targets: Ints
    widths: Ints
    waiting: Ints  # the searches whose ranges are still too wide to scan

    @classmethod
    def room(cls, size: int) -> "Searches":
        return cls(*np.empty((4, size + 1), np.int64))


def signposts(words: Ids) -> Signposts:
    """With room at each end for one comparison."""
    first = words[::_SCANNED].copy()
    posts = (np.pad(first[:: _SCANNED**power], (0, _SCANNED + 1)) for power in range(_SIGNPOSTED))
    return tuple(posts)


NO_SIGNPOSTS: Signposts = (np.zeros(0, np.uint32),) * _SIGNPOSTED


@inline
def _halve(words: Column, searches: Searches, count: int, widest: int) -> None:
    """Keep the half of each waiting range that has its target, until none is wider than `widest`."""
    nodes, targets, widths, waiting = searches
    while count:
        before, count = count, 0
        for slot in range(before):
            i = unsigned(waiting[slot])
            half = widths[i] >> 1
            begin = nodes[i] + choose(item(words, nodes[i] + half) <= targets[i], half, 0)
            nodes[i], widths[i], waiting[unsigned(count)] = begin, widths[i] - half, i
            count += widths[i] > widest
            fetch(words, begin + (widths[i] >> 1))


@inline
def _wider_than(searches: Searches, count: int, widest: int) -> int:
    """Put those searches in the waiting list."""
    wide = 0
    for i in range(count):
        searches.waiting[unsigned(wide)] = i
        wide += searches.widths[i] > widest
    return wide


@inline
def _follow(posts: Ids, shift: int, searches: Searches, count: int) -> None:
    """Narrow each waiting range to the stretch between two posts, which are `1 << shift` nodes apart."""
    nodes, targets, widths, waiting = searches
    for slot in range(count):
        ahead = nodes[unsigned(waiting[min(slot + AHEAD, count - 1)])] >> shift
        prefetch(posts, ahead + 1)
        prefetch(posts, ahead + _SCANNED)
        i = unsigned(waiting[slot])
        first, end = nodes[i] >> shift, nodes[i] + widths[i]
        inside = ((end - 1) >> shift) - first
        passed = first + trailing_zeros(~sixteen_up_to(posts, first + 1, targets[i]) | 1 << inside)
        nodes[i] = max(nodes[i], passed << shift)
        widths[i] = min(end, (passed + 1) << shift) - nodes[i]


@inline
def _scan(words: Any, begin: int, width: int, target: int) -> int:
    """The node with the target word among at most `_SCANNED` siblings."""
    first, last = begin & -_SCANNED, (begin + max(0, width - 1)) & -_SCANNED  # their cache lines, often one
    if last <= len(words) - _SCANNED:
        matches = sixteen_equal(words, first, target) | sixteen_equal(words, last, target) << _SCANNED
        matches = matches >> (begin - first) & ((1 << width) - 1)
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
def find_children(
    words: Column, children: Column, posts: Signposts, level_end: int, searches: Searches, count: int
) -> None:
    """Replace each of the first `count` nodes by its child whose word is the target, or by `MISSING`."""
    nodes, targets, widths, _ = searches
    for i in range(count):
        fetch(children, nodes[min(i + AHEAD, count - 1)])
        begin = max(0, signed(item(children, nodes[i])))
        end = min(signed(item(children, nodes[i] + 1)), level_end)
        # Siblings' words differ and ascend, so word w is among the first w + 1. Common words have low ids.
        nodes[i], widths[i] = begin, max(0, min(end - begin, targets[i] + 1))
        fetch(words, begin)
    powers = len(posts) if len(posts[0]) else 0
    widest = _SCANNED << 4 * powers
    _halve(words, searches, _wider_than(searches, count, widest), widest)
    for power in range(powers, 0, -1):
        _follow(posts[power - 1], 4 * power, searches, _wider_than(searches, count, 1 << 4 * power))
    for i in range(count):
        ahead = unsigned(min(i + AHEAD, count - 1))
        fetch(words, nodes[ahead])
        fetch(words, nodes[ahead] + widths[ahead] - 1)
        nodes[i] = _scan(words, nodes[i], widths[i], targets[i])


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
    return _scan(words, begin, width, target)


@kernel
def _descend(
    words: Column, children: Column, posts: Signposts, level_end: int, nodes: Ints, targets: Ids, searches: Searches
) -> None:
    for first in range(0, len(nodes), BATCH):
        count = min(BATCH, len(nodes) - first)
        for i in range(count):
            searches.nodes[i], searches.targets[i] = max(0, nodes[first + i]), targets[first + i]
        find_children(words, children, posts, level_end, searches, count)
        for i in range(count):
            nodes[first + i] = choose(nodes[first + i] == MISSING, MISSING, searches.nodes[i])


def children_of(trie: Shape | CompactTrie, order: int, parents: Array, words: Ids) -> Ints:
    """The node of the given order that extends each parent by each word. `MISSING` has no children."""
    nodes, searches = parents.astype(np.int64), Searches.room(min(BATCH, len(words)))
    _descend(
        trie.words, trie.children, NO_SIGNPOSTS, trie.level(order).stop, nodes, np.array(words, order="C"), searches
    )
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
