"""A network behind the `Backend` protocol."""

from collections.abc import Callable
from dataclasses import asdict
from functools import cached_property, partial
from typing import Any, Self

import numpy as np

from foreword.model.backend import Backend
from foreword.model.cache import Cache
from foreword.model.settings import EvalSettings
from foreword.model.stepper import Stepper
from foreword.model.storage.stored_lexicon import unpack_cache, unpack_lexicon
from foreword.model.stream_scorer import StreamScorer, cache_for
from foreword.model.training.info import training_info
from foreword.model.vectors import WordVectors
from foreword.neural.cells import CELLS, unused_options
from foreword.neural.cpu.engine import is_compact, quantize
from foreword.neural.cpu.matrices import SCALES
from foreword.neural.device_names import if_present
from foreword.neural.embeddings import word_vectors
from foreword.neural.inference import scorers
from foreword.neural.inference.cache_stepper import CachedNetwork, CacheStepper
from foreword.neural.inference.continuous_cache import CacheLayout, ContinuousCache, Head, Memory
from foreword.neural.inference.placement import Placement
from foreword.neural.inference.stepper import NeuralDocumentStepper, NeuralStepper
from foreword.neural.train.batches import TokenStream
from foreword.runtime.arrays import Floats, Ids, Ints
from foreword.store import Bundle
from foreword.text.lexicon import Lexicon
from foreword.text.wordtable import BOS, EOS, UNK


class NeuralModel(Backend):
    def __init__(
        self, lexicon: Lexicon, weights: Bundle, counts: Ints, training: dict[str, Any], device: str | None
    ) -> None:
        """`counts` are the training text's unigram counts. `training` has the hyperparameters and learning curve."""
        super().__init__(lexicon)
        self.weights = weights
        self.placement = Placement(weights, len(lexicon.vocabulary), device)
        self.architecture = self.placement.cpu.architecture
        self.kind = self.architecture.cell
        self.device = device
        self.counts = counts
        self.training = training
        self._trained_context: str = training["plan"]["context"]

    @classmethod
    def unpack(cls, bundle: Bundle, device: str | None = None) -> Self:
        training = bundle.metadata["training"]
        model = cls(unpack_lexicon(bundle), bundle.part("network"), bundle.arrays["counts"], training, device)
        model.cache = unpack_cache(bundle)
        return model

    def pack(self) -> Bundle:
        training = Bundle({"training": self.training}, {"counts": self.counts})
        return super().pack() | training | self.weights.under("network")

    def compacted(self) -> "NeuralModel":
        model = NeuralModel(self.lexicon, quantize(self.weights), self.counts, self.training, self.device)
        model.cache = self.cache
        return model

    def __reduce__(self) -> tuple[Any, ...]:
        return NeuralModel.unpickle, (self.pack(), self.device)

    @classmethod
    def unpickle(cls, bundle: Bundle, device: str | None) -> Self:
        return cls.unpack(bundle, if_present(device))

    def info(self) -> dict[str, Any]:
        arrays = self.weights.arrays
        unused = {"cell", *unused_options(self.kind)}
        return super().info() | {
            **{name: value for name, value in asdict(self.architecture).items() if name not in unused},
            "softmax": "class" if "classes" in arrays else "full",
            "parameters": sum(array.size for name, array in arrays.items() if not name.endswith(("classes", SCALES))),
            **({"compact": True} if is_compact(self.weights) else {}),
            **training_info(self.training),
        }

    def score_ids(self, ids: Ids) -> Floats:
        return scorers.score(scorers.SentenceScorer(self.placement.engine_for), ids)

    def make_stepper(self) -> Stepper:
        return NeuralStepper(self.placement.cpu)

    def make_document_stepper(self) -> Stepper:
        if self.cache is None or CELLS[self.kind].fixed_window:
            return self._stepper_with_unigram_cache(NeuralDocumentStepper(self.placement.cpu))
        return CacheStepper(self.with_cache(self._one_head(self.cache)), self.cache)

    @property
    def max_order(self) -> int | None:
        return self.architecture.window + 1 if CELLS[self.kind].fixed_window else None

    @cached_property
    def unk_is_trained(self) -> bool:
        """After `--init`, the counts cover only the last text, so the network's P(`<unk>`) is checked too."""
        return bool(self.counts[UNK] or self.stepper.distribution(self.stepper.start)[UNK] > 1 / len(self.vocabulary))

    def default_contexts(self) -> set[str]:
        return {self._trained_context}

    def word_vectors(self) -> WordVectors:
        return word_vectors(self.lexicon, self.placement.cpu.table.matrix.rows(slice(None)))

    def hidden_states(self, ids: Ids) -> Floats:
        inputs = np.where(ids == BOS, EOS, ids).astype(np.int64)  # a sentence's first input is `</s>`
        return self.placement.cpu.hidden_states(inputs, np.flatnonzero(ids == BOS))

    def chunk_scorer(self, settings: EvalSettings) -> Callable[[TokenStream], scorers.Chunks]:
        """The scorer for these settings: sentence by sentence, across sentences, or with dynamic evaluation."""
        context = settings.context or self.context
        if settings.dynamic:
            network = self.placement.torch_network("--dynamic")
            from foreword.neural.inference.dynamic import DynamicScorer

            return DynamicScorer(network, self.counts, context, skips_unk=not self.unk_is_trained)
        return (scorers.DocumentScorer if context == "document" else scorers.SentenceScorer)(self.placement.engine_for)

    def continuous_cache(self, layout: CacheLayout) -> ContinuousCache:
        return ContinuousCache(layout, self.counts, self.placement.cpu.output.output_embeddings)

    def with_cache(self, layout: CacheLayout) -> CachedNetwork:
        """The network and a continuous cache, for a stepper."""
        return CachedNetwork(NeuralDocumentStepper(self.placement.cpu), self.continuous_cache(layout))

    def stream_scorer(self, settings: EvalSettings) -> StreamScorer:
        """A network with a fixed window uses the unigram cache, and any other the continuous cache."""
        score = partial(scorers.score, self.chunk_scorer(settings))
        cache = cache_for(self.cache, settings)
        if cache is None or CELLS[self.kind].fixed_window:
            scorer = self._with_unigram_cache(score, settings)
        else:
            continuous = self.continuous_cache(self._one_head(cache))
            memory: Memory = ()

            def blend(vectors: Floats, targets: Ints, log10_probs: Floats) -> Floats:
                nonlocal memory
                attention, memory = continuous.read(memory, vectors, targets, log10_probs)
                return cache.blend(log10_probs, attention.probs[:, 0])

            scorer = StreamScorer(partial(score, adjust=blend)).adapting(f"cache-{cache.size}")
        return scorer.adapting("dynamic") if settings.dynamic else scorer

    def _one_head(self, cache: Cache) -> CacheLayout:
        return CacheLayout(cache.size, [Head(cache.sharpness)], skips_unk=not self.unk_is_trained)
