"""The table of architectures. Each row is a value of `--model`.

A new one is a row, a file here, its twin in `cpu/`, and a row of `ONNX_CELLS`.
"""

from typing import NamedTuple


class CellRow(NamedTuple):
    """Each module defines `Cell`, and is imported on use."""

    module: str  # in PyTorch, for training
    on_cpu: str  # on NumPy and kernels, for scoring
    options: tuple[str, ...] = ()  # those of `CELL_OPTIONS` that it reads
    sees_only_window: bool = False
    layers: int = 1  # the defaults
    window: int = 4


CELL_OPTIONS = ("window", "direct")  # the parts of an `Architecture` that only some cells have
_CPU = "foreword.neural.cpu"
CELLS = {
    "feedforward": CellRow(f"{__name__}.feedforward", f"{_CPU}.feedforward", CELL_OPTIONS, sees_only_window=True),
    "gru": CellRow(f"{__name__}.gru", f"{_CPU}.recurrent"),
    "lstm": CellRow(f"{__name__}.lstm", f"{_CPU}.recurrent"),
    "rnn": CellRow(f"{__name__}.rnn", f"{_CPU}.recurrent"),
    "transformer": CellRow(f"{__name__}.transformer", f"{_CPU}.transformer", ("window",), layers=2, window=64),
}


def cell_row(name: str) -> CellRow:
    if name not in CELLS:
        raise ValueError(f"it names an unknown architecture, {name!r}")
    return CELLS[name]


def idle_options(cell: str) -> set[str]:
    """The options that only other cells read."""
    return set(CELL_OPTIONS) - set(CELLS[cell].options)
