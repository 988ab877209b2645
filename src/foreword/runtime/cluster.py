"""Run tasks on the workers of a Dask cluster. They exchange their data through shared storage."""

import json
import logging
import os
import re
from collections import deque
from collections.abc import Callable, Generator, Iterable, Iterator, Sequence
from concurrent.futures import CancelledError
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from pkgutil import resolve_name
from typing import Any, TypeVar

from foreword.errors import ForewordError, require_extra
from foreword.runtime import threads
from foreword.runtime.files import HEAD_BYTES, FilePath, can_reread, is_url

_Item = TypeVar("_Item")
_Result = TypeVar("_Result")

CONNECTING_SECONDS = 10
_WORKER_CHECK_SECONDS = 5  # how often to check, while waiting for a result, that a worker is left
_USABLE_MEMORY_FRACTION = 0.7  # of a worker's memory limit; Dask pauses a worker at 0.8


def _on_one_thread(function: Callable[[_Item], _Result], item: Callable[[], _Item]) -> _Result:
    with threads.limit(1):
        return function(item())


def _hidden_from_dask(value: _Item) -> Callable[[], _Item]:
    """Wrap `value` in a function that returns it. Dask would take a bare tuple or list apart, in search of tasks."""
    return lambda: value


class Cluster:
    def __init__(self, client: Any) -> None:
        self._client = client
        self._await_worker()

    def _await_worker(self) -> None:
        """Wait until there is a worker. Raise if any worker lacks this version of Foreword."""
        if not self._client.nthreads():
            logging.getLogger("foreword").info("waiting for a worker to join %s", self._client.scheduler.address)
            self._client.wait_for_workers(1)
        own = resolve_name("foreword:__version__")
        for worker, version in self._client.run(resolve_name, "foreword:__version__", on_error="return").items():
            if version != own and not isinstance(version, OSError):  # that worker has just died
                raise ForewordError(f"the worker {worker} lacks Foreword {own}; install it there, with [cluster]")

    def _result(self, future: Any) -> Any:
        while True:
            try:
                return future.result(timeout=_WORKER_CHECK_SECONDS)
            except TimeoutError:
                if future.done():
                    return future.result()
                if not self._client.nthreads():
                    self._await_worker()

    @property
    def threads(self) -> int:
        return max(1, sum(self._client.nthreads().values()))

    def worker_sizes(self) -> list[tuple[int | None, int]]:
        """For each worker, the bytes that its tasks may use (None if it has no limit), and its number of threads."""
        sizes = self._client.run(
            lambda dask_worker: (dask_worker.memory_manager.memory_limit, dask_worker.state.nthreads)
        )
        return [(int(_USABLE_MEMORY_FRACTION * limit) if limit else None, count) for limit, count in sizes.values()]

    def _check_visible(self, paths: Iterable[Path], remedy: str) -> None:
        wanted = [path.absolute() for path in paths]
        for worker, unseen in self._client.run(lambda: [str(path) for path in wanted if not path.exists()]).items():
            if unseen:
                raise ForewordError(f"the worker {worker} cannot see {unseen[0]}; {remedy}")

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
        pending: deque[Any] = deque()
        max_pending = 4 * self.threads
        shared = self._client.submit(_hidden_from_dask(function), pure=False)  # sent once, and not with each task
        try:
            for item in items:
                pending.append(self._client.submit(_on_one_thread, shared, _hidden_from_dask(item), pure=False))
                if len(pending) > max_pending:
                    yield self._result(pending.popleft())
            while pending:
                yield self._result(pending.popleft())
        finally:
            pending.clear()  # Dask cancels a task that no future refers to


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
