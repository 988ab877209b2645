"""A trained classifier's weights: one layer for the linear models, and more for the MLP."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import Self, cast

import numpy as np

from foreword.classify.rows import Rows
from foreword.classify.sparse_weights import SparseWeights
from foreword.runtime.arrays import Doubles, Floats
from foreword.store import Bundle


@dataclass(frozen=True)
class Layers:
    weights: Sequence[Floats | SparseWeights]  # [inputs, units] for each layer; only the first may be sparse
    biases: list[Floats]
    activation: str  # of all layers but the last

    @property
    def dense(self) -> list[Floats]:
        """The weights of a model that has no sparse ones."""
        return cast(list[Floats], self.weights)

    def first_sums(self, rows: Rows) -> Floats:
        """The features' products with the first layer's weights."""
        first = self.weights[0]
        return first.after(rows) if isinstance(first, SparseWeights) else rows.times(first)

    def scores(self, rows: Rows) -> Floats:
        """The [row, label] scores, before any softmax."""
        return self.finish(self.first_sums(rows))

    def finish(self, sums: Floats) -> Floats:
        """The [row, label] scores, given the `first_sums`."""
        sums = sums + self.biases[0]
        for weights, bias in zip(self.dense[1:], self.biases[1:], strict=True):
            sums = (np.tanh(sums) if self.activation == "tanh" else np.maximum(sums, 0)) @ weights + bias
        return sums

    def pack(self) -> Bundle:
        biases = {f"bias{depth}": bias for depth, bias in enumerate(self.biases)}
        bundle = Bundle({"depth": len(self.weights), "activation": self.activation}, biases)
        for depth, weights in enumerate(self.weights):
            name = f"weights{depth}"
            bundle |= weights.pack().under(name) if isinstance(weights, SparseWeights) else Bundle({}, {name: weights})
        return bundle

    @classmethod
    def unpack(cls, bundle: Bundle, features: int, labels: int) -> Self:
        depths = range(bundle.metadata["depth"])
        weights = [
            SparseWeights.unpack(bundle.part(name)) if name in bundle.metadata else bundle.arrays[name]
            for name in (f"weights{depth}" for depth in depths)
        ]
        biases = [bundle.arrays[f"bias{depth}"] for depth in depths]
        sizes = [features, *map(len, biases)]
        if [layer.shape for layer in weights] != list(pairwise(sizes)) or sizes[-1] != labels:
            raise ValueError("its weights do not fit its features and labels")
        return cls(weights, biases, bundle.metadata["activation"])


def softmax(scores: Floats) -> Doubles:
    odds = np.exp(scores - scores.max(axis=1, keepdims=True), dtype=np.float64)
    return odds / odds.sum(axis=1, keepdims=True)
