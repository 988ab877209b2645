"""Run GIL-free kernels on all cores. Plain threads, unlike Numba's own pool, survive a fork."""

import functools
import os
import threading
from collections import deque
from collections.abc import Callable, Generator, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor, wait
from contextlib import ExitStack, contextmanager, nullcontext
from contextvars import ContextVar
from itertools import chain, islice, pairwise
from typing import Any, Protocol, TypeVar

from foreword.errors import holding_warnings, warn

_Item = TypeVar("_Item")
_Result = TypeVar("_Result")

requested: ContextVar[int | None] = ContextVar("threads", default=None)
_pool_size: ContextVar[int | None] = ContextVar("pool_size", default=None)  # set on a pool's own threads


def count() -> int:
    """The number of threads asked for, or else the cores that this process may use."""
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    return requested.get() or cores or 1


def count_of_job() -> int:
    """`count` as the thread that started the job sees it. On the threads of a pool, `count` itself is 1."""
    return _pool_size.get() or count()


@contextmanager
def limit(threads: int | None) -> Iterator[None]:
    """Use this many threads inside the `with` block. None keeps the present number."""
    token = requested.set(threads or requested.get())
    try:
        yield
    finally:
        requested.reset(token)


class ProcessSetting:
    """Changes a process-wide setting. Of overlapping uses, the first applies the change and the last undoes it."""

    def __init__(self, apply: Callable[..., object]) -> None:
        """`apply` takes an `ExitStack`, on which it registers the undoing, and the arguments of the first use."""
        self._apply = apply
        self._lock = threading.Lock()
        self._active = 0
        self._undo = ExitStack()

    @contextmanager
    def __call__(self, *arguments: Any) -> Iterator[None]:
        with self._lock:
            if not self._active:
                self._apply(self._undo, *arguments)
            self._active += 1
        try:
            yield
        finally:
            with self._lock:
                self._active -= 1
                if not self._active:
                    self._undo.close()


@functools.cache
def _blas_libraries() -> Any:
    from threadpoolctl import ThreadpoolController

    return ThreadpoolController()


@ProcessSetting
def blas_limit(undo: ExitStack, threads: int) -> None:
    """Hold NumPy's matrix products to that many threads."""
    undo.callback(_blas_libraries().limit(limits=threads, user_api="blas").restore_original_limits)


@contextmanager
def limit_with_blas(threads: int | None) -> Iterator[None]:
    """`limit`, which also holds NumPy's matrix products to that many threads."""
    with limit(threads), blas_limit(threads) if threads else nullcontext():
        yield


@functools.cache
def _pool(size: int, process: int) -> ThreadPoolExecutor:
    """The thread pool of this process, as a fork copies no threads. Work that a worker starts runs on that worker."""
    return ThreadPoolExecutor(size, "foreword", initializer=_join_pool, initargs=(size,))


def _join_pool(size: int) -> None:
    requested.set(1)
    _pool_size.set(size)


class Mapper(Protocol):
    """An ordered, parallel `map`: `stream` or `Cluster.stream`."""

    def __call__(
        self, function: Callable[[_Item], _Result], items: Iterable[_Item]
    ) -> Generator[_Result, None, None]: ...


def _run_holding_warnings(function: Callable[[_Item], _Result], item: _Item, messages: list[str]) -> _Result:
    with holding_warnings() as held:
        try:
            return function(item)
        finally:
            messages += held


def _result(future: Future[_Result], messages: list[str]) -> _Result:
    try:
        return future.result()
    finally:
        for message in messages:
            warn(message)


def stream(function: Callable[[_Item], _Result], items: Iterable[_Item]) -> Generator[_Result, None, None]:
    """Like `map`, in order, but on all threads and only a few items ahead of the consumer.

    Warnings and errors come in the order of the items too.
    """
    items = iter(items)
    first = list(islice(items, 2))
    size = count() if len(first) == 2 else 1
    if size == 1:
        yield from map(function, chain(first, items))
        return
    pending: deque[tuple[Future[_Result], list[str]]] = deque()
    try:
        for item in chain(first, items):
            messages: list[str] = []
            pending.append((_pool(size, os.getpid()).submit(_run_holding_warnings, function, item, messages), messages))
            if len(pending) > 2 * size:
                yield _result(*pending.popleft())
        while pending:
            yield _result(*pending.popleft())
    finally:
        wait([future for future, _ in pending if not future.cancel()])  # the caller may now remove what they work on


def each(function: Callable[[_Item], _Result], items: Iterable[_Item]) -> list[_Result]:
    return list(stream(function, items))


def spans(begin: int, end: int, size: int = 1 << 18) -> list[slice]:
    """Slices that cover `range(begin, end)` in order, each of at most `size` items."""
    return [slice(low, high) for low, high in pairwise([*range(begin, end, size), end])]
