"""Choose the edits that give the best total: first pass + each model's weight * log10 P - penalty * words."""

import heapq
from collections.abc import Iterator, Sequence
from itertools import islice, pairwise
from typing import Any, NamedTuple

import numpy as np

from foreword.jit.kernels import kernel
from foreword.runtime.arrays import Doubles, Ints, Mask
from foreword.uses.second_pass.candidates import MIN_GAP, Candidates


class Weights(NamedTuple):
    lm_weights: tuple[float, ...]  # one for each model
    penalty: float  # for each word


class Schedule(NamedTuple):
    """The edits of all utterances, with each utterance's in the order of their ends."""

    bounds: Ints  # where each utterance's edits start, and where the last ones end
    edits: Ints  # the index of the edit at each place
    compatible: Ints  # for each place, where the edits end that may come before it in one text

    @classmethod
    def of(cls, utterances: Sequence[Candidates]) -> "Schedule":
        bounds = np.cumsum([0, *(len(one.edits) for one in utterances)])
        edits = np.empty(bounds[-1], np.int64)
        compatible = np.empty_like(edits)
        for one, (first, last) in zip(utterances, pairwise(bounds), strict=True):
            starts, ends = np.array([(edit.start, edit.end) for edit in one.edits], np.int64).reshape(-1, 2).T
            order = ends.argsort(kind="stable")
            edits[first:last] = first + order
            compatible[first:last] = first + ends[order].searchsorted(starts[order] - MIN_GAP, side="right")
        return cls(bounds, edits, compatible)

    @classmethod
    def of_lists(cls, bounds: Ints) -> "Schedule":
        """For n-best lists, in which each text is an edit of the whole and so excludes the others."""
        return cls(bounds, np.arange(bounds[-1]), bounds[:-1].repeat(np.diff(bounds)))


@kernel
def _mark_best(schedule: Schedule, gains: Doubles, best: Doubles, chosen: Mask) -> None:
    """Weighted interval scheduling. `best[place]` is the highest total of an utterance's edits before that place."""
    for utterance in range(len(schedule.bounds) - 1):
        first = schedule.bounds[utterance]
        last = schedule.bounds[utterance + 1]
        best[first] = 0
        for place in range(first, last):
            best[place + 1] = max(best[place], best[schedule.compatible[place]] + gains[schedule.edits[place]])
        while last > first:
            if best[last] > best[last - 1]:
                chosen[schedule.edits[last - 1]] = True
                last = schedule.compatible[last - 1]
            else:
                last -= 1


class ScoredEdits:
    """The edits of several utterances, one after another, with what each changes in the terms of the total."""

    def __init__(self, schedule: Schedule, first_pass: Doubles, log10_probs: Doubles, words: Doubles) -> None:
        self.schedule = schedule
        self.first_pass = first_pass
        self.log10_probs = log10_probs  # [model, edit]
        self.words = words

    @classmethod
    def concatenate(cls, utterances: Sequence[Candidates], parts: Sequence["ScoredEdits"]) -> "ScoredEdits":
        return cls(
            Schedule.of(utterances),
            np.concatenate([part.first_pass for part in parts]),
            np.concatenate([part.log10_probs for part in parts], axis=1),
            np.concatenate([part.words for part in parts]),
        )

    def gains(self, weights: Weights) -> Doubles:
        """What each edit adds to the total."""
        weighted = (weight * row for weight, row in zip(weights.lm_weights, self.log10_probs, strict=True))
        return self.first_pass + sum(weighted) - weights.penalty * self.words

    def best_mask(self, gains: Doubles) -> Mask:
        """Which edits make the best texts."""
        chosen = np.zeros(len(gains), bool)
        _mark_best(self.schedule, gains, np.empty(len(gains) + 1), chosen)
        return chosen

    def choose(self, gains: Doubles) -> list[list[int]]:
        """For each utterance, the indices of its own edits that make the best text, from left to right."""
        chosen = self.best_mask(gains)
        bounds, edits, _ = self.schedule
        return [
            (edits[first:last][chosen[edits[first:last]]] - first).tolist() for first, last in pairwise(bounds.tolist())
        ]

    def best_combinations(self, utterance: int, gains: Doubles, n: int) -> Iterator[tuple[float, list[int]]]:
        """`choose` for the `n` best texts of one utterance, each with its gain."""
        bounds, edits, compatible = self.schedule
        first, last = bounds[utterance : utterance + 2].tolist()
        best: list[list[tuple[float, Any]]] = [[(0.0, None)]]  # a gain, and a linked list of edits, the last first
        for edit, before in zip(edits[first:last].tolist(), compatible[first:last].tolist(), strict=True):
            gain = float(gains[edit])
            earlier = best[before - first]
            if len(best[-1]) == n and earlier[0][0] + gain <= best[-1][-1][0]:
                best.append(best[-1])
                continue
            extended = ((total + gain, (edit - first, chain)) for total, chain in earlier)
            best.append(list(islice(heapq.merge(best[-1], extended, key=lambda entry: -entry[0]), n)))
        for total, chain in best[-1]:
            chosen = []
            while chain:
                edit, chain = chain
                chosen.append(edit)
            yield total, chosen[::-1]
