"""Which model is best, by the one figure on which all of them compare."""

import math
from collections.abc import Sequence
from typing import NamedTuple, Self

from foreword.uses.joint_vocabulary import read_alike
from foreword.uses.report.bootstrap import Estimate
from foreword.uses.report.comparisons import Comparison
from foreword.uses.report.measurements import Measurement


class Ranking(NamedTuple):
    read_alike: bool  # if so, the figure is perplexity; if not, bits per byte
    figures: dict[Measurement, Estimate]  # best first

    @classmethod
    def of(cls, models: Sequence[Measurement]) -> Self:
        alike = read_alike(model.lexicon.rules for model in models)
        figures = {model: model.perplexity if alike else model.bits_per_byte for model in models}
        return cls(alike, dict(sorted(figures.items(), key=lambda row: row[1].value)))

    @property
    def measure(self) -> str:
        return "perplexity" if self.read_alike else "bits per byte"

    @property
    def lead(self) -> float:
        """By what share the best figure is below the second. It is not finite unless both are."""
        best, second, *_ = (figure.value for figure in self.figures.values())
        return 1 - best / second if 0 < second < math.inf else math.nan

    def in_order(self, comparisons: Sequence[Comparison]) -> list[Comparison]:
        """The pair of the best two comes first."""
        ranks = {model: rank for rank, model in enumerate(self.figures)}
        return sorted(comparisons, key=lambda pair: sorted([ranks[pair.earlier], ranks[pair.later]], reverse=True))

    def lead_is_unclear(self, comparisons: Sequence[Comparison]) -> bool:
        """Whether the paired interval of the best two leaves it open which is better."""
        best_two = set(list(self.figures)[:2])
        intervals = (pair.ratio.interval for pair in comparisons if {pair.earlier, pair.later} == best_two)
        return any(low <= 1 <= high for low, high in filter(None, intervals))
