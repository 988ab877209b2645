"""Temporary files and folders are named for their process, so that a later one can clear what a kill leaves."""

import os
import platform
import re
import zlib
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from pathlib import Path

_wanted: ContextVar[bool] = ContextVar("clearing", default=True)


def _machine() -> str:
    """A hash of the host, the user and the container, outside of which a process's id means nothing."""
    marks: list[object] = [platform.node()]
    with suppress(AttributeError, OSError):  # Windows has neither of these, and macOS only the first
        marks.append(os.getuid())
        marks.append(Path("/proc/self/ns/pid").stat().st_ino)
    return f"{zlib.crc32(repr(marks).encode()):08x}"


def temporary_name() -> str:
    """A new name for a folder, or for the middle of a hidden `.part` file's name."""
    return f"foreword-{_machine()}-{os.getpid()}-{os.urandom(4).hex()}"


@contextmanager
def already_cleared() -> Iterator[None]:
    """`clear` does nothing meanwhile. It lists a folder, so a job that writes many files there calls it just once."""
    token = _wanted.set(False)
    try:
        yield
    finally:
        _wanted.reset(token)


def clear(folder: Path) -> None:
    """Delete what bears the `temporary_name` of a process of this machine that has ended."""
    if not _wanted.get():
        return
    own = rf"foreword-{_machine()}-(\d{{1,9}})-[0-9a-f]{{8}}"
    pattern = re.compile(rf"{own}(?:\.done)?|\..*\.{own}\.part(?:\.[^.]*)?", re.DOTALL)
    with suppress(OSError), os.scandir(folder) as entries:
        for entry in entries:
            if (found := pattern.fullmatch(entry.name)) and _has_ended(int(found[1] or found[2])):
                if entry.is_dir(follow_symlinks=False):
                    remove_folder(Path(entry))
                else:
                    Path(entry).unlink(missing_ok=True)


def remove_folder(folder: Path) -> None:
    """Delete as much as can be of a temporary folder."""
    import shutil

    shutil.rmtree(folder, ignore_errors=True)


def _has_ended(process: int) -> bool:
    if process == os.getpid():
        return False
    import psutil

    try:
        return psutil.Process(process).status() == psutil.STATUS_ZOMBIE
    except psutil.Error as error:
        return isinstance(error, psutil.NoSuchProcess)
