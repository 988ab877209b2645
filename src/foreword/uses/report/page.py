"""Measurements become one HTML page. The template escapes whatever it is given."""

import math
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

import jinja2

from foreword import __version__
from foreword.uses.report import bootstrap
from foreword.uses.report.axes import Axis, LogAxis
from foreword.uses.report.bootstrap import Estimate
from foreword.uses.report.comparisons import Comparison
from foreword.uses.report.measurements import Measurement
from foreword.uses.report.number_formats import FILTERS
from foreword.uses.unknown_words import comparable

_TEMPLATES = jinja2.Environment(
    loader=jinja2.PackageLoader(__package__, "templates"),
    autoescape=True,
    undefined=jinja2.StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
)
_TEMPLATES.filters |= FILTERS
_TEMPLATES.tests["finite"] = math.isfinite
_TEMPLATES.globals |= {"Axis": Axis, "LogAxis": LogAxis}


def render(text_name: str, models: Sequence[Measurement], comparisons: Sequence[Comparison], seed: int) -> str:
    return _TEMPLATES.get_template("page.html").render(
        text_name=text_name,
        models=models,
        comparisons=comparisons,
        comparable=comparable(model.lexicon for model in models),
        unpaired=math.comb(len(models), 2) - len(comparisons),
        perplexity_axis=_axis_for(model.perplexity for model in models),
        ratio_axis=_axis_for([Estimate(1, None), *(comparison.ratio for comparison in comparisons)]),
        networks=[(model, *network) for model in models for network in _networks(model.info)],
        stored=_stored,
        bootstrap=bootstrap,
        seed=seed,
        version=__version__,
    )


def _axis_for(estimates: Iterable[Estimate]) -> LogAxis | None:
    values = [value for estimate in estimates for value in (estimate.value, *(estimate.interval or ()))]
    return LogAxis(drawn) if (drawn := [value for value in values if 0 < value < math.inf]) else None


def _networks(info: dict[str, Any], place: tuple[int, ...] = ()) -> Iterator[tuple[tuple[int, ...], dict[str, Any]]]:
    """The model, or those of its parts, that have a learning curve; each with its place among the parts."""
    if info.get("learning_curve"):
        yield place, info
    for number, part in enumerate(info.get("parts", ()), start=1):
        yield from _networks(part, (*place, number))


def _stored(info: dict[str, Any]) -> tuple[int, int]:
    """The n-grams and the network weights of a model and its parts."""
    own = sum(info.get("ngram_counts", ())), info.get("parameters", 0)
    ngrams, weights = map(sum, zip(own, *map(_stored, info.get("parts", ())), strict=True))
    return ngrams, weights
