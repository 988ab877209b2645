"""Score running text with a network: sentence by sentence, as one stream, or learning on the way."""

from collections.abc import Callable, Iterator
from itertools import pairwise

import numpy as np
import torch
from torch import Tensor

from foreword.neural import devices
from foreword.neural.cells.base import Memory
from foreword.neural.network import Network
from foreword.neural.train.backpropagation import Backpropagation
from foreword.neural.train.batches import Batch, Stream
from foreword.neural.train.optimizers import Sgd
from foreword.neural.train.team import Team
from foreword.runtime import threads
from foreword.runtime.arrays import Floats, Ids, Ints
from foreword.text.wordtable import BOS

Pieces = Iterator[tuple[Tensor, Ints, Floats]]
"""In text order: the vectors that predict some tokens, those tokens, and their log10 probabilities."""

_TOKENS_AT_ONCE = 1 << 15
_MAX_SHARED_PREFIX = 64
_DYNAMIC_SPAN = 20
_DYNAMIC_RATE = 1.5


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

    def __init__(self, network: Network) -> None:
        self.network = network
        self.memory: Memory = ()

    def __call__(self, stream: Stream) -> Pieces:
        return self.read(stream, slice(0, stream.size))

    def read(self, stream: Stream, part: slice) -> Pieces:
        for span in threads.spans(part.start, part.stop, _TOKENS_AT_ONCE):
            inputs, targets = stream.pairs(span)
            vectors, self.memory = self.network.read_stream(inputs, self.memory)
            yield vectors, targets, self.network.log10_probs(vectors, targets)


class SentenceReader:
    """Scores each sentence from an empty memory, many sentences to a batch."""

    def __init__(self, network: Network) -> None:
        self.network = network

    def __call__(self, stream: Stream) -> Pieces:
        bounds = np.append(stream.starts, stream.size)
        first = 0
        while first < len(stream.starts):
            last = max(first + 1, int(bounds.searchsorted(bounds[first] + _TOKENS_AT_ONCE, side="right")) - 1)
            span = slice(int(bounds[first]), int(bounds[last]))
            if last == first + 1:  # one sentence, of any length
                yield from StreamReader(self.network).read(stream, span)
            else:
                inputs, targets = stream.pairs(span)
                starts = bounds[first:last] - span.start
                vectors = self.network.read_separately(inputs, starts)
                different, copies = np.unique(_first_with_same_prefix(targets, starts), return_inverse=True)
                chosen = vectors[devices.send(different, vectors.device)]
                yield vectors, targets, self.network.log10_probs(chosen, targets[different])[copies]
            first = last


class DynamicReader:
    """Dynamic evaluation (Mikolov et al. 2010): score a few tokens, and then take a gradient step on them."""

    def __init__(self, network: Network, counts: Ints, context: str) -> None:
        own = Network.unpack(network.pack(), len(counts)).to(network.device)
        self._reader = StreamReader(own)
        self._by_sentence = context == "sentence"
        self._backprop = Backpropagation(own, Sgd(own, 0), counts, "float32", 0, Team())

    def __call__(self, stream: Stream) -> Pieces:
        bounds = np.append(stream.starts if self._by_sentence else 0, stream.size).tolist()
        for begin, end in pairwise(bounds):
            if self._by_sentence:
                self._reader.memory = ()
            for span in threads.spans(begin, end, _DYNAMIC_SPAN):
                self._backprop.memory = self._reader.memory
                yield from self._reader.read(stream, span)
                inputs, targets = stream.pairs(span)
                with torch.enable_grad():
                    rate = _DYNAMIC_RATE * len(inputs) / _DYNAMIC_SPAN
                    self._backprop.step(Batch(inputs[:, None], targets[:, None], fresh=False), rate, 0)


def score(
    read: Callable[[Stream], Pieces], ids: Ids, adjust: Callable[[Tensor, Ints, Floats], Floats] | None = None
) -> Floats:
    """log10 P of each id, with 0 for `<s>`. `adjust` may change each piece's scores, as a cache does."""
    scores = np.zeros(len(ids), np.float32)
    with torch.no_grad(), devices.running(devices.SCORING_ADVICE):
        scores[ids != BOS] = np.concatenate([adjust(*piece) if adjust else piece[2] for piece in read(Stream.of(ids))])
    return scores
