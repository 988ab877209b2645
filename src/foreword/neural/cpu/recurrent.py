"""The recurrent cells. Their equations, and the order of their gates, are PyTorch's."""

from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np

from foreword.jit.functions import ONE, sigmoid, tanh
from foreword.jit.kernels import inline, kernel, variant
from foreword.neural.architecture import Architecture
from foreword.neural.cpu.matrices import FEW_VECTORS, Linear, multiply
from foreword.neural.run.runner import Memory
from foreword.runtime.arrays import Array, Floats


class RnnState(NamedTuple):
    hidden: Floats  # [stream, width], as are the others


class GruState(NamedTuple):
    hidden: Floats


class LstmState(NamedTuple):
    hidden: Floats
    cells: Floats


_STATES_AND_GATES: dict[str, tuple[Any, int]] = {"rnn": (RnnState, 1), "gru": (GruState, 3), "lstm": (LstmState, 4)}


@inline
def _update(state: Any, stream: int, from_input: Floats, from_state: Floats) -> None:
    """Move one stream on, given the products of its weights with the input and with its last hidden vector."""
    hidden = state.hidden[stream]
    for unit in range(len(hidden)):
        hidden[unit] = tanh(from_input[unit] + from_state[unit])


@variant(_update, GruState)
def _update_gru(state: GruState, stream: int, from_input: Floats, from_state: Floats) -> None:
    hidden = state.hidden[stream]
    width = len(hidden)
    for unit in range(2 * width):
        from_state[unit] = sigmoid(from_input[unit] + from_state[unit])
    reset, keep, recalled = from_state[:width], from_state[width:], from_state[2 * width :]
    offered = from_input[2 * width :]
    for unit in range(width):
        hidden[unit] = keep[unit] * hidden[unit] + (ONE - keep[unit]) * tanh(
            offered[unit] + reset[unit] * recalled[unit]
        )


@variant(_update, LstmState)
def _update_lstm(state: LstmState, stream: int, from_input: Floats, from_state: Floats) -> None:
    hidden = state.hidden[stream]
    cells = state.cells[stream]
    width = len(hidden)
    for unit in range(4 * width):
        from_state[unit] += from_input[unit]
    write, keep, offered, read = from_state, from_state[width:], from_state[2 * width :], from_state[3 * width :]
    for unit in range(width):
        cells[unit] = sigmoid(keep[unit]) * cells[unit] + sigmoid(write[unit]) * tanh(offered[unit])
    for unit in range(width):
        hidden[unit] = sigmoid(read[unit]) * tanh(cells[unit])


@kernel
def _run_streams(state: Any, recurrence: Linear, from_input: Floats, spare: Floats, out: Floats) -> None:
    """All time steps, for a few streams."""
    for step in range(len(from_input)):
        for stream in range(len(state.hidden)):
            hidden = state.hidden[stream]
            multiply(recurrence.matrix, recurrence.bias, hidden, spare)
            _update(state, stream, from_input[step, stream], spare)
            for unit in range(len(hidden)):
                out[step, stream, unit] = hidden[unit]


@kernel
def _update_each(state: Any, from_input: Floats, from_state: Floats) -> None:
    for stream in range(len(state.hidden)):
        _update(state, stream, from_input[stream], from_state[stream])


class Cell:
    def __init__(self, architecture: Architecture, arrays: Mapping[str, Array]) -> None:
        self._state, gates = _STATES_AND_GATES[architecture.cell]
        shape = gates * architecture.width, architecture.width
        names = (f"cell.layers.{depth}" for depth in range(architecture.layers))
        self._layers = [
            [
                Linear.stored(arrays, f"{name}.weight_{part}_l0", f"{name}.bias_{part}_l0", *shape)
                for part in ("ih", "hh")
            ]
            for name in names
        ]

    def __call__(self, embedded: Floats, memory: Memory) -> tuple[Floats, Memory]:
        """[time, stream, width] in and out. The memory has each layer's state."""
        hidden = embedded
        each = len(self._state._fields)
        memory = memory or (np.zeros((1, *embedded.shape[1:]), np.float32),) * (each * len(self._layers))
        after = tuple(part.copy() for part in memory)
        for depth, (inputs, recurrence) in enumerate(self._layers):
            state = self._state(*(part[0] for part in after[depth * each : (depth + 1) * each]))
            from_input = inputs(hidden)
            hidden = np.empty(embedded.shape, np.float32)
            if embedded.shape[1] <= FEW_VECTORS:
                _run_streams(state, recurrence, from_input, np.empty_like(recurrence.bias), hidden)
                continue
            recurrence = recurrence.in_floats()
            for step in range(len(hidden)):
                _update_each(state, from_input[step], recurrence(state.hidden))
                hidden[step] = state.hidden
        return hidden, after
