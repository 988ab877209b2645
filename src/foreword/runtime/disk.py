"""Arrays in temporary files. They are not memory-mapped, since mapped pages count as resident memory."""

import bisect
import os
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any, Self

import numpy as np

from foreword.errors import DISK_FULL, ForewordError
from foreword.runtime import files
from foreword.runtime.arrays import Array, Ids
from foreword.runtime.files import leftovers

_CHUNK_ITEMS = 1 << 20


@dataclass(frozen=True, slots=True)
class DiskArray:
    """A one-dimensional array in part of a file. Slicing reads a NumPy array. It pickles as a reference to the file."""

    path: str
    dtype: np.dtype[Any]
    start: int
    size: int

    @classmethod
    def of(cls, folder: Path, array: Array) -> Self:
        """Write `array` to a new file in `folder`. The name is random, so that a task which runs twice does no harm."""
        return cls(os.fspath(folder / os.urandom(8).hex()), array.dtype, 0, 0).extended(array)

    @classmethod
    def empty(cls, folder: Path, dtype: Any, size: int = 0) -> Self:
        """A new file in `folder`, to be `extended`; or with a `size`, to be filled in. It takes no room until then."""
        return replace(cls.of(folder, np.zeros(0, dtype)), size=size)

    def extended(self, array: Array) -> Self:
        """Append `array` to the file, and return the longer array."""
        opener = _open_existing if self.size else None  # a file that was deleted must not start again in the middle
        with reporting_full_disk(self.path), open(self.path, "ab", opener=opener) as file:
            file.write(np.ascontiguousarray(array, self.dtype).reshape(-1).data)
        return replace(self, size=self.size + array.size)

    def part(self, begin: int, end: int) -> Self:
        """A view of the items from `begin` to `end`, without reading them."""
        return replace(self, start=self.start + begin, size=min(end, self.size) - begin)

    def read_into(self, target: Array, begin: int = 0) -> None:
        """Fill `target` with the items from `begin` on."""
        with Path(self.path).open("rb") as file:
            file.seek((self.start + begin) * self.itemsize)
            if file.readinto(target.data) < target.nbytes:
                raise ForewordError(f"the temporary file {self.path} was cut short; pass another --temp")

    def delete(self) -> None:
        """Delete the underlying file, even if this array is only a part of it."""
        Path(self.path).unlink(missing_ok=True)

    def __getitem__(self, span: slice) -> Array:
        begin, end, _ = span.indices(self.size)
        items = np.empty(max(0, end - begin), self.dtype)
        self.read_into(items, begin)
        return items

    def __setitem__(self, span: slice, items: Array) -> None:
        """Write `items` from the span's start on. Threads and machines may write different parts at once.

        The file is opened only to write. Otherwise an NFS client may read the pages at either end and write them
        back whole, over what another machine has put there.
        """
        with open(self.path, "wb", opener=_open_existing) as file:
            file.seek((self.start + span.start) * self.itemsize)
            file.write(np.ascontiguousarray(items, self.dtype).data)

    def searchsorted(self, values: Array, side: str) -> Array:
        """As NumPy's, for an array of offsets."""
        search = bisect.bisect_right if side == "right" else bisect.bisect_left
        with Path(self.path).open("rb") as file:

            def item(at: int) -> int:
                file.seek((self.start + at) * self.itemsize)
                return int.from_bytes(file.read(self.itemsize), "little")

            return np.array([search(range(self.size), value, key=item) for value in values.tolist()], np.int64)

    def __len__(self) -> int:
        return self.size

    @property
    def shape(self) -> tuple[int]:
        return (self.size,)

    @property
    def itemsize(self) -> int:
        return self.dtype.itemsize

    @property
    def nbytes(self) -> int:
        return self.size * self.itemsize


def _open_existing(path: str, flags: int) -> int:
    return os.open(path, flags & ~(os.O_CREAT | os.O_TRUNC))


@dataclass(frozen=True)
class DiskChain:
    """Stretches of several files in one folder, read as one array of ids. Thousands of them pickle quickly."""

    folder: Path
    names: Array  # of the files, as bytes
    starts: Array
    ends: Array

    @classmethod
    def of(cls, folder: Path, arrays: Sequence[DiskArray]) -> Self:
        starts = np.array([array.start for array in arrays], np.int64)
        names = np.array([Path(array.path).name for array in arrays], np.bytes_)
        return cls(folder, names, starts, starts + np.array([array.size for array in arrays], np.int64))

    def __len__(self) -> int:
        return int(np.sum(self.ends - self.starts, dtype=np.int64))

    def paths(self) -> list[str]:
        return [os.fspath(self.folder / name.decode()) for name in self.names.tolist()]

    def part(self, begin: int, end: int) -> Self:
        """A view of the items from `begin` to `end`, without reading them."""
        sizes = (self.ends - self.starts).astype(np.int64)
        before = np.cumsum(sizes) - sizes
        starts = self.starts + np.clip(begin - before, 0, sizes)
        ends = self.starts + np.clip(end - before, 0, sizes)
        kept = starts < ends
        return replace(self, names=self.names[kept], starts=starts[kept], ends=ends[kept])

    def read_into(self, target: Ids) -> None:
        done = 0
        for path, start, end in zip(self.paths(), self.starts.tolist(), self.ends.tolist(), strict=True):
            if start < end:
                DiskArray(path, target.dtype, start, end - start).read_into(target[done : done + end - start])
                done += end - start


def chunks(array: Array | DiskArray, position: int = 0) -> Iterator[Array]:
    """Yield the items of an array in order, as flat chunks of bounded size.

    If they are written from the byte `position` of a file on, each write ends at a multiple of that size. Linux then
    caches the file in huge pages, which spare whoever maps it most TLB misses.
    """
    flat = array if isinstance(array, DiskArray) else array.reshape(-1)
    starts = range(-(position // flat.itemsize % _CHUNK_ITEMS), len(flat), _CHUNK_ITEMS) if len(flat) else ()
    return (np.ascontiguousarray(flat[max(0, start) : start + _CHUNK_ITEMS]) for start in starts)


@contextmanager
def reporting_full_disk(path: files.FilePath) -> Iterator[None]:
    """Give the remedy if there is no room for `path`, a file in a `Scratch` folder."""
    try:
        yield
    except OSError as error:
        if error.errno not in DISK_FULL:
            raise
        raise ForewordError(
            f"there is no room for the temporary files in {Path(path).parent.parent} ({error.strerror}); "
            "free some, or name a folder on another disk with --temp"
        ) from None


class Scratch:
    """A temporary folder that is made on first use, and removed on leaving `with`, whatever the cause."""

    def __init__(self, parent: str | None, output: files.FilePath | None = None) -> None:
        """The folder goes in `parent`, or else beside `output`, since the system's own is often held in memory."""
        if parent is not None and not (Path(parent).is_dir() and os.access(parent, os.W_OK)):
            raise ForewordError(f"--temp is {parent!r}; it must be a folder that exists and can be written")
        beside = None if output is None or files.is_stream(output) else Path(output).parent
        self.parent = Path(parent or beside or files.temporary_folder()).absolute()

    @cached_property
    def folder(self) -> Path:
        folder = self.parent / leftovers.temporary_name()
        folder.mkdir(0o700)
        return folder

    def __enter__(self) -> Self:
        leftovers.clear(self.parent)
        return self

    def __exit__(self, _kind: object, error: BaseException | None, _traceback: object) -> None:
        if folder := vars(self).pop("folder", None):
            lost_a_file = isinstance(error, FileNotFoundError) and folder.name in str(error.filename)
            with suppress(OSError):  # once it is renamed, a task that still runs can add nothing
                folder = folder.rename(folder.with_suffix(".done"))
            leftovers.remove_folder(folder)
            if lost_a_file:
                raise ForewordError(
                    f"the temporary files in {self.parent} were deleted while they were in use; run the command "
                    "again and, if something cleans that folder, name another with --temp"
                ) from error


class Spool:
    """An append-only array: in memory until it is told to spill, and from then on in a file."""

    def __init__(self, dtype: type) -> None:
        self._in_memory: list[Array] = [np.zeros(0, dtype)]
        self._on_disk: DiskArray | None = None
        self.size = 0

    def append(self, items: Array) -> None:
        self.size += items.size
        if self._on_disk is None:
            self._in_memory.append(items)
        else:
            self._on_disk = self._on_disk.extended(items)

    def spill(self, scratch: Scratch) -> None:
        """Move the items to a file in `scratch`, where later ones will go too."""
        if self._on_disk is None:
            self._on_disk = DiskArray.of(scratch.folder, self._in_memory[0])
        while self._in_memory:
            self._on_disk = self._on_disk.extended(self._in_memory.pop(0))

    def finish(self) -> Array | DiskArray:
        """All that was appended: a `DiskArray` if it has spilled, and otherwise a NumPy array."""
        in_memory, self._in_memory = self._in_memory, []
        return np.concatenate(in_memory) if self._on_disk is None else self._on_disk
