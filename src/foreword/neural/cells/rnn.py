"""Elman's (1990) recurrent network: h = tanh(W x + U h + b)."""

from torch import nn

from foreword.neural.cells.base import StackedCell


class Cell(StackedCell):
    layer = nn.RNN
    rate_scale = 0.6
    dropout_scale = 0.6
