"""Stochastic gradient descent on the cross-entropy, by back-propagation (Rumelhart, Hinton and Williams 1986).

With no hidden layer this is softmax regression, and with two labels that is logistic regression.
"""

import math
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from foreword.classify.layers import Layers
from foreword.classify.rows import Rows, row_times
from foreword.jit.instructions import single
from foreword.jit.kernels import inline, kernel
from foreword.runtime.arrays import Floats, Ints

_SMALLEST_SCALE = 1e-3
_BIAS_RATE = 0.1  # of the weights' rate, since every row moves a bias


class _Net(NamedTuple):
    """An MLP in flat arrays. The units of all layers are numbered in one run, as are the weights after layer one."""

    first: Floats  # [feature, unit]
    later: Floats  # layer by layer, and unit by unit: the weights from the layer before
    biases: Floats
    bounds: Ints  # the first unit of each layer, and then the number of units
    tanh: bool
    outputs: Floats  # of each unit, for the current row
    errors: Floats  # the loss's derivative by each unit's sum


@inline
def _layer(net: _Net, depth: int) -> slice:
    """The units of the layer at `depth`."""
    return slice(net.bounds[depth], net.bounds[depth + 1])


@inline
def _forward(net: _Net, scale: float, rows: Rows, row: int) -> None:
    """Fill `net.outputs` for one row. The first layer's true weights are `scale` times `net.first`."""
    sums = net.outputs[_layer(net, 0)]
    at = 0
    row_times(rows, row, net.first, sums)
    for unit in range(len(sums)):
        sums[unit] = scale * sums[unit] + net.biases[unit]
    for depth in range(1, len(net.bounds) - 1):
        inputs = net.outputs[_layer(net, depth - 1)]
        for source in range(len(inputs)):
            inputs[source] = math.tanh(inputs[source]) if net.tanh else max(inputs[source], 0)
        for unit in range(net.bounds[depth], net.bounds[depth + 1]):
            total = net.biases[unit]
            weights = net.later[at : at + len(inputs)]
            for source in range(len(inputs)):
                total += weights[source] * inputs[source]
            net.outputs[unit] = total
            at += len(inputs)


@inline
def _output_errors(net: _Net, label: int) -> None:
    """Set the output layer's errors to softmax(scores), less 1 at the right label."""
    scores = net.outputs[net.bounds[-2] :]
    errors = net.errors[net.bounds[-2] :]
    highest = scores[0]
    total = 0.0
    for score in scores:
        highest = max(highest, score)
    for unit in range(len(scores)):
        errors[unit] = math.exp(scores[unit] - highest)
        total += errors[unit]
    for unit in range(len(scores)):
        error = errors[unit] / total - (unit == label)
        errors[unit] = 0 if abs(error) < 1e-12 else error  # denormal numbers are slow


@inline
def _backward(net: _Net, rate: float, shrink: float) -> None:
    """Back-propagate the errors, and update each weight above the first layer once its old value has been used."""
    at = len(net.later)
    for depth in range(len(net.bounds) - 2, 0, -1):
        inputs = net.outputs[_layer(net, depth - 1)]
        below = net.errors[_layer(net, depth - 1)]
        below[:] = 0
        for unit in range(net.bounds[depth + 1] - 1, net.bounds[depth] - 1, -1):
            at -= len(inputs)
            error = net.errors[unit]
            weights = net.later[at : at + len(inputs)]
            for source in range(len(inputs)):
                below[source] += error * weights[source]
                weights[source] = shrink * (weights[source] - rate * error * inputs[source])
        for source in range(len(inputs)):
            below[source] *= 1 - inputs[source] ** 2 if net.tanh else inputs[source] > 0


@inline
def _rescale(weights: Floats, scale: float) -> None:
    for feature in range(weights.shape[0]):
        for unit in range(weights.shape[1]):
            weights[feature, unit] *= scale


@kernel
def _descend(net: _Net, rows: Rows, labels: Ints, order: Ints, rates: Floats, l2: float) -> None:
    """Take an SGD step for each row in `order`: w = (w - rate * gradient) / (1 + rate * l2).

    A row touches few of the first layer's weights, so their shrinking gathers in `scale` (Bottou 2012).
    """
    scale = 1.0
    for step, row in enumerate(order):
        rate = rates[step]
        shrink = 1 / (1 + rates[step] * l2)
        _forward(net, scale, rows, row)
        _output_errors(net, labels[row])
        _backward(net, rate, single(shrink))
        for unit in range(len(net.biases)):
            net.biases[unit] -= _BIAS_RATE * rate * net.errors[unit]
        for at in range(rows.starts[row], rows.starts[row + 1]):
            column = rows.columns[at]
            amount = single(rate * rows.values[at] / scale)
            for unit in range(net.first.shape[1]):
                net.first[column, unit] -= amount * net.errors[unit]
        scale *= shrink
        if scale < _SMALLEST_SCALE or (step == len(order) - 1 and scale < 1):
            _rescale(net.first, single(scale))
            scale = 1.0


class Descent:
    """Trains an MLP or a softmax regression by SGD. The rate falls linearly from `rate` to zero over `steps`."""

    def __init__(
        self, sizes: list[int], activation: str, rate: float, l2: float, steps: int, random: np.random.Generator
    ) -> None:
        """`sizes` has the number of features, of units in each hidden layer, and of labels."""

        def initial_weights(*shape: int, inputs: int) -> Floats:
            has_hidden = len(sizes) > 2  # softmax regression starts from zero
            reach = np.float32(math.sqrt((6 if activation == "relu" else 3) / inputs) if has_hidden else 0)
            return (random.random(shape, np.float32) - np.float32(0.5)) * (2 * reach)

        first = initial_weights(*sizes[:2], inputs=sizes[0])
        later = [initial_weights(inputs * units, inputs=inputs) for inputs, units in pairwise(sizes[1:])]
        biases, outputs, errors = np.zeros((3, sum(sizes[1:])), np.float32)
        bounds = np.cumsum([0, *sizes[1:]], dtype=np.int64)
        flat = np.concatenate([np.zeros(0, np.float32), *later])
        self._net = _Net(first, flat, biases, bounds, activation == "tanh", outputs, errors)
        self._sizes = sizes
        self._activation = activation
        self._rate = rate
        self._l2 = float(l2)
        self._steps = steps
        self._done = 0

    def learn(self, rows: Rows, labels: Ints, order: Ints) -> None:
        rates = self._rate * (1 - (self._done + np.arange(len(order))) / self._steps)
        _descend(self._net, rows, labels, order, rates.astype(np.float32), self._l2)
        self._done += len(order)

    def layers(self) -> Layers:
        net = self._net
        shapes = list(pairwise(self._sizes[1:]))
        flat = np.split(net.later, np.cumsum([inputs * units for inputs, units in shapes], dtype=np.int64))
        later = [part.reshape(shape[::-1]).T.copy() for part, shape in zip(flat, shapes, strict=False)]
        biases = np.split(net.biases.copy(), net.bounds[1:-1])
        return Layers([net.first, *later], biases, self._activation if later else "none")
