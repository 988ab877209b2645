"""The limit of --memory, and how much of it reading a text takes."""

from dataclasses import dataclass
from typing import ClassVar, Self

from foreword.errors import ForewordError
from foreword.runtime import memory, threads
from foreword.runtime.cluster import Cluster

THREAD_BYTES = 60 << 20  # the blocks of text, or of output, that one thread has in flight
TASK_WORD_BYTES = 100  # for each word: a task's tallies and routes

_RUNTIME_BYTES = 200 << 20  # Python, NumPy, and Numba while it compiles
_WORD_BYTES = 250  # for each distinct word: the hash table as it grows, and the lists that rank the words
_SHARE_OF_FREE = 0.8
_MIN_ROOM = 24 << 20  # the allowances above have this much to spare


@dataclass(frozen=True)
class MemoryBound:
    """A limit on the memory of training or converting, in bytes."""

    size: int  # of the whole process
    stated: str | None  # as --memory gave it
    other_remedy: ClassVar[str] = ", or list fewer with --vocab"  # for too many words

    @classmethod
    def of(cls, stated: str | None) -> Self:
        """The bound that --memory states, or by default most of the free memory."""
        if stated is not None:
            return cls(memory.parse_size(stated), stated)
        return cls(_RUNTIME_BYTES + max(2 * THREAD_BYTES, int(_SHARE_OF_FREE * memory.available())), None)

    def room(self, words: int) -> int:
        """The bytes that are left beside Foreword itself and a vocabulary of this size."""
        return self.size - _RUNTIME_BYTES - _WORD_BYTES * words

    def room_beside_threads(self, words: int) -> int:
        """The part of `room` that is left when as many threads work as fit."""
        return max(_MIN_ROOM, self.room(words) - THREAD_BYTES * self.threads(threads.count(), words))

    def check(self, words: int) -> None:
        """Raise if a vocabulary of `words` words leaves no room for even one thread to work."""
        shortfall = THREAD_BYTES + TASK_WORD_BYTES * words - self.room(words)
        if shortfall <= 0:
            return
        if self.stated:
            limit = f"--memory {self.stated}"
        else:
            limit = f"the default --memory here, {memory.format_size(self.size)},"
        needed = memory.format_size(self.size + shortfall)
        if not words:
            raise ForewordError(f"{limit} is too small for Foreword, which takes {needed}; raise --memory")
        raise ForewordError(
            f"{limit} is too small for the vocabulary: its first {words:,} words take {needed}; raise --memory above "
            f"that by {_WORD_BYTES + TASK_WORD_BYTES} bytes for each word yet to come{self.other_remedy}"
        )

    def threads(self, wanted: int, words: int) -> int:
        """How many threads to use, up to `wanted`: those that fit in two thirds of the room, as more words may come."""
        return max(1, min(wanted, 2 * self.room(words) // 3 // (THREAD_BYTES + TASK_WORD_BYTES * words)))

    def of_workers(self, cluster: Cluster) -> list[tuple[Self, int]]:
        """For each worker, its bound and its number of threads. A stated bound overrides a worker's own limit."""
        sizes = cluster.worker_sizes()
        return [(self if self.stated or not size else type(self)(size, None), threads) for size, threads in sizes]
