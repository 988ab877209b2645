"""Step through running text with a network and its continuous cache."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import lru_cache

import numpy as np

from foreword.model.cache import Cache
from foreword.model.stepper import SingleStepper, State
from foreword.neural.inference.continuous_cache import Attention, ContinuousCache, Memory, Query
from foreword.neural.inference.stepper import NeuralDocumentStepper, NeuralState
from foreword.runtime.arrays import Doubles, Floats, Ints
from foreword.text.wordtable import BOS, EOS

_QUERIES_KEPT = 256


@dataclass(frozen=True, order=True, slots=True)
class CacheState:
    """The network's state stands for all the tokens so far, so it alone is compared."""

    network: NeuralState
    memory: Memory = field(compare=False, repr=False)


class CachedNetwork:
    """The scores of a network and of the heads of its cache, kept apart for a stepper to weigh."""

    def __init__(self, network: NeuralDocumentStepper, cache: ContinuousCache) -> None:
        self.network = network
        self.cache = cache
        self.start = CacheState(network.start, ())
        self.query = lru_cache(_QUERIES_KEPT)(self._query)  # a search scores many tokens in one state

    def _query(self, state: CacheState) -> Query:
        return self.cache.query(state.memory, self.network.hidden(state.network))

    def advance(self, state: CacheState, token: int) -> tuple[float, Floats, CacheState]:
        """The network's log10 P of the token, each head's probability of it, and the state after it."""
        log10_prob, after = self.network.advance(state.network, token)
        vectors = self.network.hidden(state.network)[None]
        memory = self.cache.remember(state.memory, vectors, np.array([token]), np.array([log10_prob], np.float32))
        return log10_prob, self.query(state).probs(token), CacheState(after, memory)

    def read(self, state: CacheState, tokens: Ints) -> tuple[Floats, Floats, Attention, CacheState]:
        """`advance` for a batch of tokens in a row. It also returns, first, the hidden states that predict them."""
        vectors, after = self.network.read(state.network, tokens)
        log10_probs = self.network.log10_probs(vectors, tokens)
        attention, memory = self.cache.read(state.memory, vectors, tokens, log10_probs)
        return vectors, log10_probs, attention, CacheState(after, memory)

    def distribution(self, state: CacheState, weights: Doubles) -> Doubles:
        """The distributions of the network and then of each head, summed with these weights."""
        return self.query(state).mixed_with(self.network.distribution(state.network), weights)


class CacheStepper(SingleStepper):
    """The document stepper of a network whose cache has one head and a fixed weight."""

    def __init__(self, experts: CachedNetwork, settings: Cache) -> None:
        self._experts = experts
        self._settings = settings
        self.start = experts.start
        self.cache_size = settings.size

    def advance(self, state: State, token: int) -> tuple[float, State]:
        if token == BOS:
            return -math.inf, self.start
        log10_prob, (cache_prob,), after = self._experts.advance(state or self.start, token)
        return self._settings.blend_one(log10_prob, cache_prob), after

    def next_sentence(self, state: State) -> State:
        return self.state_after(state, EOS)

    def starts_sentence(self, state: State) -> bool:
        return self._experts.network.starts_sentence((state or self.start).network)

    def prepare(self, states: Sequence[State]) -> None:
        self._experts.network.prepare([(state or self.start).network for state in states])

    def distribution(self, state: State) -> Doubles:
        weight = self._settings.weight
        return self._experts.distribution(state or self.start, np.array([1 - weight, weight]))
