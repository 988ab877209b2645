"""The memory that n-gram training takes, and so how it must be done under a bound.

The figures are the most that the arrays can need, as when no n-gram occurs twice, with room for the allocator's waste.
"""

from dataclasses import dataclass
from typing import Self

from foreword.errors import ForewordError
from foreword.ngram.settings import NgramSettings
from foreword.ngram.train.smoothings import SMOOTHINGS
from foreword.ngram.trie.plain import MAX_NODES
from foreword.runtime import memory

_RUNTIME_BYTES = 200 << 20  # Python, NumPy, and Numba while it compiles
_THREAD_BYTES = 60 << 20  # the blocks of text, or of output, that one thread has under way
_WORD_BYTES = 250  # for each different word: the hash table as it grows, and the lists that rank the words
_TASK_WORD_BYTES = 100  # for each word: a task's tallies and routes
_COUNTING_TOKEN_BYTES = 20  # two occurrences, and the word before
_TALLY_WORD_BYTES = 64  # one thread's tallies and cursors
_COUNTED_NODE_BYTES = 20  # the columns of a `CountedTrie`
_SMOOTHED_NODE_BYTES = 28  # those, a probability and a back-off
_DOUBLES_NODE_BYTES = 16  # the last two again, as float64
_SUBSET_NODE_BYTES = 24  # the pruned copy, and the nodes' new numbers
_ROW_BYTES = 90  # a part's occurrences and two of its levels; its ids come on top, twice while they are dealt
_SHARE_OF_FREE = 0.8
_ALWAYS_IN_MEMORY_BYTES = 16 << 20  # less than this is held in memory whatever the bound


@dataclass(frozen=True)
class Bound:
    """A limit on the memory of training, in bytes."""

    size: int  # of the whole process
    stated: str | None  # as --memory gave it

    @classmethod
    def of(cls, stated: str | None) -> Self:
        """The bound that --memory states, or by default most of the free memory."""
        if stated is not None:
            return cls(memory.parse_size(stated), stated)
        return cls(_RUNTIME_BYTES + max(2 * _THREAD_BYTES, int(_SHARE_OF_FREE * memory.available())), None)

    def _room(self, words: int) -> int:
        return self.size - _RUNTIME_BYTES - _WORD_BYTES * words

    def check(self, words: int) -> None:
        """Raise if a vocabulary of `words` words leaves no room for even one thread to work."""
        lacking = _THREAD_BYTES + _TASK_WORD_BYTES * words - self._room(words)
        if lacking > 0:
            limit = (
                f"--memory {self.stated}"
                if self.stated
                else f"the default --memory here, {memory.format_size(self.size)},"
            )
            cause = f"the vocabulary: its first {words:,} words take" if words else "Foreword, which takes"
            more = f" by {_WORD_BYTES + _TASK_WORD_BYTES} bytes for each word yet to come, or list fewer with --vocab"
            advice = f"raise --memory above that{more}" if words else "raise --memory"
            raise ForewordError(f"{limit} is too small for {cause} {memory.format_size(self.size + lacking)}; {advice}")

    def threads(self, wanted: int, words: int) -> int:
        """How many threads to use, up to `wanted`: those that fit in two thirds of the room, as more words may come."""
        return max(1, min(wanted, 2 * self._room(words) // 3 // (_THREAD_BYTES + _TASK_WORD_BYTES * words)))

    def holds(self, tokens: int, words: int, settings: NgramSettings, threads: int) -> bool:
        """Whether a text of this size can be counted and smoothed in memory, all at once."""
        nodes = sum(min(words**order, tokens) for order in range(2, settings.order + 1))
        counting = _COUNTING_TOKEN_BYTES * tokens + _COUNTED_NODE_BYTES * nodes + _TALLY_WORD_BYTES * words * threads
        extras = 0 if SMOOTHINGS[settings.smoothing].interpolated else _DOUBLES_NODE_BYTES
        if any(settings.prune):
            extras += _SUBSET_NODE_BYTES
        needed = 4 * tokens + max(counting, (_SMOOTHED_NODE_BYTES + extras) * nodes)
        room = self._room(words) - _THREAD_BYTES * threads // 2
        return nodes + words < MAX_NODES and needed < max(_ALWAYS_IN_MEMORY_BYTES, room)

    def rows(self, order: int, words: int, threads: int) -> int:
        """The most rows that each thread's task may hold in partitioned training."""
        return max(1 << 16, (self._room(words) // threads - _TASK_WORD_BYTES * words) // (_ROW_BYTES + 8 * order))
