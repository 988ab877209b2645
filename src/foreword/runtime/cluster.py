"""Run tasks on the workers of a Dask cluster. They exchange their data through shared storage."""

import json
import logging
import os
import re
from collections import deque
from collections.abc import Callable, Generator, Iterable, Iterator, Sequence
from concurrent.futures import CancelledError
from contextlib import ExitStack, contextmanager, suppress
from itertools import chain, islice
from pathlib import Path
from typing import Any, TypeVar

from foreword.errors import ForewordError, holding_warnings, require_extra, warn
from foreword.runtime import threads
from foreword.runtime.files import HEAD_BYTES, FilePath, can_reread, is_url, open_file, size_and_time

_Item = TypeVar("_Item")
_Result = TypeVar("_Result")

CONNECTING_SECONDS = 10
_WORKER_CHECK_SECONDS = 5  # how often to check, while waiting for a result, that a worker is left
_FINGERPRINT_BYTES = 1 << 12
_THROUGH_HOST = re.compile(r".*://[^/]*")
_USABLE_MEMORY_FRACTION = 0.7  # of a worker's memory limit; Dask pauses a worker at 0.8


def _on_one_thread(function: Callable[[_Item], _Result], item: Callable[[], _Item]) -> tuple[_Result, list[str]]:
    """The result, and the warnings that the head should give."""
    with threads.limit(1), holding_warnings() as messages:
        return function(item()), messages


def _fingerprint(path: str) -> object:
    """What tells a file from another machine's of the same name. None if there is no such file."""
    with suppress(OSError, ForewordError):
        if not is_url(path):
            return size_and_time(Path(path))
        with open_file(path) as file:
            return file.read(_FINGERPRINT_BYTES)
    return None


def _origin(path: str) -> str:
    """A URL up to its host, or all of a local path."""
    return found[0] if is_url(path) and (found := _THROUGH_HOST.match(path)) else path


async def _fingerprints(paths: list[str]) -> list[object]:
    """On a thread, since a worker whose event loop waits for a slow server would be taken for dead."""
    import asyncio

    return await asyncio.to_thread(list, map(_fingerprint, paths))


def _hidden_from_dask(value: _Item) -> Callable[[], _Item]:
    """Wrap `value` in a function that returns it. Dask would take a bare tuple or list apart, in search of tasks."""
    return lambda: value


def delete_files(paths: Iterable[str]) -> None:
    for path in paths:
        Path(path).unlink(missing_ok=True)


class Cluster:
    def __init__(self, client: Any) -> None:
        self._client = client
        self._await_worker()

    def _await_worker(self) -> None:
        """Wait until there is a worker. Raise if any worker lacks this version of Foreword."""
        from pkgutil import resolve_name

        if not self._client.nthreads():
            logging.getLogger("foreword").info("waiting for a worker to join %s", self._client.scheduler.address)
            self._client.wait_for_workers(1)
        own = resolve_name("foreword:__version__")
        for worker, version in self._client.run(resolve_name, "foreword:__version__", on_error="return").items():
            if version != own and not isinstance(version, OSError):  # that worker has just died
                raise ForewordError(f"the worker {worker} lacks Foreword {own}; install it there, with [cluster]")

    def _on_each_worker(self, function: Callable[..., Any], *arguments: object) -> dict[str, Any]:
        """The answer of each worker that lives to give one, by its address."""
        while not (answers := self._client.run(function, *arguments, on_error="ignore")):
            if self._client.nthreads():  # they did not die, so let the error be raised
                return dict(self._client.run(function, *arguments))
            self._await_worker()
        return dict(answers)

    def _await_result(self, future: Any) -> Any:
        while True:
            try:
                return future.result(timeout=_WORKER_CHECK_SECONDS)
            except TimeoutError:
                if future.done():
                    return future.result()
                if not self._client.nthreads():
                    self._await_worker()

    def _result(self, future: Any) -> Any:
        result, messages = self._await_result(future)
        for message in messages:
            warn(message)
        return result

    @property
    def threads(self) -> int:
        return max(1, sum(self._client.nthreads().values()))

    def worker_sizes(self) -> list[tuple[int | None, int]]:
        """For each worker, the bytes that its tasks may use (None if it has no limit), and its number of threads."""
        sizes = self._on_each_worker(
            lambda dask_worker: (dask_worker.memory_manager.memory_limit, dask_worker.state.nthreads)
        )
        return [(int(_USABLE_MEMORY_FRACTION * limit) if limit else None, count) for limit, count in sizes.values()]

    def _check_visible(self, paths: Iterable[Path], remedy: str) -> None:
        wanted = [path.absolute() for path in paths]
        for worker, unseen in self._client.run(lambda: [str(path) for path in wanted if not path.exists()]).items():
            if unseen:
                raise ForewordError(f"the worker {worker} cannot see {unseen[0]}; {remedy}")

    def sees(self, paths: Sequence[str]) -> list[bool]:
        """For each absolute path or URL, whether all workers find the same file there. One URL stands for its host."""
        first_of: dict[str, str] = {}
        probes = [first_of.setdefault(_origin(path), path) for path in paths]
        distinct = list(first_of.values())
        theirs = self._on_each_worker(_fingerprints, distinct).values()
        ours = map(_fingerprint, distinct)
        seen = {
            path: own is not None and all(answers[index] == own for answers in theirs)
            for index, (path, own) in enumerate(zip(distinct, ours, strict=True))
        }
        return [seen[path] for path in probes]

    def check_shared_folder(self, folder: Path, flag: str = "--temp") -> None:
        """Raise unless every worker can see the folder, which `flag` chooses."""
        self._check_visible([folder], f"pass {flag} a folder that all machines share")

    def shared_files(self, paths: Sequence[FilePath]) -> list[str]:
        """The absolute paths under which workers read these files. Raise unless every worker can see them all."""
        if not (paths and all(map(can_reread, paths))):
            raise ForewordError(
                "workers read only files, and not pipes or text in memory; save the text, or leave out --scheduler"
            )
        local = [Path(path) for path in paths if not is_url(path)]
        self._check_visible(local, "put it on storage that all machines share")
        return [os.fspath(path if is_url(path) else Path(path).absolute()) for path in paths]

    def stream(self, function: Callable[[_Item], _Result], items: Iterable[_Item]) -> Generator[_Result, None, None]:
        """Like `map`, in order. If a worker dies, another runs its tasks again."""
        items = iter(items)
        if not (first := list(islice(items, 1))):
            return
        pending: deque[Any] = deque()
        max_pending = 4 * self.threads
        shared = self._client.submit(_hidden_from_dask(function), pure=False)  # sent once, and not with each task
        try:
            for item in chain(first, items):
                pending.append(self._client.submit(_on_one_thread, shared, _hidden_from_dask(item), pure=False))
                if len(pending) > max_pending:
                    yield self._result(pending.popleft())
            while pending:
                yield self._result(pending.popleft())
        finally:
            pending.clear()  # Dask cancels a task that no future refers to

    def delete(self, paths: Iterable[str]) -> None:
        """Have the workers delete these files, since freeing terabytes takes time too."""
        listed = list(paths)
        tasks = min(len(listed), self.threads)
        list(self.stream(delete_files, (listed[task::tasks] for task in range(tasks))))


@contextmanager
def connect(scheduler: Any) -> Iterator[Cluster | None]:
    """Connect to a Dask scheduler, and yield its cluster; or yield None if `scheduler` is None.

    `scheduler` is an address, the path of a scheduler file, or a `distributed.Client`, which stays open.
    """
    if scheduler is None:
        yield None
        return
    require_extra("cluster", "distributed", "--scheduler")
    import distributed

    with ExitStack() as stack:
        client = scheduler if isinstance(scheduler, distributed.Client) else stack.enter_context(_client_for(scheduler))
        try:
            yield Cluster(client)
        except distributed.KilledWorker:
            raise ForewordError(
                "one task has killed several workers; give them more memory, or lower --memory"
            ) from None
        except (CancelledError, distributed.comm.CommClosedError, distributed.client.ClosedClientError):
            raise ForewordError(
                "the connection to the scheduler was lost; start it again, and then this command"
            ) from None


def _client_for(address: Any) -> Any:
    import distributed

    if isinstance(address, str | os.PathLike) and Path(address).is_file():
        with suppress(ValueError, LookupError, TypeError), Path(address).open("rb") as file:
            address = json.loads(file.read(HEAD_BYTES))["address"]
    if not (isinstance(address, str) and re.search(r".:\d+/?$", address)):
        raise ForewordError(f"--scheduler is {address!r:.100}; it must be HOST:PORT, or a file that a scheduler wrote")
    try:
        return distributed.Client(address, timeout=CONNECTING_SECONDS, set_as_default=False)
    except (OSError, ValueError, TypeError) as error:
        raise ForewordError(
            f"cannot reach a scheduler at {address} ({error}); start one with `dask scheduler`, and give the "
            "address that it prints"
        ) from None
