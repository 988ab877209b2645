"""Stand-ins for the states of the kenlm module in format version 1."""

from functools import reduce
from typing import Any

from foreword.compat import kenlm_state
from foreword.model.stepper import NO_CONTEXT

_BACKOFFS = 20  # the cell of a KenLM binary's back-off stood this far after that of its word


class _Context:
    """It had the attributes `_model` and `history`."""


class State(kenlm_state.State):
    __slots__ = ()

    def __setstate__(self, old: tuple[None, dict[str, Any]]) -> None:
        cells = old[1]["_cells"]
        context = old[1]["_context"]
        if context is None:  # an n-gram model's
            length = int(cells[0])
            self._inner = (cells[1:][:length] | cells[1 + _BACKOFFS :][:length] << 32).tobytes()
            self._tokens_read = length
        else:
            self._inner = reduce(context._model.backend.stepper.state_after, context.history, NO_CONTEXT)
            self._tokens_read = len(context.history)
        self.__class__ = kenlm_state.State  # type: ignore[assignment]
