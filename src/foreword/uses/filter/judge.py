"""From a batch to the values by which its records, or their lines, are selected."""

from collections.abc import Sequence

import numpy as np

from foreword.records.batch import Batch
from foreword.runtime.arrays import Doubles, Mask
from foreword.uses.filter.scorers import RecordScorer
from foreword.uses.filter.settings import FilterSettings
from foreword.uses.filter.units import Lines, Records

_PHRASE_WORDS = 5
_MAX_REPEATED = 0.25  # of a text's phrases. Articles and ordinary web documents have under a tenth
_SHORT_WORDS = 9  # a text with fewer may repeat a phrase of one or two words, and have too few longer ones to show it
LAST = 1000.0
"""The rank of a repetitive text is above this, and any other finite rank below it."""


class Judge:
    """Gives a row of values for each unit: the scorer's, and then a rank, by which the lowest is the best."""

    def __init__(self, scorer: RecordScorer, settings: FilterSettings) -> None:
        self.scorer = scorer
        self.settings = settings
        self.columns = scorer.columns + 1

    def units(self, batch: Batch) -> Records:
        return Lines(batch) if self.settings.lines else Records(batch)

    def __call__(self, batch: Batch) -> tuple[Records, Doubles, list[str]]:
        """The units, their values, and the faults. A blank or bad row's values are NaN."""
        units = self.units(batch)
        texts, rows, faults = units.read()
        own = units.in_context(self.scorer, self.scorer(texts))
        ranks = np.arcsinh(-own[:, -1] if self.scorer.higher_is_better else own[:, -1])  # bounded, and in order
        if self.settings.ranks and not self.settings.ccnet:
            ranks += 2 * LAST * _is_repetitive(texts, units)
        values = np.full((units.size, self.columns), np.nan)
        values[slice(None) if len(rows) == units.size else list(rows)] = np.column_stack([own, ranks])
        return units, values, faults

    def within_limits(self, values: Doubles) -> Mask:
        return self.scorer.within_limits(values[:, :-1])

    def scores(self, values: Doubles) -> Doubles:
        """What the scorer's `measure` names."""
        return values[:, -2]


def _is_repetitive(texts: Sequence[str], units: Records) -> Mask:
    """Which texts have no words, or repeat many of their phrases, or are a line that their document had before."""
    from foreword.uses.repeats.passages import Passages

    passages = Passages.of(texts, _PHRASE_WORDS)
    is_repetitive = passages.repeated_shares() > _MAX_REPEATED
    short = np.flatnonzero(passages.words.counts < _SHORT_WORDS)
    is_repetitive[short] |= Passages.of([texts[at] for at in short.tolist()], 1).repeated_shares() >= 0.5
    return is_repetitive | units.came_before(passages.hashes[passages.wholes]) | (passages.words.counts == 0)
