"""The Transformer cell."""

from collections.abc import Mapping

import numpy as np

from foreword.jit.functions import ONE, ZERO, exp
from foreword.jit.instructions import multiply_add, single
from foreword.jit.kernels import kernel
from foreword.neural.architecture import Architecture
from foreword.neural.cells import transformer_shape as shape
from foreword.neural.cpu.feedforward import apply_gelu
from foreword.neural.cpu.matrices import Linear
from foreword.neural.run.runner import Memory
from foreword.runtime.arrays import Array, Floats
from foreword.store import checked_array

_QUERIES_AT_ONCE = 64


@kernel
def _normalise(vectors: Floats, epsilon: float) -> None:
    """In place, to the mean 0 and the variance 1."""
    for row in range(len(vectors)):
        vector = vectors[row]
        total = squares = single(0)
        for value in vector:
            total = multiply_add(value, ONE, total)
        for unit in range(len(vector)):
            vector[unit] -= total / single(len(vector))
            squares = multiply_add(vector[unit], vector[unit], squares)
        scale = single((squares / len(vector) + epsilon) ** -0.5)
        for unit in range(len(vector)):
            vector[unit] *= scale


def _normalised(vectors: Floats, size: int) -> Floats:
    """A copy, with each run of `size` units normalised."""
    copy = vectors.copy()
    _normalise(copy.reshape(-1, size), shape.EPSILON)
    return copy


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
        self.size = architecture.width // shape.heads_for(architecture.width)  # of a head
        angles = np.outer(np.arange(architecture.window + _QUERIES_AT_ONCE), shape.rotary_speeds(self.size))
        self._turns = np.exp(1j * angles).astype(np.complex64)

    def __call__(self, queries: Floats, keys: Floats, values: Floats) -> Floats:
        """All are [time, stream, width]. The queries belong to the last of the keys."""
        mixed = np.empty(queries.shape, np.float32)
        lead = len(keys) - len(queries)
        for begin in range(0, len(queries), _QUERIES_AT_ONCE):
            own = slice(begin, begin + _QUERIES_AT_ONCE)
            first = max(0, lead + begin - self._window + 1)
            seen = slice(first, lead + own.stop)
            scores = self._rotated(queries[own], lead + begin - first) @ self._rotated(keys[seen], 0).swapaxes(1, 2)
            _softmax_in_window(scores, self._window, self.size**-0.5)
            self._by_head(mixed[own])[:] = (scores @ self._by_head(values[seen]).swapaxes(0, 1)).swapaxes(0, 1)
        return mixed

    def _by_head(self, vectors: Floats) -> Floats:
        return vectors.reshape(len(vectors), -1, self.size)

    def _rotated(self, vectors: Floats, position: int) -> Floats:
        """[stream and head, time, unit], with the first time step at `position`."""
        pairs = self._by_head(vectors).view(np.complex64) * self._turns[position : position + len(vectors), None]
        return pairs.view(np.float32).swapaxes(0, 1)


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
        width = hidden.shape[-1]
        carried: list[Floats] = []
        for depth, (attend, merge, widen, narrow) in enumerate(self._layers):
            queries, keys, values = np.split(attend(_normalised(hidden, width)), 3, axis=-1)
            queries, keys = (_normalised(vectors, self._attention.size) for vectors in (queries, keys))
            if memory:
                keys = np.concatenate([memory[2 * depth], keys])
                values = np.concatenate([memory[2 * depth + 1], values])
            hidden += merge(self._attention(queries, keys, values))
            units = widen(_normalised(hidden, width))
            apply_gelu(units.reshape(-1))
            hidden += narrow(units)
            kept = slice(max(0, len(keys) - self._window + 1), None)
            carried += [keys[kept].copy(), values[kept].copy()]
        return _normalised(hidden, width) * self._gain, tuple(carried)
