"""The row of `KINDS` for `--model auto`. What it makes is stored as a mixture."""

from __future__ import annotations

from typing import TYPE_CHECKING

from foreword.errors import require_extra
from foreword.model.kind import Kind, TrainingRequest
from foreword.neural.cells import unused_options
from foreword.neural.settings import NeuralSettings
from foreword.ngram.kind import counting_settings
from foreword.ngram.settings import NgramSettings
from foreword.pretrained.settings import IDLE_OPTIONS, FineTuningSettings

if TYPE_CHECKING:
    from foreword.model.backend import Backend

_CELL = "lstm"


class AutoKind(Kind):
    distributed = True
    settings = (NgramSettings, FineTuningSettings)

    def options(self, *, adapting: bool = False) -> set[str]:
        return (super().options() | {"valid"}) - (IDLE_OPTIONS if adapting else {"rank", *unused_options(_CELL)})

    def can_adapt(self, model: Backend) -> bool:
        return model.kind == "pretrained"

    def train(self, request: TrainingRequest) -> Backend:
        if request.init:
            return _train_from_pretrained(request, request.init)
        require_extra("neural", "torch", "--model auto")
        from foreword.neural.train.inputs import budget_for, read_new_text, split_for

        ngram_settings, words = counting_settings(request)
        settings = NeuralSettings.pick(request.options)
        text = read_new_text(request, words)
        split = split_for(request, text)
        from foreword.auto.recipe import train_auto  # late, so that bad text is reported at once

        return train_auto(_CELL, text, split, ngram_settings, settings, budget_for(request, settings))


def _train_from_pretrained(request: TrainingRequest, init: Backend) -> Backend:
    from foreword.auto.pretrained_recipe import fine_tune_and_mix
    from foreword.neural.train.inputs import budget_for
    from foreword.pretrained.train.job import read_for_fine_tuning

    ngram_settings, _ = counting_settings(request)
    settings = FineTuningSettings.pick(request.options)
    text, split = read_for_fine_tuning(request)
    return fine_tune_and_mix(init, text, split, ngram_settings, settings, budget_for(request, settings))
