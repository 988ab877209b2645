"""Owns the kernel's arrays, and supplies what it stops for."""

import numpy as np

from foreword.model.backend import Backend
from foreword.ngram.query.single_step import new_cells
from foreword.runtime.arrays import Doubles, Ints
from foreword.uses.correct.search.lattice import ARC, JOINED, NODE, PROGRESS, Beam, Lattice, Options, search
from foreword.uses.correct.search.steps import ngram_terms
from foreword.uses.decode.search.transitions import START, TransitionCache

BEAM = 8, 3.5  # the most nodes after a slot, and how far one may be behind the best, in log10
MARKS_BEAM = 8, 2.5  # each place for a stop makes nodes of its own, and only a respelling wins from further behind
REVISED_BEAM = 12, 6.0  # before a second pass


class Searcher:
    """Threads may share it."""

    def __init__(self, model: Backend, width: int, threshold: float) -> None:
        self._stepper = model.stepper
        self._width = width
        self._threshold = threshold
        parts = model.stepper.ngram_parts(len(model.vocabulary))
        self._terms = None
        self._start = np.array([START])
        if parts:
            self._terms, self._start = ngram_terms(parts)

    def __call__(self, table: Options, kinds: Ints, bounds: Ints, gap_costs: Doubles) -> Lattice:
        """The arguments are as in `Lattice`, whose other arrays this fills."""
        offsets = np.append(0, np.cumsum(table.firsts[kinds + 1] - table.firsts[kinds]))
        results = np.zeros((offsets[-1], 2)), np.zeros((offsets[-1], 2)), np.full(len(kinds), JOINED)
        lattice = Lattice(bounds, kinds, gap_costs, offsets, *results)
        beam = self._new_beam(int(np.diff(bounds).max()), self._width * int(np.diff(offsets[bounds]).max()))
        if self._terms:
            search(self._terms, table, lattice, beam, len(bounds) - 1)
            return lattice
        for passages in range(1, len(bounds)):
            cache = TransitionCache(self._stepper)
            while not search(cache.arrays, table, lattice, beam, passages):
                cache.answer()
                if 2 * cache.arrays.counts["entries"][0] > len(cache.arrays.state_keys):
                    cache.enlarge()
        return lattice

    def _new_beam(self, slots: int, arcs: int) -> Beam:
        return Beam(
            self._width,
            self._threshold,
            self._start,
            np.zeros(1, PROGRESS),
            np.empty(slots + 2, np.int64),
            np.empty(arcs + 2, NODE),
            np.empty((arcs + 2, len(self._start)), np.int64),
            np.empty(arcs, ARC),
            new_cells(),
        )
