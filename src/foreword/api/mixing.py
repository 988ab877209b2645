"""Mix models."""

import os
from collections.abc import Iterable, Sequence
from typing import Any

from foreword.api.loading import load
from foreword.combine.mixture import Mixture
from foreword.errors import ForewordError
from foreword.model.contract import LanguageModel
from foreword.model.settings import EvalSettings
from foreword.runtime import threads
from foreword.runtime.files import FilePath
from foreword.runtime.options import refuse_unknown
from foreword.text.corpus import Corpus, Source
from foreword.text.settings import ReadSettings


def mix(
    models: Iterable[LanguageModel | FilePath],
    *,
    valid: "Source | None" = None,
    weights: Sequence[float] | None = None,
    **options: Any,
) -> LanguageModel:
    """The weighted average of models or model files: with `weights`, or those that suit `valid` best."""
    refuse_unknown(options, ReadSettings.names())
    settings = EvalSettings.pick(options)
    if (valid is None) == (weights is None):
        raise ForewordError("give either --valid, a text to fit the weights on, or --weights")
    listed = [models] if isinstance(models, str | os.PathLike | LanguageModel) else list(models)
    if len(listed) < 2:
        raise ForewordError(f"a mixture needs two models or more, and got {len(listed)}")
    corpus = None if valid is None else Corpus.of(valid, settings.encoding)
    with threads.limit(settings.threads):
        parts = [model if isinstance(model, LanguageModel) else load(model) for model in listed]
        return (
            Mixture.fit(parts, corpus, settings) if corpus else Mixture(parts, [] if weights is None else list(weights))
        )
