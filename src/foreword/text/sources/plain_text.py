"""A text file, compressed or not, or standard input."""

from collections.abc import Iterator

from foreword.runtime import files, progress
from foreword.runtime.files import FilePath
from foreword.text.readers.lines import read_blocks


def documents(path: FilePath, encoding: str) -> Iterator[Iterator[str]]:
    """The whole file, as one document."""
    yield _blocks(path, encoding)


def _blocks(path: FilePath, encoding: str) -> Iterator[str]:
    done = 0
    with progress.bar(f"Reading {files.display_name(path)}", files.plain_size(path)) as report:
        for block in read_blocks(path, encoding):
            yield block
            done += len(block)
            report(done)
