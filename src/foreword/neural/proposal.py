"""The proposal distribution of the sampled softmax: which words stand in for the vocabulary in a training step."""

import numpy as np

from foreword.runtime.arrays import Doubles, Floats, Ints
from foreword.text.wordtable import BOS


def _inclusion_probs(weights: Doubles, size: int) -> Doubles:
    """Each word's probability of being sampled: min(1, c * weight), with c such that they add up to `size`."""
    if len(weights) <= size:
        return np.ones(len(weights))
    ranked = np.sort(weights)[::-1]
    scales = (size - np.arange(size)) / np.cumsum(ranked[::-1])[::-1][:size]  # if the first k are certain
    chances: Doubles = np.minimum(1, weights * scales[np.argmax(scales * ranked[:size] <= 1 + 1e-12)])
    return chances


def padded(ids: Ints, multiple: int) -> Ints:
    """With `<s>` added until the length is a multiple of `multiple`."""
    return np.append(ids, np.full(-len(ids) % multiple, BOS))


class Proposal:
    """The words that a batch's targets are set against: one another, and a sample of `size` from each group.

    The targets' rows are updated anyway, so they come almost free. The sample's chances follow count^0.75. One random
    offset picks all of it, at even steps along the summed chances (systematic sampling).
    """

    def __init__(self, groups: list[Ints], counts: Ints, size: int) -> None:
        self._members = np.concatenate(groups)
        chances = np.concatenate([_inclusion_probs((counts[group] + 1.0) ** 0.75, size) for group in groups])
        self._ends = np.cumsum(chances)
        self._sampled = np.zeros(len(counts))  # each word's chance
        self._sampled[self._members] = chances
        self._unigram = counts / (counts.sum() - counts[BOS] + 1)

    def draw(self, targets: Ints, random: np.random.Generator, multiple: int = 1) -> tuple[Ints, Floats]:
        """The words for one step, each once and then `padded`, and the log of each one's chance to be among them."""
        points = np.arange(round(self._ends[-1])) + random.uniform(1e-6, 1 - 1e-6)
        words = np.union1d(self._members[self._ends.searchsorted(points)], targets[self._sampled[targets] > 0])
        missed = (1 - self._sampled[words]) * (1 - self._unigram[words]) ** np.count_nonzero(targets != BOS)
        drawn = padded(words, multiple)
        return drawn, np.pad(np.log1p(-missed).astype(np.float32), (0, len(drawn) - len(words)))
