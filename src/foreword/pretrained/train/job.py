"""Set up a run of fine-tuning."""

import logging
from dataclasses import replace

import torch

from foreword.model.backend import Backend
from foreword.model.kind import TrainingRequest
from foreword.neural import devices
from foreword.neural.train.batches import Shards
from foreword.neural.train.distributed import ProcessGroup
from foreword.neural.train.inputs import read_text, split_for
from foreword.neural.train.job import run_training
from foreword.pretrained.backend import PretrainedModel
from foreword.pretrained.settings import FineTuningSettings
from foreword.pretrained.train.hyperparameters import (
    FineTuningHyperparameters,
    choose_hyperparameters,
    validation_tokens,
)
from foreword.pretrained.train.trainer import FineTuner
from foreword.runtime.clock import Budget
from foreword.store import Bundle
from foreword.text.training.holdout import TrainValid
from foreword.text.training.layout import has_broken_sentences, is_untokenized
from foreword.text.training.sample import sample_of
from foreword.text.training.training_text import TrainingText


def read_for_fine_tuning(request: TrainingRequest) -> tuple[TrainingText, TrainValid]:
    """The whole text, and the same with its validation text set apart: no more than validation would read."""
    text = read_text(_with_sentence_split(request))
    return text, split_for(request, text, validation_tokens(len(text.stored)))


def _with_sentence_split(request: TrainingRequest) -> TrainingRequest:
    """Apply --split, or join wrapped lines: read apart, they would teach that a text starts and ends at any word."""
    init, corpus, split = request.init, request.corpus, request.words.split
    assert init is not None
    rules = init.lexicon.rules
    reads_lines_apart = rules.keeps_lines and (request.options.get("context") or init.context) == "sentence"
    if split is None and reads_lines_apart and not corpus.tokenized:
        passages, corpus = sample_of(corpus)
        if is_untokenized(passages) and has_broken_sentences(passages):
            split = "sentences"
            logging.getLogger("foreword").info(
                "the lines are not sentences, so the text is read with --split %s", split
            )
    return request._replace(corpus=corpus, init=init.with_rules(replace(rules, split=split or rules.split)))


def fine_tune(init: Backend, split: TrainValid, settings: FineTuningSettings, budget: Budget) -> Backend:
    """Train the pretrained model `init`, and return the one with the best validation perplexity."""
    assert isinstance(init, PretrainedModel)
    settings = replace(settings, context=settings.context or init.context)

    def make_trainer(device: torch.device, group: ProcessGroup, saved: Bundle | None) -> FineTuner:
        network = init.take_network(str(device))
        if saved:
            hparams = FineTuningHyperparameters(**saved.metadata["training"]["plan"])
        else:
            seconds = budget.seconds and budget.left
            tokens = Shards(split.train).size
            hparams = group.broadcast(choose_hyperparameters(settings, network, tokens, seconds, group.world_size))
        hparams = replace(hparams, precision=devices.usable_precision(device, hparams.precision))
        return FineTuner(init, split.train.lexicon, network, hparams, group)

    with devices.running("pass --rank 8, lower --bptt, or name a smaller model"):
        return run_training(make_trainer, {"--init": init.weights_hash}, split, settings, budget)
