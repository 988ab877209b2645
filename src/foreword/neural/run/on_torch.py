"""Scoring with PyTorch: on a GPU, and during training."""

import numpy as np
import torch
from torch import Tensor

from foreword.neural import devices
from foreword.neural.network import Network
from foreword.neural.run.runner import Memory, Runner
from foreword.runtime.arrays import Floats, Ints


def _arrays(tensor: Tensor) -> Floats:
    return tensor.float().cpu().numpy()


class TorchRunner(Runner):
    shares_threads = False

    def __init__(self, network: Network) -> None:
        self.network = network
        self.width = network.architecture.width

    def advance(self, inputs: Ints, memory: Memory) -> tuple[Floats, Memory]:
        with torch.no_grad(), devices.running(devices.SCORING_ADVICE):
            before = tuple(devices.send(part, self.network.device) for part in memory)
            hidden, after = self.network.advance(inputs, before)
            return _arrays(hidden), tuple(map(_arrays, after))

    def log10_probs(self, vectors: Floats, targets: Ints) -> Floats:
        network = self.network
        with torch.no_grad(), devices.running(devices.SCORING_ADVICE):
            hidden = devices.send(vectors, network.device)
            return _arrays(network.softmax.log_probs(hidden, network.table, network.bias, targets) / np.log(10))
