"""The steppers of gated mixtures. They give the gate the features of `experts`, a token at a time."""

import math
from abc import abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import lru_cache
from typing import ClassVar

import numpy as np

from foreword.mixture.gated import experts
from foreword.mixture.gated.gate import Gate
from foreword.mixture.gated.ngram_cache import Followers, NgramCache, NgramMemory
from foreword.model.backend import Backend
from foreword.model.stepper import SingleStepper, State
from foreword.neural.inference.cache_stepper import CachedNetwork, CacheState
from foreword.neural.inference.stepper import chunks_of
from foreword.runtime import threads
from foreword.runtime.arrays import Doubles, Floats, Ints, exp10
from foreword.text.wordtable import BOS, EOS

_WEIGHTS_KEPT = 256


@dataclass(frozen=True, order=True, slots=True)
class GatedState:
    """The network's state stands for all the tokens so far, so it alone is compared."""

    neural: CacheState
    ngram_states: tuple[State, ...] = field(compare=False, repr=False)
    last_tokens: tuple[int, ...] = field(compare=False, repr=False)  # of the sentence, as many as an n-gram has
    posteriors: Doubles = field(compare=False, repr=False)
    recent: NgramMemory = field(compare=False, repr=False)  # the n-gram cache's, which only running text fills


class _GatedStepper(SingleStepper):
    """The gate's mixture of the parts and the continuous cache."""

    _min_batch: ClassVar[int]  # fewer tokens are read faster one by one

    def __init__(self, ngram_models: Sequence[Backend], neural: CachedNetwork, gate: Gate) -> None:
        self._first_model = ngram_models[0]
        self._order = ngram_models[0].max_order or 0
        self._ngrams = [model.stepper for model in ngram_models]
        self._neural = neural
        self._gate = gate
        self._weights = lru_cache(_WEIGHTS_KEPT)(self._gate_weights)  # a search scores many tokens in one state
        starts = tuple(stepper.start for stepper in self._ngrams)
        posteriors = experts.first_posteriors(len(gate.output_bias))
        self.start = GatedState(neural.start, starts, (), posteriors, NgramMemory())

    def advance(self, state: State, token: int) -> tuple[float, State]:
        if token == BOS:
            return -math.inf, self.start
        prob, after = self._step(state or self.start, token)
        return math.log10(prob) if prob > 0 else -math.inf, after

    def starts_sentence(self, state: State) -> bool:
        return not (state or self.start).last_tokens

    def state_after_start(self, tokens: Sequence[int]) -> State:
        return self.state_after_text(self.start, tokens)

    def state_after_text(self, state: State, tokens: Sequence[int]) -> State:
        if len(tokens) < self._min_batch:
            return super().state_after_text(state, tokens)
        state = state or self.start
        with threads.blas_limit(1):  # our threads share all the work
            for chunk in chunks_of(tokens):
                state = self._read(state, chunk)
        return state

    def prepare(self, states: Sequence[State]) -> None:
        self._neural.network.prepare([(state or self.start).neural.network for state in states])

    def distribution(self, state: State) -> Doubles:
        state = state or self.start
        ngram_weights, neural_weights = np.split(self._weights(state), [len(self._ngrams)])
        probs = self._neural.distribution(state.neural, neural_weights)
        for stepper, own, weight in zip(self._ngrams, state.ngram_states, ngram_weights, strict=True):
            probs += weight * stepper.distribution(own)
        return probs

    def _step(self, state: GatedState, token: int) -> tuple[float, GatedState]:
        """The token's probability, and the state after it."""
        log10_prob, cache_probs, neural = self._neural.advance(state.neural, token)
        neural_probs = experts.neural_probs(np.array([log10_prob], np.float32), cache_probs[None])
        (probs,), _, after = self._after(state, [token], neural_probs, neural)
        return float(self._weights(state) @ probs), after

    @abstractmethod
    def _read(self, state: GatedState, tokens: Ints) -> GatedState:
        """The state after a batch of tokens in a row."""

    def _gate_weights(self, state: GatedState) -> Doubles:
        query = self._neural.query(state.neural)
        features = experts.feature_rows(
            self._matches(state, []),
            experts.attention_features(query.peaks, query.spreads)[None],
            state.posteriors[None],
            self._neural.network.hidden(state.neural.network)[None],
        )
        return self._gate.weights(features).ravel()

    def _matches(self, state: GatedState, tokens: Sequence[int]) -> Floats:
        """The n-gram model's features in the state, and then after each of the tokens."""
        ids = np.array([BOS, *state.last_tokens, *tokens], np.uint32)
        ids = np.insert(ids, np.flatnonzero(ids == EOS) + 1, BOS)
        return experts.match_features(self._first_model, ids)[ids != EOS][len(state.last_tokens) :]

    def _after(
        self, state: GatedState, tokens: list[int], neural_probs: Doubles, neural: CacheState
    ) -> tuple[Doubles, Floats, GatedState]:
        """The [token, expert] probabilities, the average posteriors before each token, and the state after them all.

        That state still has the n-gram cache as it was before them.
        """
        ngram_scores = np.empty((len(tokens), len(self._ngrams)), np.float32)
        ngram_states = list(state.ngram_states)
        last_tokens = state.last_tokens
        for at, token in enumerate(tokens):
            for part, stepper in enumerate(self._ngrams):
                ngram_scores[at, part], after = stepper.advance(ngram_states[part], token)
                ngram_states[part] = stepper.start if token == EOS else after
            last_tokens = () if token == EOS else (*last_tokens, token)[-self._order :]
        probs = np.hstack([exp10(ngram_scores), neural_probs])
        before, posteriors = experts.average_posteriors(state.posteriors, probs, np.zeros(len(probs), bool))
        return probs, before, GatedState(neural, tuple(ngram_states), last_tokens, posteriors, state.recent)


class SentenceGatedStepper(_GatedStepper):
    """It keeps nothing from one sentence to the next."""

    _min_batch = 3

    def state_after_text(self, state: State, tokens: Sequence[int]) -> State:
        ends = np.flatnonzero(np.equal(tokens, EOS))
        if len(ends):
            return super().state_after_text(self.start, tokens[ends[-1] + 1 :])
        return super().state_after_text(state, tokens)

    def _read(self, state: GatedState, tokens: Ints) -> GatedState:
        _, log10_probs, attention, neural = self._neural.read(state.neural, tokens)
        _, _, after = self._after(state, tokens.tolist(), experts.neural_probs(log10_probs, attention.probs), neural)
        return after


class DocumentGatedStepper(_GatedStepper):
    """For running text. It interpolates the gate's mixture with the n-gram cache."""

    _min_batch = 8  # a batch copies one cache and sorts the other

    def __init__(
        self, ngram_models: Sequence[Backend], neural: CachedNetwork, gate: Gate, ngram_cache: NgramCache
    ) -> None:
        super().__init__(ngram_models, neural, gate)
        self._ngram_cache = ngram_cache
        self._followers = lru_cache(_WEIGHTS_KEPT)(self._find_followers)
        self.cache_size = neural.cache.size

    def next_sentence(self, state: State) -> State:
        return self.state_after(state, EOS)

    def distribution(self, state: State) -> Doubles:
        state = state or self.start
        return self._ngram_cache.distribution(state.recent, self._followers(state), super().distribution(state))

    def _step(self, state: GatedState, token: int) -> tuple[float, GatedState]:
        gated_prob, after = super()._step(state, token)
        prob, recent = self._ngram_cache.advance(state.recent, self._followers(state), token, gated_prob)
        return prob, replace(after, recent=recent)

    def _find_followers(self, state: GatedState) -> Followers:
        return self._ngram_cache.followers(state.recent)

    def _read(self, state: GatedState, tokens: Ints) -> GatedState:
        """The n-gram cache fits its weights to the gate's probabilities, so those are needed too."""
        hidden_states, log10_probs, attention, neural = self._neural.read(state.neural, tokens)
        neural_probs = experts.neural_probs(log10_probs, attention.probs)
        probs, posteriors, after = self._after(state, tokens.tolist(), neural_probs, neural)
        features = experts.feature_rows(
            self._matches(state, tokens[:-1].tolist()),
            experts.attention_features(attention.peaks, attention.spreads),
            posteriors,
            hidden_states,
        )
        _, recent = self._ngram_cache.read(state.recent, tokens, self._gate.probs(experts.GateInputs(probs, features)))
        return replace(after, recent=recent)
