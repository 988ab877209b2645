"""The row of `FORMATS` for KenLM's binary files."""

import re

import numpy as np

from foreword import store
from foreword.model.file_format import Format, Opened, ReadOptions
from foreword.runtime import files
from foreword.runtime.files import FilePath
from foreword.text.rules import UNRECORDED


class KenlmFormat(Format):
    magic = re.compile(rb"\Ammap lm ")
    kinds = ("kenlm",)
    contents = "n-gram"

    def read(self, path: FilePath, options: ReadOptions) -> Opened:
        from foreword.ngram.kenlm.backend import KenlmModel

        with store.damage_reported(path):
            data = np.frombuffer(files.mapped(path), np.uint8)
            model = KenlmModel(data, files.display_name(path), UNRECORDED)
            return Opened(model, model.faults(thorough=options.verify))
