"""The feed-forward model of Bengio et al. (2003), with GELU units and the output tied to the embeddings."""

import torch
from torch import Tensor, nn

from foreword.neural.architecture import Architecture
from foreword.neural.cells.base import BaseCell, Memory
from foreword.neural.cells.dropout import Dropout


class Cell(BaseCell):
    rate_scale = 0.6
    dropout_scale = 0.7

    def __init__(self, architecture: Architecture) -> None:
        super().__init__(architecture)
        self.window = architecture.window
        width = architecture.width
        inputs = self.window * width
        units = 3 * width
        self.layers = nn.ModuleList(
            nn.Linear(units if depth else inputs, units) for depth in range(architecture.layers)
        )
        self.output = nn.Linear(units, width)
        self.direct = nn.Linear(inputs, width, bias=False) if architecture.direct else None

    def forward(self, embedded: Tensor, memory: Memory, drop: Dropout) -> tuple[Tensor, Memory]:
        """The memory is the last window - 1 embeddings. Before the first word they are zero."""
        steps = len(embedded)
        before = memory[0] if memory else embedded.new_zeros(self.window - 1, *embedded.shape[1:])
        padded = torch.cat([before, embedded])
        hidden = windows = torch.cat([padded[lag : lag + steps] for lag in range(self.window)], dim=-1)
        for layer in self.layers:
            hidden = drop(nn.functional.gelu(layer(hidden)))
        hidden = self.output(hidden)
        return hidden if self.direct is None else hidden + self.direct(windows), (padded[steps:],)
