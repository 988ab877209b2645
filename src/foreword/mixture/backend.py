"""Dynamic linear interpolation: every part scores the text, and their probabilities are averaged."""

from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property, partial
from typing import Any, Self

import numpy as np

from foreword.mixture.stepper import MixtureStepper
from foreword.mixture.union import Widening, union_of
from foreword.mixture.weights import checked_weights, fit_weights
from foreword.model.backend import Backend
from foreword.model.settings import EvalSettings
from foreword.model.stepper import Stepper
from foreword.model.stream_scorer import BlockScorer, StreamScorer
from foreword.model.sums import Sums
from foreword.model.vectors import WordVectors
from foreword.runtime.arrays import Doubles, Floats, Ids, exp10
from foreword.store import Bundle
from foreword.text.corpus import Corpus
from foreword.text.wordtable import BOS


class Mixture(Backend):
    kind = "mixture"
    ngram_advice = "; make it one with `foreword mix MIXTURE --merge -o OUT`"

    def __init__(self, parts: Sequence[Backend], weights: Sequence[float]) -> None:
        lexicon = union_of([part.lexicon for part in parts])
        super().__init__(replace(lexicon, rules=replace(lexicon.rules, recorded=True)))
        self.parts = tuple(parts)
        self.device = next((part.device for part in parts if part.device), None)
        self.precision = next((part.precision for part in parts if part.precision), None)
        self.open_vocabulary = any(part.open_vocabulary for part in parts)
        self.corrects_spaces = any(part.corrects_spaces for part in parts)
        self.reads_paragraphs = any(part.reads_paragraphs for part in parts)
        self.weights = checked_weights(weights, len(parts))

    @classmethod
    def fit(cls, parts: Sequence[Backend], valid: Corpus, settings: EvalSettings) -> Self:
        """The mixture whose weights maximise the likelihood of `valid`."""
        uniform = cls(parts, [1.0] * len(parts))
        scorers = [part.stream_scorer(settings).score for part in parts]
        blocks = uniform.lexicon.encode(valid, settings.keep_blank_lines)
        probs = np.hstack([uniform._part_probs(scorers, block.ids)[:, block.ids != BOS] for block in blocks])
        return cls(parts, fit_weights(probs)[0].tolist())

    def pack(self) -> Bundle:
        bundle = super().pack() | Bundle({"weights": self.weights.tolist()})
        for index, part in enumerate(self.parts):
            bundle |= part.pack().under(f"part{index}")
        return bundle

    def info(self) -> dict[str, Any]:
        return super().info() | {"weights": self.weights.tolist(), "parts": [part.info() for part in self.parts]}

    def score_ids(self, ids: Ids) -> Floats:
        return self._score_with([part.score_ids for part in self.parts], ids)

    def make_stepper(self) -> Stepper:
        return MixtureStepper([part.stepper for part in self.parts], self.weights, self.widenings)

    def make_document_stepper(self) -> Stepper:
        return MixtureStepper([part.make_document_stepper() for part in self.parts], self.weights, self.widenings)

    def stream_scorer(self, settings: EvalSettings) -> StreamScorer:
        scorers = [part.stream_scorer(settings) for part in self.parts]
        adaptations = frozenset(name for scorer in scorers for name in scorer.adaptations)
        previewers = tuple(previewer for scorer in scorers for previewer in scorer.previewers)
        return StreamScorer(partial(self._score_with, [scorer.score for scorer in scorers]), adaptations, previewers)

    @property
    def max_order(self) -> int | None:
        orders = [part.max_order for part in self.parts]
        return None if None in orders else max(filter(None, orders))

    @cached_property
    def unk_is_trained(self) -> bool:
        return any(part.unk_is_trained for part in self.parts)

    def default_contexts(self) -> set[str]:
        return {context for part in self.parts for context in part.default_contexts()}

    def signature_parts(self) -> dict[str, str]:
        return {name: value for part in self.parts for name, value in part.signature_parts().items()}

    def word_vectors(self) -> WordVectors | None:
        return next(filter(None, (part.word_vectors() for part in self.parts)), None)

    def hidden_states(self, ids: Ids) -> Floats | None:
        """Those of the first part that has a network."""
        pairs = zip(self.parts, self.widenings, strict=True)
        of_parts = (part.hidden_states(widening.own_ids[ids]) for part, widening in pairs)
        return next((vectors for vectors in of_parts if vectors is not None), None)

    def compacted(self) -> "Mixture":
        return Mixture([part.compacted() for part in self.parts], self.weights.tolist())

    def with_precision(self, precision: str | None) -> Self:
        parts = tuple(part.with_precision(precision) for part in self.parts)
        return self if parts == self.parts else self._with_own_stepper(parts=parts, precision=precision)

    def without_cache(self) -> Self:
        parts = tuple(part.without_cache() for part in self.parts)
        return self if parts == self.parts else self._with_own_stepper(parts=parts)

    def check_sums(self, tolerance: float | None) -> list[Sums]:
        return [sums for part in self.parts for sums in part.check_sums(tolerance)]

    @cached_property
    def widenings(self) -> list[Widening]:
        return [Widening(part.vocabulary, self.vocabulary) for part in self.parts]

    def _part_probs(self, scorers: Sequence[BlockScorer], ids: Ids) -> Doubles:
        """[part, token] probabilities, from a scorer for each part."""
        probs = np.empty((len(scorers), len(ids)))
        for row, score, widening in zip(probs, scorers, self.widenings, strict=True):
            own_ids = widening.own_ids[ids]
            row[:] = exp10(widening.log10_probs(own_ids, score(own_ids)))
        return probs

    def _score_with(self, scorers: Sequence[BlockScorer], ids: Ids) -> Floats:
        with np.errstate(divide="ignore"):
            scores: Floats = np.log10(self.weights @ self._part_probs(scorers, ids)).astype(np.float32)
        scores[ids == BOS] = 0
        return scores
