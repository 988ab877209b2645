"""Mix models."""

import os
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np

from foreword.api.load import model_of
from foreword.errors import ForewordError, warn
from foreword.mixture.backend import Mixture
from foreword.mixture.merge import check_mergeable, merged
from foreword.model.backend import LanguageModel
from foreword.model.settings import EvalSettings
from foreword.ngram.backend import BackoffModel
from foreword.runtime import threads
from foreword.runtime.files import FilePath
from foreword.runtime.options import refuse_unknown
from foreword.text.corpus import Corpus, Source
from foreword.text.settings import ReadSettings
from foreword.text.tokenizers import Tokenizer

_NEGLIGIBLE_WEIGHT = 1e-3


def mix(
    models: Iterable[LanguageModel | FilePath],
    *,
    valid: "Source | None" = None,
    weights: Sequence[float] | None = None,
    merge: bool = False,
    device: str | None = None,
    **options: Any,
) -> LanguageModel:
    """The weighted average of models or model files: with `weights`, or those that suit `valid` best.

    With `merge`, n-gram models, or one mixture of them, become one n-gram model, which ARPA can hold.
    """
    refuse_unknown(options, ReadSettings.names())
    settings = EvalSettings.pick(options)
    listed = [models] if isinstance(models, str | os.PathLike | LanguageModel) else list(models)
    if len(listed) > 1 and (valid is None) == (weights is None):
        raise ForewordError("give either --valid, a text to fit the weights on, or --weights")
    corpus = None if valid is None else Corpus.of(valid, settings.encoding)
    with threads.limit(settings.threads):
        parts = _with_one_tokenizer([model_of(model, device=device) for model in listed])
        if merge:
            check_mergeable(parts)
        if merge and len(parts) == 1 and isinstance(parts[0], Mixture) and valid is None and weights is None:
            return merged(parts[0])
        if len(parts) < 2:
            raise ForewordError(f"a mixture needs two models or more, and got {len(parts)}")
        if len({part.vocabulary.digest for part in parts}) > 1:
            warn(
                "the models have different vocabularies, so each spreads its probability of <unk> over the words "
                "that it lacks; to compare the result's perplexity with theirs, train them with one --vocab"
            )
        if corpus:
            mixture = Mixture.fit(parts, corpus, settings)
            if mixture.weights.min() < _NEGLIGIBLE_WEIGHT:
                warn(f"a model got next to no weight; check that no other was trained on {corpus.name}")
        else:
            mixture = Mixture(parts, [] if weights is None else np.atleast_1d(weights).tolist())
        return merged(mixture) if merge else mixture


def _with_one_tokenizer(models: list[LanguageModel]) -> list[LanguageModel]:
    """Other tools' files record no tokenizer, so a model that came from one takes that of the others."""
    shared = next((model.lexicon.tokenizer for model in models if model.lexicon.tokenizer != Tokenizer()), None)

    def adopting(model: LanguageModel) -> LanguageModel:
        if not (shared and isinstance(model, BackoffModel) and not model.records_tokenizer):
            return model
        warn(f"a model's file records no tokenizer, so it is taken to have been trained with {shared.signature} too")
        return model.with_tokenizer(shared)

    return [adopting(model) for model in models]
