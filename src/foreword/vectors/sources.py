"""Find the word vectors in whatever has them, and write them for other tools."""

import os
from typing import TypeAlias

from foreword import store
from foreword.errors import ForewordError
from foreword.model.backend import LanguageModel
from foreword.model.vectors import NoVectors, WordVectors
from foreword.neural.cells import NAMES as CELLS
from foreword.neural.embeddings import stored_vectors
from foreword.runtime import files
from foreword.runtime.files import FilePath
from foreword.store import Bundle
from foreword.vectors.word2vec import read_vectors, write_vectors

VectorSource: TypeAlias = WordVectors | LanguageModel | FilePath


def load(source: VectorSource) -> WordVectors:
    """The vectors of a neural model, of its file, or of a word2vec or GloVe file."""
    if isinstance(source, WordVectors):
        return source
    if isinstance(source, LanguageModel):
        return source.vectors
    if not isinstance(source, str | os.PathLike):
        raise ForewordError(f"expected a neural model or the path of word vectors, and got {source!r:.60}")
    files.check_readable(source)
    if (found := files.stored_format(source)) is None:
        return read_vectors(source)
    if found != "fw":
        raise NoVectors.of("n-gram")
    with store.damage_reported(source):
        bundle = store.read(source)
        if (vectors := _find(bundle)) is None:
            raise NoVectors.of(bundle.metadata["kind"])
    return vectors


def export(source: VectorSource, path: FilePath) -> None:
    """Write word2vec's text (.txt, .vec) or binary (.bin) format, without the markers."""
    files.refuse_unsafe_output(path, [source] if isinstance(source, str | os.PathLike) else [])
    write_vectors(load(source), path)


def _find(bundle: Bundle) -> WordVectors | None:
    if bundle.metadata["kind"] == "mixture":
        parts = (bundle.part(f"part{index}") for index in range(len(bundle.metadata["weights"])))
        return next(filter(None, map(_find, parts)), None)
    return stored_vectors(bundle) if bundle.metadata["kind"] in CELLS else None
