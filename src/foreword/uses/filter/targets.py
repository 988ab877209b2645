"""Where the records of each input go: all to one writer, or each input's to its own file in a folder."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import NamedTuple

from foreword.records.parts import FilePart, Part
from foreword.records.writer import Writer
from foreword.runtime.files import FilePath
from foreword.uses.filter.folder import OutputFolder


class Target(NamedTuple):
    part: Part
    open: Callable[[], AbstractContextManager[Writer]]


@contextmanager
def in_folder(
    path: Path, parts: Sequence[FilePart], roots: Sequence[str], others: Iterable[FilePath], encoding: str
) -> Iterator[list[Target]]:
    """Targets that any machine can write. For `roots` and `others`, see `OutputFolder.names_for`."""
    folder = OutputFolder(path.absolute())
    names = folder.names_for(parts, roots, others, buckets=False)
    with folder.locked_for(names, buckets=False):
        bare = (replace(part, partition={}) for part in parts)  # the output's path has the partition columns
        yield [Target(part, partial(_writing, folder, name, encoding)) for part, name in zip(bare, names, strict=True)]


@contextmanager
def _writing(folder: OutputFolder, name: Path, encoding: str) -> Iterator[Writer]:
    with folder.writing([folder.path / name], encoding) as (writer,):
        yield writer
