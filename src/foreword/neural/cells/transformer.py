"""A Transformer decoder (Vaswani et al. 2017) with normalisation before each block and rotary positions.

Each layer attends to the last `window` tokens. Positions are relative, so a text of any length is read in one pass.
"""

import torch
from torch import Tensor, nn
from torch.nn import functional

from foreword.neural.architecture import Architecture
from foreword.neural.cells import transformer_shape as shape
from foreword.neural.cells.base import BaseCell, Memory
from foreword.neural.cells.dropout import Dropout

_QUERIES_AT_ONCE = 256


def _normalised(vectors: Tensor) -> Tensor:
    """With the mean 0 and the variance 1 (Ba et al. 2016)."""
    return functional.layer_norm(vectors, vectors.shape[-1:], eps=shape.EPSILON)


def _rotated(vectors: Tensor, positions: Tensor) -> Tensor:
    """Turn each pair of units of [..., time, unit] vectors by an angle that grows with position (Su et al. 2021)."""
    size = vectors.shape[-1]
    speeds = shape.ROTARY_BASE ** (-torch.arange(0, size, 2, device=positions.device) / size)
    angles = positions[:, None] * speeds
    pairs = torch.view_as_complex(vectors.float().unflatten(-1, (-1, 2)))
    return torch.view_as_real(pairs * torch.polar(torch.ones_like(angles), angles)).flatten(-2).to(vectors.dtype)


class _Layer(nn.Module):
    def __init__(self, architecture: Architecture) -> None:
        super().__init__()
        width = architecture.width
        self.window = architecture.window
        self.heads = shape.heads_for(width)
        self.attend = nn.Linear(width, 3 * width, bias=False)
        self.merge = nn.Linear(width, width, bias=False)
        self.widen = nn.Linear(width, shape.WIDENING * width, bias=False)
        self.narrow = nn.Linear(shape.WIDENING * width, width, bias=False)
        nn.init.zeros_(self.merge.weight)  # so a new layer passes its input on
        nn.init.zeros_(self.narrow.weight)

    def forward(self, hidden: Tensor, memory: Memory) -> tuple[Tensor, Memory]:
        queries, keys, values = self.attend(_normalised(hidden)).chunk(3, dim=-1)
        # Unless these two are normalised, a head soon fixes on one token and stops learning.
        queries, keys = (_normalised(self._by_head(vectors)).flatten(2) for vectors in (queries, keys))
        if memory:
            keys = torch.cat([memory[0], keys])
            values = torch.cat([memory[1], values])
        hidden = hidden + self.merge(self._attention(queries, keys, values))
        hidden = hidden + self.narrow(functional.gelu(self.widen(_normalised(hidden))))
        kept = slice(max(0, len(keys) - self.window + 1), None)
        return hidden, (keys[kept], values[kept])

    def _by_head(self, vectors: Tensor) -> Tensor:
        return vectors.unflatten(-1, (self.heads, -1))

    def _attention(self, queries: Tensor, keys: Tensor, values: Tensor) -> Tensor:
        """All are [time, stream, width]. The queries belong to the last of the keys."""
        positions = torch.arange(len(keys), device=keys.device)
        own = positions[len(keys) - len(queries) :]
        distances = own[:, None] - positions
        visible = (distances >= 0) & (distances < self.window)
        queries, keys, values = (self._by_head(vectors).permute(1, 2, 0, 3) for vectors in (queries, keys, values))
        queries = _rotated(queries, own)
        mixed = functional.scaled_dot_product_attention(queries, _rotated(keys, positions), values, visible)
        return mixed.permute(2, 0, 1, 3).flatten(2)


class Cell(BaseCell):
    rate_scale = 0.3
    dropout_scale = 0.7

    def __init__(self, architecture: Architecture) -> None:
        super().__init__(architecture)
        self.layers = nn.ModuleList(_Layer(architecture) for _ in range(architecture.layers))
        self.gain = nn.Parameter(torch.full([architecture.width], 0.3))

    def forward(self, embedded: Tensor, memory: Memory, drop: Dropout) -> tuple[Tensor, Memory]:
        """The memory has each layer's keys, not yet turned, and its values, for up to window - 1 tokens.

        Dropout within the layers only did harm, so `drop` is not used.
        """
        pieces = []
        for piece in embedded.split(_QUERIES_AT_ONCE):
            hidden = piece * shape.INPUT_SCALE
            carried: list[Tensor] = []
            for depth, layer in enumerate(self.layers):
                hidden, own = layer(hidden, memory[2 * depth : 2 * depth + 2])
                carried.extend(own)
            memory = tuple(carried)
            pieces.append(hidden)
        return _normalised(torch.cat(pieces)) * self.gain, memory
