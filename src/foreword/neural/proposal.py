"""The proposal distribution of the sampled softmax: which words stand in for the vocabulary in a training step."""

import numpy as np

from foreword.runtime.arrays import Doubles, Ints
from foreword.text.wordtable import BOS


def _inclusion_probs(weights: Doubles, size: int) -> Doubles:
    """Each word's probability of being sampled: min(1, c * weight), with c such that they add up to `size`."""
    if len(weights) <= size:
        return np.ones(len(weights))
    ranked = np.sort(weights)[::-1]
    scales = (size - np.arange(size)) / np.cumsum(ranked[::-1])[::-1][:size]  # if the first k are certain
    chances: Doubles = np.minimum(1, weights * scales[np.argmax(scales * ranked[:size] <= 1 + 1e-12)])
    return chances


class Proposal:
    """Draws up to `size` different words from each group, with chances that follow count^0.75.

    The commonest words are certain, so over them the softmax is exact. One random offset picks all the
    others at even steps along their summed chances (systematic sampling), so no word comes twice.
    """

    def __init__(self, groups: list[Ints], counts: Ints, size: int) -> None:
        self._members = np.concatenate(groups)
        chances = [_inclusion_probs((counts[group] + 1.0) ** 0.75, size) for group in groups]
        self._ends = np.cumsum(np.concatenate(chances))
        self._slots = np.arange(size) < np.array([[len(group)] for group in groups])
        self.log_chances = np.zeros(len(counts), np.float32)
        self.log_chances[self._members] = np.log(np.concatenate(chances))

    def draw(self, random: np.random.Generator) -> Ints:
        """Sample [group, 1 + size] word ids. `<s>` fills the spare first column, and pads a group that is too small."""
        points = np.arange(np.count_nonzero(self._slots)) + random.uniform(1e-6, 1 - 1e-6)
        drawn = np.full(self._slots.shape, BOS)
        drawn[self._slots] = self._members[self._ends.searchsorted(points)]
        return np.insert(drawn, 0, BOS, axis=1)
