"""Progress bars for long work: on standard error, and only when that is a terminal."""

import sys
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager

_showing = threading.Lock()


@contextmanager
def bar(description: str, total: float | None = None, *, shown: bool = True) -> Iterator[Callable[[float], None]]:
    """Yield a function that takes the amount done so far. Inside another bar, show nothing."""
    if not (shown and sys.stderr and sys.stderr.isatty() and _showing.acquire(blocking=False)):
        yield lambda done: None
        return
    try:
        from rich.console import Console
        from rich.markup import escape
        from rich.progress import Progress

        with Progress(
            console=Console(stderr=True), transient=True, redirect_stdout=False, refresh_per_second=4
        ) as display:
            task = display.add_task(escape(description), total=total)
            yield lambda done: display.update(task, completed=done)
    finally:
        _showing.release()
