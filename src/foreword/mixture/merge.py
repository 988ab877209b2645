"""Static interpolation: a mixture of n-gram models as one back-off model."""

from collections.abc import Sequence

from foreword.mixture.backend import Mixture
from foreword.model.backend import Backend
from foreword.ngram.backend import BackoffModel, NgramModel, require_backoff
from foreword.ngram.edit import merger
from foreword.runtime.files.mapping import release_pages


def _mergeable(model: Backend) -> BackoffModel:
    message = f"only n-gram models can be merged, and one is of the kind {model.kind}"
    return require_backoff(model, f"{message}; write a .fw file, without --merge")


def check_mergeable(models: Sequence[Backend]) -> None:
    """Raises unless each is an n-gram model, or a mixture of n-gram models."""
    for model in models:
        if isinstance(model, Mixture):
            check_mergeable(model.parts)
        else:
            _mergeable(model)


def merged(mixture: Mixture) -> NgramModel:
    """One back-off model that gives each listed n-gram the mixture's probability."""
    check_mergeable(mixture.parts)
    weights = mixture.weights.tolist()
    parts = []
    for model, weight, widening in zip(mixture.parts, weights, mixture.widenings, strict=True):
        ngram = merged(model) if isinstance(model, Mixture) else _mergeable(model)
        trie = ngram.as_trie("merged").source_trie()
        release_pages(trie.words)
        parts.append(merger.Part(trie, weight, widening.own_ids, float(widening.log10_share)))
    source = {} if any(part.lexicon.rules.recorded for part in mixture.parts) else {"source": "arpa"}
    return NgramModel(mixture.lexicon, merger.merge(parts), {"weights": weights} | source)
