"""A model's file as memory.

A mapping shows whatever the file holds now: if `cp` writes over it, scores turn to nonsense, and a page past its end
kills the process. Windows forbids that, and replacing the file as well. So only a large file is mapped, and only
where no copy of it was asked for.
"""

import mmap
import os
import shutil
import tempfile
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from pathlib import Path
from typing import BinaryIO

from foreword.errors import NO_ROOM, ForewordError
from foreword.runtime import memory
from foreword.runtime.files.paths import FilePath, identity

SMALL_BYTES = 32 << 20

_to_copy: ContextVar[tuple[FilePath, ...]] = ContextVar("to_copy", default=())


@contextmanager
def private_copies(paths: Iterable[FilePath]) -> Iterator[None]:
    """A model that is opened meanwhile from one of these files is copied whatever its size, and so outlives it."""
    token = _to_copy.set((*_to_copy.get(), *paths))
    try:
        yield
    finally:
        _to_copy.reset(token)


def mapped(path: FilePath) -> memoryview:
    """A file's bytes, read-only and aligned to a page."""
    with Path(path).open("rb") as file:
        before = os.fstat(file.fileno())
        small = before.st_size <= SMALL_BYTES
        if not small and (before.st_dev, before.st_ino) not in [identity(other, "input") for other in _to_copy.get()]:
            return _view_of(file)
        if small or before.st_size <= memory.available() // 2:
            copy = _copy_in_memory(file, before.st_size)
        else:
            copy = _copy_on_disk(file, Path(path))
        after = os.fstat(file.fileno())
    if (before.st_size, before.st_mtime_ns) != (after.st_size, after.st_mtime_ns):
        raise ForewordError(f"{os.fspath(path)} changed while it was read; try again once it is written")
    return copy


def _view_of(file: BinaryIO) -> memoryview:
    return memoryview(_in_large_pages(mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ)))


def _copy_in_memory(file: BinaryIO, size: int) -> memoryview:
    copy = memoryview(_in_large_pages(mmap.mmap(-1, max(size, 1), access=mmap.ACCESS_COPY)))[:size]
    file.readinto(copy)  # type: ignore[attr-defined]
    return copy.toreadonly()


def _copy_on_disk(file: BinaryIO, path: Path) -> memoryview:
    """The copy has no name. It lies beside the file if it may, since the system's own folder is often in memory."""
    beside = path.resolve().parent
    folder = beside if os.access(beside, os.W_OK) else tempfile.gettempdir()
    try:
        with tempfile.TemporaryFile(dir=folder) as copy:
            shutil.copyfileobj(file, copy)
            copy.flush()
            return _view_of(copy)
    except OSError as error:
        if error.errno not in NO_ROOM:
            raise
        raise ForewordError(
            f"this work needs its own copy of {path}, which fits neither in memory nor in {folder}; free some room"
        ) from None


def _in_large_pages(mapping: mmap.mmap) -> mmap.mmap:
    with suppress(AttributeError, OSError):  # Linux only; large pages spare scoring most TLB misses
        mapping.madvise(mmap.MADV_HUGEPAGE)
    return mapping
