"""Scoring with PyTorch: on a GPU, during training, and while learning from the text."""

from itertools import pairwise

import numpy as np
import torch
from torch import Tensor

from foreword.neural import devices
from foreword.neural.network import Network
from foreword.neural.run.readers import Pieces, StreamReader
from foreword.neural.run.runner import Memory, Runner
from foreword.neural.train.backpropagation import Backpropagation
from foreword.neural.train.batches import Batch, Stream
from foreword.neural.train.optimizers import Sgd
from foreword.neural.train.team import Team
from foreword.runtime import threads
from foreword.runtime.arrays import Floats, Ints

_DYNAMIC_SPAN = 20
_DYNAMIC_RATE = 1.5


def _arrays(tensor: Tensor) -> Floats:
    return tensor.float().cpu().numpy()


class TorchRunner(Runner):
    shares_threads = False

    def __init__(self, network: Network) -> None:
        self.network = network
        self.width = network.architecture.width

    def tensors(self, memory: Memory) -> tuple[Tensor, ...]:
        return tuple(devices.send(part, self.network.device) for part in memory)

    def advance(self, inputs: Ints, memory: Memory) -> tuple[Floats, Memory]:
        with torch.no_grad(), devices.running(devices.SCORING_ADVICE):
            hidden, after = self.network.advance(inputs, self.tensors(memory))
            return _arrays(hidden), tuple(map(_arrays, after))

    def log10_probs(self, vectors: Floats, targets: Ints) -> Floats:
        network = self.network
        with torch.no_grad(), devices.running(devices.SCORING_ADVICE):
            hidden = devices.send(vectors, network.device)
            return _arrays(network.softmax.log_probs(hidden, network.table, network.bias, targets) / np.log(10))


class DynamicReader:
    """Dynamic evaluation (Mikolov et al. 2010): score a few tokens, and then take a gradient step on them."""

    def __init__(self, network: Network, counts: Ints, context: str) -> None:
        """It changes the network's weights."""
        self._runner = TorchRunner(network)
        self._reader = StreamReader(lambda tokens: self._runner)
        self._by_sentence = context == "sentence"
        self._backprop = Backpropagation(network, Sgd(network, 0), counts, "float32", 0, Team())

    def __call__(self, stream: Stream) -> Pieces:
        bounds = np.append(stream.starts if self._by_sentence else 0, stream.size).tolist()
        for begin, end in pairwise(bounds):
            if self._by_sentence:
                self._reader.memory = ()
            for span in threads.spans(begin, end, _DYNAMIC_SPAN):
                self._backprop.memory = self._runner.tensors(self._reader.memory)
                yield from self._reader.read(stream, span)
                inputs, targets = stream.pairs(span)
                with torch.enable_grad(), devices.running(devices.SCORING_ADVICE):
                    rate = _DYNAMIC_RATE * len(inputs) / _DYNAMIC_SPAN
                    self._backprop.step(Batch(inputs[:, None], targets[:, None], fresh=False), rate, 0)
