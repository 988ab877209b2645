"""The table of architectures. Each row is a value of `--model`. A new one is a file here, and a row."""

from typing import NamedTuple


class CellRow(NamedTuple):
    module: str  # it defines `Cell`, and is imported on use, since it needs PyTorch
    options: tuple[str, ...] = ()  # those of `CELL_OPTIONS` that it reads


CELL_OPTIONS = ("window", "direct")  # the parts of an `Architecture` that only some cells have
CELLS = {
    "feedforward": CellRow(f"{__name__}.feedforward", options=("window", "direct")),
    "gru": CellRow(f"{__name__}.gru"),
    "lstm": CellRow(f"{__name__}.lstm"),
    "rnn": CellRow(f"{__name__}.rnn"),
}


def idle_options(cell: str) -> set[str]:
    """The options that only other cells read."""
    return set(CELL_OPTIONS) - set(CELLS[cell].options)
