"""Free the nodes of a search that nothing leads back to, and in long audio the least useful of the others."""

import math

import numpy as np

from foreword.jit.kernels import kernel
from foreword.runtime.arrays import Array, Doubles, Ints
from foreword.uses.decode.search.records import NO_NODE

FREE_NODES = 100_000  # a lattice may hold these, and one for each frame
_THINNINGS = [(math.inf, True), (12.0, True), (12.0, False), (5.0, False), (-1.0, False)]
"""How far behind a rival may be, and whether rivals keep their own. Confidences need only the first 12, of the path."""


@kernel
def _mark(nodes: Array, margin: float, nested: bool, queue: Ints, room: Doubles, count: int, reached: Array) -> None:
    """Mark all that the queue's first `count` nodes lead back to, and unlink the rivals that are too far behind."""
    for at in range(count):
        room[at] = margin
    done = 0
    while done < count:
        node = queue[done]
        while node != NO_NODE and not reached[node]:
            reached[node] = True
            rival = nodes[node].first_rival
            nodes[node].first_rival = NO_NODE
            while rival != NO_NODE:
                later = nodes[rival].next_rival
                left = room[done] - max(0.0, nodes[rival].deficit + nodes[node].acoustic)
                if left >= 0:
                    nodes[rival].next_rival = nodes[node].first_rival
                    nodes[node].first_rival = rival
                    queue[count] = rival
                    room[count] = left if nested else -1
                    count += 1
                rival = later
            node = nodes[node].parent
        done += 1


def _reached(nodes: Array, ends: Array, margin: float, nested: bool) -> Array:
    queue = np.empty(len(nodes) + len(ends), np.int64)  # a node is in at most one list of rivals
    queue[: len(ends)] = ends
    reached = np.zeros(len(nodes), bool)
    _mark(nodes, margin, nested, queue, np.empty(len(queue)), len(ends), reached)
    return reached


@kernel
def _renumber(nodes: Array, kept: Array, numbers: Ints, copy: Array) -> None:
    count = 0
    for node in range(len(nodes)):
        numbers[node] = count if kept[node] else NO_NODE
        if kept[node]:
            copy[count] = nodes[node]
            count += 1
    numbers[NO_NODE] = NO_NODE  # the spare last place
    for record in copy:
        record.parent = numbers[record.parent]
        record.first_rival = numbers[record.first_rival]
        record.next_rival = numbers[record.next_rival]


def _copy(nodes: Array, kept: Array) -> tuple[Array, Ints]:
    numbers = np.empty(len(nodes) + 1, np.int64)
    copy = np.empty(np.count_nonzero(kept), nodes.dtype)
    _renumber(nodes, kept, numbers, copy)
    return copy, numbers


def reachable(nodes: Array, ends: Array) -> tuple[Array, Ints]:
    """A copy of the nodes that the `ends` lead back to, and each node's number among them, or `NO_NODE`."""
    return _copy(nodes, _reached(nodes, ends, math.inf, True))


def thinned(nodes: Array, ends: Array, frames: int) -> tuple[Array, Ints]:
    """`reachable`, with as few rivals as keep the lattice within its size."""
    for margin, nested in _THINNINGS:
        reached = _reached(nodes, ends, margin, nested)
        if np.count_nonzero(reached) <= FREE_NODES + frames:
            break
    return _copy(nodes, reached)
