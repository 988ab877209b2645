"""How the builder of a trie shares out its memory. What does not fit goes to temporary files."""

from contextlib import nullcontext
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from foreword.runtime.arrays import Array
from foreword.runtime.disk import DiskArray, Scratch, reporting_full_disk

SpillableArray = Array | DiskArray
"""A column of a trie that is being built: in memory, or in a temporary file."""

NODE_BYTES = 64
"""For each node of a trie in memory: its four columns; as much for a copy of them; and the rest for work on it."""


class Budget(NamedTuple):
    """`room` is in bytes, and does not include what each thread's present task takes."""

    room: int = 1 << 60
    scratch: Scratch | None = None  # with none, all stays in memory

    @property
    def nodes(self) -> int:
        """The most nodes of a trie that stays in memory."""
        return self.room // NODE_BYTES

    @property
    def row_bytes(self) -> int:
        """For the n-grams of one order that wait to be sorted."""
        return self.room // 4

    @property
    def slab_nodes(self) -> int:
        """How many nodes to read back from disk at once, for searches among them."""
        return max(1, self.room // 24)

    def allocate(self, dtype: Any, size: int) -> SpillableArray:
        """An uninitialised column with an item for each of `size` nodes. It takes no room until it is written."""
        if self.scratch and size > self.nodes:
            return DiskArray.empty(self.scratch.folder, dtype, size)
        return np.empty(size, dtype)

    def grown(self, column: SpillableArray, used: int, size: int) -> SpillableArray:
        """A column of at least `size` items, which starts with the `used` items of the given one."""
        if size <= len(column):
            return column
        if isinstance(column, DiskArray):
            return replace(column, size=size)
        larger = self.allocate(column.dtype, size)
        write_at(larger, 0, column[:used])
        return larger


UNBOUNDED = Budget()


def write_at(column: SpillableArray, start: int, items: Array) -> None:
    """Copy `items` to a column from `start` on. Threads may write different parts at once."""
    with reporting_full_disk(column.path) if isinstance(column, DiskArray) else nullcontext():
        column[start : start + len(items)] = items


def view(column: SpillableArray, items: slice) -> Any:
    """Some items of a column, without reading them from disk."""
    return column.part(items.start or 0, items.stop) if isinstance(column, DiskArray) else column[items]


def discard(*arrays: SpillableArray | None) -> None:
    """Delete the files of those arrays that are on disk."""
    for array in arrays:
        if isinstance(array, DiskArray):
            array.delete()
