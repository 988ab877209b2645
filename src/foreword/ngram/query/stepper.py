"""The steppers of n-gram models. Their kernels get the model pinned, so that a call costs little more than its work."""

from collections.abc import Callable, Sequence
from functools import cached_property
from types import MethodType
from typing import Any

import numpy as np

from foreword.jit.kernels import pin, unchecked
from foreword.model.stepper import NO_CONTEXT, Stepper, TextScorer, WordStepper
from foreword.ngram.kenlm.binary import Binary
from foreword.ngram.query import batch_scores, next_words, single_step
from foreword.ngram.trie.columns import Columns
from foreword.runtime.arrays import LARGEST_LOG10, Doubles, exp10
from foreword.text.vocabulary import Vocabulary
from foreword.text.white_space import PADDING
from foreword.text.wordtable import BOS


def _with_pinned(kernel: Callable[..., Any], shared: tuple[Any, ...], *examples: Any) -> Callable[..., Any]:
    """A kernel with `shared` pinned as its first argument. The others must have the types of the `examples`."""
    pinned = pin(shared)
    return MethodType(unchecked(kernel, pinned, *examples), pinned)  # quicker to call than a `partial`


class NgramStepper(Stepper):
    """What the steppers of tries and of KenLM binaries share."""

    def __init__(self, tables: Columns | Binary, order: int, vocabulary: Vocabulary) -> None:
        self.tables = tables
        self.cells_in_state = order - 1
        self._vocabulary = vocabulary
        self._cells = single_step.new_cells()
        # The compiled step takes the method's place, so that a decoder's innermost loop has no Python frame here.
        vars(self)["advance"] = _with_pinned(single_step.advance, (tables, self._cells), NO_CONTEXT, BOS)
        self.advance(NO_CONTEXT, BOS)
        self.start = self._cells[1 : min(2, order)].tobytes()  # as in KenLM, `<s>` stays even if nothing extends it

    def advance_many(self, states: Sequence[bytes], tokens: Sequence[int]) -> tuple[Doubles, list[bytes]]:
        steps = [self.advance(state, token) for state, token in zip(states, tokens, strict=True)]
        return np.array([log10_prob for log10_prob, _ in steps]), [after for _, after in steps]

    def state_after_start(self, tokens: Sequence[int]) -> bytes:
        state = self.start
        for token in tokens[-self.cells_in_state - 1 :]:  # earlier ones leave no trace
            _, state = self.advance(state, token)
        return state

    def kenlm_step(self, state: bytes, token: int) -> tuple[float, bytes, int]:
        return self._kenlm_step(state, token)

    def kenlm_word_stepper(self) -> WordStepper | None:
        return self._with_words(single_step.kenlm_step_by_spelling, NO_CONTEXT, "")

    def word_stepper(self) -> WordStepper | None:
        return self._with_words(single_step.advance_by_spelling, NO_CONTEXT, "")

    def text_scorer(self) -> TextScorer | None:
        if (score_text := self._with_words(single_step.score_text, PADDING, NO_CONTEXT, True)) is None:
            return None
        return lambda text, state, eos: score_text(text + PADDING, state, eos)

    def _with_words(self, kernel: Callable[..., Any], *examples: Any) -> Callable[..., Any] | None:
        """A kernel that looks words up itself, or None if the vocabulary holds only their hashes."""
        if not self._vocabulary.is_spelt:
            return None
        return _with_pinned(kernel, (self.tables, self._cells, self._vocabulary.table.slots), *examples)

    @cached_property
    def _kenlm_step(self) -> Callable[..., Any]:
        return _with_pinned(single_step.kenlm_step, (self.tables, self._cells), NO_CONTEXT, BOS)


class BinaryStepper(NgramStepper):
    def distribution(self, state: bytes) -> Doubles:
        probs = exp10(np.minimum(single_step.score_every_word(self.tables, state), LARGEST_LOG10))
        probs[BOS] = 0
        return probs


class TrieStepper(NgramStepper):
    def __init__(self, tables: Columns, order: int, vocabulary: Vocabulary, *, sums_to_one: bool) -> None:
        super().__init__(tables, order, vocabulary)
        self._sums_to_one = sums_to_one

    def distribution(self, state: bytes) -> Doubles:
        probs = np.empty(len(self._vocabulary))
        self._distribution(next_words.Contexts.empty(), state, probs)
        return probs

    def best(self, state: bytes, k: int) -> list[tuple[int, float]]:
        if not 0 < k <= next_words.MOST_BEST:
            return super().best(state, k)
        return [(int(word), prob) for word, prob in next_words.RANKED.iter_unpack(self._best(state, int(k))) if prob]

    def token_at(self, state: bytes, share: float) -> int:
        return self._sample(state, share) if self._sums_to_one else super().token_at(state, share)

    def sentence_scorer(self) -> Callable[[bytes], float]:
        shared = batch_scores.OneSentence.of(self.tables, self._vocabulary.table.slots)
        return _with_pinned(batch_scores.score_sentence, shared, PADDING)

    @cached_property
    def _unigrams(self) -> next_words.Unigrams:
        return next_words.Unigrams.of(self.tables)

    def _with_scratch(self, scratch: Doubles) -> tuple[Any, ...]:
        """What is pinned for `best` and `sample`. They keep the GIL, so threads may share the scratch arrays."""
        return self.tables, self._unigrams, next_words.Contexts.empty(), scratch

    @cached_property
    def _distribution(self) -> Callable[..., Any]:
        examples = next_words.Contexts.empty(), NO_CONTEXT, np.empty(0)
        return _with_pinned(next_words.distribution, (self.tables, self._unigrams), *examples)

    @cached_property
    def _best(self) -> Callable[..., Any]:
        return _with_pinned(next_words.best, self._with_scratch(np.empty((next_words.MOST_BEST, 2))), NO_CONTEXT, 1)

    @cached_property
    def _sample(self) -> Callable[..., Any]:
        return _with_pinned(next_words.sample, self._with_scratch(np.empty(len(self._vocabulary))), NO_CONTEXT, 0.0)
