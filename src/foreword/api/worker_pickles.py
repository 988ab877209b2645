"""Send a large model to worker processes as the name of a file, so that all share one copy of it in memory.

A pickle that may be stored holds the whole model. Process pools have picklers of their own, and only those are changed.
"""

import sys
import threading
import weakref
from collections.abc import Callable
from contextlib import ExitStack
from dataclasses import dataclass, replace
from functools import lru_cache
from pathlib import Path
from typing import Any, NoReturn, cast

from foreword.errors import ForewordError
from foreword.model.backend import Backend
from foreword.model.storage.file_format import ReadOptions
from foreword.registry.formats import input_format
from foreword.runtime.disk import Scratch
from foreword.runtime.files import mapping, size_and_time

_POOL_PICKLERS = ("multiprocessing.reduction", "multiprocess.reduction")  # `datasets.map` uses the second

_copies_for_workers: "weakref.WeakKeyDictionary[mapping.PrivateCopy, Path]" = weakref.WeakKeyDictionary()
_copying = threading.Lock()


@dataclass(frozen=True)
class ModelFile:
    """The file that a model was loaded from. Calling it opens that model on a worker."""

    path: Path
    stamp: tuple[int, int] | None  # its `size_and_time` then
    options: ReadOptions
    checked_copy: Path | None = None  # which lasts as long as the model that was loaded
    precision: str | None = None

    def __call__(self) -> Backend:
        return _open(self).with_precision(self.precision)


@lru_cache(maxsize=2)  # a filter may have two models
def _open(file: ModelFile) -> Backend:
    if file.checked_copy and file.checked_copy.is_file():
        options = file.options._replace(mmap=True, original=file.path)
        return input_format(file.checked_copy).read(file.checked_copy, options).model
    if size_and_time(file.path) == file.stamp:
        model = input_format(file.path).read(file.path, file.options).model
        if size_and_time(file.path) == file.stamp:
            return model
    raise ForewordError(
        f"a worker cannot see {file.path}, or it has changed; keep it on storage that all machines share"
    )


def opened_or_failing(reopen: Callable[[], Backend]) -> Backend:
    """An error in unpickling ends a `Pool`'s worker, and its task is awaited for ever. So the task raises it."""
    try:
        return reopen()
    except (ForewordError, OSError) as error:
        return cast(Backend, _Failing(str(error)))


class _Failing:
    def __init__(self, cause: str) -> None:
        self._cause = cause

    def __getattr__(self, name: str) -> NoReturn:
        raise ForewordError(self._cause)


def register_reducer(cls: type, reduce: Callable[[Any], tuple[Any, ...]]) -> None:
    """Make the process pools that have been imported pickle the instances of `cls` with `reduce`."""
    for name in _POOL_PICKLERS:
        if name in sys.modules:
            sys.modules[name].ForkingPickler.register(cls, reduce)


def file_to_share(model: Backend) -> ModelFile | None:
    """The file from which a pool's workers can map the model. None if it is small, or its file has changed."""
    file = model.reopen
    if not isinstance(file, ModelFile) or size_and_time(file.path) != file.stamp:
        return None
    for buffer in map(mapping.mapping_of, model.pack().arrays.values()):
        if isinstance(buffer, mapping.PrivateCopy) and len(buffer) > mapping.SMALL_BYTES:
            return replace(file, checked_copy=_copy_for_workers(buffer))
        if buffer is not None and len(buffer) > mapping.SMALL_BYTES:
            return file
    return None


def _copy_for_workers(buffer: mapping.PrivateCopy) -> Path | None:
    """Without a lease each worker would copy the file. So they all map one copy, which nobody else knows of."""
    with _copying, ExitStack() as stack:
        if buffer not in _copies_for_workers:
            try:
                path = stack.enter_context(Scratch(None)).folder / "model"
                path.write_bytes(buffer)
            except OSError:  # there is no room
                return None
            weakref.finalize(buffer, stack.pop_all().close)
            _copies_for_workers[buffer] = path
        return _copies_for_workers[buffer]
