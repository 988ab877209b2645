"""The stepper of n-gram models, on the kernels of `single_step`."""

from collections.abc import Callable, Sequence
from functools import partial

import numpy as np

from foreword.jit.kernels import unchecked
from foreword.model.stepper import NO_CONTEXT, Stepper, TextScorer
from foreword.ngram.kenlm.binary import Binary
from foreword.ngram.query import single_step
from foreword.ngram.trie.columns import Columns
from foreword.runtime.arrays import Doubles
from foreword.text.vocabulary import Vocabulary
from foreword.text.wordtable import BOS, PADDING


class NgramStepper(Stepper):
    def __init__(
        self, tables: Columns | Binary, order: int, vocabulary: Vocabulary, distribution: Callable[[bytes], Doubles]
    ) -> None:
        """`distribution` gives each word's probability in a state, which each layout finds in its own way."""
        self._arguments = tables, single_step.new_cells()
        self.tables = tables
        self.cells_in_state = order - 1
        self._vocabulary = vocabulary
        self._distribution = distribution
        # The compiled step takes the method's place, so that a decoder's innermost loop has no Python frame here.
        step = unchecked(single_step.advance, *self._arguments, NO_CONTEXT, BOS)
        vars(self)["advance"] = partial(step, *self._arguments)
        self._kenlm_step: Callable[[bytes, int], tuple[float, bytes, int]] | None = None
        self.advance(NO_CONTEXT, BOS)
        self.start = self._arguments[1][1 : min(2, order)].tobytes()  # as in KenLM, `<s>` stays even if it is idle

    def advance_many(self, states: Sequence[bytes], tokens: Sequence[int]) -> tuple[Doubles, list[bytes]]:
        steps = [self.advance(state, token) for state, token in zip(states, tokens, strict=True)]
        return np.array([log10_prob for log10_prob, _ in steps]), [after for _, after in steps]

    def distribution(self, state: bytes) -> Doubles:
        probs = self._distribution(state)
        probs[BOS] = 0
        return probs

    def kenlm_step(self, state: bytes, token: int) -> tuple[float, bytes, int]:
        if self._kenlm_step is None:
            step = unchecked(single_step.kenlm_step, *self._arguments, NO_CONTEXT, BOS)
            self._kenlm_step = partial(step, *self._arguments)
        return self._kenlm_step(state, token)

    def text_scorer(self) -> TextScorer | None:
        if not self._vocabulary.is_spelt:
            return None
        tables, cells = self._arguments
        slots = self._vocabulary.table.slots
        score_text = unchecked(single_step.score_text, tables, cells, slots, PADDING, NO_CONTEXT, True)
        return lambda text, state, eos: score_text(tables, cells, slots, text + PADDING, state, eos)
