"""What every kind of model saves, and which file names it may have."""

import os
from pathlib import Path
from typing import Literal

import numpy as np

from foreword.errors import ForewordError
from foreword.model.cache import Cache
from foreword.runtime import files
from foreword.runtime.files import FilePath
from foreword.store import Bundle
from foreword.text.lexicon import Lexicon
from foreword.text.subwords import SubwordTokenizer
from foreword.text.tokenizers import TOKENIZERS, Tokenizer
from foreword.text.vocabulary import Vocabulary

_ARPA_SUFFIXES = (".arpa", ".lm")


def output_format(path: FilePath, *, ngram: bool, compact: bool = False) -> Literal["fw", "arpa"]:
    """The format that a file's suffix asks for, if a model can be written there."""
    files.check_writable(path)
    if Path(path).suffix.lower() == ".fw":
        return "fw"
    if path != files.STANDARD_STREAM and files.plain_suffix(path) not in _ARPA_SUFFIXES:
        raise ForewordError(
            f"cannot tell a format from the name {os.fspath(path)!r}; end it in .fw, or for ARPA in .arpa or "
            ".lm, which .gz, .bz2, .xz or .zst may follow"
        )
    if not ngram:
        raise ForewordError(
            f"ARPA holds only n-gram models; end the name {os.fspath(path)!r} in .fw, or merge a mixture of "
            "n-gram models with `foreword mix MIXTURE -o OUT.arpa`"
        )
    if compact:
        raise ForewordError(f"--compact is a form of the .fw file; end the name {os.fspath(path)!r} in .fw")
    return "arpa"


def pack_tokenizer(tokenizer: Tokenizer) -> Bundle:
    own = {"sentencepiece": np.frombuffer(tokenizer.model, np.uint8)} if isinstance(tokenizer, SubwordTokenizer) else {}
    return Bundle({"tokenizer": tokenizer.name, "lowercase": tokenizer.lowercase}, own)


def unpack_tokenizer(bundle: Bundle) -> Tokenizer:
    name, lowercase = bundle.metadata["tokenizer"], bool(bundle.metadata["lowercase"])
    if name == SubwordTokenizer.name:
        return SubwordTokenizer(lowercase, bundle.arrays["sentencepiece"].tobytes())
    return TOKENIZERS[name](lowercase)


def pack_lexicon(lexicon: Lexicon) -> Bundle:
    words = Bundle({}, {"vocabulary": np.frombuffer(lexicon.vocabulary.spellings, np.uint8)})
    return words | pack_tokenizer(lexicon.tokenizer)


def unpack_lexicon(bundle: Bundle) -> Lexicon:
    return Lexicon(unpack_tokenizer(bundle), Vocabulary(bundle.arrays["vocabulary"].tobytes()))


def unpack_cache(bundle: Bundle) -> Cache | None:
    return Cache(**bundle.metadata["cache"]) if bundle.metadata["cache"] else None
