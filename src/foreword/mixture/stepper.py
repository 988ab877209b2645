"""The stepper of mixtures. Its state is a tuple of its parts' states."""

from collections.abc import Sequence
from math import inf, log10

import numpy as np

from foreword.mixture.union import Widening
from foreword.model.stepper import NO_CONTEXT, NgramPart, State, Stepper
from foreword.runtime.arrays import LARGEST_LOG10, Doubles, exp10
from foreword.text.wordtable import BOS, UNK


class MixtureStepper(Stepper):
    def __init__(self, parts: Sequence[Stepper], weights: Doubles, widenings: Sequence[Widening]) -> None:
        self._parts = list(zip(parts, widenings, strict=True))
        self._weights = weights
        self.start = tuple(part.start for part in parts)
        self.cache_size = max(part.cache_size for part in parts)
        self._no_contexts = (NO_CONTEXT,) * len(parts)
        # For `advance`, in plain Python types: each part's place, its step, its id of each token, and its weights for
        # a word that it knows and for one that it does not.
        self._steps = [
            (place, part.advance, widening.own_ids.data, weight, weight * 10.0 ** float(widening.log10_share))
            for place, ((part, widening), weight) in enumerate(zip(self._parts, weights.tolist(), strict=True))
        ]

    def advance_many(self, states: Sequence[State], tokens: Sequence[int]) -> tuple[Doubles, list[State]]:
        ids = np.array(tokens, np.uint32)
        probs = np.empty((len(self._parts), len(ids)))
        states_of_parts = []
        for place, (part, widening) in enumerate(self._parts):
            own_ids = widening.own_ids[ids]
            own_states = [(state or self._no_contexts)[place] for state in states]
            log10_probs, own_states = part.advance_many(own_states, own_ids.tolist())
            probs[place] = exp10(widening.log10_probs(own_ids, log10_probs.astype(np.float32)))
            states_of_parts.append(own_states)
        probs[:, ids == BOS] = 0
        afters = zip(tokens, zip(*states_of_parts, strict=True), strict=True)
        with np.errstate(divide="ignore"):
            return np.log10(self._weights @ probs), [self.start if token == BOS else after for token, after in afters]

    def advance(self, state: State, token: int) -> tuple[float, State]:
        if token == BOS:
            return -inf, self.start
        after = list(state or self._no_contexts)
        prob = 0.0
        for place, advance, own_ids, weight, unknown_weight in self._steps:
            own_id = own_ids[token]
            log10_prob, after[place] = advance(after[place], own_id)
            if log10_prob < LARGEST_LOG10:
                prob += (unknown_weight if own_id == UNK else weight) * 10.0**log10_prob
        return log10(prob) if prob > 0 else -inf, tuple(after)

    def state_after(self, state: State, token: int) -> State:
        if token == BOS:
            return self.start
        pairs = zip(self._parts, state or self._no_contexts, strict=True)
        return tuple(part.state_after(own, int(widening.own_ids[token])) for (part, widening), own in pairs)

    def state_after_start(self, tokens: Sequence[int]) -> State:
        ids = np.array(tokens, np.uint32)
        return tuple(part.state_after_start(widening.own_ids[ids].tolist()) for part, widening in self._parts)

    def next_sentence(self, state: State) -> State:
        pairs = zip(self._parts, state or self._no_contexts, strict=True)
        return tuple(part.next_sentence(own) for (part, _), own in pairs)

    def starts_sentence(self, state: State) -> bool:
        pairs = zip(self._parts, state or self._no_contexts, strict=True)
        return all(part.starts_sentence(own) for (part, _), own in pairs)

    def state_after_text(self, state: State, tokens: Sequence[int]) -> State:
        ids = np.array(tokens, np.uint32)
        pairs = zip(self._parts, state or self._no_contexts, strict=True)
        return tuple(part.state_after_text(own, widening.own_ids[ids].tolist()) for (part, widening), own in pairs)

    def ngram_parts(self, size: int) -> list[NgramPart]:
        terms = []
        for (part, widening), weight in zip(self._parts, self._weights, strict=True):
            ids = widening.own_ids
            if not (own_terms := part.ngram_parts(int(ids.max()) + 1)):
                return []
            weights = weight * 10.0 ** np.where(ids == UNK, float(widening.log10_share), 0)
            terms += [NgramPart(term.stepper, term.own_ids[ids], term.weights[ids] * weights) for term in own_terms]
        return terms

    def prepare(self, states: Sequence[State]) -> None:
        for place, (part, _) in enumerate(self._parts):
            part.prepare([(state or self._no_contexts)[place] for state in states])

    def distribution(self, state: State) -> Doubles:
        pairs = zip(self._parts, state or self._no_contexts, strict=True)
        return self._weights @ np.array([widening.probs(part.distribution(own)) for (part, widening), own in pairs])
