"""One step of truncated back-propagation through time."""

from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from foreword.neural.cells.base import Memory
from foreword.neural.cells.dropout import Dropout
from foreword.neural.devices import autocast, input_dtype, send, take_rows
from foreword.neural.network import Network
from foreword.neural.proposal import padded
from foreword.neural.softmax import samples_for
from foreword.neural.train.batches import Batch
from foreword.neural.train.cuda_graphs import GraphedStep, Step
from foreword.neural.train.optimizers import Optimizer, RowGradients
from foreword.neural.train.plan import Plan
from foreword.neural.train.team import Team
from foreword.runtime.arrays import Ints
from foreword.text.wordtable import BOS

_GRAPH_PADDING = 256  # lists of rows are padded to a multiple of this, so that a few graphs serve all steps


class Backpropagation:
    """Trains a network, a batch at a time.

    A step copies the table rows that it needs and differentiates with respect to the copies, so its cost does not
    grow with the vocabulary. Its randomness follows from the seed and the step's number alone, so a resumed run
    repeats an unbroken one.
    """

    def __init__(self, network: Network, optimizer: Optimizer, counts: Ints, plan: Plan, team: Team) -> None:
        self.network = network
        self.optimizer = optimizer
        self.team = team
        self.precision = plan.precision
        self.memory: Memory = ()
        self.steps = 0
        self._cell = team.shared(network.cell)
        self._seed = plan.seed
        self._proposal = network.softmax.proposal(counts, samples_for(plan.batch * plan.bptt * team.size))
        self._generator = torch.Generator(network.device)
        self._dropout = Dropout(plan.dropout, self._generator)
        replayed = network.device.type == "cuda" and team.size == 1
        self._padding = _GRAPH_PADDING if replayed else 1
        self._update: Step = GraphedStep(self._learn, self._generator) if replayed else self._learn

    def step(self, batch: Batch, rate: float) -> Tensor:
        """Update the weights on a batch. Returns the summed loss of this process's share of it."""
        softmax = self.network.softmax
        random = np.random.default_rng([self._seed, self.steps])
        # Every process takes the rows of the whole batch, so that their gradients line up.
        draw = softmax.draw(*self._proposal.draw(batch.targets.ravel(), random, self._padding))
        only_read = np.setdiff1d(np.append(batch.inputs, BOS), draw.candidates)
        rows = np.append(draw.candidates, padded(only_read, self._padding))
        place_of = np.empty(softmax.rows, np.int64)
        place_of[rows] = np.arange(len(rows))
        inputs, targets = self._own_streams(batch)
        arrays = rows, place_of[inputs], draw.log_chances, np.array(rate, np.float32)
        self._generator.manual_seed(int(random.integers(2**62)) + self.team.rank)
        loss, *memory = self._update(
            [send(array, self.network.device) for array in arrays],
            [send(labels, self.network.device) for labels in softmax.labels(draw, targets.ravel())],
            () if batch.fresh else self.memory,
        )
        self.memory = tuple(memory)
        self.optimizer.decay_table(rate, self.steps)
        self.steps += 1
        return loss

    def _learn(self, step: Sequence[Tensor], labels: Sequence[Tensor], memory: Sequence[Tensor]) -> list[Tensor]:
        """The device's part of a step. Returns the summed loss, and then the cell's new memory.

        `step` has the table rows, candidates first; the [time, stream] inputs as places among those; the candidates'
        log chances; and the learning rate.
        """
        rows, places, log_chances, rate = step
        network = self.network
        table, bias = (whole.index_select(0, rows).requires_grad_() for whole in (network.table, network.bias))
        drop = self._dropout
        with autocast(network.device, self.precision):
            vectors = table.to(input_dtype(network.device, self.precision))
            embedded = take_rows(vectors, places.flatten()).view(*places.shape, -1)
            hidden, after = self._cell(drop(embedded), tuple(memory), drop)
            candidates = slice(len(log_chances))
            logits = functional.linear(drop(hidden).flatten(0, 1), vectors[candidates], bias[candidates] - log_chances)
            loss = network.softmax.loss(logits, labels)
        network.cell.zero_grad()
        loss.backward()
        assert table.grad is not None
        assert bias.grad is not None
        gradients = RowGradients(rows, self.team.average(table.grad), self.team.average(bias.grad))
        self.optimizer.update(gradients, places.numel(), rate)
        return [tensor.detach() for tensor in (loss, *after)]

    def _own_streams(self, batch: Batch) -> tuple[Ints, Ints]:
        """The inputs and targets of this process's share of the batch, padded so that all shares are equal."""
        if self.team.size == 1:
            return batch.inputs, batch.targets
        padding = (0, 0), (0, -batch.inputs.shape[1] % self.team.size)
        inputs, targets = (np.pad(ids, padding, constant_values=BOS) for ids in (batch.inputs, batch.targets))
        return inputs[:, self.team.rank :: self.team.size], targets[:, self.team.rank :: self.team.size]
