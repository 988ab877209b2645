"""The continuous cache of Grave, Joulin and Usunier (2017)."""

from collections.abc import Sequence
from functools import partial

import numpy as np

from foreword.jit.functions import ONE, ZERO, exp
from foreword.jit.instructions import multiply_add, single
from foreword.jit.kernels import kernel
from foreword.runtime import threads
from foreword.runtime.arrays import Floats, Ints

_ROWS_AT_ONCE = 256


@kernel
def _shares(cosines: Floats, words: Ints, lead: int, size: int, sharpnesses: Floats, shares: Floats) -> None:
    """Row i is the token `lead + i` of `words`, and attends to the `size` tokens before it."""
    for row in range(len(cosines)):
        own = lead + row
        visible = cosines[row, max(0, own - size) : own]
        their_words = words[max(0, own - size) : own]
        nearest = single(-1)
        for cosine in visible:
            nearest = max(nearest, cosine)
        for which in range(len(sharpnesses)):
            total = same = single(0)
            for column in range(len(visible)):
                attention = exp(sharpnesses[which] * (visible[column] - nearest))
                total = multiply_add(attention, ONE, total)
                same = multiply_add(attention, ONE if their_words[column] == words[own] else ZERO, same)
            shares[row, which] = same / total


class ContinuousCache:
    """P(w) is the attention paid to the recent states that w followed: softmax(sharpness * cosine).

    The paper takes dot products. With cosines, one sharpness suits networks of any kind and width.
    """

    def __init__(self, size: int, sharpnesses: Sequence[float]) -> None:
        self._size = size
        self._sharpnesses = np.array(sharpnesses, np.float32)
        self._recent: tuple[Floats, Ints] | None = None

    def read(self, vectors: Floats, targets: Ints) -> Floats:
        """The [token, sharpness] cache probabilities of `targets`, which then join the cache.

        Each depends only on the tokens before it, so the first token ever read gets NaN.
        """
        keys = (vectors / np.maximum(np.linalg.norm(vectors, axis=1, keepdims=True), 1e-12)).astype(np.float32)
        words = targets.copy()
        if self._recent:
            keys = np.concatenate([self._recent[0], keys])
            words = np.concatenate([self._recent[1], words])
        self._recent = keys[-self._size :], words[-self._size :]
        spans = threads.spans(len(keys) - len(targets), len(keys), _ROWS_AT_ONCE)
        return np.concatenate(threads.each(partial(self._attend, keys, words), spans))

    def _attend(self, keys: Floats, words: Ints, rows: slice) -> Floats:
        columns = slice(max(0, rows.start - self._size), rows.stop)
        shares = np.empty((rows.stop - rows.start, len(self._sharpnesses)), np.float32)
        cosines = keys[rows] @ keys[columns].T
        _shares(cosines, words[columns], rows.start - columns.start, self._size, self._sharpnesses, shares)
        return shares
