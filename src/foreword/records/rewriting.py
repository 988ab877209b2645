"""Copy a corpus with other texts in some of its rows.

A writer keeps each row, but tidies what lies between them: a byte-order mark, a title, the spaces of a JSON list. So a
single file that stays in its format is not written anew. Its own bytes are passed on, with the edited rows put in.
"""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace
from itertools import chain, islice

from foreword.records import formats
from foreword.records.batch import Batch, Splices
from foreword.records.parts import FilePart, Part
from foreword.records.writer import Output, TextWriter
from foreword.runtime import files
from foreword.runtime.disk import Scratch

Edited = tuple[Batch, Splices]


def rewrite(
    parts: Sequence[Part],
    edit: Callable[[Iterable[Part]], Iterator[Edited]],
    name: str,
    encoding: str,
    *,
    skip_bad: bool,
) -> None:
    """`edit` gives each whole batch of the parts with its splices. Without `skip_bad`, it raises for a bad row."""
    unwritten = bytearray()
    is_copy = len(parts) == 1 and not skip_bad

    def tap(chunk: bytes) -> None:
        if is_copy:
            unwritten.extend(chunk)

    tapped = (replace(part, tap=tap) if isinstance(part, FilePart) else part for part in parts)
    rest = edit(tapped)
    opening = list(islice(rest, 1))
    is_copy = bool(unwritten) and all(formats.can_copy(batch, name) for batch, _ in opening)
    with Scratch(None, name) as scratch:
        if is_copy:
            with files.writing(name) as stream:
                _copy(chain(opening, rest), unwritten, TextWriter(Output(stream, name, encoding, scratch)))
            return
        with formats.writing(name, encoding, scratch) as writer:
            for batch, splices in chain(opening, rest):
                writer.write(batch.edited(splices), kept_rows(batch), {})


def kept_rows(batch: Batch) -> Sequence[int]:
    """The good rows, and in running text the blank ones too."""
    rows = batch.read().rows
    if not batch.is_running_text:
        return rows
    return sorted([*rows, *(row for row, line in enumerate(batch.stored_rows()) if line.isspace())])


def _copy(edited: Iterable[Edited], unwritten: bytearray, writer: TextWriter) -> None:
    """`unwritten` grows as the batches are read, and has their rows in order."""
    for number, (batch, splices) in enumerate(edited):
        header = b"" if number else batch.stored_header.encode()
        done = 0
        end = unwritten.index(header) + len(header)
        for old, new in zip(batch.stored_rows(), batch.edited(splices).stored_rows(), strict=True):
            start = unwritten.index(old, end)
            end = start + len(old)
            if new != old:
                writer.put(bytes(unwritten[done:start]) + new)
                done = end
        writer.put(bytes(unwritten[done:end]))
        del unwritten[:end]
        if files.is_stream(writer.output.name):
            writer.output.stream.flush()
    writer.put(bytes(unwritten))
