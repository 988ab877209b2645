"""Read a text file in blocks of whole lines."""

import codecs
import io
import re
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from functools import partial
from itertools import chain
from typing import NamedTuple, TypeVar

import numpy as np

from foreword.errors import ForewordError
from foreword.runtime import files
from foreword.runtime.files import FilePath
from foreword.runtime.files.file_types import starts_a_model

BLOCK_BYTES = 1 << 20  # larger blocks leave the processor's cache between tokenizing and scoring
MAX_LINE_BYTES = 500_000_000
PARQUET_MAGIC = b"PAR1\x15"
_ARROW_MAGIC = (b"ARROW1\0\0", b"\xff\xff\xff\xff")  # of a file, and of a stream

_Item = TypeVar("_Item")

_BYTE_ORDER_MARKS = re.compile(r"\ufeff(?<![^\n]\ufeff)\ufeff*")
_LINE_END = re.compile(rb"[\r\n]")
_ENCODING_ADVICE = "pass --encoding (cp1252 is usual on Windows, and utf-16 for its 'Unicode text')"


class Undecodable(ForewordError):
    """Bytes that are not in the encoding that was named."""


class Block(NamedTuple):
    """Whole lines, each of which ends in one newline. They stay bytes, since kernels read bytes."""

    first_line: int
    utf8: bytes
    lines: int

    def text(self, name: str, errors: str = "strict") -> str:
        try:
            return self.utf8.decode(errors=errors)
        except UnicodeDecodeError as error:
            raise undecodable(error, name, self.first_line, "utf-8") from None


class OpenText:
    """A file whose first bytes, `head`, can be looked at before it is read, even if it is a pipe.

    `check_head` may refuse the file by its first bytes before they are decoded. For `eager`, see `files.read_chunks`.
    `tap` is given all of the file as UTF-8, with any byte-order mark, as it is read.
    """

    def __init__(
        self,
        path: FilePath,
        encoding: str,
        check_head: Callable[[bytes], None],
        *,
        size: int = 0,
        eager: bool = False,
        tap: Callable[[bytes], object] | None = None,
    ) -> None:
        self._name = files.display_name(path)
        self._encoding = encoding
        self._path = path
        self._line = 1
        self.ends_in_mid_line = False  # True once `blocks` has come to a last line with no end, a block of its own
        self._span: tuple[int, int] | None = None
        chunks = files.read_chunks(path, size or BLOCK_BYTES, eager=eager)
        with self._faults_named():
            first = next(chunks, b"")
            check_head(first[: files.HEAD_BYTES])
            self._rest = iter(_as_utf8(chain([first], chunks), encoding))
            self._rest = _tapped(self._rest, tap) if tap else self._rest
            head = next(self._rest, b"")
            while eager and not _LINE_END.search(head) and len(head) < files.HEAD_BYTES:
                if not (more := next(self._rest, b"")):
                    break
                head += more
        self.head = _checked_head(head, self._name)

    @contextmanager
    def _faults_named(self) -> Iterator[None]:
        try:
            yield
        except UnicodeError as error:
            raise undecodable(error, self._name, self._line, self._encoding) from None
        except files.DamagedStream as error:
            raise ForewordError(f"{self._name}:{self._line}: from this line or a later one on, {error}") from error

    def narrow(self, begin: int, end: int, first_line: int) -> None:
        """Read only between these offsets of a file that is uncompressed UTF-8. `head` stays the file's own."""
        self._span = begin, end
        self._line = first_line

    def chunks(self) -> Iterator[bytes]:
        """The file as UTF-8, cut anywhere."""
        with self._faults_named():
            yield from bytes_between(self._path, *self._span) if self._span else chain([self.head], self._rest)

    def blocks(self, *, verbatim: bool = False) -> Iterator[Block]:
        """The file in blocks of UTF-8, each with the number of its first line.

        With `verbatim`, each line keeps the end that it has: LF, CRLF, CR or, on the last, none.
        """
        unfinished: list[bytes] = []  # the pieces of a line that is still being read

        def block_of(whole: bytes) -> Block:
            plain = whole.replace(b"\r\n", b"\n").replace(b"\r", b"\n") if b"\r" in whole else whole
            plain += b"" if plain.endswith(b"\n") else b"\n"
            lines = int(np.count_nonzero(np.frombuffer(plain, np.uint8) == 10))
            return Block(self._line, whole if verbatim else plain, lines)

        for chunk in self.chunks():
            end = chunk.rfind(b"\n") + 1
            if end := max(end, chunk.rfind(b"\r", end, -1) + 1):  # a CR at the very end may be half of a CRLF
                block = block_of(b"".join([*unfinished, memoryview(chunk)[:end]]))
                unfinished = []
                yield block
                self._line += block.lines
            unfinished.append(chunk[end:])
            if sum(map(len, unfinished)) > MAX_LINE_BYTES:
                raise ForewordError(
                    f"{self._name}:{self._line}: the line is longer than {MAX_LINE_BYTES:,} bytes; "
                    "put one sentence on each line"
                )
        if last := b"".join(unfinished):
            self.ends_in_mid_line = True
            yield block_of(last)


def bytes_between(path: FilePath, begin: int, end: int) -> Iterator[bytes]:
    """A file's bytes as they are stored, in chunks."""
    with files.open_file(path) as stream:
        stream.seek(begin)
        yield from (stream.read(min(BLOCK_BYTES, end - at)) for at in range(begin, end, BLOCK_BYTES))


def in_blocks(
    items: Iterable[_Item], size_of: Callable[[_Item], int], limit: int | None = None
) -> Iterator[list[_Item]]:
    """The items in lists of about the size `limit`, by default a block's bytes. The last list may be empty."""
    held = []
    size = 0
    for item in items:
        held.append(item)
        size += size_of(item)
        if size >= (limit or BLOCK_BYTES):
            yield held
            held = []
            size = 0
    yield held


def refuse_model(name: str, head: bytes) -> None:
    if starts_a_model(head):
        raise ForewordError(
            f"{name} is a model, not text; use it as in `foreword eval {name} --text TEXT`, "
            "or change its format with `foreword convert`"
        )
    if head.startswith(_ARROW_MAGIC):
        raise ForewordError(f"{name} is an Arrow file, which is not read; save it as Parquet or JSON Lines")
    if head.startswith(PARQUET_MAGIC):
        raise ForewordError(
            f"{name} is Parquet, which is read only for a corpus, labelled texts, stimuli, pairs or words, and not "
            "from a pipe or compressed again; save it as a plain file, or as text"
        )


def read_blocks(
    path: FilePath, encoding: str = "utf-8", *, eager: bool = False, errors: str = "strict"
) -> Iterator[str]:
    """The blocks of a file that is meant to be text, and not a model. `errors` is that of `bytes.decode`."""
    name = files.display_name(path)
    for block in OpenText(path, encoding, partial(refuse_model, name), eager=eager).blocks():
        yield strip_byte_order_marks(block.text(name, errors))


def read_lines(path: FilePath, encoding: str = "utf-8", *, errors: str = "strict") -> Iterator[str]:
    for block in read_blocks(path, encoding, errors=errors):
        yield from block[:-1].split("\n")


def read_utf8_lines(path: FilePath, advice: str, *, errors: str = "strict") -> Iterator[str]:
    """The lines of a file to which --encoding does not apply. `advice` is given if it is not UTF-8."""
    try:
        yield from read_lines(path, errors=errors)
    except Undecodable as error:
        raise ForewordError(str(error).replace(_ENCODING_ADVICE, advice)) from None


def with_plain_line_ends(text: str) -> str:
    """`text` with LF in place of each CRLF and CR."""
    return text.replace("\r\n", "\n").replace("\r", "\n") if "\r" in text else text


def strip_byte_order_marks(text: str) -> str:
    """Remove the byte-order marks that open any line, since files that were joined each bring their own."""
    return _BYTE_ORDER_MARKS.sub("", text) if "\ufeff" in text else text


def _as_utf8(chunks: Iterable[bytes], encoding: str) -> Iterable[bytes]:
    return chunks if codecs.lookup(encoding).name == "utf-8" else map(str.encode, codecs.iterdecode(chunks, encoding))


def _tapped(chunks: Iterable[bytes], tap: Callable[[bytes], object]) -> Iterator[bytes]:
    for chunk in chunks:
        tap(chunk)
        yield chunk


def _checked_head(chunk: bytes, name: str) -> bytes:
    """A file's first bytes without any byte-order mark. Raises if they hold a NUL, as UTF-16 does."""
    if b"\0" in chunk[:64]:
        raise Undecodable(f"{name}:1: its first 64 bytes hold a NUL, so it is not UTF-8 text; {_ENCODING_ADVICE}")
    return chunk.removeprefix(codecs.BOM_UTF8)


def undecodable(error: UnicodeError, name: str, first_line: int, encoding: str) -> ForewordError:
    if not isinstance(error, UnicodeDecodeError):
        return Undecodable(f"{name}:{first_line}: {error}; {_ENCODING_ADVICE}")
    before = io.StringIO(error.object[: error.start].decode(encoding, "replace"), newline=None).read()
    line = first_line + before.count("\n")
    return bad_byte(error, f"{name}:{line}", encoding)


def bad_byte(error: UnicodeDecodeError, place: str, encoding: str = "utf-8") -> ForewordError:
    return Undecodable(f"{place}: byte 0x{error.object[error.start]:02X} is not {encoding.upper()}; {_ENCODING_ADVICE}")
