"""One optimizer step of truncated backpropagation through time."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from foreword.neural.backend import NeuralModel
from foreword.neural.cells.base import RecurrentState
from foreword.neural.cells.dropout import Dropout
from foreword.neural.devices import autocast, input_dtype, send, take_rows
from foreword.neural.inference.torch_engine import TorchEngine
from foreword.neural.network import TorchNetwork
from foreword.neural.proposal import padded
from foreword.neural.softmax import samples_for
from foreword.neural.train.averaging import WeightAverage
from foreword.neural.train.base import BaseTrainer
from foreword.neural.train.batches import Batch, Epoch, TokenStream
from foreword.neural.train.cuda_graphs import GraphedStep, Step
from foreword.neural.train.distributed import ProcessGroup
from foreword.neural.train.hyperparameters import Hyperparameters
from foreword.neural.train.optimizers import OPTIMIZERS, RowGradients
from foreword.runtime.arrays import Ids, Ints
from foreword.store import Bundle
from foreword.text.training.training_text import TrainingText
from foreword.text.wordtable import BOS

_GRAPH_PADDING = 256  # lists of rows are padded to a multiple of this, so that a few graphs serve all steps
_ONEDNN_PADDING = 32  # in bfloat16 it compiles a kernel for each shape of a product, and those would fill a gigabyte
_PASSAGE_TOKENS = 1024  # in validation


class Trainer(BaseTrainer[Batch]):
    """Trains a network, a batch at a time.

    A step gathers the embedding rows that it needs and differentiates with respect to those, so its cost does not grow
    with the vocabulary. Its randomness depends only on the seed and the step number, so a resumed run repeats an
    unbroken one.
    """

    weights_part = "network"

    def __init__(
        self, network: TorchNetwork, text: TrainingText, hparams: Hyperparameters, group: ProcessGroup
    ) -> None:
        super().__init__(hparams, group, network.device, network.softmax.words)
        self.network = network
        self.optimizer = OPTIMIZERS[hparams.optimizer](network, hparams.weight_decay)
        self.precision = hparams.precision
        self.state: RecurrentState = ()
        self._text = text
        self._cell = group.wrap_ddp(network.cell)
        self._seed = hparams.seed
        samples = samples_for(hparams.batch * hparams.bptt * group.world_size)
        self._proposal = network.softmax.proposal(text.counts, samples)
        self._generator = torch.Generator(network.device)
        self._dropout = Dropout(hparams.dropout, self._generator)
        use_graphs = network.device.type == "cuda" and group.world_size == 1
        uses_onednn = input_dtype(network.device, self.precision) == torch.bfloat16
        self._target_padding = _ONEDNN_PADDING if uses_onednn else 1
        self._padding = _GRAPH_PADDING if use_graphs else self._target_padding
        self._update: Step = GraphedStep(self._device_step, self._generator) if use_graphs else self._device_step
        self._average = WeightAverage(network)

    def batches(self, ids: Ids, random: np.random.Generator) -> Epoch:
        hparams = self.hparams
        return Epoch(TokenStream.of(ids), hparams.context, hparams.batch * self.group.world_size, hparams.bptt, random)

    def step(self, batch: Batch, lr: float) -> Tensor:
        softmax = self.network.softmax
        random = np.random.default_rng([self._seed, self.steps])
        # Every rank gathers the rows of the whole batch, so that their gradients can be all-reduced.
        sampled = softmax.candidates(*self._proposal.draw(batch.targets.ravel(), random, self._padding))
        input_only = np.setdiff1d(np.append(batch.inputs, BOS), sampled.rows)
        rows = np.append(sampled.rows, padded(input_only, self._padding))
        index_of = np.empty(softmax.rows, np.int64)
        index_of[rows] = np.arange(len(rows))
        inputs, targets = self._local_slice(batch)
        arrays = rows, index_of[inputs], sampled.log_q, np.array(lr, np.float32)
        labels = softmax.labels(sampled, padded(targets.ravel(), self._target_padding))
        self._generator.manual_seed(int(random.integers(2**62)) + self.group.rank)
        loss, *state = self._update(
            [send(array, self.network.device) for array in arrays],
            [send(array, self.network.device) for array in labels],
            () if batch.reset_state else self.state,
        )
        self.state = tuple(state)
        self.optimizer.decay_embeddings(lr, self.steps)
        self.steps += 1
        self._average.update(self.steps)
        return loss

    def log10_prob(self, ids: Ids) -> float:
        stream = TokenStream.of(ids)
        inputs, targets = stream.pairs(slice(0, stream.size))
        starts = stream.starts
        if self.hparams.context == "document":  # a batch of passages is far faster than one long sequence
            starts = starts[np.unique(starts // _PASSAGE_TOKENS, return_index=True)[1]]
        engine = TorchEngine(self._average.network)
        with autocast(self.device, self.precision):
            log10_probs = engine.log10_probs(engine.hidden_states(inputs, starts), targets)
        return float(log10_probs.sum(dtype=np.float64))

    def pack_average(self) -> Bundle:
        return self._average.network.pack()

    def model(self, weights: Bundle, training: dict[str, Any], device: str | None) -> NeuralModel:
        return NeuralModel(self._text.lexicon, weights, self._text.counts, training, device)

    def pack_state(self) -> Bundle:
        state = self.state if self.group.world_size == 1 else ()  # each rank has its own, and can resume without it
        tensors = {f"optimizer/{name}": tensor for name, tensor in self.optimizer.state.items()}
        tensors |= {f"memory/{index}": tensor for index, tensor in enumerate(state)}
        arrays = {name: tensor.float().cpu().numpy() for name, tensor in tensors.items()}
        networks = self.network.pack().under("network") | self.pack_average().under("average")
        return Bundle({"memories": len(state)}, arrays) | networks

    def restore(self, state: Bundle) -> None:
        """The trainer must have been made with the state's part `network`."""
        if "average" in state.metadata:  # the first release kept none
            for name, weights in self._average.network.stored_weights().items():
                weights.copy_(torch.tensor(state.part("average").arrays[name]))
        for name, tensor in self.optimizer.state.items():
            tensor.copy_(torch.tensor(state.arrays[f"optimizer/{name}"]))
        self.state = tuple(
            torch.tensor(state.arrays[f"memory/{index}"]).to(self.device, input_dtype(self.device, self.precision))
            for index in range(state.metadata["memories"])
        )

    def _device_step(self, step: Sequence[Tensor], labels: Sequence[Tensor], state: Sequence[Tensor]) -> list[Tensor]:
        """The part of a step that runs on the device. Returns the summed loss, and then the new recurrent state.

        `step` has the embedding rows, candidates first; the [time, batch] inputs as indices into those; the candidates'
        log inclusion probabilities; and the learning rate.
        """
        rows, indices, log_q, lr = step
        network = self.network
        table, bias = (whole.index_select(0, rows).requires_grad_() for whole in (network.table, network.bias))
        dropout = self._dropout
        with autocast(network.device, self.precision):
            vectors = table.to(input_dtype(network.device, self.precision))
            embedded = take_rows(vectors, indices.flatten()).view(*indices.shape, -1)
            hidden, new_state = self._cell(dropout(embedded), tuple(state), dropout)
            candidates = slice(len(log_q))
            hidden = dropout(hidden).flatten(0, 1)
            if missing := len(labels[0]) - len(hidden):
                hidden = functional.pad(hidden, (0, 0, 0, missing))
            logits = functional.linear(hidden, vectors[candidates], bias[candidates] - log_q)
            loss, exact_loss = network.softmax.loss(logits, labels, log_q)
        network.cell.zero_grad()
        loss.backward()
        assert table.grad is not None
        assert bias.grad is not None
        gradients = RowGradients(rows, self.group.all_reduce_mean(table.grad), self.group.all_reduce_mean(bias.grad))
        self.optimizer.update(gradients, indices.numel(), lr)
        return [tensor.detach() for tensor in (exact_loss, *new_state)]

    def _local_slice(self, batch: Batch) -> tuple[Ints, Ints]:
        """This rank's slice of the inputs and targets, padded so that all slices are equal."""
        if self.group.world_size == 1:
            return batch.inputs, batch.targets
        padding = (0, 0), (0, -batch.inputs.shape[1] % self.group.world_size)
        inputs, targets = (np.pad(ids, padding, constant_values=BOS) for ids in (batch.inputs, batch.targets))
        return inputs[:, self.group.rank :: self.group.world_size], targets[:, self.group.rank :: self.group.world_size]
