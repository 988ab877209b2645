"""Send a mapped model to worker processes as the name of its file, so that all share one copy of it in memory.

A pickle that may be stored holds the whole model. Process pools have picklers of their own, and only those are told.
"""

import sys
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from foreword.model.backend import Backend
from foreword.runtime.arrays import Array
from foreword.runtime.files import mapping

_POOL_PICKLERS = ("multiprocessing.reduction", "multiprocess.reduction")  # `datasets.map` uses the second


def tell_pools(cls: type, reduce: Callable[[Any], tuple[Any, ...]]) -> None:
    """Make the process pools that have been imported pickle the instances of `cls` with `reduce`."""
    for name in _POOL_PICKLERS:
        if name in sys.modules:
            sys.modules[name].ForkingPickler.register(cls, reduce)


def size_and_time(path: Path) -> tuple[int, int] | None:
    """A stamp that changes when the file does. None if there is no such file."""
    return (path.stat().st_size, path.stat().st_mtime_ns) if path.is_file() else None


def maps_unchanged_file(model: Backend) -> bool:
    """Whether `model.reopen` would map the very file that the model lies in."""
    if not isinstance(model.reopen, partial):
        return False
    path, stamp, _ = model.reopen.args
    return size_and_time(path) == stamp and any(map(_is_mapped, model.pack().arrays.values()))


def _is_mapped(array: Array) -> bool:
    memory: object = array
    while isinstance(memory, np.ndarray):
        memory = memory.base
    return isinstance(memory, memoryview) and len(memory.obj) > mapping.SMALL_BYTES  # type: ignore[arg-type]
