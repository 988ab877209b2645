"""A weighted average of models of any kind, taken as text is scored."""

from collections.abc import Callable, Sequence
from functools import cached_property, partial
from typing import Any, Self

import numpy as np

from foreword.mixture.union import Widening, union_of
from foreword.mixture.weights import checked_weights, fit_weights
from foreword.model.backend import LanguageModel, Memory
from foreword.model.evaluation import Reader
from foreword.model.settings import EvalSettings
from foreword.model.vectors import WordVectors
from foreword.runtime.arrays import Doubles, Floats, Ids, exp10
from foreword.store import Bundle
from foreword.text.corpus import Corpus
from foreword.text.wordtable import BOS


class Mixture(LanguageModel):
    kind = "mixture"

    def __init__(self, parts: Sequence[LanguageModel], weights: Sequence[float]) -> None:
        super().__init__(union_of([part.lexicon for part in parts]))
        self.parts, self.weights = tuple(parts), checked_weights(weights, len(parts))
        self.context = "+".join(sorted(self.contexts())) or "sentence"

    @classmethod
    def fit(cls, parts: Sequence[LanguageModel], valid: Corpus, settings: EvalSettings) -> Self:
        """The mixture under which `valid` is likeliest."""
        even = cls(parts, [1.0] * len(parts))
        readers = [part.reader(settings) for part in parts]
        blocks = even.lexicon.encode(valid, settings.keep_blank_lines)
        probs = np.hstack([even._part_probs(readers, block.ids)[:, block.ids != BOS] for block in blocks])
        return cls(parts, fit_weights(probs)[0].tolist())

    @classmethod
    def unpack(cls, bundle: Bundle, unpack_part: Callable[[Bundle], LanguageModel]) -> Self:
        weights = bundle.metadata["weights"]
        return cls([unpack_part(bundle.part(f"part{index}")) for index in range(len(weights))], weights)

    def parameters(self) -> Bundle:
        bundle = Bundle({"weights": self.weights.tolist()})
        for index, part in enumerate(self.parts):
            bundle |= part.pack().under(f"part{index}")
        return bundle

    def compacted(self) -> "Mixture":
        return Mixture([part.compacted() for part in self.parts], self.weights.tolist())

    def word_vectors(self) -> WordVectors | None:
        return next(filter(None, (part.word_vectors() for part in self.parts)), None)

    @cached_property
    def widenings(self) -> list[Widening]:
        return [Widening(part.vocabulary, self.vocabulary) for part in self.parts]

    def _part_probs(self, readers: Sequence[Reader], ids: Ids) -> Doubles:
        probs = np.empty((len(readers), len(ids)))
        for row, read, widening in zip(probs, readers, self.widenings, strict=True):
            own_ids = widening.own_ids[ids]
            row[:] = exp10(widening.log10_probs(own_ids, read(own_ids)))
        return probs

    def _read(self, readers: Sequence[Reader], ids: Ids) -> Floats:
        with np.errstate(divide="ignore"):
            scores: Floats = np.log10(self.weights @ self._part_probs(readers, ids)).astype(np.float32)
        scores[ids == BOS] = 0
        return scores

    def score_ids(self, ids: Ids) -> Floats:
        return self._read([part.score_ids for part in self.parts], ids)

    def reader(self, settings: EvalSettings) -> Reader:
        return partial(self._read, [part.reader(settings) for part in self.parts])

    def adaptations(self, settings: EvalSettings) -> set[str]:
        return set().union(*(part.adaptations(settings) for part in self.parts))

    def contexts(self) -> set[str]:
        return set().union(*(part.contexts() for part in self.parts))

    def first_state(self) -> tuple[Memory, ...]:
        return tuple(part.first_state() for part in self.parts)

    def null_state(self) -> tuple[Memory, ...]:
        return tuple(part.null_state() for part in self.parts)

    def next_state(self, state: tuple[Memory, ...], token: int) -> tuple[Memory, ...]:
        trios = zip(self.parts, self.widenings, state, strict=True)
        return tuple(part.next_state(own, int(widening.own_ids[token])) for part, widening, own in trios)

    def next_probs(self, state: tuple[Memory, ...]) -> Doubles:
        trios = zip(self.parts, self.widenings, state, strict=True)
        probs: Doubles = self.weights @ np.array(
            [widening.probs(part.next_probs(own)) for part, widening, own in trios]
        )
        return probs

    def details(self) -> dict[str, Any]:
        return {"weights": self.weights.tolist(), "parts": [part.info() for part in self.parts]}
