"""The gate of a mixture of experts (Jacobs et al. 1991): a small network that turns clues into weights."""

from typing import NamedTuple, Self

import numpy as np

from foreword.mixture.gated.experts import Advice
from foreword.mixture.weights import fit_weights
from foreword.runtime.arrays import Doubles, Floats
from foreword.store import Bundle, checked_array

_UNITS = 32
_BATCH = 256
_PASSES = 8
_FEWEST_STEPS = 400
_RATE = 0.003
_DECAY = 1.0  # a pass over the text shrinks the matrices by this power of e
_MOST_DECAY = 0.01  # in a step
_STATE_SCALE = 0.15  # of the network's state against the other clues, which are fewer and say more
_BETAS = 0.9, 0.99
_CHECKED_SHARE = 0.1  # of the tuning text
_LEAST_WEIGHT = 1e-3  # that an expert starts with


class Gate(NamedTuple):
    hidden: Floats  # [clue, unit]
    hidden_bias: Floats
    output: Floats  # [unit, expert]
    output_bias: Floats

    @classmethod
    def unpack(cls, bundle: Bundle, clues: int, experts: int) -> Self:
        units = len(bundle.arrays["hidden_bias"])
        shapes = (clues, units), (units,), (units, experts), (experts,)
        named = zip(cls._fields, shapes, strict=True)
        return cls(*(checked_array(bundle.arrays, name, np.float32, *shape) for name, shape in named))

    def pack(self) -> Bundle:
        return Bundle({}, self._asdict())

    def _run(self, clues: Floats) -> tuple[Floats, Doubles]:
        """The hidden units, and the experts' weights."""
        units = np.maximum(clues @ self.hidden + self.hidden_bias, 0)
        logits = (units @ self.output + self.output_bias).astype(np.float64)
        weights = np.exp(logits - logits.max(axis=1, keepdims=True))
        return units, weights / weights.sum(axis=1, keepdims=True)

    def probs(self, advice: Advice) -> Doubles:
        """The mixture's probability of each token."""
        return (self._run(advice.clues)[1] * advice.probs).sum(axis=1)

    def gradient(self, advice: Advice) -> "Gate":
        """The gradient of the mean of -ln `probs`. At the logits it is each expert's weight less its posterior."""
        units, weights = self._run(advice.clues)
        joint = weights * advice.probs + 1e-300
        errors = ((weights - joint / joint.sum(axis=1, keepdims=True)) / len(units)).astype(np.float32)
        at_units = errors @ self.output.T * (units > 0)
        return Gate(advice.clues.T @ at_units, at_units.sum(axis=0), units.T @ errors, errors.sum(axis=0))


def fit_gate(advice: Advice, width: int) -> Gate:
    """The gate for a tuning text. The last `width` clues are the network's state.

    It starts from the best fixed weights, and stays there unless it does better on the end of the text, which it is not
    fitted on.
    """
    centres = advice.clues.mean(axis=0)
    scales = 1 / (advice.clues.std(axis=0) + np.float32(0.01))
    scales[-width:] *= _STATE_SCALE
    clues = (advice.clues - centres) * scales
    cut = max(1, int(len(clues) * (1 - _CHECKED_SHARE)))
    checked = Advice(advice.probs[cut:], clues[cut:])
    random = np.random.default_rng(0)
    fixed = Gate(
        random.standard_normal((clues.shape[1], _UNITS), np.float32) * np.float32(0.05),
        np.zeros(_UNITS, np.float32),
        np.zeros((_UNITS, advice.probs.shape[1]), np.float32),
        np.log(fit_weights(advice.probs.T)[0] + _LEAST_WEIGHT).astype(np.float32),
    )
    fitted = _trained(fixed, Advice(advice.probs[:cut], clues[:cut]), random)
    best = max(fixed, fitted, key=lambda gate: np.log(gate.probs(checked) + 1e-300).sum())
    hidden = best.hidden * scales[:, None]
    return best._replace(hidden=hidden, hidden_bias=best.hidden_bias - centres @ hidden)


def _trained(start: Gate, advice: Advice, random: np.random.Generator) -> Gate:
    """A copy of `start`, trained by AdamW with a rate that falls to zero. Less text gets a stronger decay."""
    gate = Gate(*(array.copy() for array in start))
    means = [np.zeros_like(array) for array in gate]
    squares = [np.zeros_like(array) for array in gate]
    steps_a_pass = len(advice.probs) / _BATCH
    steps = max(_FEWEST_STEPS, round(_PASSES * steps_a_pass))
    decay = min(_MOST_DECAY, _DECAY / steps_a_pass)
    for step in range(steps):
        chosen = random.integers(len(advice.probs), size=_BATCH)
        gradients = gate.gradient(Advice(advice.probs[chosen], advice.clues[chosen]))
        left = 1 - step / steps
        rate = _RATE * left * (1 - _BETAS[1] ** (step + 1)) ** 0.5
        for array, gradient, mean, square in zip(gate, gradients, means, squares, strict=True):
            mean += (1 - _BETAS[0]) * (gradient - mean)
            square += (1 - _BETAS[1]) * (gradient**2 - square)
            array -= rate * mean / (np.sqrt(square) + 1e-8)
            if array.ndim == 2:
                array *= 1 - decay * left
    return gate
