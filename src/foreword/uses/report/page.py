"""Measurements become one HTML page. The template escapes whatever it is given."""

import math
from collections.abc import Iterable, Sequence

import jinja2

from foreword import __version__
from foreword.uses.report import bootstrap
from foreword.uses.report.axes import Axis, LogAxis
from foreword.uses.report.bootstrap import Estimate
from foreword.uses.report.comparisons import PairComparison
from foreword.uses.report.measurements import Measurement
from foreword.uses.report.number_formats import FILTERS
from foreword.uses.report.ranking import Ranking

TEMPLATES = jinja2.Environment(
    loader=jinja2.PackageLoader(__package__, "templates"),
    autoescape=True,
    undefined=jinja2.StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
)
TEMPLATES.filters |= FILTERS
TEMPLATES.tests["finite"] = math.isfinite
TEMPLATES.globals |= {"Axis": Axis, "LogAxis": LogAxis}


def render(text_name: str, models: Sequence[Measurement], comparisons: Sequence[PairComparison], seed: int) -> str:
    ranking = Ranking.of(models)
    return TEMPLATES.get_template("page.html").render(
        text_name=text_name,
        models=models,
        comparisons=comparisons,
        ranking=ranking,
        joined=any(model.log10_share for model in models),
        unpaired=math.comb(len(models), 2) - len(comparisons),
        top_axis=_axis_for(ranking.figures.values()),
        ratio_axis=_axis_for([Estimate(1, None), *(comparison.ratio for comparison in comparisons)]),
        networks=[(model, network) for model in models for network in model.contents.networks],
        bootstrap=bootstrap,
        seed=seed,
        version=__version__,
    )


def _axis_for(estimates: Iterable[Estimate]) -> LogAxis | None:
    values = [value for estimate in estimates for value in (estimate.value, *(estimate.interval or ()))]
    return LogAxis(drawn) if (drawn := [value for value in values if 0 < value < math.inf]) else None
