"""The stepper of unbounded models. A step takes the same time however long the quotation that it is in.

A state is an array of `uint32`, as bytes. For a match of up to `MAX_BACKOFF_LENGTH` tokens, it is those tokens, and
each step reads them. For a longer one it is `_RESUMED`, the length, the ranges of ranks, and the last tokens.
"""

from typing import NamedTuple

import numpy as np

from foreword.model.stepper import SingleStepper
from foreword.runtime.arrays import Doubles, Ids, Ints
from foreword.text.wordtable import BOS, EOS
from foreword.unbounded import estimate
from foreword.unbounded.estimate import MAX_BACKOFF_LENGTH
from foreword.unbounded.index import ORDER, Index
from foreword.unbounded.search import Search, searching

_RESUMED = 0xFFFFFFFF  # no token has this id


class _Match(NamedTuple):
    """The longest match after some tokens."""

    ids: Ids  # they end with the match, or with its last `MAX_BACKOFF_LENGTH` tokens
    length: int
    ranges: int  # how many it has in the search
    contexts: Ints
    log10_prob: float  # of the last token


class UnboundedStepper(SingleStepper):
    start = np.uint32(BOS).tobytes()

    def __init__(self, index: Index, smoothing: estimate.Smoothing) -> None:
        self._index = index
        self._smoothing = smoothing

    def advance(self, state: bytes, token: int) -> tuple[float, bytes]:
        if token == BOS:
            return -np.inf, self.start

        def step(search: Search) -> tuple[float, bytes]:
            match = self._match_after(search, state, [token])
            return match.log10_prob, self.start if token == EOS else _state_of(match, search)

        return searching(self._index, False, step)

    def distribution(self, state: bytes) -> Doubles:
        def fill(search: Search) -> Doubles:
            match = self._match_after(search, state, [])
            probs = np.zeros(self._index.words)
            model = self._index, self._smoothing, search, match.contexts
            estimate.fill_distribution(*model, match.length, match.ranges, probs)
            return probs

        return searching(self._index, False, fill)

    def _match_after(self, search: Search, state: bytes, tokens: list[int]) -> _Match:
        """Read the tokens in a state. The ranges of the match are left in `search`."""
        cells = np.frombuffer(state, np.uint32)
        is_resumed = len(cells) > MAX_BACKOFF_LENGTH and len(cells) % 2 == 0 and cells[0] == _RESUMED
        known = cells[-MAX_BACKOFF_LENGTH:] if is_resumed else cells
        ids = np.concatenate([known, np.array(tokens, np.uint32)])
        contexts = estimate.new_contexts()
        scores = np.zeros(len(ids), np.float32)
        arrays = self._index, self._smoothing, search, contexts, ids, scores, np.empty(len(ids), np.int64)
        begin = length = count = 0
        if is_resumed:
            begin = len(known)
            estimate.score(*arrays, begin - ORDER, begin, 0, 0)  # for `contexts`
            length = int(cells[1])
            count = self._restore(search, cells[2:-MAX_BACKOFF_LENGTH].reshape(-1, 2), length)
        length, count = estimate.score(*arrays, begin, len(ids), length, count)
        return _Match(ids, length, count, contexts, float(scores[-1]) if tokens else 0.0)

    def _restore(self, search: Search, ranges: Ids, length: int) -> int:
        """Put ranges into a search, and return their number. They are clamped, as they may come from another model."""
        ranges = np.minimum(ranges, self._index.size)
        ranges = ranges[ranges[:, 0] < ranges[:, 1]][: len(search.ranges)]
        search.ranges[: len(ranges), :2] = ranges
        search.ranges[: len(ranges), 2] = length
        return len(ranges)


def _state_of(match: _Match, search: Search) -> bytes:
    if match.length <= MAX_BACKOFF_LENGTH:
        return match.ids[len(match.ids) - match.length :].tobytes()
    ranks = np.sort(search.ranges[: match.ranges, :2], axis=None)  # the ranges do not overlap, so they stay in pairs
    return np.array([_RESUMED, match.length, *ranks], np.uint32).tobytes() + match.ids[-MAX_BACKOFF_LENGTH:].tobytes()
