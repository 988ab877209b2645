"""Find the weights of a second pass that give the fewest word errors on a development set."""

from collections.abc import Iterator, Sequence
from functools import cache
from itertools import accumulate, chain
from typing import NamedTuple

import numpy as np

from foreword.runtime import threads
from foreword.runtime.arrays import Doubles, Ints
from foreword.uses.comparison import Comparison, caseless
from foreword.uses.second_pass.candidates import Candidates, joined
from foreword.uses.second_pass.choice import ScoredEdits, Weights
from foreword.uses.word_errors import aligned_positions, edit_distance

_WEIGHTS = np.logspace(-2.5, 2.5, 41)  # multiples of `balanced_weight`
_PENALTIES = np.linspace(-6, 6, 49)  # in units of the weight, or of the balanced weight if it is larger
_SHARES = np.linspace(0, 1, 11)  # of one model among several
_ROUNDS = 2  # over the shares of three models or more
_PRIOR_STRENGTH = 1.0  # word errors for a squared distance of 1; chosen by cross-validation
_ALIGNED_CONTEXT = 10  # words on each side of an edit that are compared with the reference again


def error_changes(utterances: Sequence[Candidates], references: Sequence[str], compared: Comparison = caseless) -> Ints:
    """How many word errors each edit adds."""
    pairs = zip(utterances, references, strict=True)
    return np.array([change for pair in pairs for change in _error_changes(*pair, compared)], np.int64)


def _error_changes(candidates: Candidates, reference: str, compared: Comparison) -> Iterator[int]:
    """Only the words around an edit are aligned again, so that the time is linear in a long text."""
    words = candidates.words
    right = compared(reference)
    parts = list(map(compared, words))
    positions = aligned_positions(right, list(chain.from_iterable(parts)))
    offsets = list(accumulate(map(len, parts), initial=0))

    @cache
    def errors(begin: int, end: int, text: str) -> int:
        first = positions[offsets[begin]] if begin else 0
        last = positions[offsets[end]] if end < len(words) else len(right)
        return edit_distance(right[first:last], compared(text))

    for edit in candidates.edits:
        begin = max(0, edit.start - _ALIGNED_CONTEXT)
        end = min(len(words), edit.end + _ALIGNED_CONTEXT)
        yield errors(begin, end, candidates.edited(edit, begin, end)) - errors(begin, end, joined(words[begin:end]))


class _Fit(NamedTuple):
    cost: float
    weights: Weights


def tune(scored: ScoredEdits, changes: Ints, *, fallback: Weights, prior: Weights | None = None) -> Weights:
    """`changes` are the edits' `error_changes`. The `fallback` is for models that do no good.

    A `prior` is the weights that usually serve. On a small development set, it keeps the result from following noise.
    """
    if not len(changes):
        return prior or fallback
    tuned = _descend(scored, changes, prior).weights
    in_order = [tuned, fallback] if prior else [fallback, tuned]  # the first wins a tie
    return min(in_order, key=lambda weights: int(changes @ scored.best_mask(scored.gains(weights))))


def _descend(scored: ScoredEdits, changes: Ints, prior: Weights | None) -> _Fit:
    """Coordinate descent on each model's share of the weight, with the others' kept in proportion."""
    models = len(scored.log10_probs)
    if models == 1:
        return _grid_search(scored, changes, prior, np.ones(1))
    balanced = np.array([balanced_weight(scored, row) for row in scored.log10_probs])
    shares = np.full(models, 1 / models)
    best = _grid_search(scored, changes, prior, shares * balanced)
    for one_hot in [np.eye(2)[0]] if models == 2 else [*np.eye(models)] * _ROUNDS:
        others = (shares if (shares * (1 - one_hot)).any() else 1) * (1 - one_hot)
        for share in _SHARES:
            tried = share * one_hot + (1 - share) * others / others.sum()
            if (fit := _grid_search(scored, changes, prior, tried * balanced)).cost < best.cost:
                best = fit
                shares = tried
    return best


def _grid_search(scored: ScoredEdits, changes: Ints, prior: Weights | None, proportions: Doubles) -> _Fit:
    """Grid search on a smoothed error surface, since an isolated minimum is noise."""
    proportions = proportions / proportions.sum()  # the grid's penalties are in the units of one model's log10 P
    log10_probs = (proportions[:, None] * scored.log10_probs).sum(axis=0)
    balanced = balanced_weight(scored, log10_probs)
    weights = balanced * _WEIGHTS
    penalties = np.outer(np.maximum(balanced, weights), _PENALTIES)

    def errors_in(row: int) -> list[int]:
        gains = scored.first_pass + weights[row] * log10_probs
        return [int(changes @ scored.best_mask(gains - penalty * scored.words)) for penalty in penalties[row]]

    points = np.empty((*penalties.shape, len(proportions) + 1))  # each model's weight, and then the penalty
    points[..., :-1] = np.outer(weights, proportions)[:, None]
    points[..., -1] = penalties
    costs = _smoothed(np.array(threads.each(errors_in, range(len(weights))))) + 1e-6 * np.abs(_PENALTIES)
    if prior:
        costs += _PRIOR_STRENGTH * np.square(points - [*prior.lm_weights, prior.penalty]).sum(axis=2)
    *lm_weights, penalty = (float(f"{value:.6g}") for value in points[np.unravel_index(costs.argmin(), costs.shape)])
    return _Fit(float(costs.min()), Weights(tuple(lm_weights), penalty))


def _smoothed(surface: Ints) -> Doubles:
    """Each point as the mean of itself and of the square of nine around it."""
    squares = np.lib.stride_tricks.sliding_window_view(np.pad(surface, 1, mode="edge"), (3, 3))
    return (surface + squares.mean(axis=(2, 3))) / 2


def balanced_weight(scored: ScoredEdits, log10_probs: Doubles) -> float:
    """The weight at which a model's scores have the same range within an utterance as the first pass's."""
    starts = np.unique(scored.schedule.bounds)[:-1]

    def usual_range(changes: Doubles) -> float:
        ranges = np.maximum.reduceat(changes, starts).clip(min=0) - np.minimum.reduceat(changes, starts).clip(max=0)
        return float(np.median(ranges[ranges > 0])) if ranges.any() else 1.0

    return usual_range(scored.first_pass) / usual_range(log10_probs)
