"""Find the parents of many n-grams, by a hash join with the n-grams of a range of a trie's nodes.

That takes one probe for each n-gram, where a descent takes a binary search for each of its words.
"""

import numpy as np

from foreword.jit.instructions import prefetch, signed, unsigned
from foreword.jit.kernels import AHEAD, HASH_MIX, inline, kernel
from foreword.ngram.query.binary_search import MISSING
from foreword.runtime.arrays import Ids, Ints

_EMPTY = 0  # any other slot has the row of a context, plus 1


@inline
def _hash_rows(rows: Ids, width: int, table: Ids, slots: Ints) -> None:
    """The slot at which the search for the first `width` words of each row starts."""
    for row in range(len(rows)):
        hashed = 0
        for column in range(width):
            hashed = (hashed + signed(rows[row, column])) * HASH_MIX
        slots[row] = hashed >> 30 & (len(table) - 1)


@kernel
def _fill(contexts: Ids, table: Ids, slots: Ints) -> None:
    """Enter each context in the empty `table`. `slots` is scratch."""
    _hash_rows(contexts, contexts.shape[1], table, slots)
    for row in range(len(contexts)):
        prefetch(table, slots[unsigned(min(row + AHEAD, len(contexts) - 1))])
        slot = slots[row]
        while table[unsigned(slot)] != _EMPTY:
            slot = (slot + 1) & (len(table) - 1)
        table[unsigned(slot)] = row + 1


@inline
def _starts_with(ngrams: Ids, row: int, contexts: Ids, context: int) -> bool:
    differences = 0
    for column in range(contexts.shape[1]):
        differences |= signed(ngrams[unsigned(row), column] ^ contexts[unsigned(context), column])
    return differences == 0


@kernel
def _probe(contexts: Ids, table: Ids, ngrams: Ids, keys: Ints) -> None:
    """Write each n-gram's key."""
    width = contexts.shape[1]
    last = len(ngrams) - 1
    _hash_rows(ngrams, width, table, keys)  # each key holds a slot until its turn comes
    for row in range(len(ngrams)):
        prefetch(table, keys[unsigned(min(row + 2 * AHEAD, last))])
        prefetch(contexts, (signed(table[unsigned(keys[unsigned(min(row + AHEAD, last))])]) - 1) * width)
        slot = keys[row]
        parent = MISSING
        while table[unsigned(slot)] != _EMPTY:
            context = signed(table[unsigned(slot)]) - 1
            if _starts_with(ngrams, row, contexts, context):
                parent = context
                break
            slot = (slot + 1) & (len(table) - 1)
        keys[row] = parent << 32 | signed(ngrams[row, width])


def keys_of(ngrams: Ids, contexts: Ids) -> Ints:
    """`parent << 32 | word` for each row of `ngrams`, where the parent is its row of `contexts`, or else `MISSING`.

    A row of `ngrams` may have more columns after its words.
    """
    table = np.full(1 << (3 * len(contexts)).bit_length(), _EMPTY, np.uint32)
    _fill(contexts, table, np.empty(len(contexts), np.int64))
    keys = np.empty(len(ngrams), np.int64)
    _probe(contexts, table, ngrams, keys)
    return keys
