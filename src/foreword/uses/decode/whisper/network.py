"""Whisper's encoder and decoder, on the layers that transformers loads."""

import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from foreword.runtime.arrays import Floats

NO_PARENT = -1

_DENSE_AFTER_AUDIO = 50  # frames of padding that are all kept
_DENSE_AT_END = 10
_PADDING_STRIDE = 7  # the tokens' probabilities then move about as much as bfloat16 moves them
_FIRST_NODES = 256


class Encoded(NamedTuple):
    """A window of audio, as the decoder's cross-attention reads it."""

    keys: list[Tensor]  # for each layer, [head, frame, width]
    values: list[Tensor]
    log_counts: Tensor  # [1, frame]: the log of the number of frames that each stands for
    frames: int  # how many hold audio, and not padding


class WhisperNetwork:
    """Threads may share it. Call it under `torch.inference_mode`."""

    def __init__(self, network: Any, extractor: Any, *, thins_padding: bool) -> None:
        self._device = network.device
        self._extractor = extractor
        self._thins_padding = thins_padding
        self._encoder = network.get_encoder()
        self._decoder = network.get_decoder()
        self.logits = network.get_output_embeddings()
        self.max_tokens: int = network.config.max_target_positions
        self.window_frames: int = network.config.max_source_positions
        self.samples_per_frame: int = extractor.hop_length * self._encoder.conv2.stride[0]

    def encode(self, windows: Sequence[Floats]) -> list[Encoded]:
        """The windows' frames are the rows of one product, with no padding to a common length. Each attends apart."""
        embedded, all_log_counts = zip(*map(self._embedded, windows), strict=True)
        sizes = list(map(len, embedded))
        hidden = torch.cat(embedded)
        for layer in self._encoder.layers:
            normed = layer.self_attn_layer_norm(hidden)
            projected = _queries(layer.self_attn, normed), *_keys_and_values(layer.self_attn, normed)
            mixed = map(_attend, *(part.split(sizes, dim=1) for part in projected), all_log_counts)
            hidden = hidden + layer.self_attn.out_proj(torch.cat(list(mixed)))
            hidden = hidden + _feed_forward(layer, hidden)
        hidden = self._encoder.layer_norm(hidden)
        encoded = [
            Encoded([], [], log_counts, self._frames_of(samples))
            for samples, log_counts in zip(windows, all_log_counts, strict=True)
        ]
        for layer in self._decoder.layers:
            all_keys, all_values = (part.split(sizes, dim=1) for part in _keys_and_values(layer.encoder_attn, hidden))
            for audio, keys, values in zip(encoded, all_keys, all_values, strict=True):
                audio.keys.append(keys.contiguous())
                audio.values.append(values.contiguous())
        return encoded

    def _frames_of(self, samples: Floats) -> int:
        return math.ceil(len(samples) / self.samples_per_frame)

    def _embedded(self, samples: Floats) -> tuple[Tensor, Tensor]:
        """The first layer's input, and its `log_counts`. Whisper pads to 30 seconds, so a short clip is mostly padding.

        Without it Whisper repeats itself. But its frames differ only in their positions, so in the fast precision one
        in `_PADDING_STRIDE` stands for its neighbours, and gets their share of the attention.
        """
        encoder = self._encoder
        dense = min(self._frames_of(samples) + _DENSE_AFTER_AUDIO, self.window_frames - 1)
        positions, counts = _kept_frames(dense, self.window_frames, _PADDING_STRIDE if self._thins_padding else 1)
        features = self._extractor(
            samples,
            sampling_rate=self._extractor.sampling_rate,
            max_length=(dense + 1) * self.samples_per_frame,
            return_tensors="pt",
        ).input_features.to(self._device)
        convolved = functional.gelu(encoder.conv2(functional.gelu(encoder.conv1(features))))[0].T
        sources = positions.clamp(max=dense - 1)  # the convolutions give the same for all the padding but its end
        sources[-1] = dense
        return convolved[sources] + encoder.embed_positions.weight[positions], counts.log()[None].to(self._device)

    def decode(self, additions: Sequence["Addition"], queries: list[Tensor] | None = None) -> Tensor:
        """Add nodes to the trees of several windows, and return all their hidden states.

        `queries` gets those of each layer's cross-attention, as [head, node, width].
        """
        decoder = self._decoder
        trees = [addition.tree for addition in additions]
        sizes = [len(addition.tokens) for addition in additions]
        masks = [tree.grow(parents) for tree, parents, _ in additions]
        tokens = [token for addition in additions for token in addition.tokens]
        positions = [depth for tree, size in zip(trees, sizes, strict=True) for depth in tree.depths(size)]
        hidden = decoder.embed_tokens.weight[tokens] + decoder.embed_positions.weight[positions]
        for at, layer in enumerate(decoder.layers):
            own, cross = layer.self_attn, layer.encoder_attn
            normed = layer.self_attn_layer_norm(hidden)
            projected = _queries(own, normed), *_keys_and_values(own, normed)
            all_own, all_keys, all_values = (part.split(sizes, dim=1) for part in projected)
            mixed = [
                _attend(asked, *tree.cached(at, keys, values), mask)
                for tree, mask, asked, keys, values in zip(trees, masks, all_own, all_keys, all_values, strict=True)
            ]
            hidden = hidden + own.out_proj(torch.cat(mixed))
            all_asked = _queries(cross, layer.encoder_attn_layer_norm(hidden))
            if queries is not None:
                queries.append(all_asked)
            mixed = [
                _attend(asked, tree.audio.keys[at], tree.audio.values[at], tree.audio.log_counts)
                for tree, asked in zip(trees, all_asked.split(sizes, dim=1), strict=True)
            ]
            hidden = hidden + cross.out_proj(torch.cat(mixed))
            hidden = hidden + _feed_forward(layer, hidden)
        normed_hidden: Tensor = decoder.layer_norm(hidden)
        return normed_hidden

    def cross_attention(self, audio: Encoded, tokens: Sequence[int], heads: Sequence[Sequence[int]]) -> Tensor:
        """[head, token, frame]: where these heads, each a layer and an index, look as they read a whole text."""
        queries: list[Tensor] = []
        self.decode([TokenTree(audio).chain(NO_PARENT, tokens)], queries)
        scores = [queries[layer][head] @ audio.keys[layer][head, : audio.frames].T for layer, head in heads]
        return (torch.stack(scores) / math.sqrt(queries[0].shape[2])).softmax(-1)


class TokenTree:
    """The decoder's KV cache for all the hypotheses of a window. A node is a token, and attends to its ancestors.

    So hypotheses share their prefixes and the window's cross-attention, and nothing is copied when a beam changes.
    """

    def __init__(self, audio: Encoded) -> None:
        self.audio = audio
        self._ancestors: list[list[int]] = []  # of each node, ending with itself
        heads, _, width = audio.keys[0].shape
        self._cache = audio.keys[0].new_empty(len(audio.keys), 2, heads, _FIRST_NODES, width)

    def __len__(self) -> int:
        return len(self._ancestors)

    def chain(self, parent: int, tokens: Sequence[int]) -> "Addition":
        """The addition of tokens that follow each other."""
        return Addition(self, [parent, *range(len(self), len(self) + len(tokens) - 1)], tokens)

    def grow(self, parents: Sequence[int]) -> Tensor:
        """Make room for new nodes, and return their attention mask."""
        mask = np.full((len(parents), len(self) + len(parents)), -np.inf, np.float32)
        for row, parent in zip(mask, parents, strict=True):
            self._ancestors.append([*(() if parent == NO_PARENT else self._ancestors[parent]), len(self)])
            row[self._ancestors[-1]] = 0
        while len(self) > self._cache.shape[3]:
            self._cache = torch.cat([self._cache, torch.empty_like(self._cache)], dim=3)
        return torch.from_numpy(mask).to(self._cache.device)

    def depths(self, newest: int) -> list[int]:
        return [len(ancestors) - 1 for ancestors in self._ancestors[-newest:]]

    def cached(self, layer: int, keys: Tensor, values: Tensor) -> tuple[Tensor, Tensor]:
        """Store a layer's keys and values of the newest nodes, and return those of all."""
        all_keys, all_values = self._cache[layer, :, :, : len(self)]
        all_keys[:, -keys.shape[1] :] = keys
        all_values[:, -keys.shape[1] :] = values
        return all_keys, all_values


class Addition(NamedTuple):
    """New nodes, which are numbered from `len(tree)` on. A parent may be among them."""

    tree: TokenTree
    parents: Sequence[int]
    tokens: Sequence[int]


def _kept_frames(dense: int, total: int, stride: int) -> tuple[Tensor, Tensor]:
    """The positions of the frames to compute, and how many frames each stands for."""
    tail = max(dense, total - _DENSE_AT_END)
    starts = torch.cat([torch.arange(dense), torch.arange(dense, tail, stride), torch.arange(tail, total + 1)])
    counts = starts.diff()
    return starts[:-1] + counts // 2, counts.float()


def _by_head(attention: Any, rows: Tensor) -> Tensor:
    """From [row, width of all heads] to [head, row, width]."""
    return rows.view(len(rows), attention.num_heads, -1).transpose(0, 1)


def _keys_and_values(attention: Any, rows: Tensor) -> tuple[Tensor, Tensor]:
    return _by_head(attention, attention.k_proj(rows)), _by_head(attention, attention.v_proj(rows))


def _queries(attention: Any, rows: Tensor) -> Tensor:
    return _by_head(attention, attention.q_proj(rows))


def _attend(queries: Tensor, keys: Tensor, values: Tensor, bias: Tensor) -> Tensor:
    """[row, width of all heads]. On a CPU this is no faster in bfloat16."""
    mixed = functional.scaled_dot_product_attention(queries[None], keys[None], values[None], attn_mask=bias)
    return mixed[0].transpose(0, 1).flatten(1)


def _feed_forward(layer: Any, rows: Tensor) -> Any:
    return layer.fc2(layer.activation_fn(layer.fc1(layer.final_layer_norm(rows))))
