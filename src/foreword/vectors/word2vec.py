"""word2vec's files: a line with the numbers of words and of columns, and then each word and its vector."""

import re
import struct
from collections.abc import Iterable, Iterator
from itertools import chain, islice
from statistics import mode

import numpy as np

from foreword.errors import ForewordError, warn
from foreword.model.vectors import WordVectors
from foreword.records.blocks import BLOCK_BYTES, read_utf8_lines
from foreword.runtime import files, threads
from foreword.runtime.arrays import Floats
from foreword.runtime.files import FilePath
from foreword.text.lexicon import Lexicon
from foreword.text.rules import UNRECORDED
from foreword.text.tokens import is_utf8, split_on_spaces
from foreword.text.vocabulary import Vocabulary
from foreword.text.wordtable import MARKERS

_TEXT_SUFFIXES = (".txt", ".vec")
_UTF8_ADVICE = "save it as UTF-8, or if it is in word2vec's binary format, end its name in .bin"
_STRAY_BYTE = re.compile(r"[\udc80-\udcff]")
_HEAD_ROWS = 100
_MAX_PHRASE_WORDS = 100
_WORD_AND_SPACE = re.compile(rb"([^\0- \x7f]{0,200}) ")
_NEXT_ROW = re.compile(rb"\n?([^\0- \x7f]+) |\s*\Z")
_FIRST_LINE = re.compile(rb"(?:\d+ \d+|\S+(?: -?\d+\.\d[\de+-]*| -?\d[\de+-]*){2,}) ?\r?\n")  # word2vec's or GloVe's
_PLAUSIBLE_MAGNITUDES = (1e-15, 1e6)  # of non-zero values. Four bytes that end in a space are about 1e-19
_Entry = tuple[str, Floats]


def is_binary(path: FilePath) -> bool:
    """Which of the two formats an output's name asks for. Raises if it is neither."""
    binary = files.plain_suffix(path) == ".bin"
    if not (binary or files.is_stream(path) or files.plain_suffix(path) in _TEXT_SUFFIXES):
        raise ForewordError(f"cannot tell a format from the name {path!s}; end it in .txt or .vec for text, or in .bin")
    return binary


def check_output(path: FilePath, inputs: Iterable[FilePath]) -> None:
    """Raise unless the name asks for one of the formats, and any file there holds vectors that are not an input."""
    files.refuse_unsafe_output(path, inputs)
    is_binary(path)
    files.refuse_other_sort(path, "a file of word vectors", _FIRST_LINE.match)


def write_vectors(vectors: WordVectors, path: FilePath) -> None:
    binary = is_binary(path)
    numbers = " ".join(["%.9g"] * vectors.shape[1])  # nine digits give a float32 back exactly

    def written(vector: Floats) -> bytes:
        return vector.astype("<f4").tobytes() if binary else (numbers % tuple(vector.tolist())).encode()

    with files.writing(path) as stream:
        stream.write(f"{len(vectors) - len(MARKERS)} {vectors.shape[1]}\n".encode())
        for span in threads.spans(len(MARKERS), len(vectors), 1024):
            entries = zip(vectors.vocabulary[span], vectors.matrix[span], strict=True)
            stream.write(b"".join(b"%s %s\n" % (word.encode(), written(vector)) for word, vector in entries))


def read_vectors(path: FilePath) -> WordVectors:
    """Read a word2vec or GloVe file. Of a word that comes twice, the first vector counts. Missing markers get zeros."""
    found: dict[str, Floats] = {}
    for word, vector in (_binary_entries if files.plain_suffix(path) == ".bin" else _text_entries)(path):
        found.setdefault(word, vector)
    return _as_vectors(found, path)


def _as_vectors(found: dict[str, Floats], path: FilePath) -> WordVectors:
    vocabulary = Vocabulary.of(found)
    if len(vocabulary) == len(MARKERS):
        raise ForewordError(f"{path} holds no word vectors")
    zeros = np.zeros_like(next(iter(found.values())))
    matrix = np.array([found.get(word, zeros) for word in vocabulary], np.float32)
    if unusable := {vocabulary[row] for row in np.flatnonzero(~np.isfinite(matrix).all(axis=1)).tolist()}:
        fault = f"{path}: the vector of {min(unusable)!r} is not all finite numbers"
        if 2 * len(unusable) >= len(found):
            raise ForewordError(fault)
        _warn_of_left_out(fault, len(unusable))
        return _as_vectors({word: vector for word, vector in found.items() if word not in unusable}, path)
    return WordVectors(Lexicon(UNRECORDED, vocabulary), matrix, infers_rules=True)


def _warn_of_left_out(first_fault: str, rows: int) -> None:
    outcome = "the row is left out" if rows == 1 else f"such rows, {rows:,} in all, are left out"
    warn(f"{first_fault}; {outcome}")


def _phrase_fault(location: str, words: list[str]) -> str:
    return f"{location}: {' '.join(words)!r:.60} is more than one word; join its words with _"


def _header(fields: list[str]) -> tuple[int, int] | None:
    """The numbers of words and of columns."""
    numeric = len(fields) == 2 and all(field.isdecimal() and len(field) < 12 for field in fields)
    return (int(fields[0]), int(fields[1])) if numeric and int(fields[1]) else None


def _text_entries(path: FilePath) -> Iterator[_Entry]:
    """Each word and its vector, from word2vec's text format or from GloVe's, which has no header.

    A malformed row is left out, with a warning. If half of the rows are damaged, the file is refused.
    """
    lines = read_utf8_lines(path, _UTF8_ADVICE, errors="surrogateescape")
    rows = (row for row in enumerate(map(split_on_spaces, lines), 1) if row[1])
    head = list(islice(rows, _HEAD_ROWS))
    if not head:
        return
    width = _width([fields for _, fields in head])
    phrases: list[str] = []
    damaged: list[str] = []
    read = 0
    declared = 0  # by all headers, since joined files have several
    under_headers = 0
    first_line = head[0][0]
    for line, fields in chain(head, rows):
        header = _header(fields)
        may_be_header = line == first_line or width > 1  # with one column, `7 1` is the word 7 and its vector
        if may_be_header and header and header[1] == width:
            declared += header[0]
            continue
        read += 1
        if declared:
            under_headers += 1
        vector = _numbers(fields[-width:]) if len(fields) > width else None
        if _STRAY_BYTE.search(fields[0]):
            damaged.append(f"{path}:{line}: the word is not UTF-8; {_UTF8_ADVICE}")
        elif vector is not None and len(fields) == width + 1:
            yield fields[0], vector
        elif vector is not None and _numbers(fields[1:-width]) is None:
            phrases.append(_phrase_fault(f"{path}:{line}", fields[:-width]))
        else:
            damaged.append(
                f"{path}:{line}: expected a word and {width:,} numbers, with spaces between them, as in "
                f"word2vec's text format, not {' '.join(fields)!r:.60}"
            )
        if read >= _HEAD_ROWS and 2 * len(damaged) >= read:
            break
    if damaged and 2 * len(damaged) >= read:
        raise ForewordError(damaged[0])
    if under_headers != declared:
        raise ForewordError(
            f"{path} has {under_headers:,} vectors, and its header promises {declared:,}; copy it again"
        )
    for faults in filter(None, (phrases, damaged)):
        _warn_of_left_out(faults[0], len(faults))


def _width(head: list[list[str]]) -> int:
    """The number of columns: the header's, or else that of most of the first rows."""
    if header := _header(head[0]):
        return header[1]
    return max(2, mode(len(fields) - 1 for fields in head))  # a word and one number are a class or a count


def _numbers(fields: list[str]) -> Floats | None:
    try:
        with np.errstate(over="ignore"):
            return np.array(fields, np.float32)
    except ValueError:
        return None


def _binary_entries(path: FilePath) -> Iterator[_Entry]:
    data = b"".join(files.read_chunks(path, BLOCK_BYTES))
    at = data.find(b"\n", 0, 100) + 1
    if (header := _header(data[:at].decode(errors="replace").split())) is None:
        raise ForewordError(f"{path} is not in word2vec's binary format; of fastText's files, use the .vec")
    count, width = header
    phrases = []
    for done in range(count):
        start = _vector_start(data, at, width)
        text = data[at:start].decode(errors="replace").lstrip("\r\n")
        words = split_on_spaces(text)
        at = start + 4 * width
        if at > len(data) or not words or "\n" in text:
            raise ForewordError(f"{path} is damaged or cut short after {done:,} of its {count:,} vectors")
        if len(words) == 1:
            yield words[0], np.frombuffer(data, "<f4", width, start)
        else:
            phrases.append(_phrase_fault(f"{path}, row {done + 1}", words))
    if data[at:].strip():
        raise ForewordError(f"{path} goes on after its {count:,} vectors; if it is text, end its name in .txt")
    if phrases:
        _warn_of_left_out(phrases[0], len(phrases))


def _vector_start(data: bytes, row: int, width: int) -> int:
    """Where the vector of the row that starts at `row` does: after the first space, or after a phrase's last.

    Nothing marks a phrase, and a vector's bytes may look like words. So a later space counts only if it is the first
    after which the file parses plausibly.
    """
    starts = [data.find(b" ", row) + 1 or len(data)]
    while (more := _WORD_AND_SPACE.match(data, starts[-1])) and is_utf8(more[1]) and len(starts) < _MAX_PHRASE_WORDS:
        starts.append(more.end())
    if len(starts) == 1:
        return starts[0]
    return next((start for start in starts if _is_plausible(data, start, width)), starts[0])


def _is_plausible(data: bytes, start: int, width: int) -> bool:
    """Whether numbers of a usual size stand at `start`, and after them a word or the end of the file."""
    end = start + 4 * width
    following = _NEXT_ROW.match(data, end)
    if end > len(data) or not following or not is_utf8(following[1] or b""):
        return False
    low, high = _PLAUSIBLE_MAGNITUDES
    return all(number == 0 or low < abs(number) < high for number in struct.unpack_from(f"<{width}f", data, start))
