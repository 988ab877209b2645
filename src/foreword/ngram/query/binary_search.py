"""Look n-grams up in a trie, many at a time.

A lone search waits for memory at every step. Here a batch of searches advances in lock-step, each prefetching what it
reads next, so that their waits overlap.
"""

from typing import Any, NamedTuple

import numpy as np

from foreword.jit.instructions import (
    at_most_mask_x16,
    choose,
    equal_mask_x16,
    prefetch,
    signed,
    trailing_zeros,
    unsigned,
)
from foreword.jit.kernels import FAR_AHEAD, inline, variant
from foreword.packed.columns import Column, Packed, VarInts, fetch, item
from foreword.runtime import threads
from foreword.runtime.arrays import Ids, Ints

MISSING = -1
BATCH = 8192  # smaller batches were slower, and larger ones no quicker
_SIMD_WIDTH = 16  # words that one comparison covers, and that fill a cache line

SkipIndex = tuple[Ids, ...]
"""Every 16th, 256th and 4,096th word of a trie. One SIMD comparison with a level replaces four bisections."""
NO_SKIP_INDEX: SkipIndex = (np.zeros(0, np.uint32),) * 3


def build_skip_index(words: Ids) -> SkipIndex:
    """Sample a trie's `words` into `SkipIndex`. Each array is padded at its end for one comparison."""
    sampled = words[::_SIMD_WIDTH]
    first = np.zeros(len(sampled) + _SIMD_WIDTH, np.uint32)
    threads.each(lambda span: np.copyto(first[span], sampled[span]), threads.spans(0, len(sampled)))
    return first, *(np.pad(first[:: _SIMD_WIDTH**power], (0, _SIMD_WIDTH)) for power in (1, 2))


class Searches(NamedTuple):
    """A batch. Search i looks for the word `targets[i]` among the `widths[i]` nodes from `nodes[i]` on."""

    nodes: Ints
    targets: Ints
    widths: Ints
    wide: Ints  # the searches that start with more nodes than can be scanned
    waiting: Ints  # those of them that the present step narrows

    @classmethod
    def empty(cls, size: int) -> "Searches":
        """Uninitialised arrays for up to `size` searches."""
        return cls(*np.empty((len(cls._fields), size + 1), np.int64))


@inline
def _select_wider_than(searches: Searches, wide: int, widest: int) -> int:
    """List in `searches.waiting` the wide searches that still span over `widest` nodes, and return their number."""
    count = 0
    for slot in range(wide):
        searches.waiting[unsigned(count)] = searches.wide[slot]
        count += searches.widths[unsigned(searches.wide[slot])] > widest
    return count


@inline
def _bisect(words: Column, searches: Searches, count: int, widest: int) -> None:
    """Keep the half of each waiting range that has its target, until none is wider than `widest`."""
    nodes, targets, widths, _, waiting = searches
    while count:
        before = count
        count = 0
        for slot in range(before):
            i = unsigned(waiting[slot])
            half = widths[i] >> 1
            begin = nodes[i] + choose(item(words, nodes[i] + half) <= targets[i], half, 0)
            widths[i] -= half
            nodes[i] = begin
            waiting[unsigned(count)] = i
            count += widths[i] > widest
            fetch(words, begin + (widths[i] >> 1))


@inline
def _follow_skip_level(samples: Ids, shift: int, searches: Searches, count: int) -> None:
    """Narrow each waiting range to the gap between two entries of a skip level, `1 << shift` nodes apart."""
    nodes, targets, widths, _, waiting = searches
    for slot in range(count):
        ahead = nodes[unsigned(waiting[min(slot + FAR_AHEAD, count - 1)])] >> shift
        prefetch(samples, ahead + 1)
        prefetch(samples, ahead + _SIMD_WIDTH)
        i = unsigned(waiting[slot])
        first = nodes[i] >> shift
        end = nodes[i] + widths[i]
        inside = ((end - 1) >> shift) - first
        passed = first + trailing_zeros(~at_most_mask_x16(samples, first + 1, targets[i]) | 1 << inside)
        nodes[i] = max(nodes[i], passed << shift)
        widths[i] = min(end, (passed + 1) << shift) - nodes[i]


@inline
def scan(words: Any, begin: int, width: int, target: int) -> int:
    """The node with the target word among at most `_SIMD_WIDTH` siblings, or `MISSING`."""
    first = begin & -_SIMD_WIDTH
    last = (begin + max(0, width - 1)) & -_SIMD_WIDTH  # these two start the siblings' cache lines, and are often equal
    if last <= len(words) - _SIMD_WIDTH:
        matches = equal_mask_x16(words, first, target) | equal_mask_x16(words, last, target) << _SIMD_WIDTH
        matches = matches >> (begin - first) & ((1 << width) - 1)
        return choose(matches != 0, begin + trailing_zeros(matches), MISSING)
    for node in range(begin, begin + width):
        if words[node] == target:
            return node
    return MISSING


@variant(scan, Packed)
@variant(scan, VarInts)
def _scan_packed(words: Packed | VarInts, begin: int, width: int, target: int) -> int:
    for _ in range(4):  # bisections that bring `_SIMD_WIDTH` down to one
        half = width >> 1
        begin += choose(item(words, begin + half) <= target, half, 0)
        width -= half
    return choose((width > 0) & (item(words, begin) == target), begin, MISSING)


@inline
def _candidates(children: Column, level_end: int, parent: int, target: int) -> tuple[int, int]:
    """The first child of `parent`, and how many children from there on may have the word `target`.

    Siblings' words differ and ascend, so word w is among the first w + 1. Common words have low ids.
    """
    begin = max(0, signed(item(children, parent)))
    end = max(0, min(signed(item(children, parent + 1)), level_end))
    return begin, max(0, min(end - begin, target + 1))


@inline
def find_children(
    words: Column, children: Column, skips: SkipIndex, level_end: int, searches: Searches, count: int
) -> None:
    """Replace each of the first `count` nodes by its child whose word is the target, or by `MISSING`.

    The caller has prefetched their `children`.
    """
    nodes, targets, widths, wide_searches, _ = searches
    wide = 0
    for i in range(count):
        # The caller fetched where the children begin. Where they end may be in the next cache line.
        fetch(children, nodes[unsigned(min(i + FAR_AHEAD, count - 1))] + 1)
        begin, width = _candidates(children, level_end, nodes[i], targets[i])
        widths[i] = width
        nodes[i] = begin
        wide_searches[unsigned(wide)] = i
        wide += widths[i] > _SIMD_WIDTH
        if i < FAR_AHEAD:  # the scans fetch the others as they go; fetching all of them here was a fifth slower
            fetch(words, choose(widths[i] > _SIMD_WIDTH, 0, begin))
    skip_levels = len(skips) if len(skips[0]) else 0
    widest = _SIMD_WIDTH << 4 * skip_levels
    _bisect(words, searches, _select_wider_than(searches, wide, widest), widest)
    for power in range(skip_levels, 0, -1):
        waiting = _select_wider_than(searches, wide, 1 << 4 * power)
        _follow_skip_level(skips[power - 1], 4 * power, searches, waiting)
    for i in range(count):
        ahead = unsigned(min(i + FAR_AHEAD, count - 1))
        fetch(words, nodes[ahead])
        fetch(words, nodes[ahead] + widths[ahead] - 1)
        nodes[i] = scan(words, nodes[i], widths[i], targets[i])


@inline
def near_child(words: Column, children: Column, level_end: int, parent: int, target: int) -> tuple[int, int]:
    """The first of the few children of `parent` that may have the word `target`, and their number, for `scan`."""
    begin, width = _candidates(children, level_end, parent, target)
    while width > _SIMD_WIDTH:
        half = width >> 1
        fetch(words, begin + (half >> 1))
        fetch(words, begin + half + (half >> 1))
        begin += choose(item(words, begin + half) <= target, half, 0)
        width -= half
    return begin, width


@inline
def find_child(words: Column, children: Column, level_end: int, parent: int, target: int) -> int:
    """The child of `parent` whose word is `target`, or `MISSING`: a single search, outside any batch."""
    begin, width = near_child(words, children, level_end, parent, target)
    return scan(words, begin, width, target)
