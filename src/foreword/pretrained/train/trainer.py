"""One optimizer step of fine-tuning."""

import math
from collections import defaultdict
from collections.abc import Sequence
from contextlib import nullcontext
from typing import Any

import numpy as np
import torch
from torch import Tensor

from foreword.neural.devices import autocast, take_rows
from foreword.neural.train.averaging import update_weight
from foreword.neural.train.base import BaseTrainer
from foreword.neural.train.distributed import ProcessGroup
from foreword.pretrained.backend import PretrainedModel
from foreword.pretrained.changes import combined
from foreword.pretrained.network import CausalLM
from foreword.pretrained.train import hyperparameters
from foreword.pretrained.train.attention import UnfusedAttention
from foreword.pretrained.train.batches import Batch, cut_text, shuffled_batches
from foreword.pretrained.train.hyperparameters import FineTuningHyperparameters
from foreword.pretrained.train.loss import HeadLoss
from foreword.pretrained.train.optimizers import OPTIMIZERS
from foreword.pretrained.train.tunables import Adapters, AllWeights
from foreword.pretrained.windows import Context, Window
from foreword.runtime.arrays import Ids
from foreword.store import Bundle
from foreword.text.lexicon import Lexicon

_MAX_GRAD_NORM = 1.0


class FineTuner(BaseTrainer[Batch]):
    """Trains with the network's dropout off, so that a resumed run repeats an unbroken one."""

    weights_part = "changes"
    max_epochs = hyperparameters.MAX_EPOCHS

    def __init__(
        self,
        init: PretrainedModel,
        lexicon: Lexicon,
        network: CausalLM,
        hparams: FineTuningHyperparameters,
        group: ProcessGroup,
    ) -> None:
        """`lexicon` has read the text. `network` is that of `init`, and is of no other use afterwards."""
        super().__init__(hparams, group, network.device, network.output.size)
        self.validation_tokens = hyperparameters.validation_tokens(hparams.expected_tokens)
        self._init = init
        self._lexicon = lexicon
        self._network = network
        dtype = getattr(torch, hparams.precision)
        self._head_loss = HeadLoss(network.output, dtype)
        backbone = network.backbone
        self.tunables = Adapters(backbone, hparams.rank, hparams.seed, dtype) if hparams.rank else AllWeights(backbone)
        self._average = self.tunables.values.clone()
        self._optimizer = OPTIMIZERS[hparams.optimizer](self.tunables)
        is_cpu_bfloat16 = self.device.type == "cpu" and dtype == torch.bfloat16
        self._attention = UnfusedAttention() if is_cpu_bfloat16 else nullcontext()
        self._step_tokens = hparams.batch * hparams.bptt * group.world_size
        self._tokens_per_pass = hyperparameters.tokens_per_pass(network)

    def batches(self, ids: Ids, random: np.random.Generator) -> list[Batch]:
        return shuffled_batches(self._windows(ids), self._step_tokens, random)

    def step(self, batch: Batch, lr: float) -> Tensor:
        group = self.group
        gradients = self.tunables.gradients.zero_()
        loss = self._loss(batch.windows[group.rank :: group.world_size], with_gradient=True)
        group.all_reduce_mean(gradients)
        gradients.div_((gradients.norm() / _MAX_GRAD_NORM).clamp(min=self._step_tokens / group.world_size))
        self._optimizer.update(lr, self.steps)
        self.steps += 1
        if weight := update_weight(self.steps):
            self._average.lerp_(self.tunables.values, weight)
        return loss

    def log10_prob(self, ids: Ids) -> float:
        try:
            self.tunables.use(self._average)
            return -float(self._loss(self._windows(ids), with_gradient=False)) / math.log(10)
        finally:
            self.tunables.use(self.tunables.values)

    def pack_average(self) -> Bundle:
        return combined(self._init.changes, self.tunables.changes(self._average))

    def model(self, weights: Bundle, training: dict[str, Any], device: str | None) -> PretrainedModel:
        return self._init.with_changes(self._lexicon, weights, training, device)

    def pack_state(self) -> Bundle:
        return Bundle({}, {name: tensor.cpu().numpy() for name, tensor in self._state.items()})

    def restore(self, state: Bundle) -> None:
        for name, tensor in self._state.items():
            tensor.copy_(torch.tensor(state.arrays[name]))

    @property
    def _state(self) -> dict[str, Tensor]:
        return {"values": self.tunables.values, "averages": self._average, **self._optimizer.state}

    def _windows(self, ids: Ids) -> list[Window]:
        return cut_text(self._init.tokens, ids, self.hparams.context, self.hparams.bptt)

    def _loss(self, windows: Sequence[Window], *, with_gradient: bool) -> Tensor:
        """The summed loss. Its gradient is added to that of the tunables, if that is asked for."""
        network = self._network
        targets_after: dict[Context, list[Sequence[int]]] = defaultdict(list)
        for window in windows:
            targets_after[window.context].append(window.targets)
        total = torch.zeros((), device=self.device)
        for trees in network.batches(targets_after, self._tokens_per_pass):
            with torch.set_grad_enabled(with_gradient), autocast(self.device, self.hparams.precision), self._attention:
                all_hidden_states = network.forward_batch(trees)
            predicting = []
            targets: list[int] = []
            for tree, hidden_states in zip(trees, all_hidden_states, strict=True):
                nodes = []
                for context, path in tree.paths.items():
                    for window_targets in targets_after[context]:
                        nodes += path[-len(window_targets) :]
                        targets += window_targets
                predicting.append(take_rows(hidden_states, network.tensor(nodes)))
            inputs = torch.cat(predicting)
            loss, gradient = self._head_loss(inputs, network.tensor(targets), with_gradient=with_gradient)
            if with_gradient:
                inputs.backward(gradient)
            total += loss
        return total
