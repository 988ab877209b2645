"""A network's weights, and the exact scoring of text with them."""

from collections.abc import Iterator
from dataclasses import asdict
from typing import Self

import numpy as np
import torch
from torch import Tensor, nn

from foreword.neural.cells.base import Architecture, Memory, cell_class
from foreword.neural.devices import full_float32, send
from foreword.neural.softmax import NEVER, ClassSoftmax, FullSoftmax, Softmax
from foreword.runtime import threads
from foreword.runtime.arrays import Floats, Ints
from foreword.store import Bundle
from foreword.text.wordtable import BOS

_STEPS_AT_ONCE = 2048  # tokens in one call of the cell


class Network(nn.Module):
    """One table embeds the input and scores the output (Press and Wolf 2017)."""

    table: Tensor  # [rows, width]; a buffer, since training updates only the rows that it touches
    bias: Tensor

    def __init__(self, architecture: Architecture, softmax: Softmax) -> None:
        super().__init__()
        self.architecture, self.softmax = architecture, softmax
        self.cell = cell_class(architecture.cell)(architecture)
        self.register_buffer("table", torch.empty(softmax.rows, architecture.width))
        self.register_buffer("bias", torch.empty(softmax.rows))

    @classmethod
    def untrained(cls, architecture: Architecture, softmax: Softmax, counts: Ints, seed: int) -> Self:
        with torch.random.fork_rng(devices=[]):
            torch.default_generator.manual_seed(seed)
            network = cls(architecture, softmax)
            network.table.normal_(std=0.05)
        network.bias.copy_(torch.from_numpy(softmax.first_bias(counts)))
        network.bias[BOS] = NEVER
        return network

    def pack(self) -> Bundle:
        """A copy of the weights, which later training leaves alone."""
        arrays = {name: weights.to("cpu", copy=True).numpy() for name, weights in self.state_dict().items()}
        if isinstance(self.softmax, ClassSoftmax):
            arrays["classes"] = self.softmax.classes
        return Bundle(asdict(self.architecture), arrays)

    @classmethod
    def unpack(cls, bundle: Bundle, words: int) -> Self:
        arrays = dict(bundle.arrays)
        softmax = ClassSoftmax(np.array(arrays.pop("classes"))) if "classes" in arrays else FullSoftmax(words)
        with torch.device("meta"):  # shapes only: nothing is allocated until the file's arrays are seen to fit
            network = cls(Architecture(**bundle.metadata), softmax)
        shapes = {name: tuple(weights.shape) for name, weights in network.state_dict().items()}
        if softmax.words != words or shapes != {name: array.shape for name, array in arrays.items()}:
            raise ValueError("its weights do not fit its architecture")
        network.load_state_dict({name: torch.tensor(array) for name, array in arrays.items()}, assign=True)
        return network

    @property
    def device(self) -> torch.device:
        return self.table.device

    def advance(self, inputs: Ints, memory: Memory) -> tuple[Tensor, Memory]:
        """[time, stream] ids give [time, stream, width] vectors, each of which predicts the next token."""
        embedded = nn.functional.embedding(send(inputs, self.device), self.table)
        with full_float32(self.device):
            hidden, memory = self.cell(embedded, memory, lambda kept: kept)
        return hidden, memory

    def read_stream(self, inputs: Ints, memory: Memory) -> tuple[Tensor, Memory]:
        """The vectors of one sequence."""
        pieces = []
        for span in threads.spans(0, len(inputs), _STEPS_AT_ONCE):
            hidden, memory = self.advance(inputs[span, None], memory)
            pieces.append(hidden[:, 0])
        return torch.cat(pieces), memory

    def read_apart(self, inputs: Ints, starts: Ints) -> Tensor:
        """The vectors of sequences that each start afresh, run in batches of like length."""
        lengths = np.diff(starts, append=len(inputs))
        vectors = torch.empty(len(inputs), self.architecture.width, device=self.device)
        for batch in _by_length(lengths):
            steps = np.arange(lengths[batch[0]])[:, None]
            real, positions = steps < lengths[batch], np.minimum(starts[batch] + steps, len(inputs) - 1)
            hidden, _ = self.advance(inputs[positions], ())
            kept = hidden.flatten(0, 1)[send(np.flatnonzero(real), self.device)]
            vectors[send(positions[real], self.device)] = kept.float()
        return vectors

    def log10_probs(self, vectors: Tensor, targets: Ints) -> Floats:
        log_probs = self.softmax.log_probs(vectors, self.table, self.bias, targets)
        return (log_probs / np.log(10)).cpu().numpy()


def _by_length(lengths: Ints) -> Iterator[Ints]:
    """Batches of sequences, longest first, in which none is less than half as long as the first."""
    ranked = np.argsort(-lengths, kind="stable")
    while len(ranked):
        longest = lengths[ranked[0]]
        batch = ranked[: max(16, _STEPS_AT_ONCE // longest)]
        yield (batch := batch[2 * lengths[batch] >= longest])
        ranked = ranked[len(batch) :]
