"""A corpus as documents that know their rows, for the jobs that say where something stands.

A document is a record or a line. But where a model's rules join lines into sentences, a wrapped paragraph is one.
"""

from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import chain, compress, islice, pairwise
from typing import NamedTuple, cast

from foreword.records.batch import Batch
from foreword.records.blocks import Block, strip_byte_order_marks
from foreword.records.lines import PlainLines
from foreword.records.parts import Part
from foreword.records.writer import Writer

_MOST_PARAGRAPH_BYTES = 1 << 20  # a longer run of lines is cut
_STOPS = tuple(".!?…。！？")
_AFTER_STOP = " \t\"'”’»)]"


class Documents(NamedTuple):
    texts: list[str]
    firsts: Sequence[int]  # the row of the batch on which each starts
    ends: Sequence[int]  # the row after it
    faults: list[str]


class Rows(NamedTuple):
    """A batch that holds whole documents."""

    batch: Batch
    first: int  # the number of its first row in its source, counted from 1
    in_paragraphs: bool
    is_wrapped: bool = False  # whether each run of lines is known to be a paragraph

    def documents(self) -> Documents:
        texts, rows, faults = self.batch.read()
        texts = list(map(strip_byte_order_marks, texts))
        if not (self.in_paragraphs and texts):
            return Documents(texts, rows, [row + 1 for row in rows], faults)
        spans = list(_paragraphs(texts, rows, self.is_wrapped))
        return Documents(
            ["\n".join(texts[begin:end]) for begin, end in spans],
            [rows[begin] for begin, _ in spans],
            [rows[end - 1] + 1 for _, end in spans],
            faults,
        )

    def to_write(self, documents: Documents, kept: Iterable[bool], writer: Writer) -> list[int]:
        """The rows that the `kept` documents fill. Plain text keeps its empty lines, but for a dropped paragraph's."""
        spans = compress(zip(documents.firsts, documents.ends, strict=True), kept)
        rows = [row for first, end in spans for row in range(first, end)]
        return with_empty_lines(self.batch, rows, writer, goes_on=self.first > 1 and not self.in_paragraphs)


def with_empty_lines(batch: Batch, rows: list[int], writer: Writer, *, goes_on: bool) -> list[int]:
    """The rows; and if they are written as plain text, the empty lines after each paragraph that has one of them.

    `goes_on` says that the first paragraph may have begun in the batch before.
    """
    if not (isinstance(batch, PlainLines) and writer.writes_plain_text(batch) and any(map(bytes.isspace, batch.lines))):
        return rows
    lines = batch.lines
    filled = set(rows)
    empty = []
    follows_kept = lines[0].isspace() or goes_on
    for row, line in enumerate(lines):
        if not line.isspace():
            follows_kept = row in filled or (follows_kept and not (row and lines[row - 1].isspace()))
        elif follows_kept:
            empty.append(row)
    return sorted(rows + empty)


def rows_in(
    part: Part,
    *,
    joins_lines: bool = False,
    whole: bool = False,
    detect_wrapping: Callable[[Batch], bool] | None = None,
) -> Iterator[Rows]:
    """The batches of a part. `joins_lines` says whether a sentence may run over several lines.

    `detect_wrapping` tells from the first batch of a plain text whether it is in wrapped paragraphs.
    """
    rest = part.batches(whole=whole)
    opening = list(islice(rest, 1))
    batches: Iterable[Batch] = chain(opening, rest)
    is_plain = bool(opening) and opening[0].is_running_text
    is_wrapped = is_plain and detect_wrapping is not None and detect_wrapping(opening[0])
    in_paragraphs = is_wrapped or (is_plain and joins_lines)
    if in_paragraphs:
        batches = _cut_at_empty_lines(part.name, cast(Iterable[PlainLines], batches))
    first = 1
    for batch in batches:
        yield Rows(batch, first, in_paragraphs, is_wrapped)
        first += batch.size


def _paragraphs(lines: Sequence[str], rows: Sequence[int], is_wrapped: bool) -> Iterator[tuple[int, int]]:
    """Where each document begins and ends among the lines that are not empty.

    A run of lines is a wrapped paragraph, unless most of its line breaks follow a stop. Then each line is a document.
    """
    gaps = [at for at in range(1, len(rows)) if rows[at] > rows[at - 1] + 1]
    for begin, end in pairwise([0, *gaps, len(rows)]):
        stops = sum(line.rstrip(_AFTER_STOP).endswith(_STOPS) for line in lines[begin : end - 1])
        if not is_wrapped and 2 * stops > end - 1 - begin:
            yield from pairwise(range(begin, end + 1))
        else:
            yield begin, end


def _cut_at_empty_lines(name: str, batches: Iterable[PlainLines]) -> Iterator[PlainLines]:
    held: list[bytes] = []
    first_line = 1
    for batch in batches:
        held += batch.lines
        end = next((at for at in range(len(held), 0, -1) if held[at - 1].isspace()), 0)
        if sum(map(len, held[end:])) > _MOST_PARAGRAPH_BYTES:
            end = len(held)
        if end:
            yield PlainLines(name, Block(first_line, b"".join(held[:end]), end))
            first_line += end
            del held[:end]
    if held:
        yield PlainLines(name, Block(first_line, b"".join(held), len(held)))
