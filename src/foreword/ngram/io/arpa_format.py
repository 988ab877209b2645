"""The row of `FORMATS` for ARPA files."""

import os
from typing import Any

from foreword.errors import ForewordError, warn
from foreword.model.backend import Backend
from foreword.model.storage.file_format import Format, Opened, ReadOptions
from foreword.ngram.backend import require_backoff
from foreword.records.blocks import Undecodable
from foreword.runtime import files
from foreword.runtime.arrays import Array, Floats
from foreword.runtime.files import FilePath
from foreword.runtime.files.file_types import MODEL_MAGIC
from foreword.text.lexicon import Lexicon


class ArpaFormat(Format):
    magic = MODEL_MAGIC["arpa"]
    suffixes = (".arpa", ".lm")
    streams = True
    kinds = ("ngram", "kenlm")
    contents = "n-gram"

    def read(self, path: FilePath, options: ReadOptions) -> Opened:
        from foreword.ngram.io.arpa_reader import ArpaReader

        try:
            return ArpaReader(path, options.encoding, like_srilm=options.like_srilm).read_model()
        except Undecodable as error:  # in most commands --encoding is about the text
            name = files.display_name(path)
            raise ForewordError(f"{error} to `foreword convert {name} model.fw`, and use that file") from None

    def write(self, model: Backend, path: FilePath, *, compact: bool) -> None:
        from foreword.ngram.io.arpa_writer import write_arpa

        ngrams = require_backoff(model, self.wrong_kind_message(path)).as_trie("written as ARPA")
        if b"\n<UNK>\n" in model.vocabulary.spellings:
            raise ForewordError(
                "the model has the word <UNK>, which in ARPA is another name for <unk>, so the file would give other "
                "scores; train it again with `foreword train`, or keep the model in a .fw file"
            )
        if not model.lexicon.rules.is_plain:
            warn(
                f"ARPA cannot record the tokenizer ({model.lexicon.rules.signature}), so text for that file "
                "must be tokenized beforehand; a .fw file keeps it"
            )
        write_arpa(path, ngrams.source_trie(), model.vocabulary)

    def ngram_bytes(self, chain: Any, lexicon: Lexicon, importance: Floats) -> tuple[int, Array]:
        from foreword.ngram.edit.size_limit import arpa_byte_costs

        return arpa_byte_costs(chain, lexicon, importance)

    def suffix_advice(self) -> str:
        return f"for ARPA {super().suffix_advice()}, which .gz, .bz2, .xz or .zst may follow"

    def wrong_kind_message(self, path: FilePath) -> str:
        return (
            f"ARPA holds only n-gram models; end the name {os.fspath(path)!r} in .fw, or merge a mixture of "
            "n-gram models with `foreword mix MIXTURE -o OUT.arpa`"
        )
