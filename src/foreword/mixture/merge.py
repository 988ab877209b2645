"""A mixture of n-gram models as one static n-gram model."""

from collections.abc import Sequence

from foreword.errors import ForewordError
from foreword.mixture.backend import Mixture
from foreword.model.backend import LanguageModel
from foreword.ngram.backend import BackoffModel, NgramModel
from foreword.ngram.edit import merger


def check_mergeable(models: Sequence[LanguageModel]) -> None:
    for model in models:
        if isinstance(model, Mixture):
            check_mergeable(model.parts)
        elif not isinstance(model, BackoffModel):
            raise ForewordError(
                f"only n-gram models can be merged, and one is of the kind {model.kind}; "
                "write a .fw file, without --merge"
            )


def merged(mixture: Mixture) -> NgramModel:
    check_mergeable(mixture.parts)
    parts, weights = [], mixture.weights.tolist()
    for model, weight, widening in zip(mixture.parts, weights, mixture.widenings, strict=True):
        ngram = merged(model) if isinstance(model, Mixture) else model
        assert isinstance(ngram, BackoffModel)
        parts.append(
            merger.Part(ngram.listed("merged").source_trie(), weight, widening.own_ids, float(widening.log10_share))
        )
    foreign = all(isinstance(part, BackoffModel) and not part.records_tokenizer for part in mixture.parts)
    return NgramModel(
        mixture.lexicon, merger.merge(parts), {"weights": weights} | ({"source": "arpa"} if foreign else {})
    )
