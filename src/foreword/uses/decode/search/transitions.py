"""What a search has asked of its language model: for a state and a token, the score and the next state.

A search posts its questions, and goes on when they are answered: in the kernel for an n-gram model, and for any other
kind by its stepper, all of a frame's questions in one batch.
"""

from typing import Any, NamedTuple

import numpy as np

from foreword.jit.instructions import signed, unsigned
from foreword.jit.kernels import HASH_MIX, inline, kernel, variant
from foreword.model.stepper import State, Stepper
from foreword.ngram.query.single_step import advance_cells, new_cells
from foreword.runtime.arrays import LOG10_ZERO, Array, Ints

START = 0
UNANSWERED = -1

_ENTRY = np.dtype([("key", np.int64), ("log10_prob", np.float32), ("state", np.int32)], align=True)
_QUESTION = np.dtype([("key", np.int64), ("state", np.int32), ("token", np.int32)], align=True)
_COUNTS = np.dtype([("entries", np.int64), ("states", np.int64), ("questions", np.int64)], align=True)
_FIRST_SIZE = 1 << 11
_MOST_KEPT = 1 << 17  # entries; past this, all are forgotten at the next frame, so that memory stays flat


class Transitions(NamedTuple):
    counts: Array
    entries: Array  # a hash table, at most half full; the key 0 marks an empty place
    questions: Array
    state_keys: Ints  # for each state, a number that only equal states share
    cells: Ints  # for each state of an n-gram model, a row with its length and its cells
    spare_cells: Ints


class Stepped(NamedTuple):
    """In a kernel, this stands for a model that only its stepper can read."""

    unused: int = 0


@inline
def mix(key: int, value: int) -> int:
    """A 64-bit hash of both, which is never 0."""
    mixed = (key + 1) * HASH_MIX
    mixed = (mixed ^ (mixed >> 29) ^ value) * HASH_MIX
    return mixed ^ (mixed >> 32) | 1


@inline
def _entry_for(entries: Array, key: int) -> Any:
    """The entry with this key, or the empty one where it would go."""
    place = key >> 20 & (len(entries) - 1)
    while entries[unsigned(place)].key != key and entries[unsigned(place)].key != 0:
        place = (place + 1) & (len(entries) - 1)
    return entries[unsigned(place)]


@inline
def ask(known: Transitions, state: int, token: int) -> Any:
    """The entry for a token in a state. If that is new, its own state is `UNANSWERED`, and a question is posted."""
    key = mix(known.state_keys[state], token)
    entry = _entry_for(known.entries, key)
    if entry.key == 0:
        counts = known.counts[0]
        entry.key = key
        entry.state = UNANSWERED
        question = known.questions[counts.questions]
        question.key = key
        question.state = state
        question.token = token
        counts.questions += 1
        counts.entries += 1
    return entry


@inline
def has_room(known: Transitions, questions: int) -> bool:
    counts = known.counts[0]
    return max(counts.entries, counts.states) + questions < len(known.state_keys)


@inline
def _record(known: Transitions, question: int, log10_prob: float, state: int) -> None:
    entry = _entry_for(known.entries, known.questions[question].key)
    entry.log10_prob = min(log10_prob, 0) if log10_prob > LOG10_ZERO else LOG10_ZERO
    entry.state = state


@inline
def answer_in_kernel(tables: Any, known: Transitions) -> bool:
    """Answer the questions from an n-gram model's tables. Returns whether none is left."""
    counts = known.counts[0]
    cells = known.spare_cells
    for question in range(counts.questions):
        for cell in range(known.cells.shape[1]):
            cells[cell] = known.cells[known.questions[question].state, cell]
        log10_prob = advance_cells(tables, cells, signed(known.questions[question].token), cells, LOG10_ZERO)
        key = 0
        for cell in range(cells[0] + 1):
            known.cells[counts.states, cell] = cells[cell]
            key = mix(key, cells[cell])
        known.state_keys[counts.states] = key
        _record(known, question, log10_prob, counts.states)
        counts.states += 1
    counts.questions = 0
    return True


@variant(answer_in_kernel, Stepped)
def _leave_to_stepper(tables: Stepped, known: Transitions) -> bool:
    return known.counts[0].questions == 0


@kernel
def _record_answers(known: Transitions, log10_probs: Array, states: Ints) -> None:
    for question in range(len(states)):
        _record(known, question, log10_probs[question], states[question])
    known.counts[0].questions = 0


@kernel
def _copy_entries(old: Array, new: Array) -> None:
    for entry in old:
        if entry.key != 0:
            copy = _entry_for(new, entry.key)
            copy.key = entry.key
            copy.log10_prob = entry.log10_prob
            copy.state = entry.state


class ModelCache:
    """The `Transitions` of one search, and the work on them that a kernel cannot do."""

    def __init__(self, stepper: Stepper) -> None:
        self._stepper = stepper
        self.tables = stepper.tables or Stepped()
        self._width = stepper.cells_in_state + 1 if stepper.tables else 1
        self._forgotten = 0  # states. Their keys are not used again, since hypotheses hold hashes of them
        self._restart([stepper.start])
        if stepper.tables:
            start = np.frombuffer(stepper.start, np.int64)
            self.known.cells[START, : len(start) + 1] = [len(start), *start]

    def _restart(self, states: list[State]) -> None:
        self._states = states
        self._numbers = {state: number for number, state in enumerate(states)}
        self.known = self._empty(max(_FIRST_SIZE, 1 << len(states).bit_length()))
        self.known.counts["states"] = len(states)

    def _empty(self, size: int) -> Transitions:
        return Transitions(
            np.zeros(1, _COUNTS),
            np.zeros(2 * size, _ENTRY),
            np.empty(size, _QUESTION),
            np.zeros(size, np.int64),
            np.zeros((size, self._width), np.int64),
            new_cells(),
        )

    def answer(self) -> None:
        """Put the posted questions to the stepper."""
        questions = self.known.questions[: self.known.counts["questions"][0]]
        before = [self._states[number] for number in questions["state"].tolist()]
        log10_probs, states = self._stepper.advance_many(before, questions["token"].tolist())
        numbers = []
        for state in states:
            numbers.append(self._numbers.setdefault(state, len(self._states)))
            if numbers[-1] == len(self._states):
                self._states.append(state)
        new = slice(int(self.known.counts["states"][0]), len(self._states))
        self.known.state_keys[new] = np.arange(new.start, new.stop) + self._forgotten
        self.known.counts["states"] = len(self._states)
        _record_answers(self.known, np.asarray(log10_probs, np.float64), np.array(numbers, np.int64))

    def enlarge(self) -> None:
        old = self.known
        self.known = self._empty(4 * len(old.state_keys))
        self.known.counts[:] = old.counts
        self.known.state_keys[: len(old.state_keys)] = old.state_keys
        self.known.cells[: len(old.cells)] = old.cells
        _copy_entries(old.entries, self.known.entries)

    @property
    def is_overgrown(self) -> bool:
        return bool(self.known.counts["entries"][0] > _MOST_KEPT)

    def keep_only(self, live: Array) -> Ints:
        """Forget all states but `START` and these, and return their new numbers."""
        old = self.known
        kept, numbers = np.unique(np.append(START, live), return_inverse=True)
        self._restart([self._states[number] for number in kept.tolist()] if not self._stepper.tables else list(kept))
        self.known.cells[: len(kept)] = old.cells[kept]
        self.known.state_keys[: len(kept)] = old.state_keys[kept]
        self._forgotten += int(old.counts["states"][0]) - len(kept)
        return numbers[1:]
