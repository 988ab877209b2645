"""How well predicted labels match the right ones."""

from collections.abc import Sequence
from typing import Any

import numpy as np


def report(labels: Sequence[str], right: Sequence[str], predicted: Sequence[str]) -> dict[str, Any]:
    """Accuracy, macro F1, each class's precision and recall, and the confusion matrix.

    `labels` must have every label that occurs. A ratio of zero to zero counts as 0.
    """
    place = {label: index for index, label in enumerate(labels)}
    confusion = np.zeros((len(labels), len(labels)), np.int64)
    np.add.at(confusion, ([place[label] for label in right], [place[label] for label in predicted]), 1)
    hits = confusion.diagonal()
    support = confusion.sum(axis=1)
    guesses = confusion.sum(axis=0)
    figures = {
        "precision": hits / np.maximum(guesses, 1),
        "recall": hits / np.maximum(support, 1),
        "f1": 2 * hits / np.maximum(guesses + support, 1),
        "support": support,
    }
    return {
        "accuracy": float(hits.sum() / len(right)),
        "macro_f1": float(figures["f1"][guesses + support > 0].mean()),
        "examples": len(right),
        "labels": list(labels),
        "per_class": {label: {name: of[at].item() for name, of in figures.items()} for label, at in place.items()},
        "confusion": confusion.tolist(),
    }
