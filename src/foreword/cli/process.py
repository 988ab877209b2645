"""Run one command: results on standard output, and each error as one message on standard error."""

import errno
import io
import logging
import os
import sys
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from importlib import import_module
from typing import Any

import click

from foreword.cli import guard
from foreword.cli.flags import join_number_lists
from foreword.cli.names import INTERRUPTED, PROGRAMS
from foreword.cli.unquoted_globs import refuse_unquoted_globs
from foreword.credentials import redact_text
from foreword.errors import DISK_FULL, ForewordError, ForewordWarning


def prepare() -> None:
    """Settings for a process that is Foreword's alone."""
    _fill_closed_streams()
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(encoding="utf-8", errors="backslashreplace")
    os.environ.setdefault("DASK_LOGGING__DISTRIBUTED", "critical")  # each of its errors reaches us as an exception too
    os.environ.setdefault("OPENBLAS_THREAD_TIMEOUT", "4")  # idle BLAS threads spin on the cores that we need


def _fill_closed_streams() -> None:
    """After `<&-` or `>&-`, the next file to be opened would become that stream, so the null device goes first.

    It is opened the wrong way round for input and output, whose use then fails as it should. Messages are dropped.
    """
    for name, access, mode in [("stdin", os.O_WRONLY, "r"), ("stdout", os.O_RDONLY, "w"), ("stderr", os.O_WRONLY, "w")]:
        if getattr(sys, name) is None:
            descriptor = os.open(os.devnull, access)
            os.set_inheritable(descriptor, True)
            setattr(sys, name, os.fdopen(descriptor, mode, encoding="utf-8", closefd=False))


def print_stderr(message: str) -> None:
    print(redact_text(message), file=sys.stderr, flush=True)


class _StderrHandler(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        print_stderr(record.getMessage())


@contextmanager
def _logging_to_stderr() -> Iterator[None]:
    """Print log records, and each distinct warning once."""
    shown: set[str] = set()

    def show(message: Warning | str, *_: Any, **__: Any) -> None:
        if str(message) not in shown:
            shown.add(str(message))
            print_stderr(f"warning: {message}")

    logger = logging.getLogger("foreword")
    handler = _StderrHandler()
    logger.setLevel(logging.INFO)
    logger.addHandler(handler)
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("always", ForewordWarning)
            warnings.showwarning = show
            yield
    finally:
        logger.removeHandler(handler)


def _call(name: str, arguments: list[str], started: float) -> int | None:
    if name in PROGRAMS:
        return import_module(f"foreword.compat.programs.{name.replace('-', '_')}").run(arguments)
    settings: dict[str, Any] = {
        "help_option_names": ["-h", "--help"],
        "max_content_width": 110,
        "show_default": True,
        "obj": started,
    }
    command = guard.guarded(import_module(f"foreword.cli.commands.{name}").run)
    arguments = join_number_lists(arguments)
    refuse_unquoted_globs(command, arguments)
    return command.main(arguments, f"foreword {name}", standalone_mode=False, **settings)


def _flush_stdout() -> None:
    try:
        sys.stdout.flush()
    except OSError:  # Python must not try again at exit
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        raise


def run(name: str, arguments: list[str], started: float) -> int:
    """Run a command, and return its exit status. `started` is when the process began, by `time.monotonic`."""
    try:
        with _logging_to_stderr():
            try:
                return _call(name, arguments, started) or 0
            finally:
                _flush_stdout()
    except SystemExit as exit:
        return int(exit.code or 0)
    except (KeyboardInterrupt, click.Abort):
        return INTERRUPTED
    except click.ClickException as error:
        error.show(usage := io.StringIO())
        print_stderr(usage.getvalue().rstrip())
        return error.exit_code
    except BrokenPipeError:  # the reader has gone, as `head` does
        pass
    except ForewordError as error:
        print_stderr(f"error: {error}")
    except (OSError, MemoryError) as error:
        print_stderr(f"error: {_error_message(error)}")
    return 1


def _error_message(error: OSError | MemoryError) -> str:
    if isinstance(error, MemoryError) or error.errno == errno.ENOMEM:  # the latter from mapping a file
        return "out of memory; give the process more or, in training, pass a lower --memory, --order or --max-vocab"
    if error.errno == errno.EBADF and not error.filename:
        return "standard output is closed; send it to a file, or to /dev/null"
    remedy = "; free some room, or write to another disk" if error.errno in DISK_FULL else ""
    return f"{error.filename}: {error.strerror}{remedy}" if error.filename else f"{error}{remedy}"
