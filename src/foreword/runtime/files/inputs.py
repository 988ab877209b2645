"""Reading inputs, compressed or not."""

import errno
import io
import os
import re
from collections.abc import Generator
from contextlib import ExitStack
from pathlib import Path
from typing import BinaryIO, cast

from foreword.errors import ForewordError
from foreword.runtime.files import remote
from foreword.runtime.files.paths import (
    COMPRESSED_SUFFIXES,
    STANDARD_STREAM,
    FilePath,
    descriptor_of,
    display_name,
    is_url,
)

HEAD_BYTES = 1 << 16

_COMPRESSED_MAGIC = re.compile(rb"\x1f\x8b|BZh|\xfd7zXZ|\x28\xb5\x2f\xfd")  # gzip, bzip2, xz and Zstandard


class DamagedStream(ForewordError):
    """Compressed data that does not decompress."""


def head_of(path: FilePath) -> bytes:
    """The first bytes of a file on disk. Empty for a pipe, which can be read only once."""
    if not Path(path).is_file():
        return b""
    with Path(path).open("rb") as file:
        return file.read(HEAD_BYTES)


def can_reread(path: FilePath) -> bool:
    """Whether it is a file or a URL, and no pipe."""
    return is_url(path) or (path != STANDARD_STREAM and Path(path).is_file())


def plain_size(path: FilePath) -> int | None:
    """The size of an uncompressed file. None for a compressed one or a pipe."""
    known = Path(path).is_file() and Path(path).suffix.lower() not in COMPRESSED_SUFFIXES
    return Path(path).stat().st_size if known else None


def _decompressed(path: FilePath, stack: ExitStack) -> BinaryIO:
    """Open a file or a URL for as long as `stack` lasts. A plain file does without xopen, which is slow to import."""
    source: str | BinaryIO
    if is_url(path):
        source = stack.enter_context(remote.open_file(path))
    else:
        check_readable(path)
        source = os.fspath(path)
        if path != STANDARD_STREAM and plain_size(path) is not None:
            source = file = stack.enter_context(Path(path).open("rb"))  # noqa: SIM115
            if not _COMPRESSED_MAGIC.match(file.peek()):
                return file
    from xopen import xopen

    return stack.enter_context(xopen(source, "rb", threads=0))


def read_chunks(path: FilePath, size: int, *, eager: bool = False) -> Generator[bytes, None, None]:
    """A file's bytes, decompressed. With `eager`, what a pipe or a terminal has is passed on at once."""
    with ExitStack() as stack:
        stream = _decompressed(path, stack)
        read = cast(io.BufferedIOBase, stream).read1 if eager else stream.read
        try:
            yield from iter(lambda: read(size), b"")
        except (MemoryError, ForewordError):
            raise
        except Exception as error:  # each compression library raises classes of its own
            raise DamagedStream(f"it is damaged or cut short: {error}") from error


def check_readable(path: FilePath, advice: str = "") -> None:
    """Raise if `path` is missing, closed or a folder. `advice` ends the message for a missing one."""
    name = os.fspath(path)
    if name != STANDARD_STREAM and not os.access(name, os.F_OK):
        raise ForewordError(f"there is no file {display_name(path)!r:.200}{advice}")
    if Path(name).is_dir():
        raise ForewordError(f"{name} is a folder; name the files in it, as in {Path(name, '*.txt')}")
    may_be_stream = path == STANDARD_STREAM or not Path(name).is_file()
    if may_be_stream and (descriptor := descriptor_of(path, "input")) is not None:
        try:
            os.read(descriptor, 0)
        except OSError as error:
            if error.errno == errno.EBADF:
                raise ForewordError(f"{display_name(path)} is closed; send text to it, or name a file") from None
