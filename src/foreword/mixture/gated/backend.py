"""Gated mixtures: one whose gate and cache read running text, and one whose gate and cache read a sentence alone."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any, ClassVar, Self

import numpy as np

from foreword.mixture.backend import Mixture
from foreword.mixture.gated.experts import GateFeatures, NeuralExperts, NgramOutputs, feature_count
from foreword.mixture.gated.gate import Gate
from foreword.mixture.gated.ngram_cache import NgramCache, NgramMemory
from foreword.mixture.gated.stepper import DocumentGatedStepper, SentenceGatedStepper
from foreword.model.backend import Backend
from foreword.model.cache import Cache
from foreword.model.settings import EvalSettings
from foreword.model.stepper import Stepper
from foreword.model.stream_scorer import StreamScorer, cache_for
from foreword.neural.backend import NeuralModel
from foreword.neural.inference.continuous_cache import CacheLayout, Head
from foreword.runtime.arrays import Doubles, Floats, Ids
from foreword.store import Bundle
from foreword.text.wordtable import BOS

_TOKENS_PER_BATCH = 1 << 15  # each has a row of features as wide as the network


class _Gated(Mixture):
    """A mixture with a gate and a continuous cache. Its fixed `weights` apply wherever the gate does not."""

    stored_as: ClassVar[str]  # the name of the gate's part in a file
    per_sentence: ClassVar[bool]
    _ngram_cache = NgramCache(0)  # an empty one changes no score; stored models and pickles may have none

    def __init__(
        self,
        parts: Sequence[Backend],
        weights: Sequence[float],
        gate: Gate,
        heads: Sequence[Head],
        cache_size: int,
        ngram_cache_size: int = 0,
    ) -> None:
        """The parts share a vocabulary; the first has n-grams, and the last is a network."""
        super().__init__(parts, weights)
        self._network = _network_of(parts)
        self._gate = gate
        self._heads = heads
        self._cache = Cache(size=cache_size)
        self._ngram_cache = NgramCache(ngram_cache_size, skips_unk=not self._network.unk_is_trained)

    @classmethod
    def unpack(cls, parts: Sequence[Backend], bundle: Bundle) -> Self:
        if parts[0].default_contexts() or not parts[0].max_order:
            raise ValueError("its first part has no n-grams")
        stored = bundle.part(cls.stored_as)
        heads = [Head(*map(float, head)) for head in stored.metadata["heads"]]
        features = feature_count(len(parts), len(heads), _network_of(parts).architecture.width)
        gate = Gate.unpack(stored, features, len(parts) + len(heads))
        sizes = stored.metadata["cache_size"], stored.metadata.get("ngram_cache_size", 0)
        return cls(parts, bundle.metadata["weights"], gate, heads, *sizes)

    def pack(self) -> Bundle:
        metadata = {"heads": [list(head) for head in self._heads], "cache_size": self._cache.size}
        if self._ngram_cache.size:
            metadata["ngram_cache_size"] = self._ngram_cache.size
        return super().pack() | (Bundle(metadata) | self._gate.pack()).under(self.stored_as)

    def info(self) -> dict[str, Any]:
        sizes = {"cache_size": self._cache.size, "ngram_cache_size": self._ngram_cache.size}
        return super().info() | {self.stored_as: sizes | {"units": len(self._gate.hidden_bias)}}

    def compacted(self) -> Self:
        parts = [part.compacted() for part in self.parts]
        sizes = self._cache.size, self._ngram_cache.size
        return type(self)(parts, self.weights.tolist(), self._gate, self._heads, *sizes)

    def _layout(self, size: int) -> CacheLayout:
        return cache_layout(self._network, size, self._heads, self.per_sentence)

    def _gated_reader(self, size: int, settings: EvalSettings) -> Callable[[Ids], Doubles]:
        """A function from a text's batches of sentences, in order, to each predicted token's probability."""
        neural_experts = NeuralExperts(self._network, self._layout(size), settings)
        features = GateFeatures()

        def read(ids: Ids) -> Doubles:
            return self._gate.probs(features.inputs(NgramOutputs.of(self.parts[:-1], ids), neural_experts.read(ids)))

        return read


class GatedMixture(_Gated):
    """It uses the gate on running text, and fixed weights on a sentence alone."""

    stored_as = "gate"
    per_sentence = False

    def make_document_stepper(self) -> Stepper:
        neural = self._network.with_cache(self._layout(self._cache.size))
        return DocumentGatedStepper(self.parts[:-1], neural, self._gate, self._ngram_cache)

    def stream_scorer(self, settings: EvalSettings) -> StreamScorer:
        """The gate needs the cache, so settings that turn the cache off give the plain mixture."""
        if (cache := cache_for(self._cache, settings)) is None:
            return super().stream_scorer(settings)
        read_gated = self._gated_reader(cache.size, settings)
        memory = NgramMemory()

        def read(ids: Ids) -> Doubles:
            nonlocal memory
            probs, memory = self._ngram_cache.read(memory, ids[ids != BOS].astype(np.int64), read_gated(ids))
            return probs

        scorer = StreamScorer(partial(_score_in_batches, read)).adapting(f"cache-{cache.size}").adapting("gate")
        return scorer.adapting("dynamic") if settings.dynamic else scorer


class SentenceGatedMixture(_Gated):
    """It uses the gate on a sentence alone. A search takes many steps, so `fast` precision uses fixed weights."""

    stored_as = "sentence_gate"
    per_sentence = True

    def score_ids(self, ids: Ids) -> Floats:
        if self.precision == "fast":
            return super().score_ids(ids)
        return _score_in_batches(self._gated_reader(self._cache.size, EvalSettings()), ids)

    def make_stepper(self) -> Stepper:
        if self.precision == "fast":
            return super().make_stepper()
        neural = self._network.with_cache(self._layout(self._cache.size))
        return SentenceGatedStepper(self.parts[:-1], neural, self._gate)

    def stream_scorer(self, settings: EvalSettings) -> StreamScorer:
        """Settings that carry anything from one sentence to the next give the plain mixture."""
        plain = super().stream_scorer(settings)
        return plain if plain.adaptations or settings.context == "document" else StreamScorer(self.score_ids)

    def signature_parts(self) -> dict[str, str]:
        return {"precision": "fast"} if self.precision == "fast" else {}

    def info(self) -> dict[str, Any]:
        """It marks a model's states, and those of the two precisions differ."""
        return super().info() | self.signature_parts()

    def without_cache(self) -> Self:
        return self.with_precision("fast")

    def with_precision(self, precision: str | None) -> Self:
        return self if precision in (None, self.precision) else self._with_own_stepper(precision=precision)


def cache_layout(network: NeuralModel, size: int, heads: Sequence[Head], per_sentence: bool) -> CacheLayout:
    """The continuous cache of a gated mixture."""
    return CacheLayout(size, heads, per_sentence, skips_unk=not network.unk_is_trained)


def _score_in_batches(read: Callable[[Ids], Doubles], ids: Ids) -> Floats:
    starts = np.flatnonzero(ids == BOS)
    cuts = starts[np.flatnonzero(np.diff(starts // _TOKENS_PER_BATCH)) + 1]
    probs = np.ones(len(ids))
    probs[ids != BOS] = np.concatenate([read(batch) for batch in np.split(ids, cuts)])
    with np.errstate(divide="ignore"):
        return np.log10(probs).astype(np.float32)


def _network_of(parts: Sequence[Backend]) -> NeuralModel:
    network = parts[-1]
    if not isinstance(network, NeuralModel) or any(part.vocabulary != network.vocabulary for part in parts):
        raise ValueError("its gate does not match its parts")
    return network
