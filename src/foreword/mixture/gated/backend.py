"""`GatedMixture`: a mixture that uses a gate on running text, and fixed weights on a sentence alone."""

from collections.abc import Sequence
from typing import Any, Self

import numpy as np

from foreword.mixture.backend import Mixture
from foreword.mixture.gated.experts import GateFeatures, NeuralExperts, NgramOutputs, feature_count
from foreword.mixture.gated.gate import Gate
from foreword.mixture.gated.ngram_cache import NgramCache, NgramMemory
from foreword.mixture.gated.stepper import GatedStepper
from foreword.model.backend import Backend
from foreword.model.cache import Cache
from foreword.model.settings import EvalSettings
from foreword.model.stepper import Stepper
from foreword.model.stream_scorer import StreamScorer, cache_for
from foreword.neural.backend import NeuralModel
from foreword.neural.inference.continuous_cache import Head
from foreword.runtime.arrays import Doubles, Floats, Ids
from foreword.store import Bundle
from foreword.text.wordtable import BOS

_TOKENS_PER_BATCH = 1 << 15  # each has a row of features as wide as the network


class GatedMixture(Mixture):
    _ngram_cache = NgramCache(0)  # an empty one changes no score; stored models and pickles may have none

    def __init__(
        self,
        parts: Sequence[Backend],
        weights: Sequence[float],
        gate: Gate,
        heads: Sequence[Head],
        cache_size: int,
        ngram_cache_size: int,
    ) -> None:
        """The parts share a vocabulary; the first has n-grams, and the last is a network."""
        super().__init__(parts, weights)
        self._network = _network_of(parts)
        self._gate = gate
        self._heads = heads
        self._cache = Cache(size=cache_size)
        self._ngram_cache = NgramCache(ngram_cache_size)

    @classmethod
    def unpack(cls, parts: Sequence[Backend], bundle: Bundle) -> Self:
        if parts[0].default_contexts() or not parts[0].max_order:
            raise ValueError("its first part has no n-grams")
        stored = bundle.part("gate")
        heads = [Head(*map(float, head)) for head in stored.metadata["heads"]]
        features = feature_count(len(parts), len(heads), _network_of(parts).architecture.width)
        gate = Gate.unpack(stored, features, len(parts) + len(heads))
        sizes = stored.metadata["cache_size"], stored.metadata.get("ngram_cache_size", 0)
        return cls(parts, bundle.metadata["weights"], gate, heads, *sizes)

    def pack(self) -> Bundle:
        metadata = {"heads": [list(head) for head in self._heads], "cache_size": self._cache.size}
        if self._ngram_cache.size:
            metadata["ngram_cache_size"] = self._ngram_cache.size
        return super().pack() | (Bundle(metadata) | self._gate.pack()).under("gate")

    def info(self) -> dict[str, Any]:
        sizes = {"cache_size": self._cache.size, "ngram_cache_size": self._ngram_cache.size}
        return super().info() | {"gate": sizes | {"units": len(self._gate.hidden_bias)}}

    def compacted(self) -> "GatedMixture":
        parts = [part.compacted() for part in self.parts]
        sizes = self._cache.size, self._ngram_cache.size
        return GatedMixture(parts, self.weights.tolist(), self._gate, self._heads, *sizes)

    def make_document_stepper(self) -> Stepper:
        neural = self._network.with_cache(self._cache.size, self._heads)
        return GatedStepper(self.parts[:-1], neural, self._gate, self._ngram_cache)

    def stream_scorer(self, settings: EvalSettings) -> StreamScorer:
        """The gate needs the cache, so settings that turn the cache off give the plain mixture."""
        if (cache := cache_for(self._cache, settings)) is None:
            return super().stream_scorer(settings)
        neural_experts = NeuralExperts(self._network, self._heads, cache.size, settings)
        gate_features = GateFeatures()
        memory = NgramMemory()

        def probs_of(ids: Ids) -> Doubles:
            nonlocal memory
            inputs = gate_features.inputs(NgramOutputs.of(self.parts[:-1], ids), neural_experts.read(ids))
            probs, memory = self._ngram_cache.read(memory, ids[ids != BOS].astype(np.int64), self._gate.probs(inputs))
            return probs

        def score(ids: Ids) -> Floats:
            starts = np.flatnonzero(ids == BOS)
            cuts = starts[np.flatnonzero(np.diff(starts // _TOKENS_PER_BATCH)) + 1]
            probs = np.ones(len(ids))
            probs[ids != BOS] = np.concatenate([probs_of(part) for part in np.split(ids, cuts)])
            with np.errstate(divide="ignore"):
                return np.log10(probs).astype(np.float32)

        scorer = StreamScorer(score).adapting(f"cache-{cache.size}").adapting("gate")
        return scorer.adapting("dynamic") if settings.dynamic else scorer


def _network_of(parts: Sequence[Backend]) -> NeuralModel:
    network = parts[-1]
    if not isinstance(network, NeuralModel) or any(part.vocabulary != network.vocabulary for part in parts):
        raise ValueError("its gate does not match its parts")
    return network
