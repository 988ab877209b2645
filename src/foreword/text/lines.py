"""Read a text file in blocks of whole lines."""

import codecs
import io
from collections.abc import Callable, Iterator
from itertools import chain
from typing import NamedTuple

from foreword.errors import ForewordError
from foreword.runtime import files
from foreword.runtime.files import FilePath

BLOCK_BYTES = 1 << 21
MAX_LINE_CHARACTERS = 500_000_000
BYTE_ORDER_MARK = "\ufeff"


class Block(NamedTuple):
    first_line: int
    text: str  # every line, the last one too, ends in one \n
    last_line: int


def numbered_blocks(
    path: FilePath, encoding: str, check_head: Callable[[bytes], None], *, eager: bool = False
) -> Iterator[Block]:
    """`check_head` may refuse the file by its first bytes. For `eager`, see `files.read_chunks`."""
    name = files.display_name(path)
    decoder = io.IncrementalNewlineDecoder(codecs.getincrementaldecoder(encoding)(), translate=True)
    unfinished: list[str] = []  # the pieces of a line that is still being read
    lines = 0
    for raw in chain(files.read_chunks(path, BLOCK_BYTES, eager=eager), [b""]):
        if not unfinished:
            check_head(raw[: files.HEAD_BYTES])
        try:
            text = decoder.decode(raw, final=not raw)
        except UnicodeError as error:
            raise _undecodable(error, name, lines, encoding) from None
        if not unfinished:
            text = _opening(text, name)
        if end := text.rfind("\n") + 1:
            yield Block(lines + 1, "".join([*unfinished, text[:end]]), lines := lines + text.count("\n"))
            unfinished.clear()
        unfinished.append(text[end:])
        if sum(map(len, unfinished)) > MAX_LINE_CHARACTERS:
            raise ForewordError(
                f"{name}:{lines + 1}: the line is longer than {MAX_LINE_CHARACTERS:,} characters; "
                "put one sentence on each line"
            )
    if last := "".join(unfinished):
        yield Block(lines + 1, last + "\n", lines + 1)


def read_blocks(path: FilePath, encoding: str = "utf-8", *, eager: bool = False) -> Iterator[str]:
    """The blocks of a file that is meant to be text, and not a model."""

    def refuse_model(head: bytes) -> None:
        if files.model_format(head):
            name = files.display_name(path)
            raise ForewordError(
                f"{name} is a model, not text; use it as in `foreword eval {name} --text TEXT`, "
                "or change its format with `foreword convert`"
            )

    return (block.text for block in numbered_blocks(path, encoding, refuse_model, eager=eager))


def read_lines(path: FilePath, encoding: str = "utf-8") -> Iterator[str]:
    for block in read_blocks(path, encoding):
        yield from block[:-1].split("\n")


def _opening(text: str, name: str) -> str:
    if "\0" in text[:64]:
        raise ForewordError(f"{name}:1: it starts with NUL bytes; if it is text, try --encoding utf-16-le")
    return text.removeprefix(BYTE_ORDER_MARK)


def _undecodable(error: UnicodeError, name: str, lines: int, encoding: str) -> ForewordError:
    advice = "pass --encoding (cp1252 is usual on Windows, and utf-16 for its 'Unicode text')"
    if not isinstance(error, UnicodeDecodeError):
        return ForewordError(f"{name}:{lines + 1}: {error}; {advice}")
    before = io.StringIO(error.object[: error.start].decode(encoding, "replace"), newline=None).read()
    line, byte = lines + before.count("\n") + 1, error.object[error.start]
    return ForewordError(f"{name}:{line}: byte 0x{byte:02X} is not {encoding.upper()}; {advice}")
