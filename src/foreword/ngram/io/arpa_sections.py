"""Cut an ARPA file into its sections."""

import re
from collections.abc import Iterator
from functools import partial
from typing import NamedTuple

from foreword.errors import ForewordError, NotAModel
from foreword.ngram.settings import MAX_ORDER
from foreword.records.blocks import Block, OpenText
from foreword.runtime import files, progress
from foreword.runtime.files import FilePath
from foreword.runtime.files.file_types import MODEL_MAGIC, starts_a_model

DATA = 0  # the section of counts; the others are numbered by their order

_BLOCK_BYTES = 1 << 22  # each block is partitioned into many buckets, so small ones cost more
_HEADING = re.compile(rb"\\(?:(data\\)|(\d{1,4})-grams:|(end\\))[ \t]*\n", re.IGNORECASE)


class SectionBlock(NamedTuple):
    section: int
    block: Block


def _check_head(name: str, head: bytes) -> None:
    """Refuse a file whose first bytes show that it is not ARPA, with what it seems to be instead."""
    if MODEL_MAGIC["arpa"].search(head):
        return
    if starts_a_model(head):
        raise ForewordError(
            f"{name} is a binary model, which is opened only as a plain file; decompress it, or save it to one"
        )
    if name.lower().endswith(".fw"):
        raise ForewordError(f"{name} is damaged: it does not start as a .fw file does; copy or train it again")
    if b"\\data\\" not in head.replace(b"\0", b"").lower():
        raise _not_a_model(name)


def _not_a_model(name: str) -> ForewordError:
    error = NotAModel(f"{name} is not a model; to make one from text, run `foreword train {name} -o model.fw`")
    error.name = name
    return error


def _cut_at_headings(block: Block) -> Iterator[tuple[Block, re.Match[bytes] | None]]:
    """Split a block at section headings. Yields each run of lines with the heading after it, or None for the last."""
    line, text, _ = block
    begin = 0
    at = -1
    while (at := text.find(b"\\", at + 1)) >= 0:
        heading = _HEADING.match(text, at)
        if heading is None:
            continue
        start = text.rfind(b"\n", 0, at) + 1
        if not text[start:at].strip():
            lines = text.count(b"\n", begin, start)
            yield Block(line, text[begin:start], lines), heading
            line += lines + 1
            begin = heading.end()
    yield Block(line, text[begin:], block.first_line + block.lines - line), None


def read_section_blocks(path: FilePath, encoding: str, *, small: bool = False) -> Iterator[SectionBlock]:
    """Yield the lines from `\\data\\` to `\\end\\` in blocks, each with its section. Text around them is skipped."""
    name = files.display_name(path)
    block_bytes = _BLOCK_BYTES // 2 if small else _BLOCK_BYTES
    section = None
    has_ended = False
    done = 0
    line = 0
    with progress.bar(f"Reading {name}", files.plain_size(path)) as report:
        text = OpenText(path, encoding, partial(_check_head, name), size=block_bytes)
        for whole in text.blocks():
            for block, heading in _cut_at_headings(whole):
                line = block.first_line + block.lines
                if section is not None and not text.ends_in_mid_line:  # that line is `\end\`, or was cut
                    yield SectionBlock(section, block)
                if heading is None or (section is None and not heading[1]):
                    continue
                if has_ended:
                    raise ForewordError(f"{name}:{line}: a second model starts here; keep each in a file of its own")
                if heading[3]:
                    section, has_ended = None, True
                    continue
                if section is not None and not section < int(heading[2] or DATA) <= MAX_ORDER:
                    raise ForewordError(
                        f"{name}:{line}: {heading[0].decode().strip()} is out of place; sections go in rising order, "
                        f"up to \\{MAX_ORDER}-grams:"
                    )
                section = int(heading[2] or DATA)
            done += len(whole.utf8)
            report(done)
    if has_ended:
        return
    if section is None:
        raise _not_a_model(name)
    raise ForewordError(f"{name}:{line - 1}: the file ends with no \\end\\ line, so it was cut short; copy it again")
