"""The perceptron (Rosenblatt 1958) for any number of labels, and its average over all steps (Collins 2002)."""

import numpy as np

from foreword.classify.layers import Layers
from foreword.classify.rows import Rows, row_times
from foreword.jit.kernels import inline, kernel
from foreword.runtime.arrays import Floats, Ints

_BIAS_STEP = 0.05  # a full step would outweigh a row of length 1, whose values are small


@inline
def _add(rows: Rows, row: int, weights: Floats, label: int, amount: float) -> None:
    """Add `amount` times a row's features to the weights of `label`. The last row of `weights` is the bias."""
    for at in range(rows.starts[row], rows.starts[row + 1]):
        weights[rows.columns[at], label] += amount * rows.values[at]
    weights[-1, label] += amount * _BIAS_STEP


@kernel
def _learn(rows: Rows, labels: Ints, order: Ints, steps: int, weights: Floats, dated: Floats, scores: Floats) -> None:
    """Visit the rows in `order`. Where a rival label scores as high as the right one, move both labels' weights.

    The row is added to the right label's and subtracted from the rival's. `dated` sums each change times the steps
    before it, so that the average is weights - dated / steps.
    """
    for row in order:
        row_times(rows, row, weights, scores)
        right = labels[row]
        rival = int(labels[row] == 0)
        for label in range(len(scores)):
            scores[label] += weights[-1, label]
        for label in range(len(scores)):
            if label != right and scores[label] > scores[rival]:
                rival = label
        if scores[rival] >= scores[right]:
            for label, sign in ((right, 1.0), (rival, -1.0)):
                _add(rows, row, weights, label, sign)
                _add(rows, row, dated, label, sign * steps)
        steps += 1


class Perceptron:
    def __init__(self, features: int, labels: int, averaged: bool) -> None:
        self._weights, self._dated = np.zeros((2, features + 1, labels), np.float32)
        self._averaged = averaged
        self._steps = 0

    def learn(self, rows: Rows, labels: Ints, order: Ints) -> None:
        _learn(rows, labels, order, self._steps, self._weights, self._dated, np.empty_like(self._weights[0]))
        self._steps += len(order)

    def layers(self) -> Layers:
        weights = self._weights - self._dated / np.float32(self._steps) if self._averaged else self._weights
        return Layers([weights[:-1]], [weights[-1]], "none")
