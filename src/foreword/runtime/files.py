"""Opening users' files: compressed or not for reading, whole or not at all for writing."""

import errno
import io
import mmap
import os
import sys
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import BinaryIO, cast

from foreword.errors import ForewordError
from foreword.runtime import magic

FilePath = str | os.PathLike[str]
STANDARD_STREAM = "-"
COMPRESSED_SUFFIXES = (".gz", ".bz2", ".xz", ".zst")
HEAD_BYTES = 1 << 16


class DamagedStream(ForewordError):
    """Compressed data that does not decompress."""


def head_of(path: FilePath) -> bytes:
    """The first bytes of a file on disk. Empty for a pipe, which can be read only once."""
    if not Path(path).is_file():
        return b""
    with Path(path).open("rb") as file:
        return file.read(HEAD_BYTES)


def display_name(path: FilePath) -> str:
    return "standard input" if path == STANDARD_STREAM else os.fspath(path)


def plain_suffix(path: FilePath) -> str:
    """The suffix under any compression: `.arpa` for `model.ARPA.gz`."""
    name = Path(os.fspath(path).lower())
    return name.with_suffix("").suffix if name.suffix in COMPRESSED_SUFFIXES else name.suffix


def plain_size(path: FilePath) -> int | None:
    """The size of an uncompressed file. None for a compressed one or a pipe."""
    known = Path(path).is_file() and Path(path).suffix not in COMPRESSED_SUFFIXES
    return Path(path).stat().st_size if known else None


def read_chunks(path: FilePath, size: int, *, eager: bool = False) -> Iterator[bytes]:
    """A file's bytes, decompressed. With `eager`, what a pipe or a terminal has is passed on at once."""
    from xopen import xopen  # a program that only opens a model does without it

    check_readable(path)
    with xopen(os.fspath(path), "rb", threads=0) as stream:
        read = cast(io.BufferedIOBase, stream).read1 if eager else stream.read
        try:
            yield from iter(lambda: read(size), b"")
        except MemoryError:
            raise
        except Exception as error:  # each compression library raises classes of its own
            raise DamagedStream(f"it is damaged or cut short: {error}") from error


def mapped(path: FilePath) -> mmap.mmap:
    with Path(path).open("rb") as file:
        mapping = mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ)
    with suppress(AttributeError, OSError):  # Linux only; large pages spare scoring most TLB misses
        mapping.madvise(mmap.MADV_HUGEPAGE)
    return mapping


def check_readable(path: FilePath, advice: str = "") -> None:
    """Raise if `path` is missing or is a folder. `advice` ends the message for a missing one."""
    name = os.fspath(path)
    if name != STANDARD_STREAM and not os.access(name, os.F_OK):
        raise ForewordError(f"there is no file {name!r:.200}{advice}")
    if Path(name).is_dir():
        raise ForewordError(f"{name} is a folder; name the files in it, as in {Path(name, '*.txt')}")


def check_writable(path: FilePath) -> None:
    """Refuse an output path before long work rather than after it."""
    target = Path(path)
    if is_stream(path):
        return
    if target.is_dir():
        raise ForewordError(f"{target} is a folder; name a file to write")
    if not target.parent.is_dir():
        raise ForewordError(f"cannot write {target}: there is no folder {target.parent}")
    if not os.access(target.parent, os.W_OK):
        raise PermissionError(errno.EACCES, os.strerror(errno.EACCES), os.fspath(path))


def refuse_unsafe_output(path: FilePath, inputs: Iterable[FilePath | None], *, writes_model: bool = False) -> None:
    """Raise if `path` cannot be written, is one of the inputs, or is a model that text would replace."""
    check_writable(path)
    target = Path(path).resolve()
    if target.is_file() and target in [Path(other).resolve() for other in inputs if other]:
        raise ForewordError(f"{path} is an input, and the output would replace it; name another file")
    if not writes_model and magic.starts_a_model(head_of(path)):
        raise ForewordError(f"{path} is a model, and the output would replace it; name another file")


def is_stream(path: FilePath) -> bool:
    return path == STANDARD_STREAM or Path(path).is_fifo() or Path(path).is_char_device()


@contextmanager
def replacing(path: FilePath) -> Iterator[Path]:
    """Yield a temporary name, and rename it to `path` on success.

    Whatever happens, `path` holds the old file or the new one, and a process that has mapped the old
    one keeps it. A pipe, a device or `-` is yielded as it is.
    """
    check_writable(path)
    if is_stream(path):
        yield Path(path)
        return
    target = Path(path).resolve()
    temporary = target.with_name(f".{target.name[:40]}.{os.urandom(4).hex()}.part{Path(path).suffix.lower()}")
    try:
        yield temporary
        if target.exists():
            temporary.chmod(target.stat().st_mode)
        temporary.replace(target)
    except OSError as error:
        if error.filename not in (None, os.fspath(temporary)):  # an input's, which was opened meanwhile
            raise
        raise OSError(error.errno, error.strerror or str(error), os.fspath(path)) from error
    finally:
        temporary.unlink(missing_ok=True)


@contextmanager
def writing(path: FilePath) -> Iterator[BinaryIO]:
    """A stream that replaces `path`, compressed as its suffix says."""
    if path == STANDARD_STREAM:
        yield sys.stdout.buffer
        return
    from xopen import xopen

    with replacing(path) as temporary, xopen(os.fspath(temporary), "wb") as stream:
        yield stream
