"""Score running text with a network: sentence by sentence, or as one stream."""

from collections.abc import Callable, Iterator
from contextlib import nullcontext

import numpy as np

from foreword.neural.run.runner import STEPS_AT_ONCE, Memory, Runner
from foreword.neural.train.batches import Stream
from foreword.runtime import threads
from foreword.runtime.arrays import Floats, Ids, Ints
from foreword.text.wordtable import BOS

Piece = tuple[Floats, Ints, Floats]
"""The vectors that predict some tokens, those tokens, and their log10 probabilities."""
Pieces = Iterator[Piece]  # in text order
RunnerFor = Callable[[int], Runner]  # takes a number of tokens

_TOKENS_AT_ONCE = 1 << 15
_MAX_SHARED_PREFIX = 64
_FEW_TOKENS = 256  # they are left to BLAS's own threads


def _first_with_same_prefix(targets: Ints, starts: Ints) -> Ints:
    """For each token, the position of the first token with the same sentence prefix, itself included.

    Such tokens, which are common in n-best lists, have the same score.
    """
    originals = np.arange(len(targets))
    ends = np.append(starts[1:], len(targets))
    prefixes = np.zeros(len(starts), np.int64)
    at = starts
    for _ in range(_MAX_SHARED_PREFIX):
        keys = prefixes << 32 | targets[at]
        _, first_seen, prefixes, sharers = np.unique(keys, return_index=True, return_inverse=True, return_counts=True)
        originals[at] = at[first_seen][prefixes]
        still_shared = (sharers[prefixes] > 1) & (at + 1 < ends)
        if not still_shared.any():
            break
        prefixes = prefixes[still_shared]
        at = at[still_shared] + 1
        ends = ends[still_shared]
    return originals


class StreamReader:
    """Scores text as one stream, carrying the network's memory from each sentence, and each block, to the next."""

    def __init__(self, runner_for: RunnerFor) -> None:
        self._runner_for = runner_for
        self.memory: Memory = ()

    def __call__(self, stream: Stream) -> Pieces:
        return self.read(stream, slice(0, stream.size))

    def read(self, stream: Stream, part: slice) -> Pieces:
        """This thread runs the cell, which must go in order, while the others run the output layer."""
        runner = self._runner_for(part.stop - part.start)

        def advance(span: slice) -> tuple[Floats, Ints]:
            inputs, targets = stream.pairs(span)
            hidden, self.memory = runner.advance(inputs[:, None], self.memory)
            return hidden[:, 0], targets

        def scored(read: tuple[Floats, Ints]) -> Piece:
            return *read, runner.log10_probs(*read)

        pieces = map(advance, threads.spans(part.start, part.stop, STEPS_AT_ONCE))
        return threads.stream(scored, pieces) if runner.shares_threads else map(scored, pieces)


class SentenceReader:
    """Scores each sentence from an empty memory, many sentences to a batch."""

    def __init__(self, runner_for: RunnerFor) -> None:
        self._runner_for = runner_for

    def __call__(self, stream: Stream) -> Pieces:
        bounds = np.append(stream.starts, stream.size)
        runner = self._runner_for(stream.size)
        first = 0
        while first < len(stream.starts):
            last = max(first + 1, int(bounds.searchsorted(bounds[first] + _TOKENS_AT_ONCE, side="right")) - 1)
            span = slice(int(bounds[first]), int(bounds[last]))
            if last == first + 1:  # one sentence, of any length
                yield from StreamReader(lambda tokens: runner).read(stream, span)
            else:
                inputs, targets = stream.pairs(span)
                starts = bounds[first:last] - span.start
                vectors = runner.read_separately(inputs, starts)
                different, copies = np.unique(_first_with_same_prefix(targets, starts), return_inverse=True)
                yield vectors, targets, runner.log10_probs(vectors[different], targets[different])[copies]
            first = last


def score(
    read: Callable[[Stream], Pieces], ids: Ids, adjust: Callable[[Floats, Ints, Floats], Floats] | None = None
) -> Floats:
    """log10 P of each id, with 0 for `<s>`. `adjust` may change each piece's scores, as a cache does."""
    scores = np.zeros(len(ids), np.float32)
    with threads.blas_limit(1) if len(ids) > _FEW_TOKENS else nullcontext():  # our threads share all the work
        scores[ids != BOS] = np.concatenate([adjust(*piece) if adjust else piece[2] for piece in read(Stream.of(ids))])
    return scores
