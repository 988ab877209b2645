"""word2vec's files: a line with the numbers of words and of columns, and then each word and its vector."""

from collections.abc import Iterator
from itertools import chain

import numpy as np

from foreword.errors import ForewordError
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
_Entry = tuple[str, Floats]


def write_vectors(vectors: WordVectors, path: FilePath) -> None:
    binary = files.plain_suffix(path) == ".bin"
    if not (binary or path == files.STANDARD_STREAM or files.plain_suffix(path) in _TEXT_SUFFIXES):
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
    vocabulary = Vocabulary.of(found)
    if len(vocabulary) == len(MARKERS):
        raise ForewordError(f"{path} holds no word vectors")
    zeros = np.zeros_like(next(iter(found.values())))
    matrix = np.array([found.get(word, zeros) for word in vocabulary], np.float32)
    if not (finite := np.isfinite(matrix).all(axis=1)).all():
        raise ForewordError(f"{path}: the vector of {vocabulary[int(finite.argmin())]!r} is not all finite numbers")
    return WordVectors(Lexicon(UNRECORDED, vocabulary), matrix)


def _header(fields: list[str]) -> tuple[int, int] | None:
    """The numbers of words and of columns."""
    numeric = len(fields) == 2 and all(field.isdecimal() and len(field) < 12 for field in fields)
    return (int(fields[0]), int(fields[1])) if numeric and int(fields[1]) else None


def _text_entries(path: FilePath) -> Iterator[_Entry]:
    """Each word and its vector, from word2vec's text format or from GloVe's, which has no header."""
    lines = read_utf8_lines(path, "save it as UTF-8, or if it is in word2vec's binary format, end its name in .bin")
    rows = (row for row in enumerate(map(split_on_spaces, lines), 1) if row[1])
    if (first := next(rows, None)) is None:
        return
    header = _header(first[1])
    read = 0
    width = header[1] if header else max(2, len(first[1]) - 1)  # a word and one number are a class or a count
    for line, (word, *numbers) in rows if header else chain([first], rows):
        try:
            vector = np.array(numbers, np.float32).reshape(width)
        except ValueError:
            raise ForewordError(
                f"{path}:{line}: expected a word and {width:,} numbers, with spaces between them, as in "
                f"word2vec's text format, not {' '.join([word, *numbers])!r:.60}"
            ) from None
        read += 1
        yield word, vector
    if header and read != header[0]:
        raise ForewordError(f"{path} has {read:,} vectors, and its first line promises {header[0]:,}; copy it again")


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
