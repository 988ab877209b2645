"""Count the word errors of a correction, and fit the costs that give the fewest on pairs of typed and right text."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import cache

from foreword.uses.comparison import exact
from foreword.uses.correct.correction import Corrected, Correction
from foreword.uses.correct.passages import windows_of
from foreword.uses.correct.paths import Change, Path
from foreword.uses.correct.settings import LEAST_COST, MOST_COST, Costs
from foreword.uses.word_errors import word_errors

_STEPS = (4.0, 1.0, 0.5, 0.25)
_ALSO_WEIGHTS = (0.0, 0.15, 0.3, 0.45, 0.6, 0.7, 0.8, 0.9, 1.0)
_PRIOR_STRENGTH = 1.0  # word errors for a squared distance of 1 from the defaults, so that a few pairs move them little


def tune(correction: Correction, typed: Sequence[str], right: Sequence[str]) -> Costs:
    """Coordinate descent on the costs of the channels, with the first model alone; then the weight of the others."""
    windows = [window for index, text in enumerate(typed) for window in windows_of(text, index)]
    if not windows:
        return Costs()

    def errors_of(paths: Sequence[Path]) -> int:
        changes: list[list[Change]] = [[] for _ in typed]
        for path in paths:
            changes[path.window.text] += correction.changes_of(path)
        return word_errors(right, [one.text for one in map(Corrected.of, typed, changes)], exact)

    names = [name for channel in correction.channels for name in channel.tuned]

    @cache
    def loss(costs: Costs) -> float:
        search = correction.search(windows, costs)
        errors = errors_of([Path(search, index, windows[index]) for index in search.changed_windows()])
        return errors + _PRIOR_STRENGTH * sum(getattr(costs, name) ** 2 for name in names)

    best = Costs()
    for step in _STEPS:
        for name in names:
            best = _descend(loss, _descend(loss, best, name, step), name, -step)
    if not (reviser := correction.reviser):
        return best
    search = correction.search(windows, best)
    judged = reviser.judge([Path(search, index, window) for index, window in enumerate(windows)])

    def loss_with(weight: float) -> float:
        paths = [Path(search, index, window) for index, window in enumerate(windows)]
        judged._replace(paths=paths).apply(reviser.weights(weight))
        return errors_of(paths) + _PRIOR_STRENGTH * abs(weight - reviser.usual_weight)

    return replace(best, also_weight=min((reviser.usual_weight, *_ALSO_WEIGHTS), key=loss_with))


def _descend(loss: Callable[[Costs], float], costs: Costs, name: str, step: float) -> Costs:
    """Step along one cost for as long as that gains."""
    while LEAST_COST <= (value := getattr(costs, name) + step) <= MOST_COST:
        if loss(tried := replace(costs, **{name: value})) >= loss(costs):
            break
        costs = tried
    return costs
