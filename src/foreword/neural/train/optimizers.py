"""From gradients to updates. A step moves only the table rows that it touched; decay comes now and then.

These call PyTorch's fused update directly: building a `torch.optim` object imports its compiler, which
takes as long as a hundred training steps.
"""

from abc import ABC, abstractmethod
from typing import ClassVar, NamedTuple

import torch
from torch import Tensor
from torch.optim.adamw import adamw

from foreword.neural.network import Network

_BETA1 = 0.8
_BETA2 = 0.99
_ROW_BETA2 = 0.999
_ROW_RATE_SCALE = 3.0  # how much faster than the cell the embeddings learn
_STEPS_BETWEEN_DECAYS = 32
_CELL_DECAY = 0.5  # the cell's weight decay relative to the table's, whose rare rows overfit first


class RowGradients(NamedTuple):
    rows: Tensor  # the ids of the table rows that a step touched, each once but for padding, whose gradient is 0
    table: Tensor
    bias: Tensor


class Optimizer(ABC):
    usual_rate: ClassVar[float]  # for an LSTM of width 256
    largest_norm: ClassVar[float]
    decays: ClassVar[bool]

    def __init__(self, network: Network, weight_decay: float) -> None:
        self.network = network
        self.weight_decay = weight_decay
        self.weights: list[Tensor] = list(network.cell.parameters())
        self.state: dict[str, Tensor] = {}  # what a checkpoint must hold

    @torch.no_grad()
    def update(self, touched: RowGradients, tokens: int, rate: Tensor) -> None:
        """Take one step. The gradients are sums over `tokens`; their mean is clipped to `largest_norm`.

        All that changes from step to step is in tensors, so that a GPU can replay it.
        """
        gradients = [weights.grad for weights in self.weights if weights.grad is not None]
        norm = torch.nn.utils.get_total_norm([*gradients, touched.table, touched.bias])
        scale = 1 / (norm / self.largest_norm).clamp(min=tokens)
        torch._foreach_mul_([*gradients, touched.table, touched.bias], scale)
        self._descend(gradients, touched, rate)

    def decay_table(self, rate: float, step: int) -> None:
        """Call this after each step. It acts now and then, since it must pass over the whole table."""
        if self.weight_decay and step % _STEPS_BETWEEN_DECAYS == 0:
            kept = max(0.0, 1 - rate * _ROW_RATE_SCALE * self.weight_decay)
            self.network.table.mul_(kept**_STEPS_BETWEEN_DECAYS)

    @abstractmethod
    def _descend(self, gradients: list[Tensor], touched: RowGradients, rate: Tensor) -> None: ...


class Sgd(Optimizer):
    """Plain stochastic gradient descent."""

    usual_rate = 20.0
    largest_norm = 0.25
    decays = False

    def _descend(self, gradients: list[Tensor], touched: RowGradients, rate: Tensor) -> None:
        for weights, gradient in zip(self.weights, gradients, strict=True):
            weights.addcmul_(gradient, -rate)
        self.network.table.index_add_(0, touched.rows, touched.table.mul_(-rate))
        self.network.bias.index_add_(0, touched.rows, touched.bias * -rate)


class AdamW(Optimizer):
    """AdamW for the cell. A table row has one second moment and no momentum, so an untouched row needs no work."""

    usual_rate = 0.007
    largest_norm = 1.0
    decays = True

    def __init__(self, network: Network, weight_decay: float) -> None:
        super().__init__(network, weight_decay)
        self._means = [torch.zeros_like(weights) for weights in self.weights]
        self._squares = [torch.zeros_like(weights) for weights in self.weights]
        self._steps = [torch.zeros((), device=network.device) for _ in self.weights]
        self._row_squares = torch.zeros(2, len(network.bias), device=network.device)
        tensors = [self._row_squares, *self._means, *self._squares, *self._steps]
        self.state = {str(index): tensor for index, tensor in enumerate(tensors)}

    def _descend(self, gradients: list[Tensor], touched: RowGradients, rate: Tensor) -> None:
        adamw(
            self.weights,
            gradients,
            self._means,
            self._squares,
            max_exp_avg_sqs=[],
            state_steps=self._steps,
            beta1=_BETA1,
            beta2=_BETA2,
            eps=1e-8,
            amsgrad=False,
            maximize=False,
            fused=True,
            lr=rate,
            weight_decay=self.weight_decay * _CELL_DECAY,
        )
        table = self.network.table
        rate = rate * _ROW_RATE_SCALE
        squares = torch.stack([touched.table.norm(dim=1).square() / table.shape[1], touched.bias.square()])
        self._row_squares.mul_(_ROW_BETA2).index_add_(1, touched.rows, squares, alpha=1 - _ROW_BETA2)
        deviations = (self._row_squares[:, touched.rows] / (1 - _ROW_BETA2 ** self._steps[0])).sqrt()
        sizes = -rate / (deviations + 1e-8)
        table.index_add_(0, touched.rows, touched.table.mul_(sizes[0, :, None]))
        self.network.bias.index_add_(0, touched.rows, touched.bias * sizes[1])


OPTIMIZERS: dict[str, type[Optimizer]] = {"adamw": AdamW, "sgd": Sgd}
