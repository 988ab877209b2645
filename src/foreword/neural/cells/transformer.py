"""A pre-norm Transformer decoder (Vaswani et al. 2017) with rotary embeddings and sliding-window attention.

Each layer attends to the last `window` tokens. Positions are relative, so a text of any length is read in one pass.
"""

import torch
from torch import Tensor, nn
from torch.nn import functional

from foreword.neural.architecture import Architecture
from foreword.neural.cells import transformer_shape as shape
from foreword.neural.cells.base import BaseCell, RecurrentState
from foreword.neural.cells.dropout import Dropout

_QUERY_CHUNK = 256


def _layer_norm(vectors: Tensor) -> Tensor:
    return functional.layer_norm(vectors, vectors.shape[-1:], eps=shape.EPSILON)


def _apply_rotary(vectors: Tensor, positions: Tensor) -> Tensor:
    """Apply rotary position embeddings (Su et al. 2021) to [..., time, head_dim] vectors."""
    head_dim = vectors.shape[-1]
    frequencies = shape.ROTARY_BASE ** (-torch.arange(0, head_dim, 2, device=positions.device) / head_dim)
    angles = positions[:, None] * frequencies
    pairs = torch.view_as_complex(vectors.float().unflatten(-1, (-1, 2)))
    return torch.view_as_real(pairs * torch.polar(torch.ones_like(angles), angles)).flatten(-2).to(vectors.dtype)


def _attend(queries: Tensor, keys: Tensor, values: Tensor, mask: Tensor) -> Tensor:
    """On a CPU this is done in float32, since PyTorch's backward pass in bfloat16 takes up to eight times as long."""
    if queries.device.type != "cpu" or queries.dtype != torch.bfloat16:
        return functional.scaled_dot_product_attention(queries, keys, values, mask)
    with torch.autocast("cpu", enabled=False):
        return _attend(queries.float(), keys.float(), values.float(), mask).to(queries.dtype)


class _Layer(nn.Module):
    def __init__(self, architecture: Architecture) -> None:
        super().__init__()
        width = architecture.width
        self.window = architecture.window
        self.heads = shape.heads_for(width)
        self.qkv = nn.Linear(width, 3 * width, bias=False)
        self.out_proj = nn.Linear(width, width, bias=False)
        self.mlp_up = nn.Linear(width, shape.MLP_RATIO * width, bias=False)
        self.mlp_down = nn.Linear(shape.MLP_RATIO * width, width, bias=False)
        nn.init.zeros_(self.out_proj.weight)  # so that a new layer is the identity
        nn.init.zeros_(self.mlp_down.weight)

    def forward(self, hidden: Tensor, kv_cache: RecurrentState) -> tuple[Tensor, RecurrentState]:
        queries, keys, values = self.qkv(_layer_norm(hidden)).chunk(3, dim=-1)
        # QK normalisation. Without it, a head's attention soon collapses onto one token, and it stops learning.
        queries, keys = (_layer_norm(self._split_heads(vectors)).flatten(2) for vectors in (queries, keys))
        if kv_cache:
            keys = torch.cat([kv_cache[0], keys])
            values = torch.cat([kv_cache[1], values])
        hidden = hidden + self.out_proj(self._attention(queries, keys, values))
        hidden = hidden + self.mlp_down(functional.gelu(self.mlp_up(_layer_norm(hidden))))
        kept = slice(max(0, len(keys) - self.window + 1), None)
        return hidden, (keys[kept], values[kept])

    def _split_heads(self, vectors: Tensor) -> Tensor:
        return vectors.unflatten(-1, (self.heads, -1))

    def _attention(self, queries: Tensor, keys: Tensor, values: Tensor) -> Tensor:
        """All are [time, batch, width]. The queries are at the last key positions."""
        positions = torch.arange(len(keys), device=keys.device)
        query_positions = positions[len(keys) - len(queries) :]
        distances = query_positions[:, None] - positions
        mask = (distances >= 0) & (distances < self.window)
        queries, keys, values = (self._split_heads(vectors).permute(1, 2, 0, 3) for vectors in (queries, keys, values))
        queries = _apply_rotary(queries, query_positions)
        attended = _attend(queries, _apply_rotary(keys, positions), values, mask)
        return attended.permute(2, 0, 1, 3).flatten(2)


class TransformerCell(BaseCell):
    lr_scale = 0.3
    dropout_scale = 0.7

    def __init__(self, architecture: Architecture) -> None:
        super().__init__(architecture)
        self.layers = nn.ModuleList(_Layer(architecture) for _ in range(architecture.layers))
        self.gain = nn.Parameter(torch.full([architecture.width], 0.3))

    def forward(self, embedded: Tensor, state: RecurrentState, dropout: Dropout) -> tuple[Tensor, RecurrentState]:
        """The state is the KV cache: each layer's keys, before rotation, and values, for up to window - 1 tokens.

        Dropout within the layers only did harm, so `dropout` is not used.
        """
        kv_cache = state
        chunks = []
        for chunk in embedded.split(_QUERY_CHUNK):
            hidden = chunk * shape.INPUT_SCALE
            new_cache: list[Tensor] = []
            for depth, layer in enumerate(self.layers):
                hidden, layer_cache = layer(hidden, kv_cache[2 * depth : 2 * depth + 2])
                new_cache.extend(layer_cache)
            kv_cache = tuple(new_cache)
            chunks.append(hidden)
        return _layer_norm(torch.cat(chunks)) * self.gain, kv_cache
