"""Stand-ins for the states that `start` and `advance` gave in format version 1."""

from functools import reduce
from typing import Any, NamedTuple

import xxhash

from foreword.api import language_model
from foreword.class_model.backend import ClassModel
from foreword.mixture.backend import Mixture
from foreword.model import stepper
from foreword.model.backend import Backend
from foreword.runtime.arrays import Floats
from foreword.text.wordtable import EOS


class NeuralState(NamedTuple):
    vector: Floats
    memory: tuple[Floats, ...]


class State(language_model.State):
    """Only its model can translate it, so that is done on use."""

    def __setstate__(self, old: dict[str, Any]) -> None:
        self._owner = old["_owner"]
        self._inner = old["_memory"]

    def __reduce__(self) -> tuple[Any, ...]:
        return State, (0, None), {"_owner": self._owner, "_memory": self._inner}

    def _for_stepper_of(self, backend: Backend) -> stepper.State:
        return _translated(backend, self._inner)


def _translated(model: Backend, old: Any) -> stepper.State:
    """A mixture had its parts' states, a network its activations, and an n-gram model its last ids."""
    if isinstance(model, Mixture):
        return tuple(map(_translated, model.parts, old))
    if isinstance(old, NeuralState):
        from foreword.neural.run import stepper as neural

        history_hash = xxhash.xxh3_128_digest(b"".join(array.tobytes() for array in (old.vector, *old.memory)))
        return neural.NeuralState(history_hash, EOS, (), neural.Activations(*old))
    ngram = model.ngram if isinstance(model, ClassModel) else model
    return reduce(ngram.stepper.state_after, old, stepper.NO_CONTEXT)
