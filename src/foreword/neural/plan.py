"""Defaults that follow from the corpus, the vocabulary, the device and the budget.

The constants were chosen on the validation texts of the Penn Treebank and Brown; see docs/neural.md.
"""

import math
from dataclasses import dataclass

import torch

from foreword.neural.cell import Architecture, cell_class
from foreword.neural.devices import fastest_precision
from foreword.neural.settings import NeuralSettings

LARGEST_FULL_SOFTMAX = 30_000  # above this, exact scoring over all words costs ten times the cell
_WIDTHS = (64, 96, 128, 192, 256, 384, 512, 768, 1024)


@dataclass(frozen=True, kw_only=True)
class Plan:
    context: str
    epochs: int | None  # None: until the budget is spent
    expected_tokens: int
    batch: int
    bptt: int
    optimizer: str
    learning_rate: float
    weight_decay: float
    dropout: float
    precision: str
    seed: int


def _tokens_in(seconds: float, width: int, device: torch.device, precision: str) -> float:
    """A rough guess, which picks sizes only. The schedule itself follows the clock."""
    if device.type == "cuda":
        return seconds * min(1e6, 2e13 / (48 * width**2))
    operations = torch.get_num_threads() ** 0.7 * (1.6e11 if precision == "bfloat16" else 8e10)
    return seconds * operations / (48 * width**2 + 6000 * width + 4e5)


def make_plan(
    settings: NeuralSettings,
    cell: str,
    given: Architecture | None,
    tokens: int,
    seconds: float | None,
    device: torch.device,
    processes: int,
) -> tuple[Architecture, Plan]:
    """`given` is the architecture of a model that is being adapted, and `seconds` is what --minutes leaves."""
    kind, precision = cell_class(cell), settings.precision or fastest_precision(device)
    epochs = None if seconds is not None else settings.epochs or min(10, math.ceil(1e7 / tokens))

    def expected_at(width: int) -> float:
        return tokens * epochs if epochs else processes * _tokens_in(max(seconds or 0, 1), width, device, precision)

    def fits(width: int) -> bool:
        """A wider network must be paid for both in text and in training."""
        return width**2 <= tokens / 3 and width**2 <= expected_at(width) / 20

    architecture = given or Architecture(
        cell=cell,
        width=settings.width or max(filter(fits, _WIDTHS), default=_WIDTHS[0]),
        layers=settings.layers or 1,
        window=settings.window or 4,
        direct=settings.direct,
    )
    expected = expected_at(architecture.width)
    bptt = settings.bptt or 32
    largest_batch = 256 if device.type == "cuda" else 32
    batch = settings.batch or int(max(4, min(largest_batch, expected / (bptt * 500))))
    steps_an_epoch = max(1, tokens / (batch * bptt * processes))
    rate = 0.006 * kind.rate_scale if settings.optimizer == "adamw" else 20.0 * kind.rate_scale
    rate = settings.learning_rate or rate / (4 if given else 1)
    passes = expected / tokens
    dropout = min(0.5, 0.1 * math.log2(max(1, passes))) * kind.dropout_scale
    return architecture, Plan(
        context=settings.context or "sentence",
        epochs=epochs,
        expected_tokens=int(expected),
        batch=batch,
        bptt=bptt,
        optimizer=settings.optimizer,
        learning_rate=rate,
        weight_decay=min(0.1 / rate, 1 / (rate * max(1.5 * steps_an_epoch, 100))),
        dropout=dropout if settings.dropout is None else settings.dropout,
        precision=precision,
        seed=settings.seed,
    )
