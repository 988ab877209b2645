"""Long short-term memory (Hochreiter and Schmidhuber 1997)."""

from torch import nn

from foreword.neural.cells.base import StackedCell


class Cell(StackedCell):
    layer = nn.LSTM
