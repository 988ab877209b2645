"""What a path names: a file, which may have other names too, or a stream."""

import os
import re
import stat
import sys
from contextlib import suppress
from pathlib import Path
from typing import Literal

from foreword.credentials import redact_url

FilePath = str | os.PathLike[str]
Direction = Literal["input", "output"]
Identity = tuple[int, int]  # the device and the inode

STANDARD_STREAM = "-"
COMPRESSED_SUFFIXES = (".gz", ".bz2", ".xz", ".zst")

_URL = re.compile(r"(?:\w+::)*[a-zA-Z][\w+.-]+://")
_DESCRIPTOR = re.compile(r"(?:/dev|/proc/(?P<process>\d+)(?:/task/\d+)?)/fd/(?P<number>\d{1,9})")
_MOST_LINKS = 40  # as in Linux


def is_url(path: FilePath) -> bool:
    return isinstance(path, str) and _URL.match(path) is not None


def display_name(path: FilePath, direction: Direction = "input") -> str:
    """What a message calls the file. A URL loses its credentials."""
    if is_url(path):
        return redact_url(os.fspath(path))
    return f"standard {direction}" if path == STANDARD_STREAM else os.fspath(path)


def plain_suffix(path: FilePath) -> str:
    """The suffix under any compression: `.arpa` for `model.ARPA.gz`."""
    name = Path(display_name(path).lower())
    return name.with_suffix("").suffix if name.suffix in COMPRESSED_SUFFIXES else name.suffix


def is_stream(path: FilePath) -> bool:
    """Whether `path` is written to and never replaced: `-`, a pipe, a device, or a name such as /dev/stdout."""
    if path == STANDARD_STREAM:
        return True
    return Path(path).is_fifo() or Path(path).is_char_device() or _descriptor_name(path) is not None


def _descriptor_name(path: FilePath) -> re.Match[str] | None:
    """Follow links one at a time, since the last leads from a descriptor to whatever file the shell opened for it."""
    link = Path(path)
    for _ in range(_MOST_LINKS):
        link = Path(os.path.realpath(link.parent), link.name)
        if found := _DESCRIPTOR.fullmatch(os.fspath(link)):
            return found
        if not link.is_symlink():
            break
        link = link.parent / link.readlink()
    return None


def descriptor_of(path: FilePath, direction: Direction) -> int | None:
    """The descriptor of this process that `path` names, if any: as an output, 1 for `-`, /dev/stdout or /dev/fd/1."""
    if path == STANDARD_STREAM:
        with suppress(AttributeError, ValueError):  # a notebook's streams have none
            return (sys.stdin if direction == "input" else sys.stdout).fileno()
        return None
    found = _descriptor_name(path)
    return int(found["number"]) if found and found["process"] in (None, str(os.getpid())) else None


def identity(path: FilePath, direction: Direction) -> Identity | None:
    """What all names of a file on disk share, be they links or redirected streams. None for anything else."""
    descriptor = descriptor_of(path, direction) if path == STANDARD_STREAM else None
    if path == STANDARD_STREAM and descriptor is None:
        return None
    try:
        status = Path(path).stat() if descriptor is None else os.fstat(descriptor)
    except (OSError, ValueError):  # whatever opens it will name the fault
        return None
    return (status.st_dev, status.st_ino) if stat.S_ISREG(status.st_mode) and status.st_ino else None


def size_and_time(file: Path | int) -> tuple[int, int] | None:
    """A stamp that changes when a file does, by its path or its descriptor. None if there is no such file."""
    try:
        status = os.stat(file)  # noqa: PTH116
    except (OSError, ValueError):
        return None
    return (status.st_size, status.st_mtime_ns) if stat.S_ISREG(status.st_mode) else None


def temporary_folder() -> Path:
    """The system's folder for temporary files."""
    import tempfile  # few commands need it, and it brings `shutil` and `random`

    return Path(tempfile.gettempdir())
