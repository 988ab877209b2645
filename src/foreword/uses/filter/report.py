"""The page of --report: a histogram of the scores with the cuts, and texts from both ends and from around each cut."""

import math
from collections import Counter, defaultdict
from collections.abc import Sequence
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np

from foreword.runtime.arrays import Doubles, Ints
from foreword.runtime.files.short_names import short_names
from foreword.uses.filter.judge import LAST, Judge
from foreword.uses.filter.selection import BUCKETS
from foreword.uses.filter.tally import Tally, quantiles, tally_of
from foreword.uses.filter.units import Records

_SAMPLES = 5
_SHOWN_CHARACTERS = 600
_BARS = 50
_BELOW, _ABOVE = -1, len(BUCKETS)  # the groups of those dropped: by --min-perplexity, and otherwise


class Sample(NamedTuple):
    rank: float
    number: int  # among all units, which breaks ties as the selection does
    score: float
    source: str
    text: str
    is_kept: bool

    @property
    def is_repetitive(self) -> bool:
        return LAST < self.rank < math.inf


class Report:
    """Sees each batch once. Units fall into groups, with a cut between each two: the buckets, and those dropped."""

    def __init__(self, judge: Judge, sources: Sequence[str]) -> None:
        self._short_names = dict(zip(sources, short_names(sources), strict=True))
        self._judge = judge
        self._seen = 0
        self._kept: Tally = Counter()
        self._dropped: Tally = Counter()
        self._ends: dict[int, list[Sample]] = defaultdict(list)  # each group's best and worst, in order

    def add(self, units: Records, values: Doubles, buckets: Ints) -> None:
        scores = self._judge.scores(values)
        self._kept.update(tally_of(scores[buckets >= 0]))
        self._dropped.update(tally_of(scores[buckets < 0]))
        is_below = values[:, 0] < (self._judge.settings.min_perplexity or -math.inf)
        groups = np.where(buckets >= 0, buckets, np.where(is_below, _BELOW, _ABOVE))
        texts, rows, _ = units.read()
        source = self._short_names.get(units.batch.name, units.batch.name)
        text_of = dict(zip(rows, texts, strict=True))
        ranked = np.argsort(values[:, -1], kind="stable")[: len(texts)]  # NaN sorts last
        for group in np.unique(groups[ranked]).tolist():
            for at in _both_ends(ranked[groups[ranked] == group].tolist()):
                text = text_of[at].strip()
                text = text[:_SHOWN_CHARACTERS] + " …" * (len(text) > _SHOWN_CHARACTERS)
                sample = Sample(values[at, -1], self._seen + at, scores[at], source, text, buckets[at] >= 0)
                self._ends[group].append(sample)
            self._ends[group] = _both_ends(sorted(self._ends[group]))
        self._seen += units.size

    def html(self) -> str:
        from foreword.uses.report.page import TEMPLATES

        settings = self._judge.settings
        groups = [self._ends[group] for group in sorted(self._ends)]
        ranked = sorted(sample for group in groups for sample in group)
        cuts = [(better[-_SAMPLES:], worse[:_SAMPLES]) for better, worse in pairwise(groups)]
        limits = [settings.min_perplexity, settings.max_perplexity] if settings.against is None else []
        limits = [*limits, settings.max_difference, settings.min_probability]
        if settings.ranks or limits.count(None) == len(limits):
            limits = [(better[-1] if better[-1].is_kept else worse[0]).score for better, worse in cuts]
        marked = [limit for limit in limits if limit is not None and math.isfinite(limit)]
        return TEMPLATES.get_template("filter.html").render(
            sources=list(self._short_names.values()),
            units="lines" if settings.lines else "records",
            measure=self._judge.scorer.measure,
            kept=self._kept.total(),
            total=self._kept.total() + self._dropped.total(),
            deciles=quantiles(self._kept + self._dropped),
            best=ranked[:_SAMPLES],
            worst=ranked[-_SAMPLES:],
            cuts=cuts,
            marked=marked,
            **self._histogram(marked),
        )

    def _histogram(self, marked: list[float]) -> dict[str, Any]:
        """The axis, and the counts of the kept and of the dropped in each bar. The outer bars take the outliers."""
        from foreword.uses.report.axes import Axis, LogAxis

        finite = Counter({score: count for score, count in (self._kept + self._dropped).items() if score < math.inf})
        low, *_, high = quantiles(finite, 200) or [1, 1]
        is_perplexity = self._judge.scorer.measure == "perplexity"
        axis = (LogAxis if is_perplexity else Axis)([low, high, *marked])
        bars = np.zeros((_BARS, 2), np.int64)
        for side, tally in enumerate([self._kept, self._dropped]):
            for score, count in tally.items():
                bars[int(min(max(axis.percent(score) / 100 * _BARS, 0), _BARS - 1)), side] += count
        return {"axis": axis, "bars": bars.tolist(), "tallest": max(1, int(bars.sum(axis=1).max()))}


def _both_ends(ranked: list[Any]) -> list[Any]:
    return ranked[:_SAMPLES] + ranked[_SAMPLES:][-_SAMPLES:]
