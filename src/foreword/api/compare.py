"""Pick the best of several models for each document."""

from collections.abc import Hashable, Iterable, Mapping
from dataclasses import dataclass
from typing import Any, Unpack

import numpy as np

from foreword.api.language_model import LanguageModel
from foreword.api.load import listed_models, loaded
from foreword.errors import ForewordError
from foreword.registry.options import SourceOptions
from foreword.runtime import threads
from foreword.runtime.arrays import Doubles
from foreword.runtime.files import FilePath
from foreword.runtime.options import takes_options
from foreword.text.settings import SourceSettings
from foreword.uses.documents import Documents, scored_batches
from foreword.uses.joint_vocabulary import JointScorer


@dataclass(frozen=True, eq=False)
class Comparison:
    """How well several models predict each document."""

    names: list[Hashable]  # of the models: their keys in a dict; else a file's path, or a model's index in the list
    perplexities: Doubles  # [document, model], over the models' joint vocabulary

    @property
    def best(self) -> list[Hashable]:
        """For each document, the name of the model with the lowest perplexity. The earlier wins a tie.

        It is None where all are infinite, as for an empty document.
        """
        lowest = zip(self.perplexities.argmin(axis=1).tolist(), self.perplexities.min(axis=1).tolist(), strict=True)
        return [None if perplexity == np.inf else self.names[index] for index, perplexity in lowest]


@takes_options(SourceSettings)
def compare(
    models: Mapping[Any, LanguageModel | FilePath] | Iterable[LanguageModel | FilePath],
    documents: Documents,
    *,
    device: str | None = None,
    precision: str | None = None,
    **options: Unpack[SourceOptions],
) -> Comparison:
    """Each model's perplexity on each document, in a form that compares whatever their vocabularies.

    The documents are strings, or the lines of a `pathlib.Path` or a `Corpus`.
    """
    settings = SourceSettings.pick(options)
    if isinstance(models, Mapping):
        names = list(models)
        listed = list(models.values())
    else:
        listed = listed_models(models)
        names = [index if isinstance(model, LanguageModel) else model for index, model in enumerate(listed)]
    with threads.limit(settings.threads):
        batches = scored_batches(comparable_models(listed, device, precision).perplexities, documents, settings)
        return Comparison(names, np.vstack([np.zeros((0, len(names))), *(values for _, values in batches)]))


def comparable_models(
    models: Iterable[LanguageModel | FilePath], device: str | None, precision: str | None
) -> JointScorer:
    """Models or their files, made ready to be compared."""
    opened = [loaded(model, device, precision) for model in models]
    if len(opened) < 2:
        raise ForewordError(f"a comparison needs two models or more, and got {len(opened)}")
    return JointScorer([model.backend for model in opened])
