"""The Transformer cell."""

from collections.abc import Mapping

import numpy as np

from foreword.jit.functions import ONE, ZERO, exp
from foreword.jit.instructions import multiply_add, single
from foreword.jit.kernels import kernel
from foreword.neural.architecture import Architecture
from foreword.neural.cells import transformer_shape as shape
from foreword.neural.cpu.matrices import Linear
from foreword.neural.run.runner import Memory
from foreword.runtime.arrays import Array, Floats
from foreword.store import checked_array

_QUERIES_AT_ONCE = 64


def _normalised(vectors: Floats) -> Floats:
    mean_squares = np.einsum("...i,...i", vectors, vectors)[..., None] / vectors.shape[-1]
    return vectors / np.sqrt(mean_squares + np.float32(shape.EPSILON))


@kernel
def _rotate(vectors: Floats, cos: Floats, sin: Floats, out: Floats) -> None:
    """From [time, stream and head, unit] to [stream and head, time, unit]. Row t of `cos` and `sin` is time t's."""
    pairs = cos.shape[1]
    for time in range(len(vectors)):
        for head in range(vectors.shape[1]):
            vector = vectors[time, head]
            turned = out[head, time]
            turned[-1] = vector[-1]  # an odd one is in no pair
            for pair in range(pairs):
                turned[pair] = vector[pair] * cos[time, pair] - vector[pairs + pair] * sin[time, pair]
            for pair in range(pairs):
                turned[pairs + pair] = vector[pair] * sin[time, pair] + vector[pairs + pair] * cos[time, pair]


@kernel
def _softmax_in_window(scores: Floats, window: int, scale: float) -> None:
    """In place, on [stream and head, query, key] products. The queries belong to the last of the keys."""
    _, queries, keys = scores.shape
    for head in range(len(scores)):
        for query in range(queries):
            end = keys - queries + query + 1
            begin = max(0, end - window)
            row = scores[head, query]
            row[:begin] = ZERO
            row[end:] = ZERO
            visible = row[begin:end]
            largest = visible[0]
            for score in visible:
                largest = max(largest, score)
            total = single(0)
            for key in range(len(visible)):
                visible[key] = exp((visible[key] - largest) * single(scale))
                total = multiply_add(visible[key], ONE, total)
            for key in range(len(visible)):
                visible[key] /= total


class _Attention:
    def __init__(self, architecture: Architecture) -> None:
        self._window = architecture.window
        self._size = architecture.width // shape.heads_for(architecture.width)
        angles = shape.rotary_angles(architecture.window + _QUERIES_AT_ONCE, self._size)
        self._cos = np.cos(angles).astype(np.float32)
        self._sin = np.sin(angles).astype(np.float32)

    def __call__(self, queries: Floats, keys: Floats, values: Floats) -> Floats:
        """All are [time, stream, width]. The queries belong to the last of the keys."""
        mixed = np.empty(queries.shape, np.float32)
        lead = len(keys) - len(queries)
        for begin in range(0, len(queries), _QUERIES_AT_ONCE):
            own = slice(begin, begin + _QUERIES_AT_ONCE)
            first = max(0, lead + begin - self._window + 1)
            seen = slice(first, lead + own.stop)
            scores = self._rotated(queries[own], lead + begin - first) @ self._rotated(keys[seen], 0).swapaxes(1, 2)
            _softmax_in_window(scores, self._window, self._size**-0.5)
            self._by_head(mixed[own])[:] = (scores @ self._by_head(values[seen]).swapaxes(0, 1)).swapaxes(0, 1)
        return mixed

    def _by_head(self, vectors: Floats) -> Floats:
        return vectors.reshape(len(vectors), -1, self._size)

    def _rotated(self, vectors: Floats, position: int) -> Floats:
        """Normalised and turned, as [stream and head, time, unit], with the first time step at `position`."""
        by_head = _normalised(self._by_head(vectors))
        out = np.empty((by_head.shape[1], len(by_head), self._size), np.float32)
        _rotate(by_head, self._cos[position:], self._sin[position:], out)
        return out


class Cell:
    def __init__(self, architecture: Architecture, arrays: Mapping[str, Array]) -> None:
        width = architecture.width
        units = shape.WIDENING * width
        sizes = {
            "attend": (3 * width, width),
            "merge": (width, width),
            "widen": (units, width),
            "narrow": (width, units),
        }
        self._layers = [
            [Linear.stored(arrays, f"cell.layers.{depth}.{name}.weight", None, *size) for name, size in sizes.items()]
            for depth in range(architecture.layers)
        ]
        self._gain = checked_array(arrays, "cell.gain", np.float32, width)
        self._window = architecture.window
        self._attention = _Attention(architecture)

    def __call__(self, embedded: Floats, memory: Memory) -> tuple[Floats, Memory]:
        """[time, stream, width] in and out. The memory has each layer's last window - 1 keys and values."""
        hidden = embedded * np.float32(shape.INPUT_SCALE)
        carried: list[Floats] = []
        for depth, (attend, merge, widen, narrow) in enumerate(self._layers):
            queries, keys, values = np.split(attend(_normalised(hidden)), 3, axis=-1)
            if memory:
                keys = np.concatenate([memory[2 * depth], keys])
                values = np.concatenate([memory[2 * depth + 1], values])
            hidden += merge(self._attention(queries, keys, values))
            units = widen(_normalised(hidden))
            hidden += narrow(np.square(np.maximum(units, 0, out=units), out=units))
            kept = slice(max(0, len(keys) - self._window + 1), None)
            carried += [keys[kept].copy(), values[kept].copy()]
        return _normalised(hidden) * self._gain, tuple(carried)
