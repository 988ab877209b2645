"""The kernel of skip-gram with negative sampling (Mikolov et al. 2013).

Each word near a centre word learns to tell the centre from some words drawn at random. All words of a window share one
draw (Ji et al. 2016), so the rows that they need are fetched once and stay in the cache. Threads update the matrices
without locks.
"""

from typing import NamedTuple, Self

import numpy as np

from foreword.jit.functions import ONE, ZERO, sigmoid
from foreword.jit.instructions import multiply_add, prefetch, signed, single
from foreword.jit.kernels import inline, kernel
from foreword.runtime.arrays import Floats, Ids, Ints
from foreword.text.wordtable import EOS

TARGETS = 6  # the centre word, and five negatives
STRETCH = 256  # a longer sentence is cut

_FLOATS_A_LINE = 16  # of the cache


class Weights(NamedTuple):
    inputs: Floats  # a word's vector is the mean of its rows here
    outputs: Floats  # a row for each word
    row_starts: Ints  # where each word's rows start in `rows`
    rows: Ints


class Sampling(NamedTuple):
    keeps: Ints  # for each word, the chance that an occurrence is used, in units of 2**-24
    negatives: Ids  # each word in proportion to its chance of being drawn; the length is a power of two
    window: int


class Room(NamedTuple):
    """One thread's working arrays. They have room for six more words, since words are taken six at a time."""

    words: Ints  # of a stretch
    vectors: Floats  # of those words
    before: Floats  # the same, as they were at first
    targets: Ints  # a row for each centre
    rows: Floats  # the output rows of one centre's targets
    steps: Floats  # [word of the stretch, target]

    @classmethod
    def empty(cls, width: int) -> Self:
        vectors, before = np.zeros((2, STRETCH + 6, width), np.float32)
        targets = np.empty((STRETCH, TARGETS), np.int64)
        rows = np.empty((TARGETS, width), np.float32)
        return cls(
            np.empty(STRETCH, np.int64), vectors, before, targets, rows, np.zeros((STRETCH + 6) * TARGETS, np.float32)
        )


@inline
def next_random(random: int) -> int:
    """The next state of a linear congruential generator. Its high bits are the good ones."""
    return random * 6364136223846793005 + 1442695040888963407


@inline
def _add(target: Floats, factor: float, source: Floats) -> None:
    for column in range(len(target)):
        target[column] = multiply_add(factor, source[column], target[column])


@inline
def _compose(weights: Weights, word: int, vector: Floats) -> None:
    rows = weights.rows[weights.row_starts[word] : weights.row_starts[word + 1]]
    vector[:] = ZERO
    for row in rows:
        _add(vector, ONE / single(len(rows)), weights.inputs[row])


@inline
def _products(vector: Floats, rows: Floats, products: Floats) -> None:
    """All six at once, so that their sums do not wait for each other."""
    a = b = c = d = e = f = ZERO
    for column in range(len(vector)):
        a = multiply_add(vector[column], rows[0, column], a)
        b = multiply_add(vector[column], rows[1, column], b)
        c = multiply_add(vector[column], rows[2, column], c)
        d = multiply_add(vector[column], rows[3, column], d)
        e = multiply_add(vector[column], rows[4, column], e)
        f = multiply_add(vector[column], rows[5, column], f)
    products[0], products[1], products[2], products[3], products[4], products[5] = a, b, c, d, e, f


@inline
def _add_six(vector: Floats, factors: Floats, stride: int, rows: Floats) -> None:
    """Add the first six rows, each times its factor, in one pass. The factors stand `stride` apart."""
    a, b, c = factors[0], factors[stride], factors[2 * stride]
    d, e, f = factors[3 * stride], factors[4 * stride], factors[5 * stride]
    for column in range(len(vector)):
        total = multiply_add(a, rows[0, column], vector[column])
        total = multiply_add(b, rows[1, column], total)
        total = multiply_add(c, rows[2, column], total)
        total = multiply_add(d, rows[3, column], total)
        total = multiply_add(e, rows[4, column], total)
        vector[column] = multiply_add(f, rows[5, column], total)


@inline
def _learn_window(weights: Weights, room: Room, centre: int, begin: int, end: int, rate: float) -> None:
    """One gradient step on the log-likelihood of the centre's targets, given each other word from `begin` to `end`."""
    targets = room.targets[centre]
    for target in range(TARGETS):
        row = weights.outputs[targets[target]]
        for column in range(len(row)):
            room.rows[target, column] = row[column]
    steps = room.steps  # a row of `TARGETS` for each word from `begin` on
    size = (end - begin) * TARGETS
    for place in range(begin, end):
        if place != centre:
            _products(room.vectors[place], room.rows, steps[(place - begin) * TARGETS :])
    for at in range(size + 7 & -8):  # whole vectors
        steps[at] = -rate * sigmoid(steps[at])
    for at in range(0, size, TARGETS):
        steps[at] += rate  # the centre is the right answer
    for target in range(1, TARGETS):
        if targets[target] == targets[0]:
            steps[target:size:TARGETS] = ZERO
    steps[(centre - begin) * TARGETS : (centre - begin + 1) * TARGETS] = ZERO
    steps[size : size + 6 * TARGETS] = ZERO
    for first in range(begin, end, 6):
        for target in range(TARGETS):
            own = steps[(first - begin) * TARGETS + target :]
            _add_six(weights.outputs[targets[target]], own, TARGETS, room.vectors[first:])
    for place in range(begin, end):
        if place != centre:
            _add_six(room.vectors[place], steps[(place - begin) * TARGETS :], 1, room.rows)


@inline
def _learn_stretch(weights: Weights, sampling: Sampling, room: Room, size: int, rate: float, random: int) -> int:
    """Learn from the first `size` of `room.words`. Returns the generator's state."""
    width = room.vectors.shape[1]
    for place in range(size):
        _compose(weights, room.words[place], room.vectors[place])
        for column in range(width):
            room.before[place, column] = room.vectors[place, column]
        room.targets[place, 0] = room.words[place]
        for target in range(1, TARGETS):
            random = next_random(random)
            room.targets[place, target] = sampling.negatives[random >> 32 & len(sampling.negatives) - 1]
    for centre in range(size):
        for word in room.targets[min(centre + 1, size - 1)]:
            for column in range(0, width, _FLOATS_A_LINE):
                prefetch(weights.outputs, word * width + column)
        random = next_random(random)
        reach = 1 + (random >> 32 & 0xFFFFFF) % sampling.window
        _learn_window(weights, room, centre, max(0, centre - reach), min(size, centre + reach + 1), rate)
    for place in range(size):
        word = room.words[place]
        _add(room.vectors[place], -ONE, room.before[place])
        for row in weights.rows[weights.row_starts[word] : weights.row_starts[word + 1]]:
            _add(weights.inputs[row], ONE, room.vectors[place])
    return random


@kernel
def learn(weights: Weights, sampling: Sampling, room: Room, ids: Ids, rate: float, random: int) -> None:
    """Pass over some ids once. No window crosses the end of a sentence."""
    size = 0
    for at in range(len(ids)):
        word = signed(ids[at])
        random = next_random(random)
        room.words[size] = word
        size += (random >> 32 & 0xFFFFFF) < sampling.keeps[word]
        if word == EOS or size == STRETCH or at + 1 == len(ids):
            if size > 1:
                random = _learn_stretch(weights, sampling, room, size, single(rate), random)
            size = 0


@kernel
def word_vectors(weights: Weights, vectors: Floats) -> None:
    for word in range(len(vectors)):
        _compose(weights, word, vectors[word])
