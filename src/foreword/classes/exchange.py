"""The exchange algorithm (Kneser and Ney 1993; Martin, Liermann and Ney 1998).

It maximises the likelihood of the text under the class bigram model of Brown et al. (1992). With f(n) = n log n,
that is, but for a constant, the sum of f(count) over pairs of classes less twice its sum over single classes.
Each word in turn is taken out of its class and put where that sum gains most. The markers keep a class each.
"""

import math
import time
from typing import NamedTuple

import numpy as np

from foreword.jit.instructions import unsigned
from foreword.jit.kernels import inline, kernel
from foreword.runtime import progress, threads
from foreword.runtime.arrays import Doubles, Ints
from foreword.text.training_text import TrainingText
from foreword.text.wordtable import EOS, MARKERS

_FIRST = len(MARKERS)  # the first word that may move, and the first class that it may move to
_MOST_ROUNDS = 30
_LEAST_GAIN = 2e-4  # of a round, in log-likelihood a token
_ROUNDING = 1e-6  # a gain below this is no reason to move
_TABULATED = 1 << 20


class _Side(NamedTuple):
    """What follows each word, or else what precedes it."""

    starts: Ints  # where each word's neighbours start in the next two
    neighbours: Ints
    counts: Ints
    pairs: Ints  # [a neighbour's class, a word's class]: how often they stand so
    tally: Ints  # for the word in hand, its neighbours in each class, but for itself


class _Clustering(NamedTuple):
    classes: Ints  # of each word
    word_counts: Ints
    class_counts: Ints
    n_log_n: Doubles  # f for small counts, which are most
    gains: Doubles  # for the word in hand, one for each class


@inline
def _f(n_log_n: Doubles, n: int) -> float:
    return n_log_n[unsigned(n)] if n < len(n_log_n) else n * math.log(n)


@inline
def _tally(side: _Side, classes: Ints, word: int) -> int:
    """Fill `side.tally`, and return how often the word stands next to itself."""
    side.tally[:] = 0
    doubled = 0
    for at in range(side.starts[word], side.starts[word + 1]):
        if side.neighbours[at] == word:
            doubled = side.counts[at]
        else:
            side.tally[classes[side.neighbours[at]]] += side.counts[at]
    return doubled


@inline
def _shift(side: _Side, opposite: _Side, own: int, doubled: int, sign: int) -> None:
    """Add the pairs of the word in hand to those of the class `own`, or with the sign -1 take them away."""
    for other in range(len(side.tally)):
        if side.tally[other]:
            side.pairs[other, own] += sign * side.tally[other]
            opposite.pairs[own, other] += sign * side.tally[other]
    side.pairs[own, own] += sign * doubled


@inline
def _add_gains(side: _Side, n_log_n: Doubles, gains: Doubles) -> None:
    for other in range(len(side.tally)):
        more, row = side.tally[other], side.pairs[other]
        if more > 0:
            for own in range(len(gains)):
                gains[own] += _f(n_log_n, row[own] + more) - _f(n_log_n, row[own])


@inline
def _weigh(state: _Clustering, before: _Side, after: _Side, count: int, doubled: int) -> None:
    """The gain from putting the word in hand, which is in no class, into each."""
    table = state.n_log_n
    for own in range(len(state.gains)):
        # Both sides add to the pair (own, own), and `_add_gains` takes each as if it were alone.
        inner, left, right = before.pairs[own, own], before.tally[own], after.tally[own]
        together = _f(table, inner + left + right + doubled) + _f(table, inner)
        apart = _f(table, inner + left) + _f(table, inner + right)
        size = state.class_counts[own]
        state.gains[own] = together - apart - 2 * (_f(table, size + count) - _f(table, size))
    _add_gains(before, table, state.gains)
    _add_gains(after, table, state.gains)


@kernel
def _move_words(state: _Clustering, before: _Side, after: _Side, begin: int, end: int) -> float:
    """Put each of the words from `begin` to `end` in its best class. Returns the gain in log-likelihood."""
    gained = 0.0
    for word in range(begin, end):
        old, count = state.classes[word], state.word_counts[word]
        _tally(before, state.classes, word)
        doubled = _tally(after, state.classes, word)
        _shift(before, after, old, doubled, -1)
        _shift(after, before, old, doubled, -1)
        state.class_counts[old] -= count
        _weigh(state, before, after, count, doubled)
        best = old
        for own in range(_FIRST, len(state.gains)):
            if state.gains[own] > state.gains[best] + _ROUNDING:
                best = own
        _shift(before, after, best, doubled, 1)
        _shift(after, before, best, doubled, 1)
        state.class_counts[best] += count
        state.classes[word] = best
        gained += state.gains[best] - state.gains[old]
    return gained


def _sides(text: TrainingText, classes: Ints, size: int) -> list[_Side]:
    """What precedes each word, and what follows it."""
    inside = text.ids[:-1] != EOS
    firsts, seconds = text.ids[:-1][inside], text.ids[1:][inside]

    def side(order: int) -> _Side:
        high, low = (firsts, seconds)[::order]
        keys, counts = np.unique(high.astype(np.int64) * len(classes) + low, return_counts=True)
        words, neighbours = np.divmod(keys, len(classes))
        pairs = np.bincount(classes[neighbours] * size + classes[words], counts, size * size).astype(np.int64)
        starts = words.searchsorted(np.arange(len(classes) + 1))
        return _Side(starts, neighbours, counts, pairs.reshape(size, size), np.zeros(size, np.int64))

    return threads.each(side, (-1, 1))


def usual_number(text: TrainingText) -> int:
    """As many classes as the text can tell apart."""
    return max(2, min(500, round(math.sqrt(len(text.ids)) / 4), len(text.counts) // 4))


def exchange(text: TrainingText, number: int, deadline: float = math.inf) -> Ints:
    """The class of each word: 0 to 2 for the markers, and then `number` more.

    Words are visited commonest first. At the `deadline`, by `time.monotonic`, the classes are left as they are.
    """
    words, size = len(text.counts), _FIRST + number
    classes = np.concatenate([np.arange(_FIRST), _FIRST + np.arange(words - _FIRST) % number])
    before, after = _sides(text, classes, size)
    small = np.arange(min(_TABULATED, len(text.ids)) + 1.0)
    class_counts = np.bincount(classes, text.counts, size).astype(np.int64)
    state = _Clustering(classes, text.counts, class_counts, small * np.log(np.maximum(small, 1)), np.zeros(size))
    with progress.bar("Clustering", _MOST_ROUNDS) as report:
        for done in range(_MOST_ROUNDS):
            gained = 0.0
            for span in threads.spans(_FIRST, words, 256):
                if time.monotonic() > deadline:
                    return classes
                report(done + span.start / words)
                gained += _move_words(state, before, after, span.start, span.stop)
            if gained < _LEAST_GAIN * len(text.ids):
                break
    return classes
