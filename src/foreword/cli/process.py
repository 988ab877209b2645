"""Run one command: results on standard output, and each mistake as one message on standard error."""

import atexit
import errno
import gc
import io
import logging
import os
import signal
import sys
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from importlib import import_module
from typing import Any

import click

from foreword.cli.flags import join_number_lists
from foreword.cli.names import PROGRAMS
from foreword.errors import NO_ROOM, ForewordError, ForewordWarning

_INTERRUPTED = 128 + signal.SIGINT


def prepare() -> None:
    """Settings for a process that is Foreword's alone."""
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(encoding="utf-8", errors="backslashreplace")
    for stop in (signal.SIGTERM, getattr(signal, "SIGHUP", signal.SIGTERM)):  # a job cleans up, as on Ctrl-C
        if signal.getsignal(stop) == signal.SIG_DFL:  # nohup has it ignored
            signal.signal(stop, signal.default_int_handler)
    os.environ.setdefault("DASK_LOGGING__DISTRIBUTED", "critical")  # each of its errors reaches us as an exception too
    # Importing makes many objects and no garbage, and idle BLAS threads spin on the cores that we need.
    gc.set_threshold(200_000)
    atexit.register(gc.freeze)
    os.environ.setdefault("OPENBLAS_THREAD_TIMEOUT", "4")


def tell(message: str) -> None:
    print(message, file=sys.stderr, flush=True)


class _Notes(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        tell(record.getMessage())


@contextmanager
def _messages_shown() -> Iterator[None]:
    """Print notes, and each different warning once."""
    shown: set[str] = set()

    def show(message: Warning | str, *_: Any, **__: Any) -> None:
        if str(message) not in shown:
            shown.add(str(message))
            tell(f"warning: {message}")

    logger = logging.getLogger("foreword")
    notes = _Notes()
    logger.setLevel(logging.INFO)
    logger.addHandler(notes)
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("always", ForewordWarning)
            warnings.showwarning = show
            yield
    finally:
        logger.removeHandler(notes)


def _call(name: str, arguments: list[str], started: float) -> int | None:
    if name in PROGRAMS:
        return import_module(f"foreword.compat.programs.{name.replace('-', '_')}").run(arguments)
    settings = {"help_option_names": ["-h", "--help"], "max_content_width": 110, "show_default": True, "obj": started}
    command = import_module(f"foreword.cli.commands.{name}").run
    return command.main(join_number_lists(arguments), f"foreword {name}", standalone_mode=False, **settings)


def run(name: str, arguments: list[str], started: float) -> int:
    """Run a command, and return its exit status. `started` is when the process began, by `time.monotonic`."""
    try:
        with _messages_shown():
            try:
                return _call(name, arguments, started) or 0
            finally:
                sys.stdout.flush()
    except SystemExit as exit:
        return int(exit.code or 0)
    except (KeyboardInterrupt, click.Abort):
        return _INTERRUPTED
    except click.ClickException as error:
        error.show()
        return error.exit_code
    except BrokenPipeError:  # the reader has gone, as `head` does; Python must not flush again at exit
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
    except ForewordError as error:
        tell(f"error: {error}")
    except (OSError, MemoryError) as error:
        tell(f"error: {_explained(error)}")
    return 1


def _explained(error: OSError | MemoryError) -> str:
    if isinstance(error, MemoryError) or error.errno == errno.ENOMEM:  # the latter from mapping a file
        return "out of memory; give the process more or, in training, pass a lower --memory, --order or --max-vocab"
    remedy = "; free some room, or write to another disk" if error.errno in NO_ROOM else ""
    return f"{error.filename}: {error.strerror}{remedy}" if error.filename else str(error)
