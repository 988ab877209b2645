"""The row of `FORMATS` for .fw files, which hold a model of any kind."""

from pathlib import Path
from typing import Any

from foreword import store
from foreword.model.backend import Backend
from foreword.model.kind import Unpacker
from foreword.model.storage.file_format import Format, Opened, ReadOptions
from foreword.model.vectors import NoVectors, WordVectors
from foreword.registry.kinds import KINDS
from foreword.runtime.arrays import Array, Floats
from foreword.runtime.files import FilePath
from foreword.runtime.files.file_types import MODEL_MAGIC
from foreword.text.lexicon import Lexicon


class FwFormat(Format):
    magic = MODEL_MAGIC["fw"]
    suffixes = (".fw",)
    kinds = None
    records_rules = True
    compacts = True

    def read(self, path: FilePath, options: ReadOptions) -> Opened:
        unpacker = Unpacker(KINDS, options.device, Path(options.original or path).parent)
        with store.reporting_damage(path):
            return Opened(unpacker.model(store.read(path, mmap=options.mmap)), [])

    def write(self, model: Backend, path: FilePath, *, compact: bool) -> None:
        store.write(path, KINDS[model.kind].form_to_store(model, compact=compact).pack())

    def read_vectors(self, path: FilePath) -> WordVectors:
        with store.reporting_damage(path):
            bundle = store.read(path)
            if (vectors := Unpacker(KINDS).vectors(bundle)) is None:
                raise NoVectors.of(bundle.metadata["kind"])
        return vectors

    def ngram_bytes(self, chain: Any, lexicon: Lexicon, importance: Floats) -> tuple[int, Array]:
        from foreword.ngram.edit.size_limit import fw_byte_costs

        return fw_byte_costs(chain.levels, lexicon)
