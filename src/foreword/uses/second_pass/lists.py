"""A second pass over n-best lists. Each text is an edit of the whole, so the result is always one of them."""

from collections.abc import Sequence
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from foreword.runtime.arrays import Array, Doubles, Ints, Mask
from foreword.uses.comparison import Comparison, caseless
from foreword.uses.second_pass import tuning
from foreword.uses.second_pass.candidates import Candidates, Edit
from foreword.uses.second_pass.choice import Schedule, ScoredEdits, Weights
from foreword.uses.second_pass.scoring import SecondPass, word_counts
from foreword.uses.word_errors import word_distance

_MAX_SURPRISE = 5.0  # in log10 P: the most that a slow model is expected to make up with one changed word


class Lists(NamedTuple):
    """The lists of several utterances, one after another."""

    texts: Sequence[str]
    first_pass: Doubles
    bounds: Ints  # where each list starts, and where the last one ends

    def score(self, second_pass: SecondPass) -> ScoredEdits:
        """Every text by every model, for tuning."""
        firsts = self._spread(self.bounds[:-1])
        scores = np.array([second_pass.log10_probs(at, self.texts)[:, 1] for at in range(len(second_pass.models))])
        terms = self.first_pass, scores, word_counts(self.texts)
        return ScoredEdits(Schedule.of_lists(self.bounds), *(term - term[..., firsts] for term in terms))

    def error_changes(self, references: Sequence[str], compared: Comparison = caseless) -> Ints:
        """How many more word errors each text has than the first of its list."""
        lists = (self.texts[start:end] for start, end in pairwise(self.bounds.tolist()))
        utterances = [Candidates(texts[:1], [Edit(0, 1, (text,), 0.0) for text in texts]) for texts in lists]
        return tuning.error_changes(utterances, references, compared)

    def choose(self, second_pass: SecondPass, weights: Weights) -> tuple[Ints, Doubles]:
        """The index of each list's best text, and the first model's log10 P of every text.

        Of the further models, those that are not n-gram models read only the close calls.
        """
        of_first = second_pass.log10_probs(0, self.texts)[:, 1]
        totals = self.first_pass + weights.lm_weights[0] * of_first
        if weights.penalty:
            totals -= weights.penalty * word_counts(self.texts)
        slow = {}
        for at, weight in enumerate(weights.lm_weights[1:], 1):
            if second_pass.models[at].max_order:
                totals += weight * second_pass.log10_probs(at, self.texts)[:, 1]
            elif weight:
                slow[at] = weight
        if slow:
            is_close = self._close_calls(totals, of_first, sum(slow.values()))
            totals[~is_close] = -np.inf
            is_close &= self._spread(np.add.reduceat(is_close, self.bounds[:-1]) > 1)
            for at, weight in slow.items():
                totals[is_close] += weight * second_pass.log10_probs(at, self.texts, is_close)[:, 1]
        return self._best(totals), of_first

    def _close_calls(self, totals: Doubles, of_first: Doubles, weight: float) -> Mask:
        """The texts that may yet win when slow models add their scores, with this much weight in all.

        The others are far behind both as the totals stand, and if those models agree with the first.
        """
        expected = totals + weight * of_first
        leaders = self._spread(self._best(expected))
        deficits = np.minimum(totals[leaders] - totals, expected[leaders] - expected)
        changed = [word_distance(self.texts[at], text) for at, text in zip(leaders.tolist(), self.texts, strict=True)]
        return deficits <= weight * _MAX_SURPRISE * np.sqrt(changed)

    def _best(self, totals: Doubles) -> Ints:
        """The index of each list's highest total. Of equal ones the earlier wins."""
        starts = self.bounds[:-1]
        highest = np.flatnonzero(totals == self._spread(np.maximum.reduceat(totals, starts)))
        return highest[highest.searchsorted(starts)]

    def _spread(self, of_lists: Array) -> Array:
        """Each list's value, for each of its texts."""
        return of_lists.repeat(np.diff(self.bounds))
