"""The entry point. It imports nothing until a command is named, so that `foreword --help` is instant."""

import atexit
import gc
import os
import sys
import time

from foreword import __version__, _is_program
from foreword.cli.names import COMMANDS, INTERRUPTED, PROGRAMS


def _listing(table: dict[str, str]) -> str:
    return "".join(f"  {name:<18}{about}\n" for name, about in table.items())


def usage() -> str:
    return (
        "Usage: foreword COMMAND [ARGUMENTS]\n\n  Train a language model on your own text, and put it to work.\n\n"
        f"Commands:\n{_listing(COMMANDS)}\nWith KenLM's and SRILM's flags:\n{_listing(PROGRAMS)}\n"
        "`foreword COMMAND --help` lists a command's options; --version prints the version."
    )


def _run(name: str, arguments: list[str], started: float) -> int:
    gc.set_threshold(200_000)  # importing makes many objects and no garbage
    try:
        from foreword.cli import signals

        with signals.interrupting():
            from foreword.cli import process

            process.prepare()
            return process.run(name, arguments, started)
    except KeyboardInterrupt:
        return INTERRUPTED


def _exit_without_teardown(statuses: list[int]) -> None:
    """Freeing each module and object takes Python a twentieth of a short command's time, and the system frees all.

    This is the first exit handler to be registered, so it runs after the others, and once all threads have ended.
    """
    if statuses:  # or else an uncaught error ended the command
        sys.stdout.flush()
        sys.stderr.flush()
        os._exit(statuses[0])


def main() -> None:
    started = time.monotonic()
    name, *arguments = sys.argv[1:] or ["--help"]
    if name in ("--help", "-h", "help"):
        print(usage())
    elif name == "--version":
        print(f"foreword {__version__}")
    elif name in COMMANDS | PROGRAMS:
        statuses: list[int] = []
        if _is_program and not atexit._ncallbacks():  # an earlier handler, such as a profiler's, would be skipped
            atexit.register(_exit_without_teardown, statuses)
        statuses.append(_run(name, arguments, started))
        sys.exit(statuses[0])
    else:
        from difflib import get_close_matches

        from foreword.credentials import redact_url

        guess = get_close_matches(name, COMMANDS | PROGRAMS, n=1)
        advice = f"did you mean {guess[0]!r}?" if guess else "the commands are " + ", ".join(COMMANDS)
        print(f"error: there is no command {redact_url(name)!r}; {advice}", file=sys.stderr)
        sys.exit(2)
