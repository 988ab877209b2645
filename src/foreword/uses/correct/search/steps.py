"""A model's step inside a kernel. A state is a row of cells.

An n-gram model, or a mixture of them, is `NgramTerms`, and its state is those of its terms side by side. Any other
model is the decoder's cache of `Transitions`, whose misses Python answers; its state is one number.
"""

import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from foreword.jit.instructions import signed
from foreword.jit.kernels import inline, variant
from foreword.model.stepper import NgramPart
from foreword.ngram.query.single_step import advance_cells
from foreword.runtime.arrays import LOG10_ZERO, Doubles, Ids, Ints
from foreword.uses.decode.search.transitions import UNANSWERED, NoTables, Transitions, has_room, look_up

LN_10 = math.log(10)

_LEAST_PROB = 1e-200


class NgramTerms(NamedTuple):
    """A linked list, since each term's tables have a type of their own."""

    tables: Any
    own_ids: Ids
    weights: Doubles
    first_cell: int
    cells: int  # the length of its state, and then the state
    rest: Any  # `NgramTerms` or `NoTables`


def ngram_terms(parts: Sequence[NgramPart]) -> tuple[Any, Ints]:
    """The parts for a kernel, and the state in which a sentence starts."""
    terms: Any = NoTables()
    start: list[int] = []
    for stepper, own_ids, weights in parts:
        assert stepper.compiled
        size = stepper.compiled.cells_in_state
        terms = NgramTerms(stepper.compiled.tables, own_ids, weights, len(start), size + 1, terms)
        cells = np.frombuffer(stepper.start, np.int64).tolist()
        start += [len(cells), *cells, *[0] * (size - len(cells))]
    return terms, np.array(start)


@inline
def _probability(terms: NgramTerms, state: Ints, token: int, spare: Ints) -> float:
    for cell in range(terms.cells):
        spare[cell] = state[terms.first_cell + cell]
    log10_prob = advance_cells(terms.tables, spare, signed(terms.own_ids[token]), spare, LOG10_ZERO)
    for cell in range(terms.cells):
        state[terms.first_cell + cell] = spare[cell] if cell <= spare[0] else 0
    return terms.weights[token] * np.exp(LN_10 * log10_prob) + _probability(terms.rest, state, token, spare)


@variant(_probability, NoTables)
def _no_probability(terms: NoTables, state: Ints, token: int, spare: Ints) -> float:
    return 0.0


@inline
def step(model: NgramTerms, state: Ints, token: int, spare: Ints) -> float:
    """Advance the state by a token, and return its log10 probability; or NaN, if Python must first answer."""
    prob = _probability(model, state, token, spare)
    return np.log(min(prob, 1.0) if prob > _LEAST_PROB else _LEAST_PROB) / LN_10


@variant(step, Transitions)
def _step_in_cache(model: Transitions, state: Ints, token: int, spare: Ints) -> float:
    if not has_room(model, 2):
        return np.nan
    entry = look_up(model, state[0], token)
    if entry.state == UNANSWERED:
        return np.nan
    state[0] = entry.state
    return np.float64(entry.log10_prob)
