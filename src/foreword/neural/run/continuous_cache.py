"""The continuous cache of Grave, Joulin and Usunier (2017), with more to go by than the likeness of two states."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import NamedTuple

import numpy as np

from foreword.jit.functions import ONE, ZERO, exp
from foreword.jit.instructions import multiply_add, single
from foreword.jit.kernels import kernel
from foreword.runtime import threads
from foreword.runtime.arrays import Array, Floats, Ints

_ROWS_AT_ONCE = 256
_NEAR = 20  # tokens; within about this distance, attention hardly fades


class Head(NamedTuple):
    """One way to attend to the recent tokens: by the softmax of a sum with these weights."""

    cosine: float  # of the present state and the one that the token followed; unlike a product, it suits any width
    logit: float = 0  # that the network now gives the token, without its bias
    frequency: float = 0  # ln of the token's share of the training text
    surprisal: float = 0  # of the token when it came, in nats
    distance: float = 0  # ln of how long ago that was
    bigram: float = 0  # 1 if it followed the token that has just come


class Attention(NamedTuple):
    """What each head makes of each token, as [token, head]. The first token ever read has NaN."""

    probs: Floats
    peaks: Floats  # the highest sum; this and the next do not depend on the token itself
    spreads: Floats  # the attention to all tokens, over that to the highest


class _Tokens(NamedTuple):
    words: Ints
    words_before: Ints
    states: Floats  # of unit length
    rows: Floats  # of the output layer
    offsets: Floats  # [token, head]: the terms of the sum that are the same for all later tokens

    def part(self, span: slice) -> "_Tokens":
        columns: list[Array] = [column[span] for column in self]
        return _Tokens(*columns)

    def followed_by(self, later: "_Tokens") -> "_Tokens":
        columns: list[Array] = [np.concatenate([self[column], later[column]]) for column in range(len(self))]
        return _Tokens(*columns)


@kernel
def _attend(
    cosines: Floats,
    logits: Floats,
    seen: _Tokens,
    offsets: Floats,
    fades: Floats,
    weights: Floats,
    spare: Floats,
    out: Floats,
) -> None:
    """The rows of `cosines` and `logits` are the last of the tokens `seen`, and the columns are all of them."""
    rows, columns = cosines.shape
    size = fades.shape[1]
    for row in range(rows):
        own = columns - rows + row
        begin = max(0, own - size)
        words = seen.words[begin:own]
        words_before = seen.words_before[begin:own]
        own_cosines = cosines[row, begin:own]
        own_logits = logits[row, begin:own]
        sums = spare[: own - begin]
        for head in range(len(weights)):
            cosine, logit, bigram = weights[head, 0], weights[head, 1], weights[head, 2]
            fade = fades[head, size - len(sums) :]
            offset = offsets[head, begin:own]
            for at in range(len(sums)):
                follows = bigram if words_before[at] == seen.words_before[own] else ZERO
                sums[at] = cosine * own_cosines[at] + logit * own_logits[at] + offset[at] + fade[at] + follows
            peak = single(-np.inf)
            for value in sums:
                peak = max(peak, value)
            total = same = single(0)
            for at in range(len(sums)):
                attention = exp(sums[at] - peak)
                total = multiply_add(attention, ONE, total)
                same = multiply_add(attention, ONE if words[at] == seen.words[own] else ZERO, same)
            out[0, row, head] = same / total
            out[1, row, head] = peak
            out[2, row, head] = total


class ContinuousCache:
    """P(w) is the attention that a head pays to the places, among the last `size`, where w came."""

    def __init__(self, size: int, heads: Sequence[Head], counts: Ints, rows_of: Callable[[Ints], Floats]) -> None:
        """`counts` are the training text's. `rows_of` gives the vectors that words' logits are products with."""
        self._size = size
        self._by_head = Head(*np.array(heads, np.float32).T)  # each field is an array
        self._log_shares = np.log((counts + 1) / (counts + 1).sum()).astype(np.float32)
        self._rows_of = rows_of
        self._fades = np.outer(self._by_head.distance, np.log(np.arange(size, 0, -1) + _NEAR)).astype(np.float32)
        self._recent: _Tokens | None = None

    def read(self, vectors: Floats, targets: Ints, log10_probs: Floats) -> Attention:
        """Score `targets`, which then join the cache. The others are the network's vectors and scores for them."""
        heads = self._by_head
        surprisals = np.minimum(-np.log(10) * log10_probs, 30)
        offsets = np.outer(self._log_shares[targets], heads.frequency) + np.outer(surprisals, heads.surprisal)
        tokens = _Tokens(
            words=targets.copy(),
            words_before=np.append(self._recent.words[-1] if self._recent else -1, targets[:-1]),
            states=(vectors / np.maximum(np.linalg.norm(vectors, axis=1, keepdims=True), 1e-12)).astype(np.float32),
            rows=self._rows_of(targets),
            offsets=offsets.astype(np.float32),
        )
        if self._recent:
            tokens = self._recent.followed_by(tokens)
        self._recent = tokens.part(slice(-self._size, None))
        spans = threads.spans(0, len(targets), _ROWS_AT_ONCE)
        return Attention(*np.concatenate(threads.each(partial(self._attention, tokens, vectors), spans), axis=1))

    def _attention(self, tokens: _Tokens, vectors: Floats, span: slice) -> Floats:
        """For that span of `vectors`, which belong to the last of the tokens."""
        heads = self._by_head
        lead = len(tokens.words) - len(vectors)
        own = vectors[span]
        seen = tokens.part(slice(max(0, lead + span.start - self._size), lead + span.stop))
        cosines = seen.states[-len(own) :] @ seen.states.T
        logits = own @ seen.rows.T if np.any(heads.logit) else cosines
        weights = np.column_stack([heads.cosine, heads.logit, heads.bigram])
        out = np.empty((3, len(own), len(weights)), np.float32)
        _attend(
            cosines, logits, seen, seen.offsets.T.copy(), self._fades, weights, np.empty(self._size, np.float32), out
        )
        return out
