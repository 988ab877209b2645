"""Run one command: results on standard output, and each mistake as one message on standard error."""

import atexit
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

import typer

from foreword.cli.flags import join_number_lists
from foreword.errors import ForewordError, ForewordWarning


def prepare() -> None:
    """Settings for a process that is Foreword's alone."""
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(encoding="utf-8", errors="backslashreplace")
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # so that a stopped job cleans up, as on Ctrl-C
    # Importing Numba makes many objects and no garbage, and idle BLAS threads spin on the cores that we need.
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

    logger, notes = logging.getLogger("foreword"), _Notes()
    logger.setLevel(logging.INFO)
    logger.addHandler(notes)
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("always", ForewordWarning)
            warnings.showwarning = show
            yield
    finally:
        logger.removeHandler(notes)


def run(name: str, arguments: list[str], started: float) -> int:
    """The exit status. `started` is when the process began, by `time.monotonic`."""
    help_settings = {"help_option_names": ["-h", "--help"], "max_content_width": 110}
    app = typer.Typer(
        add_completion=False,
        rich_markup_mode=None,
        pretty_exceptions_enable=False,
        context_settings=help_settings,
        no_args_is_help=True,
    )
    module = import_module(f"foreword.cli.commands.{name}")
    for subcommand, function in (getattr(module, "SUBCOMMANDS", None) or {name: module.run}).items():
        app.command(subcommand, context_settings=help_settings)(function)
    try:
        with _messages_shown():
            try:
                app(join_number_lists(arguments), prog_name=f"foreword {name}", obj=started)
            finally:
                sys.stdout.flush()
    except SystemExit as exit:
        return int(exit.code or 0)
    except BrokenPipeError:  # the reader has gone, as `head` does; Python must not flush again at exit
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
    except ForewordError as error:
        tell(f"error: {error}")
    except OSError as error:
        tell(f"error: {error.filename}: {error.strerror}" if error.filename else f"error: {error}")
    except MemoryError:
        tell("error: out of memory; in training, pass a lower --memory, --order or --max-vocab")
    return 1
