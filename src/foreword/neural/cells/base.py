"""What an architecture supplies: a map from the embeddings so far to a vector that predicts the next word."""

from collections.abc import Callable
from importlib import import_module
from typing import ClassVar

from torch import Tensor, nn

from foreword.neural.architecture import Architecture
from foreword.neural.cells import cell_row
from foreword.neural.cells.dropout import Dropout
from foreword.neural.devices import without_float16

Memory = tuple[Tensor, ...]  # what a cell carries to its next call, each [any, stream, any]; empty at the start


class BaseCell(nn.Module):
    rate_scale: ClassVar[float] = 1.0  # the learning rate and the dropout that suit it, against the LSTM's
    dropout_scale: ClassVar[float] = 1.0

    def __init__(self, architecture: Architecture) -> None:
        super().__init__()

    def forward(self, embedded: Tensor, memory: Memory, drop: Dropout) -> tuple[Tensor, Memory]:
        """[time, stream, width] in and out. `drop` is for the cell's inner layers."""
        raise NotImplementedError


class StackedCell(BaseCell):
    """Layers of one of PyTorch's fused recurrences, which run on oneDNN or cuDNN."""

    layer: ClassVar[Callable[[int, int], nn.Module]]

    def __init__(self, architecture: Architecture) -> None:
        super().__init__(architecture)
        width = architecture.width
        self.layers = nn.ModuleList(type(self).layer(width, width) for _ in range(architecture.layers))

    def forward(self, embedded: Tensor, memory: Memory, drop: Dropout) -> tuple[Tensor, Memory]:
        carried: list[Tensor] = []
        hidden = embedded
        each = len(memory) // len(self.layers)
        for depth, layer in enumerate(self.layers):
            own = memory[depth * each : (depth + 1) * each]
            with without_float16(embedded.device):
                hidden, state = layer(drop(hidden) if depth else hidden, own[0] if each == 1 else own or None)
            carried.extend(state if isinstance(state, tuple) else [state])
        return hidden, tuple(carried)


def cell_class(name: str) -> type[BaseCell]:
    found: type[BaseCell] = import_module(cell_row(name).module).Cell
    return found
