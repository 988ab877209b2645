"""The stepper of neural models.

A search tries many tokens after one state, and goes on from few of them. So the network reads a state's last token
only when something is scored in that state, and the state keeps the sum that normalises all the tokens tried there.
"""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np
import xxhash

from foreword.model.stepper import State, Stepper
from foreword.neural.cpu.network import CpuNetwork
from foreword.runtime.arrays import Doubles, Floats
from foreword.text.wordtable import BOS, EOS


class Activations(NamedTuple):
    """The network after a token."""

    vector: Floats  # it predicts the next token
    memory: tuple[Floats, ...]


@dataclass(order=True, unsafe_hash=True, slots=True)
class NeuralState:
    """States compare by a 128-bit hash of their tokens, so that each takes the same room however long its context."""

    history_hash: bytes
    token: int = field(compare=False)  # the last
    memory_before: tuple[Floats, ...] = field(compare=False, repr=False)
    activations: Activations | None = field(default=None, compare=False, repr=False)  # filled in on first use
    log_totals: dict[int, float] | None = field(default=None, compare=False, repr=False)  # and so is this


class NeuralStepper(Stepper):
    def __init__(self, network: CpuNetwork) -> None:
        self._network = network
        self.start = NeuralState(b"start", EOS, ())
        self._activate([self.start])

    def advance_many(self, states: Sequence[State], tokens: Sequence[int]) -> tuple[Doubles, list[State]]:
        states = [state or self.start for state in states]
        self._activate(states)
        if new := list({id(state): state for state in states if state.log_totals is None}.values()):
            vectors = np.array([state.activations.vector for state in new])
            for state, log_totals in zip(new, self._network.output.normalise(vectors), strict=True):
                state.log_totals = log_totals
        steps = [self.advance(state, token) for state, token in zip(states, tokens, strict=True)]
        return np.array([log10_prob for log10_prob, _ in steps]), [after for _, after in steps]

    def advance(self, state: State, token: int) -> tuple[float, State]:
        if token == BOS:
            return -math.inf, self.start
        state = state or self.start
        if state.log_totals is None:
            state.log_totals = {}
        log_prob = self._network.output.log_prob(self._activations(state).vector, token, state.log_totals)
        return log_prob / math.log(10), self.state_after(state, token)

    def state_after(self, state: State, token: int) -> State:
        if token == BOS:
            return self.start
        state = state or self.start
        history_hash = xxhash.xxh3_128_digest(b"%b %d" % (state.history_hash, token))
        return NeuralState(history_hash, int(token), self._activations(state).memory)

    def distribution(self, state: State) -> Doubles:
        probs = self._network.output.distribution(self._activations(state or self.start).vector)
        probs[BOS] = 0
        return probs

    def _activations(self, state: NeuralState) -> Activations:
        if state.activations is None:
            hidden, memory = self._network.advance(np.array([[state.token]]), state.memory_before)
            state.activations = Activations(hidden[0, 0], memory)
        return state.activations

    def _activate(self, states: Iterable[NeuralState]) -> None:
        """Have the network read the last token of each state that is new, in one batch for each length of memory."""
        batches: dict[tuple[int, ...], list[NeuralState]] = {}
        for state in {id(state): state for state in states if state.activations is None}.values():
            batches.setdefault(tuple(map(len, state.memory_before)), []).append(state)
        for batch in batches.values():
            self._activate_together(batch)

    def _activate_together(self, new: Sequence[NeuralState]) -> None:
        before = tuple(
            np.concatenate(parts, axis=1) for parts in zip(*(state.memory_before for state in new), strict=True)
        )
        hidden, memory = self._network.advance(np.array([[state.token for state in new]]), before)
        for stream, state in enumerate(new):  # copies, so that a state which is kept does not keep its whole batch
            own = tuple(part[:, stream : stream + 1].copy() for part in memory)
            state.activations = Activations(hidden[0, stream].copy(), own)
