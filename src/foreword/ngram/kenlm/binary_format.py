"""The rows of `FORMATS` for KenLM's binary files. Each reads them all, and writes its own kind."""

import os
from typing import Any

import numpy as np

from foreword import store
from foreword.model.backend import Backend
from foreword.model.storage.file_format import Format, Opened, ReadOptions
from foreword.ngram.backend import require_backoff
from foreword.ngram.kenlm.layout import PROBING, QUANTISED_ARRAY_TRIE, TRIE, BinaryConfig
from foreword.runtime import files
from foreword.runtime.arrays import Array, Floats
from foreword.runtime.files import FilePath
from foreword.runtime.files.file_types import MODEL_MAGIC
from foreword.text.lexicon import Lexicon
from foreword.text.rules import UNRECORDED

COMPACT_CONFIG = BinaryConfig(QUANTISED_ARRAY_TRIE, prob_bits=8, backoff_bits=8, pointer_bits=22)


class _KenlmFormat(Format):
    magic = MODEL_MAGIC["kenlm"]
    kinds = ("ngram", "kenlm")
    contents = "n-gram"
    config: BinaryConfig

    def read(self, path: FilePath, options: ReadOptions) -> Opened:
        from foreword.ngram.kenlm.backend import KenlmModel

        with store.reporting_damage(path):
            data = np.frombuffer(files.mapped(path) if options.mmap else files.snapshot(path), np.uint8)
            model = KenlmModel(data, files.display_name(path), UNRECORDED)
            return Opened(model, model.faults(thorough=options.thorough))

    def write(self, model: Backend, path: FilePath, *, compact: bool) -> None:
        from foreword.ngram.kenlm.write.job import write_binary

        write_binary(
            path, require_backoff(model, self.wrong_kind_message(path)), COMPACT_CONFIG if compact else self.config
        )

    def ngram_bytes(self, chain: Any, lexicon: Lexicon, importance: Floats) -> tuple[int, Array]:
        from foreword.ngram.edit.size_limit import kenlm_byte_costs

        return kenlm_byte_costs(chain.levels, lexicon, self.config)

    def suffix_advice(self) -> str:
        return f"for KenLM's {self.config.model_type.name} binary {super().suffix_advice()}"

    def wrong_kind_message(self, path: FilePath) -> str:
        return (
            f"a KenLM binary holds only n-gram models; end the name {os.fspath(path)!r} in .fw, or merge a mixture "
            f"of n-gram models with `foreword mix MIXTURE -o OUT{self.suffixes[0]}`"
        )


class ProbingFormat(_KenlmFormat):
    suffixes = (".bin", ".binary")
    config = BinaryConfig(PROBING)

    def write_from_arpa(self, conversion: Any, path: FilePath, *, compact: bool) -> None:
        conversion.write_probing(path, self.config)


class TrieFormat(_KenlmFormat):
    suffixes = (".trie",)
    config = BinaryConfig(TRIE)
    compacts = True
    needs_whole_model = True
