"""The row of `KINDS` for pretrained models. A .fw file holds one by its name, and what fine-tuning changed."""

from __future__ import annotations

from typing import TYPE_CHECKING

from foreword.model.kind import Kind, TrainingRequest, Unpacker
from foreword.pretrained.settings import IDLE_OPTIONS, FineTuningSettings
from foreword.text.settings import TempSettings

if TYPE_CHECKING:
    from foreword.model.backend import Backend
    from foreword.runtime.files import FilePath
    from foreword.store import Bundle


class PretrainedKind(Kind):
    trainable = False  # --init selects it
    distributed = True
    writes_folders = True
    settings = (FineTuningSettings, TempSettings)

    def options(self, *, adapting: bool = False) -> set[str]:
        return (super().options() | {"valid"}) - IDLE_OPTIONS

    def train(self, request: TrainingRequest) -> Backend:
        from foreword.neural.train.inputs import budget_for
        from foreword.pretrained.train.job import fine_tune, read_for_fine_tuning

        assert request.init is not None
        settings = FineTuningSettings.pick(request.options)
        _, split = read_for_fine_tuning(request)
        return fine_tune(request.init, split, settings, budget_for(request, settings))

    def unpack(self, bundle: Bundle, unpacker: Unpacker) -> Backend:
        from foreword.pretrained.backend import PretrainedModel

        return PretrainedModel.unpack(bundle, unpacker.device, unpacker.folder)

    def write_folder(self, model: Backend, path: FilePath) -> None:
        from foreword.pretrained.backend import PretrainedModel
        from foreword.pretrained.folder import write_folder

        assert isinstance(model, PretrainedModel)
        write_folder(model, path)
