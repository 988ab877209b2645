"""One step of truncated back-propagation through time."""

import math

import numpy as np
from torch import Tensor
from torch.nn import functional

from foreword.neural.cells.base import Dropout, Memory
from foreword.neural.devices import autocast, input_dtype, send, take_rows
from foreword.neural.network import Network
from foreword.neural.softmax import Draw
from foreword.neural.train.batches import Batch
from foreword.neural.train.optimizers import Optimizer, RowGradients
from foreword.neural.train.team import Team
from foreword.runtime.arrays import Ints
from foreword.text.wordtable import BOS


class Backpropagation:
    """Trains a network, a batch at a time.

    A step copies the table rows that it needs and differentiates with respect to the copies, so its cost does not
    grow with the vocabulary. Its randomness follows from the seed and the step's number alone, so a resumed run
    repeats an unbroken one.
    """

    def __init__(
        self, network: Network, optimizer: Optimizer, counts: Ints, precision: str, seed: int, team: Team
    ) -> None:
        self.network = network
        self.optimizer = optimizer
        self.team = team
        self.memory: Memory = ()
        self.steps = 0
        self._cell = team.shared(network.cell)
        self.precision = precision
        self._seed = seed
        self._proposal = network.softmax.proposal(counts)
        self._log_chances = send(self._proposal.log_chances, network.device)

    def step(self, batch: Batch, rate: float, dropout: float) -> Tensor:
        """Update the weights on a batch. Returns the summed loss of this process's share of it."""
        network = self.network
        device = self.network.device
        inputs, targets = self._own_streams(batch)
        draw = network.softmax.draw(self._proposal, targets.ravel(), np.random.default_rng([self._seed, self.steps]))
        # Every process takes the rows of the whole batch, so that their gradients line up.
        rows = np.unique(np.concatenate([batch.inputs.ravel(), batch.targets[-1], draw.candidates, [BOS]]))
        places = rows.searchsorted(np.concatenate([inputs.ravel(), targets.ravel(), draw.candidates]))
        touched = send(rows, device)
        table, bias = (whole.index_select(0, touched).requires_grad_() for whole in (network.table, network.bias))

        if batch.fresh:
            self.memory = ()
        with autocast(device, self.precision):
            corrected_bias = bias - self._log_chances[touched]
            loss = self._loss(table, corrected_bias, send(places, device), inputs.shape, draw, self._dropout(dropout))
        network.cell.zero_grad()
        loss.backward()
        assert table.grad is not None
        assert bias.grad is not None
        gradients = RowGradients(touched, self.team.average(table.grad), self.team.average(bias.grad))
        self.optimizer.update(gradients, -(-batch.targets.size // self.team.size), rate, self.steps)
        self.steps += 1
        return loss.detach()

    def _loss(
        self, table: Tensor, bias: Tensor, places: Tensor, shape: tuple[int, ...], draw: Draw, drop: Dropout
    ) -> Tensor:
        """The summed sampled loss of a batch.

        `places` has the table rows of the [time, stream] inputs, then of the targets, then of the candidates.
        """
        tokens = math.prod(shape)
        device = table.device
        vectors = take_rows(table.to(input_dtype(device, self.precision)), places)
        embedded, of_targets, of_candidates = vectors.split([tokens, tokens, len(draw.candidates)])
        biases = bias[places[tokens:]]
        hidden, memory = self._cell(drop(embedded.view(*shape, -1)), self.memory, drop)
        self.memory = tuple(part.detach() for part in memory)
        hidden = drop(hidden).flatten(0, 1)
        logits = functional.linear(hidden, of_candidates, biases[tokens:])
        target_logits = (hidden * of_targets).sum(1) + biases[:tokens]
        return self.network.softmax.loss(logits, target_logits, send(draw.columns, device))

    def _dropout(self, share: float) -> Dropout:
        """This step's dropout function. One mask serves all time steps (Gal and Ghahramani 2016), at little cost."""
        masks = np.random.default_rng([self._seed, self.steps, self.team.rank])

        def drop(values: Tensor) -> Tensor:
            kept = masks.random(values.shape[1:], np.float32) >= share
            return values * send(kept / np.float32(1 - share), values.device).to(values.dtype)

        return drop if share else lambda values: values

    def _own_streams(self, batch: Batch) -> tuple[Ints, Ints]:
        """The inputs and targets of this process's share of the batch, padded so that all shares are equal."""
        if self.team.size == 1:
            return batch.inputs, batch.targets
        padding = (0, 0), (0, -batch.inputs.shape[1] % self.team.size)
        inputs, targets = (np.pad(ids, padding, constant_values=BOS) for ids in (batch.inputs, batch.targets))
        return inputs[:, self.team.rank :: self.team.size], targets[:, self.team.rank :: self.team.size]
