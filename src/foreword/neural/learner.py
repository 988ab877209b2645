"""One step of truncated back-propagation through time."""

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from foreword.neural.batches import Batch
from foreword.neural.cell import Memory
from foreword.neural.devices import autocast, send
from foreword.neural.network import Network
from foreword.neural.optimizers import RowGradients, Sgd
from foreword.neural.team import Team
from foreword.runtime.arrays import Ints
from foreword.text.wordtable import BOS


class Learner:
    """A step copies the table rows that it needs, and differentiates with respect to the copies.

    Its cost therefore does not grow with the vocabulary. Its randomness follows from the seed and the
    step's number alone, so a resumed run repeats an unbroken one.
    """

    def __init__(self, network: Network, optimizer: Sgd, counts: Ints, precision: str, seed: int, team: Team) -> None:
        self.network, self.optimizer, self.team = network, optimizer, team
        self.memory: Memory = ()
        self.steps = 0
        self._cell, self._precision, self._seed = team.shared(network.cell), precision, seed
        self._proposal = network.softmax.proposal(counts)
        self._log_chances = send(self._proposal.log_chances, network.device)

    def step(self, batch: Batch, rate: float, dropout: float) -> Tensor:
        """Learn from a batch, of which each process takes its share. Returns that share's summed loss."""
        network, device = self.network, self.network.device
        random = np.random.default_rng([self._seed, self.steps])
        inputs, targets = self._own_streams(batch)
        draw = network.softmax.draw(self._proposal, targets.ravel(), random)
        needed = np.concatenate([inputs.ravel(), targets.ravel(), draw.candidates])
        everyones = np.concatenate([batch.inputs.ravel(), batch.targets[-1], draw.candidates, [BOS]])
        rows = np.unique(everyones)
        touched, places = send(rows, device), send(rows.searchsorted(needed), device)

        table = network.table.index_select(0, touched).requires_grad_()
        bias = network.bias.index_select(0, touched).requires_grad_()
        masks = np.random.default_rng([self._seed, self.steps, self.team.rank])

        def drop(values: Tensor) -> Tensor:
            """One mask serves all time steps (Gal and Ghahramani 2016), and costs next to nothing."""
            if not dropout:
                return values
            kept = masks.random(values.shape[1:], np.float32) >= dropout
            return values * send(kept / np.float32(1 - dropout), device).to(values.dtype)

        with autocast(device, self._precision):
            vectors = table.to(getattr(torch, self._precision)).index_select(0, places)
            embedded, of_targets, of_candidates = vectors.split([inputs.size, inputs.size, len(draw.candidates)])
            biases = (bias - self._log_chances[touched])[places[inputs.size :]]
            embedded = drop(embedded.view(*inputs.shape, -1))
            hidden, memory = self._cell(embedded, () if batch.fresh else self.memory, drop)
            hidden = drop(hidden).flatten(0, 1)
            logits = functional.linear(hidden, of_candidates, biases[inputs.size :])
            target_logits = (hidden * of_targets).sum(1) + biases[: inputs.size]
            loss = network.softmax.loss(logits, target_logits, send(draw.columns, device))
        network.cell.zero_grad()
        loss.backward()
        assert table.grad is not None
        assert bias.grad is not None
        gradients = RowGradients(touched, self.team.average(table.grad), self.team.average(bias.grad))
        self.optimizer.update(gradients, -(-batch.targets.size // self.team.size), rate, self.steps)
        self.memory, self.steps = tuple(part.detach() for part in memory), self.steps + 1
        return loss.detach()

    def _own_streams(self, batch: Batch) -> tuple[Ints, Ints]:
        if self.team.size == 1:
            return batch.inputs, batch.targets
        padding = (0, 0), (0, -batch.inputs.shape[1] % self.team.size)
        inputs, targets = (np.pad(ids, padding, constant_values=BOS) for ids in (batch.inputs, batch.targets))
        return inputs[:, self.team.rank :: self.team.size], targets[:, self.team.rank :: self.team.size]
