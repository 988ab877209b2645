"""What `filter`, `dedup` and `overlap` share: their inputs, their outputs and their result."""

import os
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, nullcontext
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path
from typing import Any

from foreword.errors import ForewordError
from foreword.records.formats import writing
from foreword.records.frames import FrameCollector, is_frame
from foreword.records.in_memory import Collector
from foreword.records.parts import FilePart, Part
from foreword.records.writer import Writer
from foreword.runtime import files
from foreword.runtime.cluster import Cluster
from foreword.runtime.disk import Scratch
from foreword.runtime.files import FilePath
from foreword.runtime.files.remote import localised
from foreword.text.corpus import Corpus, Text
from foreword.text.settings import SourceSettings
from foreword.uses.filter.folder import STATE_FOLDER, OutputFolder
from foreword.uses.filter.job import FilterStats, Target


@dataclass(frozen=True, kw_only=True)
class Kept:
    read: int  # records, without the bad ones
    kept: int
    skipped: int  # bad ones
    records: Any = field(repr=False)  # those kept, if there was no output: a list, or for a DataFrame a DataFrame


def corpus_of(documents: Text, settings: SourceSettings, command: str) -> Corpus:
    corpus = Corpus.of(documents, settings)
    if corpus.tokenized:
        raise ForewordError(f"{command} reads text, and got lists of tokens; pass foreword.Corpus.from_lines(...)")
    return corpus


class Curation:
    """A corpus, and where its records go: to a file, to a folder, or into `records`."""

    def __init__(
        self,
        documents: Text,
        corpus: Corpus,
        output: FilePath | None,
        others: Sequence[FilePath] = (),
        *,
        edits: bool = False,
        buckets: bool = False,
    ) -> None:
        """`others` are further inputs, and `edits` says whether texts may change."""
        self.corpus = corpus
        self.others = others
        self.name = None if output is None else os.fspath(output)
        self.folder = Path(self.name) if self.name is not None and _is_folder(self.name, corpus, buckets) else None
        if self.name is not None and not self.folder:
            files.refuse_unsafe_output(self.name, [*corpus.paths, *others])
        edited_field = corpus.settings.field if edits else None
        self._held = FrameCollector(documents, edited_field) if is_frame(documents) else Collector()

    @property
    def records(self) -> Any:
        return self._held.records if self.name is None else None

    def outcome(self, stats: FilterStats) -> dict[str, Any]:
        """The fields of `Kept`. Warns of the first bad records."""
        stats.faults.name_first()
        return {"read": stats.records, "kept": stats.kept, "skipped": stats.faults.count, "records": self.records}

    @property
    def roots(self) -> list[str]:
        """The folders among the arguments."""
        return [os.fspath(path) for path in map(localised, self.corpus.arguments) if Path(path).is_dir()]

    def scratch(self, temp: str | None) -> Scratch:
        """By default beside a file, and in a folder's hidden one, which exists once the folder is locked."""
        return Scratch(temp, self.folder / STATE_FOLDER / "scratch" if self.folder else self.name)

    def parts(self, workers: Cluster | None, *, prints: bool = False) -> list[Part]:
        parts = self.corpus.parts(prints=prints or self.name == files.STANDARD_STREAM)
        if not workers:
            return parts
        shared = zip(workers.shared_files(self.corpus.paths), parts, strict=True)
        return [replace(part, path=path) for path, part in shared if isinstance(part, FilePart)]

    def shards(self, parts: Sequence[Part]) -> list[FilePart]:
        shards = [part for part in parts if isinstance(part, FilePart) and part.can_reread]
        if not shards or len(shards) < len(parts):
            raise ForewordError(f"the folder {self.name} gets a file for each input file, and not for a pipe or memory")
        return shards

    @contextmanager
    def writer(self, scratch: Scratch) -> Iterator[Writer]:
        """The one writer of an output that is no folder."""
        with nullcontext(self._held) if self.name is None else writing(self.name, self.corpus.encoding, scratch) as one:
            yield one

    @contextmanager
    def targets(self, parts: Sequence[Part], scratch: Scratch) -> Iterator[list[Target]]:
        if self.folder:
            folder = OutputFolder(self.folder.absolute())
            with folder.for_run(self.shards(parts), self.roots, self.others, buckets=False) as named:
                yield [Target(part, partial(folder.writer, name, self.corpus.encoding)) for part, name in named]
        else:
            with self.writer(scratch) as writer:
                yield [Target(part, lambda: nullcontext(writer)) for part in parts]


def _is_folder(output: str, corpus: Corpus, buckets: bool) -> bool:
    """A new name with no suffix is a folder if the input is a folder or a glob, or if there are buckets."""
    if files.is_stream(output) or files.is_url(output):
        return False
    if Path(output).exists():
        return Path(output).is_dir()
    expanded = corpus.paths != tuple(map(localised, corpus.arguments))
    is_plural = expanded or (buckets and bool(corpus.paths) and all(map(files.can_reread, corpus.paths)))
    return output.endswith(("/", os.sep)) or (is_plural and not Path(output).suffix)
