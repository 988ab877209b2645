"""Each cell in ONNX's operators.

A function takes the [time, batch, width] embeddings, and gives the last [batch, width] vector. It reads the state
from `h0` and `c0`, and names the new state `next_h0` and `next_c0`.
"""

from collections.abc import Callable, Mapping
from typing import NamedTuple

import numpy as np
from onnx import TensorProto

from foreword.neural.architecture import Architecture
from foreword.neural.cells import transformer_shape
from foreword.neural.export.onnx_builder import Graph
from foreword.runtime.arrays import Array

_END = np.iinfo(np.int64).max
_RECURRENCES = {  # the operator, PyTorch's number of each of its gates, and its attributes
    "lstm": ("LSTM", [0, 3, 1, 2], {}),
    "gru": ("GRU", [1, 0, 2], {"linear_before_reset": 1}),
    "rnn": ("RNN", [0], {}),
}


def _recurrent(add: Graph, shape: Architecture, arrays: Mapping[str, Array], sequence: str) -> str:
    operator, order, attributes = _RECURRENCES[shape.cell]
    states = ["h0", "c0"] if shape.cell == "lstm" else ["h0"]
    afters = []
    for depth in range(shape.layers):
        own = (arrays[f"cell.layers.{depth}.{name}_l0"] for name in ("weight_ih", "weight_hh", "bias_ih", "bias_hh"))
        inputs, recurrence, *biases = (
            np.concatenate(np.array(np.split(part, len(order)))[order])[None] for part in own
        )
        before = [add("Gather", state, [depth]) for state in states]
        arguments = sequence, inputs, recurrence, np.hstack(biases), "", *before
        outputs, *after = add.several(
            operator, [""] * (1 + len(states)), *arguments, hidden_size=shape.width, **attributes
        )
        sequence = add("Squeeze", outputs, [1])
        afters.append(after)
    for state, parts in zip(states, zip(*afters, strict=True), strict=True):
        add("Concat", *parts, axis=0, name=f"next_{state}")
    if "c0" not in states:
        add("Identity", "c0", name="next_c0")
    return add("Gather", sequence, -1)


def _gelu(add: Graph, units: str) -> str:
    twice_below = add("Add", add("Erf", add("Mul", units, np.float32(0.5**0.5))), np.float32(1))
    return add("Mul", add("Mul", units, np.float32(0.5)), twice_below)


def _feedforward(add: Graph, shape: Architecture, arrays: Mapping[str, Array], sequence: str) -> str:
    """`h0` holds the last window - 1 embeddings."""
    recent = add("Slice", add("Concat", "h0", sequence, axis=0), [-shape.window], [_END])
    add("Slice", recent, [1], [_END], name="next_h0")
    add("Identity", "c0", name="next_c0")
    hidden = window = add("Flatten", add("Transpose", recent, perm=[1, 0, 2]))

    def linear(name: str, vectors: str) -> str:
        return add("Gemm", vectors, arrays[f"cell.{name}.weight"], arrays[f"cell.{name}.bias"], transB=1)

    for depth in range(shape.layers):
        hidden = _gelu(add, linear(f"layers.{depth}", hidden))
    hidden = linear("output", hidden)
    return add("Gemm", window, arrays["cell.direct.weight"], hidden, transB=1) if shape.direct else hidden


def _normalised(add: Graph, vectors: str) -> str:
    vectors = add("Sub", vectors, add("ReduceMean", vectors, axes=[-1]))
    mean_squares = add("ReduceMean", add("Mul", vectors, vectors), axes=[-1])
    return add("Div", vectors, add("Sqrt", add("Add", mean_squares, np.float32(transformer_shape.EPSILON))))


def _attention(add: Graph, shape: Architecture, queries: str, keys: str, values: str) -> str:
    """The keys and values start with window - 1 of earlier tokens. A key of zeros stands for no token."""
    heads = transformer_shape.heads_for(shape.width)
    size = shape.width // heads
    signed_speeds = np.outer(transformer_shape.rotary_speeds(size), [-1, 1]).ravel().astype(np.float32)
    partners = np.arange(size) ^ 1

    def by_head(vectors: str) -> str:
        return add("Transpose", add("Reshape", vectors, [0, 0, heads, size]), perm=[1, 2, 0, 3])

    def rotated(vectors: str, positions: str) -> str:
        vectors = _normalised(add, vectors)
        angles = add("Mul", positions, signed_speeds)
        across = add("Mul", add("Gather", vectors, partners, axis=3), add("Sin", angles))
        return add("Add", add("Mul", vectors, add("Cos", angles)), across)

    count = add("Gather", add("Shape", keys), 0)
    positions = add("Unsqueeze", add("Cast", add("Range", 0, count, 1), to=TensorProto.FLOAT), [1])
    own = add("Slice", positions, [shape.window - 1], [_END])
    distances = add("Sub", own, add("Transpose", positions))
    near = add("And", add("Greater", distances, np.float32(0)), add("Less", distances, np.float32(shape.window)))
    sizes = add("Unsqueeze", add("Transpose", add("ReduceL1", keys, axes=[2], keepdims=0)), [1, 2])
    earlier = add("And", near, add("Greater", sizes, np.float32(0)))
    visible = add("Or", earlier, add("Equal", distances, np.float32(0)))
    turned_keys = add("Transpose", rotated(by_head(keys), positions), perm=[0, 1, 3, 2])
    scores = add("Mul", add("MatMul", rotated(by_head(queries), own), turned_keys), np.float32(size**-0.5))
    mixed = add("MatMul", add("Softmax", add("Where", visible, scores, np.float32(-1e30))), by_head(values))
    return add("Reshape", add("Transpose", mixed, perm=[2, 0, 1, 3]), [0, 0, shape.width])


def _transformer(add: Graph, shape: Architecture, arrays: Mapping[str, Array], sequence: str) -> str:
    """`h0` holds each layer's last window - 1 keys, and `c0` its values."""
    kept = shape.window - 1
    hidden = add("Mul", sequence, np.float32(transformer_shape.INPUT_SCALE))
    afters: dict[str, list[str]] = {"h0": [], "c0": []}
    for depth in range(shape.layers):
        attend, merge, widen, narrow = (
            arrays[f"cell.layers.{depth}.{name}.weight"].T for name in ("attend", "merge", "widen", "narrow")
        )
        queries, *new = add.several("Split", [""] * 3, add("MatMul", _normalised(add, hidden), attend), axis=2)
        steps = add("Gather", add("Shape", queries), [0])
        known = []
        for state, own in zip(afters, new, strict=True):
            known.append(add("Concat", add("Slice", state, [depth * kept], [(depth + 1) * kept]), own, axis=0))
            afters[state].append(add("Slice", known[-1], steps, [_END]))
        hidden = add("Add", hidden, add("MatMul", _attention(add, shape, queries, *known), merge))
        units = _gelu(add, add("MatMul", _normalised(add, hidden), widen))
        hidden = add("Add", hidden, add("MatMul", units, narrow))
    for state, parts in afters.items():
        add("Concat", *parts, axis=0, name=f"next_{state}")
    return add("Mul", _normalised(add, add("Gather", hidden, -1)), arrays["cell.gain"])


class OnnxCell(NamedTuple):
    build: Callable[[Graph, Architecture, Mapping[str, Array], str], str]
    state_rows: Callable[[Architecture], int]  # the first size of `h0` and `c0`


ONNX_CELLS = {
    **dict.fromkeys(_RECURRENCES, OnnxCell(_recurrent, lambda shape: shape.layers)),
    "feedforward": OnnxCell(_feedforward, lambda shape: shape.window - 1),
    "transformer": OnnxCell(_transformer, lambda shape: shape.layers * (shape.window - 1)),
}
