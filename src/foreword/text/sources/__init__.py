"""The table of sources: the kinds of file that yield documents. A new one is a file here, and a row."""

from collections.abc import Callable, Iterable, Iterator
from typing import NamedTuple

from foreword.runtime.files import FilePath
from foreword.text.sources import plain_text

Document = Iterable[str]
"""Blocks of whole lines. No sentence runs from one document into the next."""


class Source(NamedTuple):
    claims: Callable[[FilePath], bool]  # whether a path is of this kind
    documents: Callable[[FilePath, str], Iterator[Document]]  # from a path and an encoding


SOURCES = {
    "text": Source(lambda path: True, plain_text.documents),
}


def documents_in(path: FilePath, encoding: str) -> Iterator[Document]:
    """Read a path with the last row that claims it. Plain text comes first, and takes what no other does."""
    source = next(source for source in reversed(SOURCES.values()) if source.claims(path))
    return source.documents(path, encoding)
