"""A trained classifier's weights: one layer for the perceptron and softmax regression, and more for the MLP."""

from dataclasses import dataclass
from itertools import pairwise
from typing import Self

import numpy as np

from foreword.classify.rows import Rows
from foreword.runtime.arrays import Doubles, Floats
from foreword.store import Bundle


@dataclass(frozen=True)
class Layers:
    weights: list[Floats]  # [inputs, units] for each layer
    biases: list[Floats]
    activation: str  # of all layers but the last

    def scores(self, rows: Rows) -> Floats:
        """The [row, label] scores, before any softmax."""
        return self.finish(rows.times(self.weights[0]))

    def finish(self, sums: Floats) -> Floats:
        """The [row, label] scores, given `sums`: the features' products with the first layer's weights."""
        sums = sums + self.biases[0]
        for weights, bias in zip(self.weights[1:], self.biases[1:], strict=True):
            sums = (np.tanh(sums) if self.activation == "tanh" else np.maximum(sums, 0)) @ weights + bias
        return sums

    def pack(self) -> Bundle:
        arrays = {f"weights{depth}": weights for depth, weights in enumerate(self.weights)}
        arrays |= {f"bias{depth}": bias for depth, bias in enumerate(self.biases)}
        return Bundle({"depth": len(self.weights), "activation": self.activation}, arrays)

    @classmethod
    def unpack(cls, bundle: Bundle, features: int, labels: int) -> Self:
        depths = range(bundle.metadata["depth"])
        weights, biases = ([bundle.arrays[f"{name}{depth}"] for depth in depths] for name in ("weights", "bias"))
        sizes = [features, *map(len, biases)]
        if [layer.shape for layer in weights] != list(pairwise(sizes)) or sizes[-1] != labels:
            raise ValueError("its weights do not fit its features and labels")
        return cls(weights, biases, bundle.metadata["activation"])


def softmax(scores: Floats) -> Doubles:
    odds = np.exp(scores - scores.max(axis=1, keepdims=True), dtype=np.float64)
    return odds / odds.sum(axis=1, keepdims=True)
