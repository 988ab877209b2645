"""Set a training run up, from nothing, from a trained model or from a checkpoint, and see it to its end."""

import math
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any

import numpy as np
import xxhash

from foreword import store
from foreword.classes.files import read_classes
from foreword.classes.frequency import frequency_bins
from foreword.errors import ForewordError, warn
from foreword.model.stopping import TrainingDiverged, TrainingInterrupted
from foreword.neural import devices, team
from foreword.neural.batches import Stream
from foreword.neural.learner import Learner
from foreword.neural.model import NeuralModel
from foreword.neural.network import Network
from foreword.neural.optimizers import OPTIMIZERS
from foreword.neural.plan import LARGEST_FULL_SOFTMAX, Plan, make_plan
from foreword.neural.settings import NeuralSettings
from foreword.neural.softmax import ClassSoftmax, FullSoftmax
from foreword.neural.trainer import DivergedError, Trainer
from foreword.neural.validation import Validator
from foreword.runtime import files
from foreword.runtime.arrays import Ids
from foreword.runtime.clock import Budget
from foreword.runtime.options import flag
from foreword.store import Bundle
from foreword.text.encoding import TrainingText
from foreword.text.holdout import Split
from foreword.text.wordtable import BOS

_INCIDENTAL = ("checkpoint", "resume", "device")  # settings that may differ when a run is resumed


def train_network(
    cell: str,
    split: Split,
    settings: NeuralSettings,
    budget: Budget,
    start: NeuralModel | None = None,
) -> NeuralModel:
    """The model that was best on the validation text. `start` is a model to adapt, whose lexicon read the text."""
    text, valid = split
    device = devices.choose_device(settings.device)
    with devices.running("lower --batch, --bptt, --width or --max-vocab"), team.joined(device) as processes:
        stream, fingerprint = Stream.of(text.ids), _fingerprint(cell, text, valid, settings)
        saved = _open_checkpoint(settings, fingerprint)
        if saved:
            plan = Plan(**saved.metadata["training"]["plan"])
            network = Network.unpack(saved.part("progress").part("network"), len(text.counts))
        else:
            seconds = budget.seconds and processes.agree(budget.left)
            given = start.network.architecture if start else None
            settings = replace(settings, context=settings.context or (start.context if start else None))
            architecture, plan = make_plan(settings, cell, given, stream.size, seconds, device, processes.size)
            if start:
                network = Network.unpack(start.network.pack(), len(text.counts))
            else:
                network = Network.untrained(architecture, _softmax(text, settings), text.counts, plan.seed)
        network.to(device)
        optimizer = OPTIMIZERS[plan.optimizer](network, plan.weight_decay)
        learner = Learner(network, optimizer, text.counts, plan.precision, plan.seed, processes)
        validator = Validator(valid, plan)
        trainer = Trainer(learner, stream, validator, plan)
        if saved:
            trainer.restore(saved.part("progress"))
            validator.curve, validator.best = saved.metadata["training"]["curve"], saved.part("network")
        return _Run(trainer, text, fingerprint, settings.checkpoint if processes.rank == 0 else None).finish(budget)


class _Run:
    def __init__(
        self, trainer: Trainer, text: TrainingText, fingerprint: dict[str, Any], checkpoint: str | None
    ) -> None:
        self.trainer, self.text, self.fingerprint, self.checkpoint = trainer, text, fingerprint, checkpoint

    def finish(self, budget: Budget) -> NeuralModel:
        trainer, validator = self.trainer, self.trainer.validator
        try:
            trainer.run(budget, self.save_checkpoint)
        except KeyboardInterrupt:
            if not trainer.learner.steps:
                raise
            trainer.check()
            raise TrainingInterrupted(self.best_model()) from None
        except DivergedError as error:
            raise TrainingDiverged(
                f"training diverged at step {trainer.learner.steps:,}: {error}; lower --learning-rate, which was "
                f"{trainer.plan.learning_rate:g}",
                self.best_model(),
            ) from None
        if not trainer.learner.steps:
            warn("the time ran out before training began, so the model is untrained; raise --minutes")
        elif validator.best_perplexity == validator.curve[0]["valid_perplexity"]:
            warn(
                "training never improved on the validation text, so the model is as it started; "
                "use more text or a lower --learning-rate"
            )
        return self.best_model()

    def best_model(self) -> NeuralModel:
        trainer, best = self.trainer, self.trainer.validator.best
        assert best is not None
        network = Network.unpack(best, len(self.text.counts)).to(trainer.learner.network.device)
        training = {"plan": asdict(trainer.plan), "curve": trainer.validator.curve}
        return NeuralModel(self.text.lexicon, network, self.text.counts, training)

    def save_checkpoint(self) -> None:
        """A checkpoint is the best model so far, which loads as any other, with the trainer's state beside it."""
        if self.checkpoint:
            progress = (Bundle({"fingerprint": self.fingerprint}) | self.trainer.pack()).under("progress")
            store.write(self.checkpoint, self.best_model().pack() | progress)


def _softmax(text: TrainingText, settings: NeuralSettings) -> FullSoftmax:
    size = len(text.counts)
    if settings.classes is not None:
        classes = read_classes(settings.classes, text.lexicon)
    elif settings.softmax == "class" or (settings.softmax is None and size > LARGEST_FULL_SOFTMAX):
        classes = frequency_bins(text.counts, bins=math.ceil(math.sqrt(size) / 6), alone=min(512, size // 4))
    else:
        return FullSoftmax(size)
    classes[BOS] = classes.max() + 1
    return ClassSoftmax(classes) if len(np.unique(classes)) < size else FullSoftmax(size)


def _fingerprint(cell: str, text: TrainingText, valid: Ids, settings: NeuralSettings) -> dict[str, Any]:
    return {
        "the training text": xxhash.xxh3_64_hexdigest(text.ids.data) + text.lexicon.vocabulary.digest,
        "--valid": xxhash.xxh3_64_hexdigest(valid.data),
        "--model": cell,
        **{flag(name): value for name, value in settings.as_dict().items() if name not in _INCIDENTAL},
    }


def _open_checkpoint(settings: NeuralSettings, fingerprint: dict[str, Any]) -> Bundle | None:
    if settings.checkpoint is None:
        return None
    files.check_writable(settings.checkpoint)
    if not Path(settings.checkpoint).exists():
        if settings.resume:
            warn(f"there is no checkpoint {settings.checkpoint} to resume, so training starts afresh")
        return None
    if not settings.resume:
        warn(f"training starts afresh, and will replace {settings.checkpoint}; pass --resume to go on from it")
        return None
    saved = store.read(settings.checkpoint, verify=True)
    with store.damage_reported(settings.checkpoint):
        before = saved.metadata["progress"]["fingerprint"]
    if changed := [name for name, value in fingerprint.items() if before.get(name) != value]:
        raise ForewordError(
            f"cannot resume {settings.checkpoint}: {' and '.join(changed)} changed since it was written; "
            "give the same command again, or leave out --resume to start afresh"
        )
    return saved
