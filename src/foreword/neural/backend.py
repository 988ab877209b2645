"""A network behind the `LanguageModel` contract."""

from collections.abc import Callable
from dataclasses import asdict
from functools import partial
from typing import Any, NamedTuple, Self

import numpy as np
import torch
from torch import Tensor

from foreword.model import stored_lexicon
from foreword.model.backend import LanguageModel
from foreword.model.evaluation import Reader
from foreword.model.settings import EvalSettings
from foreword.model.vectors import WordVectors
from foreword.neural.devices import SCORING_ADVICE, choose_device, running
from foreword.neural.embeddings import word_vectors
from foreword.neural.network import Network
from foreword.neural.run import readers
from foreword.neural.run.continuous_cache import ContinuousCache
from foreword.neural.softmax import ClassSoftmax
from foreword.neural.train.batches import Stream
from foreword.runtime.arrays import Doubles, Floats, Ids, Ints
from foreword.store import Bundle
from foreword.text.lexicon import Lexicon
from foreword.text.wordtable import BOS, EOS


class NeuralState(NamedTuple):
    """Arrays rather than tensors, so that it pickles plainly and belongs to no device."""

    vector: Floats
    memory: tuple[Floats, ...]


class NeuralModel(LanguageModel):
    def __init__(self, lexicon: Lexicon, network: Network, counts: Ints, training: dict[str, Any]) -> None:
        """`counts` are the training text's. `training` holds the run's plan and its learning curve."""
        super().__init__(lexicon)
        self.network, self.counts, self.training = network.eval(), counts, training
        self.kind, self.context = network.architecture.cell, training["plan"]["context"]

    @classmethod
    def unpack(cls, bundle: Bundle, device: str | None = None) -> Self:
        lexicon = stored_lexicon.unpack_lexicon(bundle)
        with running(SCORING_ADVICE):
            network = Network.unpack(bundle.part("network"), len(lexicon.vocabulary)).to(choose_device(device))
        model = cls(lexicon, network, bundle.arrays["counts"], bundle.metadata["training"])
        model.cache = stored_lexicon.unpack_cache(bundle)
        return model

    def parameters(self) -> Bundle:
        return Bundle({"training": self.training}, {"counts": self.counts}) | self.network.pack().under("network")

    def __reduce__(self) -> tuple[Any, ...]:
        return NeuralModel.unpack, (self.pack(), str(self.network.device))

    def word_vectors(self) -> WordVectors:
        return word_vectors(self.lexicon, self.network.table.cpu().numpy())

    def score_ids(self, ids: Ids) -> Floats:
        return readers.score(readers.SentenceReader(self.network), ids)

    def pieces(self, settings: EvalSettings) -> Callable[[Stream], readers.Pieces]:
        context = settings.context or self.context
        if settings.dynamic:
            return readers.DynamicReader(self.network, self.counts, context)
        return (readers.StreamReader if context == "document" else readers.SentenceReader)(self.network)

    def reader(self, settings: EvalSettings) -> Reader:
        read, cache = partial(readers.score, self.pieces(settings)), self.cache_for(settings)
        if cache is None or not self.network.cell.recurrent:
            return self.with_unigram_cache(read, settings)
        recent = ContinuousCache(cache.size, [cache.sharpness])

        def blend(vectors: Tensor, targets: Ints, log10_probs: Floats) -> Floats:
            return cache.blend(log10_probs, recent.read(vectors, targets)[:, 0])

        return partial(read, adjust=blend)

    def adaptations(self, settings: EvalSettings) -> set[str]:
        return super().adaptations(settings) | ({"dynamic"} if settings.dynamic else set())

    def first_state(self) -> NeuralState:
        return self.next_state(NeuralState(np.zeros(0, np.float32), ()), EOS)

    @torch.no_grad()
    @running(SCORING_ADVICE)
    def next_state(self, state: NeuralState, token: int) -> NeuralState:
        memory = tuple(torch.tensor(part, device=self.network.device) for part in state.memory)
        vectors, memory = self.network.advance(np.array([[token]], np.int64), memory)
        return NeuralState(vectors[0, 0].cpu().numpy(), tuple(part.cpu().numpy() for part in memory))

    @torch.no_grad()
    @running(SCORING_ADVICE)
    def next_probs(self, state: NeuralState) -> Doubles:
        network = self.network
        vector = torch.tensor(state.vector, device=network.device)
        probs: Doubles = network.softmax.distribution(vector, network.table, network.bias).cpu().numpy()
        probs[BOS] = 0
        return probs

    def details(self) -> dict[str, Any]:
        network, plan = self.network, self.training["plan"]
        unused = ("cell", "window", "direct") if network.cell.recurrent else ("cell",)
        return {
            **{name: value for name, value in asdict(network.architecture).items() if name not in unused},
            "softmax": "class" if isinstance(network.softmax, ClassSoftmax) else "full",
            "parameters": sum(weights.numel() for weights in network.state_dict().values()),
            **{name: value for name, value in plan.items() if name != "expected_tokens"},
            "learning_curve": self.training["curve"],
        }
