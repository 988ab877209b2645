"""The work behind the `kenlm` module: compiled steps for n-gram models, and the contract's for all others."""

import math
from functools import cached_property, total_ordering
from typing import Any

import numpy as np

from foreword.jit.kernels import unchecked
from foreword.model.backend import LanguageModel, Memory
from foreword.ngram.backend import NgramModel
from foreword.ngram.kenlm.backend import KenlmModel
from foreword.ngram.query import single_step
from foreword.ngram.query.single_step import CELLS, LENGTH, MATCHED
from foreword.runtime.arrays import LOG10_ZERO, Doubles
from foreword.text.wordtable import BOS, EOS, PADDING, UNK, Slots

_NO_CELLS = np.zeros(CELLS, np.int64)


class _Context:
    """A history, for a model of any kind. Decoders try many words after one, and go on from few, so all is lazy."""

    def __init__(self, model: LanguageModel, history: tuple[int, ...], before: Memory) -> None:
        self._model, self.history, self._before = model, history, before

    @cached_property
    def memory(self) -> Memory:
        if not self.history or self.history[-1] == BOS:
            return self._model.first_state() if self.history else self._model.null_state()
        return self._model.next_state(self._before, self.history[-1])


@total_ordering
class State:
    """What a model needs to know of the words so far. Equal states give equal scores to whatever follows."""

    __slots__ = ("_cells", "_context")

    def __init__(self) -> None:
        self._cells = _NO_CELLS.copy()
        self._context: _Context | None = None

    def _key(self) -> tuple[int, ...]:
        if self._context:
            return len(self._context.history), *self._context.history
        return tuple(self._cells[: self._cells[LENGTH] + 1].tolist())

    def __eq__(self, other: object) -> bool:
        return self._key() == other._key() if isinstance(other, State) else NotImplemented

    def __lt__(self, other: "State") -> bool:
        return self._key() < other._key() if isinstance(other, State) else NotImplemented

    def __hash__(self) -> int:
        return hash(self._key())

    def __copy__(self) -> "State":
        twin = State()
        twin._cells[:], twin._context = self._cells, self._context
        return twin

    def __deepcopy__(self, memo: object = None) -> "State":
        return self.__copy__()


class Stepper:
    """For any model."""

    def __init__(self, model: LanguageModel) -> None:
        self.model = model
        self._distribution: tuple[_Context | None, Doubles] = None, np.zeros(0)  # of the context last asked about

    def word_id(self, word: str) -> int:
        if not isinstance(word, str):
            raise TypeError(f"expected the word as a string, and got {type(word).__name__}")
        return self.model.vocabulary.ids_of([word])[0]

    def begin(self, state: State, bos: bool) -> None:
        state._context = _Context(self.model, (BOS,) * bos, None)

    def advance(self, in_state: State, word: str, out_state: State) -> float:
        context, token = in_state._context or _Context(self.model, (), None), self.word_id(word)
        asked, probs = self._distribution
        if asked is not context:
            self._distribution = _, probs = context, self.model.next_probs(context.memory)
        out_state._context = _Context(self.model, (BOS,) if token == BOS else (*context.history, token), context.memory)
        return math.log10(probs[token]) if probs[token] > 0 else LOG10_ZERO

    def matched(self, out_state: State) -> int:
        """The length of the n-gram that gave the last score; for other models, that of all they have read."""
        return len(out_state._context.history) if out_state._context else 0

    def score(self, text: bytes, bos: bool, eos: bool) -> float:
        words = [word.decode(errors="replace") for word in text.split()] + ["</s>"] * bool(eos)
        ids = np.array([BOS, *self.model.vocabulary.ids_of(words)], np.uint32)
        if bos and eos and not np.isin(ids[1:-1], (BOS, EOS)).any():  # a batch is far quicker
            return float(np.maximum(self.model.score_ids(ids), LOG10_ZERO).sum(dtype=np.float64))
        self.begin(state := State(), bos)
        return sum((self.advance(state, word, state) for word in words), 0.0)


class NgramStepper(Stepper):
    def __init__(self, model: NgramModel | KenlmModel) -> None:
        super().__init__(model)
        self._tables = model.file if isinstance(model, KenlmModel) else model.columns
        self._advance = unchecked(single_step.advance, self._tables, _NO_CELLS, 0, _NO_CELLS)
        self._starts, self._spare = [_NO_CELLS, _NO_CELLS.copy()], _NO_CELLS.copy()  # kernels keep the GIL
        self._advance(self._tables, _NO_CELLS, BOS, self._starts[True])
        self._starts[True][LENGTH] = min(1, model.order - 1)

    def begin(self, state: State, bos: bool) -> None:
        state._cells[:], state._context = self._starts[bool(bos)], None

    def advance(self, in_state: State, word: str, out_state: State) -> float:
        return self._advance(self._tables, in_state._cells, self.word_id(word), out_state._cells)

    def matched(self, out_state: State) -> int:
        return int(out_state._cells[MATCHED])


class SpeltNgramStepper(NgramStepper):
    """The usual case, with as few Python calls as there can be."""

    @cached_property
    def _ids(self) -> dict[str, int]:
        return self.model.vocabulary.ids

    @cached_property
    def _text_scorer(self) -> tuple[Any, Slots]:
        slots = self.model.vocabulary.table.slots
        return unchecked(single_step.score_text, self._tables, slots, PADDING, _NO_CELLS, True, _NO_CELLS), slots

    def word_id(self, word: str) -> int:
        return self._ids.get(word) or super().word_id(word)

    def advance(self, in_state: State, word: str, out_state: State) -> float:
        token = self._ids.get(word) or (UNK if type(word) is str else self.word_id(word))
        return self._advance(self._tables, in_state._cells, token, out_state._cells)

    def score(self, text: bytes, bos: bool, eos: bool) -> float:
        score_text, slots = self._text_scorer
        return score_text(self._tables, slots, text + PADDING, self._starts[bool(bos)], eos, self._spare)


def stepper_for(model: LanguageModel) -> Stepper:
    if not isinstance(model, NgramModel | KenlmModel):
        return Stepper(model)
    return (SpeltNgramStepper if model.vocabulary.is_spelt else NgramStepper)(model)
