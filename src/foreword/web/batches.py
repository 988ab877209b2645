"""Answer the requests that are waiting together, on one thread.

A thread for each request would spend most of its time waiting for the GIL, and would score a sentence at a time.
"""

import asyncio
import time
from collections.abc import Callable, Sequence
from typing import Generic, TypeVar

from starlette.concurrency import run_in_threadpool

_Request = TypeVar("_Request")
_Answer = TypeVar("_Answer")

_MOST_REQUESTS = 64  # in a batch
_SECONDS_A_BATCH = 0.1  # slow work gets smaller batches, since no answer leaves before its batch is done


class Batches(Generic[_Request, _Answer]):
    def __init__(self, work: Callable[[Sequence[_Request]], Sequence[_Answer]]) -> None:
        """`work` takes a batch of requests, and returns their answers in the same order."""
        self._work = work
        self._waiting: list[tuple[_Request, asyncio.Future[_Answer]]] = []
        self._size = _MOST_REQUESTS
        self._worker: asyncio.Task[None] | None = None

    async def answer(self, request: _Request) -> _Answer:
        future: asyncio.Future[_Answer] = asyncio.get_running_loop().create_future()
        self._waiting.append((request, future))
        if self._worker is None or self._worker.done():
            self._worker = asyncio.create_task(self._answer_all())
        return await future

    async def _answer_all(self) -> None:
        while self._waiting:
            requests, futures = zip(*self._waiting[: self._size], strict=True)
            del self._waiting[: self._size]
            began = time.monotonic()
            outcomes = await run_in_threadpool(self._outcomes, requests)
            affordable = len(requests) * _SECONDS_A_BATCH / max(time.monotonic() - began, 1e-6)
            self._size = max(1, min(int(affordable), _MOST_REQUESTS))
            for future, outcome in zip(futures, outcomes, strict=True):
                if future.cancelled():
                    continue
                if isinstance(outcome, Exception):
                    future.set_exception(outcome)
                else:
                    future.set_result(outcome)

    def _outcomes(self, requests: Sequence[_Request]) -> Sequence[_Answer | Exception]:
        """If the batch fails, each request is tried alone, so that only the one at fault gets the error."""
        try:
            return self._work(requests)
        except Exception as error:
            if len(requests) == 1:
                return [error]
        return [self._outcomes([request])[0] for request in requests]
