"""Writing outputs: a file whole or not at all, and a stream as it comes."""

import errno
import gc
import io
import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO

from foreword.errors import ForewordError
from foreword.runtime.files import leftovers
from foreword.runtime.files.compression import compressing
from foreword.runtime.files.paths import (
    COMPRESSED_SUFFIXES,
    STANDARD_STREAM,
    FilePath,
    descriptor_of,
    display_name,
    is_stream,
    is_url,
    temporary_folder,
)
from foreword.runtime.files.permissions import create_replacement, is_read_only


def check_writable(path: FilePath) -> None:
    """Refuse an output path before long work rather than after it."""
    target = Path(path)
    if is_url(path):
        raise ForewordError(f"cannot write {path}: only inputs may be URLs; write to this machine, and copy it there")
    if path != STANDARD_STREAM and target.is_dir():
        raise ForewordError(f"{target} is a folder; name a file to write")
    if is_stream(path):
        _check_stream(path)
        return
    folder = Path(os.path.realpath(target)).parent if target.is_symlink() else target.parent
    if not folder.is_dir():
        raise ForewordError(f"cannot write {target}: there is no folder {folder}")
    if not os.access(folder, os.W_OK):
        raise PermissionError(errno.EACCES, os.strerror(errno.EACCES), os.fspath(path))
    if is_read_only(target):
        raise ForewordError(f"{target} is read-only, and the output would replace it; delete it, or name another file")


def _check_stream(path: FilePath) -> None:
    if (descriptor := descriptor_of(path, "output")) is not None:
        try:
            os.write(descriptor, b"")
        except OSError as error:
            if error.errno == errno.EBADF:
                name = display_name(path, "output")
                raise ForewordError(f"{name} is closed, or open only for reading; name a file to write") from None
    elif path != STANDARD_STREAM and not os.access(path, os.W_OK):
        raise PermissionError(errno.EACCES, os.strerror(errno.EACCES), os.fspath(path))


@contextmanager
def writing(path: FilePath, *, private: bool = False) -> Iterator[BinaryIO]:
    """`writing_plain`, compressed as the suffix says."""
    suffix = Path(path).suffix.lower()
    with writing_plain(path, private=private) as file:
        if suffix in COMPRESSED_SUFFIXES and isinstance(file, io.BufferedWriter):
            with compressing(file, suffix, temporary=not is_stream(path)) as stream:
                yield stream
        else:
            yield file


@contextmanager
def writing_plain(path: FilePath, *, private: bool = False) -> Iterator[BinaryIO]:
    """A stream that replaces the file at `path` on success or, if `path` names a stream, adds to that."""
    if not is_stream(path):
        with replacing(path, private=private) as temporary, _closing(temporary.open("wb")) as file:
            yield file
        return
    check_writable(path)
    if path == STANDARD_STREAM:
        yield sys.stdout.buffer
        return
    descriptor = descriptor_of(path, "output")
    if descriptor == descriptor_of(STANDARD_STREAM, "output") and sys.stdout:
        sys.stdout.flush()
    with (
        _errors_named(path),  # opening a descriptor's name anew would lose its place in the file
        _closing(Path(path).open("ab") if descriptor is None else os.fdopen(os.dup(descriptor), "wb")) as file,
    ):
        yield file


@contextmanager
def replacing(path: FilePath, *, private: bool = False) -> Iterator[Path]:
    """Yield an empty temporary file, and rename it to `path` on success; to a stream, it is copied.

    Whatever happens, `path` holds the old file or the new one, and a process that has mapped the old one keeps it.
    The new file has the old one's permissions or, if it is `private`, mode 600.
    """
    check_writable(path)
    target = temporary_folder() / "stream" if is_stream(path) else Path(os.path.realpath(path))
    leftovers.clear(target.parent)
    temporary = target.with_name(f".{target.name[:40]}.{leftovers.temporary_name()}.part{Path(path).suffix.lower()}")
    try:
        with _errors_named(path, temporary):
            create_replacement(temporary, target, private=private or is_stream(path))
            yield temporary
            if is_stream(path):
                import shutil

                with temporary.open("rb") as file, writing_plain(path) as stream:
                    shutil.copyfileobj(file, stream)
            else:
                _rename(temporary, target)
    finally:
        temporary.unlink(missing_ok=True)


def _rename(temporary: Path, target: Path) -> None:
    """If the target cannot be replaced, as on Windows while it is mapped, the work is kept under another name."""
    try:
        temporary.replace(target)
    except PermissionError:
        gc.collect()  # a model that is no longer used may still map it
        try:
            temporary.replace(target)
        except PermissionError as error:
            kept = temporary.rename(target.with_name(f"new-{os.urandom(2).hex()}-{target.name}"))
            raise ForewordError(
                f"cannot replace {target} ({error.strerror}), so the output is in {kept}; "
                "close any model or program that has the old file open, and rename the new one"
            ) from error


@contextmanager
def _closing(file: io.BufferedWriter) -> Iterator[io.BufferedWriter]:
    """After a failure the buffer is dropped: writing it could fail again, or wait for a pipe's reader."""
    try:
        yield file
        file.close()
    finally:
        file.raw.close()


@contextmanager
def _errors_named(path: FilePath, temporary: Path | None = None) -> Iterator[None]:
    """Give an error of the system the name by which the user knows the output."""
    try:
        yield
    except OSError as error:
        if error.filename is not None and str(error.filename) != str(temporary):  # an input's, opened meanwhile
            raise
        if error.errno == errno.ENOENT and error.filename == str(temporary):
            raise ForewordError(
                f"cannot write {path}: its temporary file {temporary} was deleted while it was in use; "
                "run the command again"
            ) from error
        raise OSError(error.errno, error.strerror or str(error), os.fspath(path)) from error
