"""The stepper of neural models.

A search tries many tokens after one state, and goes on from few of them. So the network reads a state's last token
only when something is scored in that state, and the output layer runs once for all the tokens that are tried there.
"""

import math
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np
import torch
import xxhash

from foreword.model.stepper import State, Stepper
from foreword.neural.devices import SCORING_ADVICE, running
from foreword.neural.network import Network
from foreword.runtime.arrays import Doubles, Floats
from foreword.text.wordtable import BOS, EOS


class Activations(NamedTuple):
    """The network after a token. Arrays rather than tensors, so that they pickle plainly and belong to no device."""

    vector: Floats  # it predicts the next token
    memory: tuple[Floats, ...]


@dataclass(order=True, unsafe_hash=True, slots=True)
class NeuralState:
    """States compare by a 128-bit hash of their tokens, so that each takes the same room however long its context."""

    history_hash: bytes
    token: int = field(compare=False)  # the last
    memory_before: tuple[Floats, ...] = field(compare=False, repr=False)
    activations: Activations | None = field(default=None, compare=False, repr=False)  # filled in on first use


class NeuralStepper(Stepper):
    def __init__(self, network: Network) -> None:
        self._network = network
        self.start = NeuralState(b"start", EOS, ())
        self._activate([self.start])  # on its own, since only it has no memory
        self._last_scored: tuple[NeuralState | None, Doubles] = None, np.zeros(0)

    def advance_many(self, states: Sequence[State], tokens: Sequence[int]) -> tuple[Doubles, list[State]]:
        states = [state or self.start for state in states]
        self._activate(states)
        rows_of = defaultdict(list)
        for row, state in enumerate(states):
            rows_of[state].append(row)
        probs = np.empty(len(states))
        for state, rows in rows_of.items():
            probs[rows] = self._kept_distribution(state)[[tokens[row] for row in rows]]
        with np.errstate(divide="ignore"):
            return np.log10(probs), [self.state_after(*pair) for pair in zip(states, tokens, strict=True)]

    def advance(self, state: State, token: int) -> tuple[float, State]:
        prob = self._kept_distribution(state or self.start)[token]
        return math.log10(prob) if prob > 0 else -math.inf, self.state_after(state, token)

    def state_after(self, state: State, token: int) -> State:
        if token == BOS:
            return self.start
        state = state or self.start
        history_hash = xxhash.xxh3_128_digest(b"%b %d" % (state.history_hash, token))
        return NeuralState(history_hash, int(token), self._activations(state).memory)

    def distribution(self, state: State) -> Doubles:
        network = self._network
        vector = self._activations(state or self.start).vector
        with torch.no_grad(), running(SCORING_ADVICE):
            hidden = torch.tensor(vector, device=network.device)
            probs: Doubles = network.softmax.distribution(hidden, network.table, network.bias).cpu().numpy()
        probs[BOS] = 0
        return probs

    def _kept_distribution(self, state: NeuralState) -> Doubles:
        """`distribution`, which is kept until another state is scored. The caller must not change it."""
        last_state, probs = self._last_scored
        if last_state != state:
            probs = self.distribution(state)
            self._last_scored = state, probs
        return probs

    def _activations(self, state: NeuralState) -> Activations:
        self._activate([state])
        assert state.activations is not None
        return state.activations

    def _activate(self, states: Iterable[NeuralState]) -> None:
        """Have the network read the last token of each state that is new, all in one batch."""
        new = list({id(state): state for state in states if state.activations is None}.values())
        if not new:
            return
        joined = [np.concatenate(parts, axis=1) for parts in zip(*(state.memory_before for state in new), strict=True)]
        with torch.no_grad(), running(SCORING_ADVICE):
            before = tuple(torch.from_numpy(part).to(self._network.device) for part in joined)
            hidden, after = self._network.advance(np.array([[state.token for state in new]], np.int64), before)
        vectors = hidden[0].cpu().numpy()
        memory = [part.cpu().numpy() for part in after]
        for stream, state in enumerate(new):  # copies, so that a state which is kept does not keep its whole batch
            own = tuple(part[:, stream : stream + 1].copy() for part in memory)
            state.activations = Activations(vectors[stream].copy(), own)
