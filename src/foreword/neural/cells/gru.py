"""The gated recurrent unit (Cho et al. 2014)."""

from torch import nn

from foreword.neural.cells.base import StackedCell


class Cell(StackedCell):
    layer = nn.GRU
    rate_scale = 0.9
