"""A body of text, wherever it comes from."""

import os
from collections.abc import Iterable, Iterator
from itertools import islice
from pathlib import Path
from typing import Any, Self, TypeAlias

from foreword.errors import ForewordError
from foreword.runtime import files
from foreword.runtime.files import FilePath
from foreword.text.settings import SourceSettings
from foreword.text.sources import Document, documents_in
from foreword.text.tokens import Tokens, check_collection, join_tokens, strip_byte_order_marks

Text: TypeAlias = "Corpus | FilePath | Iterable[FilePath] | Iterable[Tokens]"

_LINES_A_BLOCK = 1 << 14
_IN_MEMORY = "sentences held in memory go in as foreword.Corpus.from_lines(...) or as lists of tokens"


class Corpus:
    """Text to train on or to evaluate: the named files, or `Corpus.from_lines(...)`."""

    of_ids = False  # whether it came as lists of integer ids

    def __init__(
        self, *paths: FilePath, encoding: str = "utf-8", field: str | None = None, skip_bad: bool = False
    ) -> None:
        for path in paths:
            files.check_readable(path)
        self.paths = paths
        self.settings = SourceSettings(encoding=encoding, field=field, skip_bad=skip_bad)
        self._held: list[str] = []  # blocks of lines
        self.tokenized = False  # whether it came as lists of tokens, which no tokenizer splits again
        self.name = ", ".join(map(files.display_name, paths)) or "the text"

    @classmethod
    def from_lines(cls, lines: Iterable[str]) -> Self:
        """Text held in memory, read as a file with these lines would be."""
        corpus = cls()
        lines = [lines] if isinstance(lines, str) else lines
        check_collection(lines, "lines of text")
        rest = iter(lines)
        while batch := list(islice(rest, _LINES_A_BLOCK)):
            for line in batch:
                if not isinstance(line, str):
                    raise ForewordError(f"Corpus.from_lines takes strings, and got {line!r:.60}")
            text = "".join(line if line.endswith(("\n", "\r")) else line + "\n" for line in batch)
            corpus._held.append(strip_byte_order_marks(text.replace("\r\n", "\n").replace("\r", "\n")))
        return corpus

    @classmethod
    def of_files(cls, paths: Iterable[FilePath], settings: SourceSettings) -> Self:
        return cls(*paths, encoding=settings.encoding, field=settings.field, skip_bad=settings.skip_bad)

    @classmethod
    def of(cls, source: Text, settings: SourceSettings) -> "Corpus":
        """The corpus that a caller meant: by a path, several paths, or lists of tokens."""
        if isinstance(source, Corpus):
            return source
        if isinstance(source, str | os.PathLike):
            return cls.of_files([source], settings)
        if not isinstance(source, Iterable):
            raise ForewordError(f"{source!r:.60} is not a path; {_IN_MEMORY}")
        check_collection(source, "paths or sentences")
        items: list[Any] = list(source)
        if all(isinstance(item, str | os.PathLike) for item in items):
            for item in items:
                files.check_readable(item, advice=f"; a list of strings is a list of paths, and {_IN_MEMORY}")
            return cls.of_files(items, settings)
        lines = list(map(join_tokens, items))
        if len(kinds := {line.of_ids for line in lines if line.text}) > 1:
            raise ForewordError("some sentences are lists of integer ids, and others lists of strings; use one kind")
        corpus = cls.from_lines(line.text for line in lines)
        corpus.tokenized = True
        corpus.of_ids = True in kinds
        return corpus

    def rereadable(self) -> "Corpus":
        """This text in a form that can be read again, which a pipe cannot."""
        if all(Path(path).is_file() for path in self.paths):
            return self
        held = Corpus.from_lines(block for document in self.documents() for block in document)
        held.name = self.name
        return held

    def documents(self) -> Iterator[Document]:
        if self._held:
            yield self._held
        for path in self.paths:
            yield from documents_in(path, self.settings.encoding)
