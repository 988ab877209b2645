"""A model's file as memory.

A plain mapping shows whatever the file holds now: if `cp` writes over it, scores turn to nonsense, and a page past its
end kills the process. So a large file is mapped under a lease. A small one, or one that gets no lease, is copied.
"""

import mmap
import os
from collections.abc import Iterator
from contextlib import ExitStack, suppress
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any, BinaryIO

from foreword.errors import DISK_FULL, ForewordError
from foreword.runtime import memory
from foreword.runtime.files.paths import FilePath, size_and_time

if TYPE_CHECKING:  # every command imports this, and some need no NumPy
    from foreword.runtime.arrays import Array

SMALL_BYTES = 32 << 20

_PIECE_BYTES = 32 << 20


class PrivateCopy(mmap.mmap):
    """Memory that only this process and its forks can see."""


class _MemoryIsShort(Exception):
    """The copy must go to disk."""


def snapshot(path: FilePath) -> memoryview:
    """A file's bytes as they are now, whatever is done to it later. They are read-only and aligned to a page."""
    with Path(path).open("rb") as file:
        before = size_and_time(file.fileno())
        size = before[0] if before else 0
        small = size <= SMALL_BYTES
        beside = Path(path).resolve()
        if not small:
            from foreword.runtime.files.lease import LeasedMapping

            if leased := LeasedMapping.of(file, os.fspath(path), partial(_unnamed_copy, beside)):
                return _view_of(leased)
        view = _copy_in_memory(file, size) if small else _large_copy(beside, file, size)
        if size_and_time(file.fileno()) != before:
            raise ForewordError(f"{os.fspath(path)} changed while it was read; try again once it is written")
    return view


def mapped(path: FilePath) -> memoryview:
    """A plain mapping, for a caller who knows that the file will not be written over."""
    with Path(path).open("rb") as file:
        return _view_of(mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ))


def pieces_of(view: memoryview, begin: int) -> Iterator[memoryview]:
    """One pass over a `snapshot` from the offset `begin`, after which a mapping's pages do not count as in use."""
    for start in range(begin - begin % _PIECE_BYTES, len(view), _PIECE_BYTES):
        yield view[max(start, begin) : start + _PIECE_BYTES]
        _release(view.obj, start, _PIECE_BYTES)


def mapping_of(array: "Array") -> Any:
    """The mapping that an array lies in, if any."""
    owner: object = array
    while hasattr(owner, "base"):
        owner = owner.base
    return owner.obj if isinstance(owner, memoryview) else None


def release_pages(array: "Array") -> None:
    """If an array lies in a mapped file, stop counting all that file's pages as in use. They come back when read."""
    _release(mapping_of(array))


def _release(mapping: object, *start_and_length: int) -> None:
    """A writable mapping is left alone, since it would lose what it holds. Windows has no such call."""
    if isinstance(mapping, mmap.mmap) and memoryview(mapping).readonly and hasattr(mapping, "madvise"):
        mapping.madvise(mmap.MADV_DONTNEED, *start_and_length)


def _large_copy(path: Path, file: BinaryIO, size: int) -> memoryview:
    with suppress(_MemoryIsShort):
        return _copy_in_memory(file, size)
    with _copy_on_disk(path, file) as copy:
        return _view_of(PrivateCopy(copy.fileno(), 0, access=mmap.ACCESS_READ))


def _starts_while_memory_lasts(size: int) -> Iterator[int]:
    """The offsets of a copy's pieces. Memory is checked before each, since other workers may be copying too."""
    for start in range(0, size, _PIECE_BYTES):
        if size > SMALL_BYTES and memory.available() < (2 * size if start == 0 else size // 2):
            raise _MemoryIsShort
        yield start


def _copy_in_memory(file: BinaryIO, size: int) -> memoryview:
    copy = memoryview(b"")
    for start in _starts_while_memory_lasts(size):
        if start == 0:  # not before there is known to be room
            copy = _view_of(PrivateCopy(-1, size, access=mmap.ACCESS_COPY))
        file.readinto(copy[start : start + _PIECE_BYTES])  # type: ignore[attr-defined]
    return copy.toreadonly()


def _unnamed_copy(path: Path, file: BinaryIO) -> BinaryIO:
    """A copy of the open file `path`, as a file in memory or else on disk."""
    if hasattr(os, "memfd_create"):
        with suppress(_MemoryIsShort, OSError), ExitStack() as on_failure:
            copy = on_failure.enter_context(os.fdopen(os.memfd_create("foreword"), "w+b"))
            for _ in _starts_while_memory_lasts(os.fstat(file.fileno()).st_size):
                copy.write(file.read(_PIECE_BYTES))
            copy.flush()
            on_failure.pop_all()
            return copy
    return _copy_on_disk(path, file)


def _copy_on_disk(path: Path, file: BinaryIO) -> BinaryIO:
    """It lies beside the file if it may, since the system's temporary folder may be memory."""
    import shutil
    import tempfile

    folder = path.parent if os.access(path.parent, os.W_OK) else tempfile.gettempdir()
    copy = tempfile.TemporaryFile(dir=folder)  # noqa: SIM115
    file.seek(0)
    try:
        shutil.copyfileobj(file, copy, 1 << 20)
        copy.flush()
    except OSError as error:
        copy.raw.close()
        if error.errno not in DISK_FULL:
            raise
        raise ForewordError(
            f"a copy of {path} fits neither in memory nor in {folder}; free some room, or open it with "
            "foreword.load(path, mmap=True) and do not write over it"
        ) from None
    return copy


def _view_of(mapping: mmap.mmap) -> memoryview:
    with suppress(AttributeError, OSError):  # Linux only; large pages spare scoring most TLB misses
        mapping.madvise(mmap.MADV_HUGEPAGE)
    return memoryview(mapping)
