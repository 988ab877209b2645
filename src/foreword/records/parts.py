"""The parts of a corpus: each a file, something in memory, or the copy of one that could be read only once."""

import pickle
import re
import sys
import threading
import weakref
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from itertools import chain
from pathlib import Path
from typing import Any
from urllib.parse import unquote

from foreword.errors import DISK_FULL, ForewordError
from foreword.records.batch import Batch, SourceFile
from foreword.records.formats import batches_in
from foreword.runtime import files, progress
from foreword.runtime.files import FilePath

_HIVE_NULL = "__HIVE_DEFAULT_PARTITION__"
_INTEGER = re.compile(r"0|-?[1-9][0-9]{0,17}")


class Part:
    name: str
    can_reread = True

    def batches(self, *, whole: bool = False) -> Iterator[Batch]:
        """With `whole`, they have all of each record as it is stored, and not just its text."""
        raise NotImplementedError

    def rereadable(self, folder: Path | None = None, *, whole: bool = False) -> "Part":
        """Itself or, if it can be read only once, a copy in a temporary file in `folder`."""
        return self if self.can_reread else _Copy(self.name, self.batches(whole=whole), folder)

    @property
    def stored_bytes(self) -> int | None:
        """Its size, if that is known before it is read."""
        return None

    def opening(self, size: int) -> tuple[list[Batch], "Part"]:
        """Its first batches, with about `size` bytes of text or more; and a part that still gives all the batches."""
        return (_take(self.batches(), size), self) if self.can_reread else self._started(size)

    def _started(self, size: int) -> tuple[list[Batch], "Part"]:
        rest = self.batches()
        first = _take(rest, size)
        return first, MemoryPart(self.name, lambda whole: chain(first, rest), can_reread=False)


@dataclass
class FilePart(Part):
    path: FilePath = field(repr=False)  # a URL may hold credentials
    name: str
    encoding: str
    named_field: str | None
    eager: bool = False
    prints: bool = False  # whether results go to standard output meanwhile, where a progress bar would garble them
    partition: dict[str, Any] = field(default_factory=dict)
    tap: Callable[[bytes], object] | None = None  # as for `OpenText`

    def __post_init__(self) -> None:
        self.can_reread = files.can_reread(self.path)

    @property
    def stored_bytes(self) -> int | None:
        return Path(self.path).stat().st_size if self.can_reread and not files.is_url(self.path) else None

    def _opened(self, whole: bool, eager: bool = False) -> SourceFile:
        return SourceFile(self.path, self.name, self.encoding, self.named_field, whole, eager, self.tap)

    def opening(self, size: int) -> tuple[list[Batch], Part]:
        if not self.can_reread or files.is_stream(self.path):  # on macOS, /dev/stdin does not start over
            return self._started(size)
        return _take(batches_in(self._opened(whole=False)), size), self

    def batches(self, *, whole: bool = False) -> Iterator[Batch]:
        done = 0
        shown = not (self.prints and sys.stdout.isatty())
        with progress.bar(f"Reading {self.name}", files.plain_size(self.path), shown=shown) as report:
            for batch in batches_in(self._opened(whole, self.eager)):
                batch.partition = self.partition
                yield batch
                done += batch.stored_bytes
                report(done)


def hive_partitions(paths: Sequence[FilePath], arguments: Sequence[FilePath]) -> list[dict[str, Any]]:
    """For each file, the columns that folders such as `lang=en` stand for, but for a folder that all arguments name."""
    named = [set(Path(files.display_name(argument)).parts) for argument in arguments]
    shared = set.intersection(*named) if named else set()
    found = []
    for path in paths:
        folders = (name.partition("=") for name in Path(files.display_name(path)).parent.parts if name not in shared)
        found.append({unquote(key): unquote(value) for key, _, value in folders if key and value})
    partitions: list[dict[str, Any]] = [{} for _ in paths]
    for key in dict.fromkeys(chain.from_iterable(found)):
        values = [own.get(key, _HIVE_NULL) for own in found]
        convert = int if all(value == _HIVE_NULL or _INTEGER.fullmatch(value) for value in values) else str
        for partition, value in zip(partitions, values, strict=True):
            partition[key] = None if value == _HIVE_NULL else convert(value)
    return partitions


class MemoryPart(Part):
    def __init__(self, name: str, batches: Callable[[bool], Iterator[Batch]], *, can_reread: bool) -> None:
        """`batches` takes `whole`."""
        self.name = name
        self.can_reread = can_reread
        self._batches = batches
        self._was_read = False

    def batches(self, *, whole: bool = False) -> Iterator[Batch]:
        assert self.can_reread or not self._was_read, "whoever reads a corpus twice must first make it rereadable"
        self._was_read = True
        return self._batches(whole)


class _Copy(Part):
    """Batches in a file with no name, which goes when this object does."""

    def __init__(self, name: str, batches: Iterable[Batch], folder: Path | None) -> None:
        import tempfile

        self.name = name
        self._file = tempfile.TemporaryFile(dir=folder)  # noqa: SIM115
        weakref.finalize(self, self._file.close)
        self._seeking = threading.Lock()
        self._offsets = []
        try:
            for batch in batches:
                self._offsets.append(self._file.tell())
                pickle.dump(batch, self._file, pickle.HIGHEST_PROTOCOL)
            self._file.flush()
        except OSError as error:
            if error.errno not in DISK_FULL:
                raise
            raise ForewordError(
                f"{name} must be read twice, and there is no room for a copy in {folder or tempfile.gettempdir()}; "
                f"free some, or name another folder with {'--temp' if folder else 'TMPDIR'}"
            ) from None

    def batches(self, *, whole: bool = False) -> Iterator[Batch]:
        for offset in self._offsets:
            with self._seeking:
                self._file.seek(offset)
                batch = pickle.load(self._file)
            yield batch


def _take(batches: Iterator[Batch], size: int) -> list[Batch]:
    """The next batches, until they hold about `size` bytes of text."""
    taken = []
    for batch in batches:
        taken.append(batch)
        size -= batch.stored_bytes or batch.size + sum(map(len, batch.read().texts))
        if size <= 0:
            break
    return taken
