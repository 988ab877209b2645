"""Set up a training run, from scratch, from a trained model or from a checkpoint, and run it to its end."""

import logging
import math
from collections.abc import Callable
from contextlib import suppress
from dataclasses import asdict, dataclass, replace
from typing import Any

import numpy as np
import torch

from foreword.classes.files import read_classes
from foreword.classes.frequency import frequency_bins
from foreword.errors import warn
from foreword.model.backend import Backend
from foreword.model.training.early_stops import TrainingDiverged, TrainingInterrupted
from foreword.neural import devices
from foreword.neural.backend import NeuralModel
from foreword.neural.cpu.engine import dequantize
from foreword.neural.network import TorchNetwork
from foreword.neural.settings import NeuralSettings
from foreword.neural.softmax import ClassSoftmax, FullSoftmax, Softmax
from foreword.neural.train import checkpoint
from foreword.neural.train.base import BaseTrainer
from foreword.neural.train.batches import Shards
from foreword.neural.train.distributed import ProcessGroup, process_group
from foreword.neural.train.hyperparameters import MAX_FULL_SOFTMAX, Hyperparameters, choose_hyperparameters
from foreword.neural.train.loop import DivergedError, TrainingLoop
from foreword.neural.train.trainer import Trainer
from foreword.neural.train.validator import Validator
from foreword.runtime.clock import Budget
from foreword.store import Bundle
from foreword.text.training.holdout import TrainValid
from foreword.text.training.training_text import TrainingText
from foreword.text.wordtable import BOS

TrainerFactory = Callable[[torch.device, ProcessGroup, Bundle | None], BaseTrainer[Any]]
"""Makes the trainer of a run. The bundle is the checkpoint that is to be resumed, if there is one."""


def train_network(
    cell: str,
    split: TrainValid,
    settings: NeuralSettings,
    budget: Budget,
    init: Backend | None = None,
) -> Backend:
    """Train a network of our own. `init` is a model to fine-tune."""
    assert init is None or isinstance(init, NeuralModel)
    text = split.train

    def make_trainer(device: torch.device, group: ProcessGroup, saved: Bundle | None) -> Trainer:
        if saved:
            hparams = Hyperparameters(**saved.metadata["training"]["plan"])
            network = TorchNetwork.unpack(saved.part("progress").part("network"), len(text.counts))
        else:
            seconds = budget.seconds and budget.left
            init_architecture = init.architecture if init else None
            with_context = replace(settings, context=settings.context or (init.context if init else None))
            chosen = choose_hyperparameters(
                with_context, cell, init_architecture, Shards(text).size, seconds, device, group.world_size
            )
            architecture, hparams = group.broadcast(chosen)
            if init:
                network = TorchNetwork.unpack(dequantize(init.weights), len(text.counts))
            else:
                network = TorchNetwork.untrained(architecture, _softmax(text, settings), text.counts, hparams.seed)
        hparams = replace(hparams, precision=devices.usable_precision(device, hparams.precision))
        return Trainer(network.to(device), text, hparams, group)

    with devices.running("lower --batch, --bptt, --width or --max-vocab"):
        return run_training(make_trainer, {"--model": cell}, split, settings, budget)


def run_training(
    make_trainer: TrainerFactory,
    identity: checkpoint.Fingerprint,
    split: TrainValid,
    settings: NeuralSettings,
    budget: Budget,
) -> Backend:
    """Train, and return the weights with the best validation perplexity. Call it inside `devices.running`.

    `identity` tells the network from others, whose checkpoints must not be resumed.
    """
    device = devices.choose_device(settings.device)
    with process_group(device) as group, torch.enable_grad():  # a notebook may have turned gradients off
        fingerprint = checkpoint.fingerprint(split, settings, group.world_size) | identity
        saved = group.broadcast(checkpoint.find(settings, fingerprint) if group.rank == 0 else None)
        trainer = make_trainer(device, group, saved)
        loop = TrainingLoop(trainer, Shards(split.train), Validator(trainer, split.valid))
        if saved:
            checkpoint.restore(saved, loop)
            logging.getLogger("foreword").info("resuming at %.0f%% of the run", 100 * loop.position.share)
        del saved  # the trainer has its own copy
        checkpoint_path = settings.checkpoint if group.rank == 0 else None
        return _Run(loop, fingerprint, checkpoint_path, settings.device).finish(budget)


@dataclass(frozen=True)
class _Run:
    loop: TrainingLoop
    fingerprint: checkpoint.Fingerprint
    checkpoint_path: str | None
    device: str | None  # as the user named it

    def finish(self, budget: Budget) -> Backend:
        """Run the loop to its end. If it stops early, the exception carries the best model so far."""
        loop = self.loop
        try:
            loop.run(budget, self.save_checkpoint)
        except KeyboardInterrupt:
            if not loop.trainer.steps:
                raise
            with suppress(KeyboardInterrupt, DivergedError):  # the best weights of earlier validations remain
                loop.validate()
                self.save_checkpoint()
            raise TrainingInterrupted(self.best_model()) from None
        except DivergedError as error:
            self.report_best_epoch(diverged=True)
            raise TrainingDiverged(
                f"training diverged at step {loop.trainer.steps:,}: {error}; lower --learning-rate, which was "
                f"{loop.hparams.learning_rate:g}",
                self.best_model() if loop.validator.best else None,
            ) from None
        self.report_best_epoch()
        return self.best_model()

    def report_best_epoch(self, *, diverged: bool = False) -> None:
        curve = self.loop.validator.curve
        best = min(curve, key=lambda point: point["valid_perplexity"], default=None)
        if best is None or self.loop.trainer.group.rank:
            return
        if not self.loop.trainer.steps:
            warn("the time ran out before training began, so the model is as it started; raise --minutes")
        elif best is curve[0]:
            advice = "" if diverged else f"; {self._no_improvement_advice()}"
            warn(f"training never improved on the validation text, so the model is as it started{advice}")
        elif best is not curve[-1]:
            logging.getLogger("foreword").info("kept the weights of epoch %.2f, which did best", best["epoch"])

    def _no_improvement_advice(self) -> str:
        loop = self.loop
        epochs = loop.validator.curve[-1]["epoch"]
        if loop.hparams.epochs is None and epochs < 1:
            return f"the time ran out at step {loop.trainer.steps:,}, {epochs:.1%} into the text, so raise --minutes"
        return "check that the validation text is like the training text, use more text, or lower --learning-rate"

    def best_model(self, device: str | None = None) -> Backend:
        loop = self.loop
        best = loop.validator.best
        assert best is not None
        training = {"plan": asdict(loop.hparams), "curve": loop.validator.curve}
        return loop.trainer.model(best, training, device or self.device)

    def save_checkpoint(self) -> None:
        if self.checkpoint_path:
            best = self.best_model("cpu").pack()
            checkpoint.write(self.checkpoint_path, best, self.loop, self.fingerprint)


def _softmax(text: TrainingText, settings: NeuralSettings) -> Softmax:
    size = len(text.counts)
    if settings.classes is not None:
        classes = read_classes(settings.classes, text.lexicon)
    elif settings.softmax == "class" or (settings.softmax is None and size > MAX_FULL_SOFTMAX):
        classes = frequency_bins(text.counts, bins=math.ceil(math.sqrt(size) / 6), singletons=min(512, size // 4))
    else:
        return FullSoftmax(size)
    classes[BOS] = classes.max() + 1
    return ClassSoftmax(classes) if len(np.unique(classes)) < size else FullSoftmax(size)
