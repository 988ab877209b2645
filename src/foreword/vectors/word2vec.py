"""word2vec's files: a line with the numbers of words and of columns, and then each word and its vector."""

import re
from collections.abc import Iterator
from itertools import chain, islice
from statistics import mode

import numpy as np

from foreword.errors import ForewordError, warn
from foreword.model.vectors import WordVectors
from foreword.runtime import files, threads
from foreword.runtime.arrays import Floats
from foreword.runtime.files import FilePath
from foreword.text.lexicon import Lexicon
from foreword.text.readers.lines import BLOCK_BYTES, read_utf8_lines
from foreword.text.rules import UNRECORDED
from foreword.text.tokens import split_on_spaces
from foreword.text.vocabulary import Vocabulary
from foreword.text.wordtable import MARKERS

_TEXT_SUFFIXES = (".txt", ".vec")
_UTF8_ADVICE = "save it as UTF-8, or if it is in word2vec's binary format, end its name in .bin"
_STRAY_BYTE = re.compile(r"[\udc80-\udcff]")
_OPENING_ROWS = 100
_Entry = tuple[str, Floats]


def write_vectors(vectors: WordVectors, path: FilePath) -> None:
    binary = files.plain_suffix(path) == ".bin"
    if not (binary or files.is_stream(path) or files.plain_suffix(path) in _TEXT_SUFFIXES):
        raise ForewordError(f"cannot tell a format from the name {path!s}; end it in .txt or .vec for text, or in .bin")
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
        warn(f"{fault}; such rows, {len(unusable):,} in all, are left out")
        return _as_vectors({word: vector for word, vector in found.items() if word not in unusable}, path)
    return WordVectors(Lexicon(UNRECORDED, vocabulary), matrix)


def _header(fields: list[str]) -> tuple[int, int] | None:
    """The numbers of words and of columns."""
    numeric = len(fields) == 2 and all(field.isdecimal() and len(field) < 12 for field in fields)
    return (int(fields[0]), int(fields[1])) if numeric and int(fields[1]) else None


def _text_entries(path: FilePath) -> Iterator[_Entry]:
    """Each word and its vector, from word2vec's text format or from GloVe's, which has no header.

    An odd row is left out, with a warning. If half of the rows are damaged, the file is refused.
    """
    lines = read_utf8_lines(path, _UTF8_ADVICE, errors="surrogateescape")
    rows = (row for row in enumerate(map(split_on_spaces, lines), 1) if row[1])
    opening = list(islice(rows, _OPENING_ROWS))
    if not opening:
        return
    width = _width([fields for _, fields in opening])
    odd: list[str] = []
    damaged: list[str] = []
    promised = read = 0
    for line, fields in chain(opening, rows):
        header = _header(fields)
        if header and header[1] == width and (width > 1 or (not read and not promised)):  # joined files have several
            read = read if promised else 0
            promised += header[0]
            continue
        read += 1
        vector = _numbers(fields[-width:]) if len(fields) > width else None
        if _STRAY_BYTE.search(fields[0]):
            damaged.append(f"{path}:{line}: the word is not UTF-8; {_UTF8_ADVICE}")
        elif vector is not None and len(fields) == width + 1:
            yield fields[0], vector
        elif vector is not None and _numbers(fields[1:-width]) is None:
            odd.append(f"{path}:{line}: {' '.join(fields[:-width])!r:.60} is more than one word; join its words with _")
        else:
            damaged.append(
                f"{path}:{line}: expected a word and {width:,} numbers, with spaces between them, as in "
                f"word2vec's text format, not {' '.join(fields)!r:.60}"
            )
        if read >= _OPENING_ROWS and 2 * len(damaged) >= read:
            break
    if damaged and 2 * len(damaged) >= read:
        raise ForewordError(damaged[0])
    if promised and read != promised:
        raise ForewordError(f"{path} has {read:,} vectors, and its header promises {promised:,}; copy it again")
    for faults in filter(None, (odd, damaged)):
        warn(f"{faults[0]}; such rows, {len(faults):,} in all, are left out")


def _width(opening: list[list[str]]) -> int:
    """The number of columns: the header's, or else that of most of the first rows."""
    if header := _header(opening[0]):
        return header[1]
    return max(2, mode(len(fields) - 1 for fields in opening))  # a word and one number are a class or a count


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
    for done in range(header[0]):
        end = data.find(b" ", at)
        word = split_on_spaces(data[at:end].decode(errors="replace"))
        if end < 0 or (at := end + 1 + 4 * header[1]) > len(data) or len(word) != 1:
            raise ForewordError(f"{path} is damaged or cut short after {done:,} of its {header[0]:,} vectors")
        yield word[0], np.frombuffer(data, "<f4", header[1], end + 1)
    if data[at:].strip():
        raise ForewordError(f"{path} goes on after its {header[0]:,} vectors; if it is text, end its name in .txt")
