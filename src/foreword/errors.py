"""What Foreword raises and warns about. A message gives the value, the cause and the fix, and no credentials."""

import errno
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from importlib.util import find_spec

from foreword.credentials import redact_text

DISK_FULL = (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)

_held_warnings: ContextVar[list[str] | None] = ContextVar("held_warnings", default=None)


class ForewordError(ValueError):
    """An error in a file, a text or an option, which the user can fix."""

    def __init__(self, *args: object) -> None:
        super().__init__(*(redact_text(one) if isinstance(one, str) else one for one in args))


class NotAModel(ForewordError):
    """A file that is no model, where one was expected."""

    name = ""  # the file's; it is set afterwards, so that the message stays the one argument, as for any error


class ForewordWarning(UserWarning):
    """The work went on, but its result may not be what the user expects."""


def warn(message: str) -> None:
    if (held := _held_warnings.get()) is not None:
        held.append(message)
    else:
        warnings.warn(redact_text(message), ForewordWarning, stacklevel=2)


@contextmanager
def holding_warnings() -> Iterator[list[str]]:
    """Yield a list that takes the messages of this thread's calls of `warn`, for another process to give."""
    held: list[str] = []
    token = _held_warnings.set(held)
    try:
        yield held
    finally:
        _held_warnings.reset(token)


def require_extra(extra: str, module: str, purpose: str) -> None:
    """Raise, with the install command, if an optional dependency is missing."""
    if find_spec(module) is None:
        raise ForewordError(
            f"{purpose} needs {module}, which is not installed; in Foreword's source folder run: "
            f'pip install ".[{extra}]" (from a package index: pip install "foreword[{extra}]")'
        )
