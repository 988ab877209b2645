"""Tune the fusion weights for the lowest word error rate on a development set."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import replace
from functools import cache, partial

from foreword.errors import ForewordError
from foreword.runtime import progress, threads
from foreword.runtime.arrays import Array
from foreword.uses.comparison import Comparison
from foreword.uses.decode.beam_search import BeamSearch
from foreword.uses.decode.search.transitions import TransitionCache
from foreword.uses.decode.search_space import SearchSpace
from foreword.uses.decode.settings import SearchSettings
from foreword.uses.word_errors import word_errors

GRID = {  # each list holds the default
    "weight": [0.0, 0.3, 0.5, 0.75, 1.0, 1.35, 1.75, 2.25, 2.75, 3.5, 4.5, 6.0, 8.0],
    "penalty": [-12.0, -9.0, -7.0, -5.5, -4.0, -3.0, -2.0, -1.0, 0.0, 1.5, 3.0, 5.0],
    "unk_penalty": [-4.0, -2.0, 0.0, 2.0, 5.0, 20.0],
}
_FAR_WEIGHTS = (0.3, 1.0, 4.5)  # starting points, beside the default and 0, for an unusual model or recogniser
_ROUNDS = [("weight", 2), ("penalty", 2), ("unk_penalty", 1), ("weight", 1), ("penalty", 1)]
"""The axes in turn, each with how many steps past its best value to look, since the error rate has local minima."""


def listed_references(references: Iterable[str], count: int, what: str) -> list[str]:
    """A caller's references for so many utterances, which a message calls `what`."""
    texts = [] if isinstance(references, str) else list(references)
    if not count or len(texts) != count or not all(isinstance(text, str) for text in texts):
        raise ForewordError(f"there are {count:,} {what}, so the references must be as many strings")
    return texts


def tune(
    space: SearchSpace, utterances: Sequence[Array], references: Sequence[str], beam: int, compared: Comparison
) -> SearchSettings:
    """The settings of the CTC search. It runs with half the beam."""
    space = space.for_width(utterances[0].shape[1])
    for frames in utterances:
        space.labels.check(frames)
    probs = list(map(space.labels.probabilities, utterances))
    stepper = space.stepper
    caches = [None if stepper.compiled else TransitionCache(stepper) for _ in utterances]  # uncompiled steps are slow

    def decode(settings: SearchSettings, index: int) -> str:
        search = BeamSearch(space, settings, caches[index])
        search.advance(probs[index])
        return search.finish().text

    def errors(settings: SearchSettings) -> int:
        return word_errors(references, threads.each(partial(decode, settings), range(len(probs))), compared)

    default = SearchSettings(beam=(beam + 1) // 2)
    far = [replace(default, weight=weight) for weight in _FAR_WEIGHTS]
    return replace(descend(errors, [default, *far], GRID), beam=beam)


def descend(
    errors: Callable[[SearchSettings], int], starts: Sequence[SearchSettings], grid: Mapping[str, list[float]]
) -> SearchSettings:
    """Coordinate descent on the grid, from the best of the `starts` or from no weight. A tie changes nothing."""
    errors = cache(errors)
    with progress.bar("Tuning", len(_ROUNDS)) as report:
        best = min([*starts, replace(starts[0], weight=0, penalty=0)], key=errors)
        for done, (axis, reach) in enumerate(_ROUNDS, 1):
            values = sorted({*grid[axis], getattr(best, axis)})
            before = None
            while best != before:
                before = best
                at = values.index(getattr(best, axis))
                near = values[max(0, at - reach) : at + reach + 1]
                best = min([best, *(best.pick(best.as_dict() | {axis: value}) for value in near)], key=errors)
            report(done)
    return best
