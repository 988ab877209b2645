"""The row of `KINDS` for n-gram models."""

from __future__ import annotations

from dataclasses import replace
from typing import TYPE_CHECKING

from foreword.errors import warn
from foreword.model.kind import Kind, TrainingRequest, Unpacker
from foreword.model.settings import MemorySettings
from foreword.ngram.settings import NgramSettings
from foreword.text.settings import TempSettings, VocabularySettings

if TYPE_CHECKING:
    from foreword.model.backend import Backend
    from foreword.store import Bundle


def counting_settings(request: TrainingRequest) -> tuple[NgramSettings, VocabularySettings]:
    """The settings of a kind that counts n-grams. A cut-off for unigrams acts as --min-count."""
    settings = NgramSettings.pick(request.options)
    words = request.words
    if request.options.get("add_k") is not None and settings.smoothing != "add-k":
        warn(f"--add-k has no effect with --smoothing {settings.smoothing}; pass --smoothing add-k")
    if settings.cut_off(1):
        words = replace(words, min_count=max(words.min_count or 0, settings.cut_off(1) + 1))
    return settings, words


class NgramKind(Kind):
    settings = (NgramSettings, MemorySettings, TempSettings)

    def options(self, *, adapting: bool = False) -> set[str]:
        return super().options() | {"scheduler"}

    def train(self, request: TrainingRequest) -> Backend:
        from foreword.ngram.train.job import NgramJob
        from foreword.runtime import cluster

        settings, words = counting_settings(request)
        with cluster.connect(request.options.get("scheduler")) as workers:
            job = NgramJob(settings, MemorySettings.pick(request.options).memory, request.scratch, workers)
            model = job.run(request.corpus, request.reading, words, request.output)
        request.until_saved.enter_context(job.thread_limit(len(model.vocabulary)))
        return model

    def unpack(self, bundle: Bundle, unpacker: Unpacker) -> Backend:
        from foreword.ngram.backend import NgramModel

        return NgramModel.unpack(bundle)
