"""Compress an output so that the work stops at once when it is told to, and a failure gives its true cause."""

import io
import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import Any, BinaryIO, cast

_PIECE_BYTES = 1 << 18


class _InPieces(io.BufferedIOBase):
    """Passes writes on in pieces, since a signal waits until a library's call returns."""

    def __init__(self, stream: BinaryIO) -> None:
        self._stream = stream

    def writable(self) -> bool:
        return True

    def write(self, data: Any) -> int:
        view = memoryview(data)
        for start in range(0, view.nbytes, _PIECE_BYTES):
            self._stream.write(view.cast("B")[start : start + _PIECE_BYTES])
        return view.nbytes


@contextmanager
def compressing(file: io.BufferedWriter, suffix: str, *, temporary: bool) -> Iterator[BinaryIO]:
    """A stream that writes to `file` in the format of `suffix`. A `temporary` file is one that a failure deletes.

    Only for such a file may xopen start a program, which uses several cores: see `_raise_cause`.
    """
    from xopen import xopen

    stream = xopen(file, "wb", format=suffix.removeprefix("."), threads=None if temporary else 0)
    program = getattr(stream, "process", None)
    try:
        yield cast(BinaryIO, _InPieces(stream))
        stream.close()
    except OSError as error:
        if program and (isinstance(error, BrokenPipeError) or program.poll()):
            _raise_cause(file, f"{program.args[0]} ended with status {program.wait()}")
        raise
    finally:
        if program:
            program.kill()  # or it would first compress all that it holds
            program.wait()
        if not stream.closed:
            file.raw.close()  # what was cut short must not get the ending of a whole file
            with suppress(OSError, ValueError):
                stream.close()


def _raise_cause(file: io.BufferedWriter, ending: str) -> None:
    """A program's error number is lost, so write where it did: a disk that was full for it is full for us."""
    file.write(os.urandom(4 * _PIECE_BYTES))
    file.flush()
    raise OSError(None, ending)
