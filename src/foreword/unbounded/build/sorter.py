"""Sort the suffixes of a text by prefix doubling (Larsson and Sadakane 2007).

Suffixes that agree in their first `depth` tokens are a group, and share the rank of its first. Sorting a group by the
ranks `depth` tokens later doubles that depth, so repeats cost a logarithm and no more. Only tied suffixes take part in
a round. Many groups go into one array of integer keys, since NumPy sorts those with vector instructions.
"""

from collections.abc import Iterator
from functools import partial
from typing import NamedTuple

import numpy as np

from foreword.jit.instructions import choose, prefetch, signed, unsigned
from foreword.jit.kernels import AHEAD, kernel
from foreword.runtime import threads
from foreword.runtime.arrays import Ids, Ints, Mask
from foreword.text.wordtable import EOS

_CHUNK_BITS = 15  # a key holds a group and an index of this width, and a rank of 32 bits between them


class _Tied(NamedTuple):
    """Whole groups."""

    slots: Ids  # their places in the suffix array
    opens: Mask  # whether each is the first of its group


@kernel
def _deal(ids: Ids, starts: Ints, cursors: Ints, suffixes: Ids, ranks: Ids) -> None:
    """Sort by the first token. The end of each document is a group of its own, so that no suffix is read past it."""
    for place in range(len(ids)):
        prefetch(suffixes, cursors[ids[min(place + AHEAD, len(ids) - 1)]])
        token = ids[place]
        suffixes[unsigned(cursors[token])] = place
        ranks[place] = choose(token == EOS, cursors[token], starts[token])
        cursors[token] += 1


@kernel
def _make_keys(suffixes: Ids, ranks: Ids, tied: _Tied, depth: int, bits: int, keys: Ints, places: Ids) -> None:
    for at in range(len(keys)):
        places[at] = suffixes[tied.slots[at]]
    group = 0
    for at in range(len(keys)):
        prefetch(ranks, signed(places[min(at + AHEAD, len(keys) - 1)]) + depth)
        group = choose(tied.opens[at], at, group)
        later = signed(ranks[unsigned(min(signed(places[at]) + depth, len(ranks) - 1))])
        keys[at] = (group << 32 | later) << bits | at


@kernel
def _reorder(suffixes: Ids, tied: _Tied, bits: int, keys: Ints, places: Ids) -> None:
    last = -1
    for at in range(len(keys)):
        suffixes[tied.slots[at]] = places[unsigned(keys[at] & ((1 << bits) - 1))]
        tied.opens[at] = keys[at] >> bits != last
        last = keys[at] >> bits


@kernel
def _rerank(suffixes: Ids, ranks: Ids, tied: _Tied) -> int:
    """Give the new groups their ranks. Move those with several suffixes to the front, and return how many they have."""
    slots, opens = tied
    rank = count = 0
    for at in range(len(slots)):
        prefetch(ranks, suffixes[slots[min(at + AHEAD, len(slots) - 1)]])
        rank = choose(opens[at], slots[at], rank)
        ranks[suffixes[slots[at]]] = rank
        alone = opens[at] & (at + 1 == len(slots) or opens[at + 1])
        slots[unsigned(count)] = slots[at]
        opens[unsigned(count)] = opens[at]
        count += not alone
    return count


def _chunks(tied: _Tied) -> Iterator[_Tied]:
    """Cut between groups, so that each chunk is one group or has at most `1 << _CHUNK_BITS` suffixes."""
    slots, opens = tied
    begin = 0
    while begin < len(slots):
        end = begin + (1 << _CHUNK_BITS)
        if end < len(slots):
            end -= int(opens[begin : end + 1][::-1].argmax())
        if end == begin:
            end += 1 + int(opens[begin + 1 :].argmax())
            end = end if opens[end] else len(slots)
        yield _Tied(slots[begin:end], opens[begin:end])
        begin = end


def _sort_groups(suffixes: Ids, ranks: Ids, depth: int, tied: _Tied) -> None:
    keys = np.empty(len(tied.slots), np.int64)
    places = np.empty(len(keys), np.uint32)
    bits = (len(keys) - 1).bit_length()
    _make_keys(suffixes, ranks, tied, depth, bits, keys, places)
    keys.sort()
    _reorder(suffixes, tied, bits, keys, places)


def _still_tied(suffixes: Ids, ranks: Ids, tied: _Tied) -> _Tied:
    count = _rerank(suffixes, ranks, tied)
    return _Tied(tied.slots[:count], tied.opens[:count])


def sort_suffixes(ids: Ids, counts: Ints) -> Ids:
    """Where each suffix starts, in sorted order. Equal ones keep the order of the text.

    `ids` are fewer than 2**31 and end in `</s>`, and `counts` says how often each occurs.
    """
    starts = np.cumsum(counts) - counts
    suffixes = np.empty(len(ids), np.uint32)
    ranks = np.empty(len(ids), np.uint32)
    _deal(ids, starts, starts.copy(), suffixes, ranks)
    tied = _Tied(np.arange(len(ids), dtype=np.uint32), np.zeros(len(ids), bool))
    tied.opens[starts[counts > 0]] = True
    tied.opens[starts[EOS] : starts[EOS] + counts[EOS]] = True
    depth = 1
    while chunks := list(_chunks(tied)):
        threads.each(partial(_sort_groups, suffixes, ranks, depth), chunks)
        left = threads.each(partial(_still_tied, suffixes, ranks), chunks)  # no rank may change while any is read
        tied = _Tied(*map(np.concatenate, zip(*left, strict=True)))
        depth *= 2
    return suffixes
