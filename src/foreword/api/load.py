"""Open a model file of any format."""

import os
from functools import lru_cache, partial
from pathlib import Path

import numpy as np

from foreword import store
from foreword.errors import ForewordError, require_extra, warn
from foreword.model.backend import LanguageModel
from foreword.neural.cells import NAMES as CELLS
from foreword.ngram.backend import NgramModel
from foreword.runtime import files
from foreword.runtime.files import FilePath
from foreword.store import Bundle
from foreword.text.lexicon import Lexicon
from foreword.text.readers.lines import Undecodable
from foreword.text.settings import InputSettings
from foreword.text.tokenizers import Tokenizer


def load(path: FilePath, *, encoding: str = "utf-8", device: str | None = None) -> LanguageModel:
    """Open a .fw file or a KenLM binary, which is mapped, or an ARPA file in `encoding`, compressed or not."""
    model = told_of_faults(path, *open_model(path, InputSettings(encoding=encoding).encoding, device, verify=False))
    if (whole := Path(path).absolute()).is_file():
        model.reopen = partial(_reopened, whole, _stamp(whole), encoding, device)
    return model


def _stamp(path: Path) -> tuple[int, int] | None:
    return (path.stat().st_size, path.stat().st_mtime_ns) if path.is_file() else None


@lru_cache(maxsize=2)  # a filter may have two models
def _reopened(path: Path, stamp: tuple[int, int] | None, encoding: str, device: str | None) -> LanguageModel:
    if _stamp(path) != stamp:
        raise ForewordError(
            f"a worker cannot see {path}, or it has changed; keep it on storage that all machines share"
        )
    return open_model(path, encoding, device, verify=False)[0]


def model_of(source: LanguageModel | FilePath, encoding: str = "utf-8", device: str | None = None) -> LanguageModel:
    """A model from which another will be made, so that damage to its file must not pass unseen."""
    if isinstance(source, LanguageModel):
        return source
    return told_of_faults(source, *open_model(source, encoding, device, verify=True))


def told_of_faults(path: FilePath, model: LanguageModel, faults: list[str]) -> LanguageModel:
    if faults:
        warn(f"{files.display_name(path)} is irregular: " + "; ".join(faults))
    return model


def open_model(
    path: FilePath, encoding: str, device: str | None, *, verify: bool, like_srilm: bool = False
) -> tuple[LanguageModel, list[str]]:
    """The model, and how its file is irregular. With `verify`, all of a .fw file is compared with its checksum."""
    if not isinstance(path, str | os.PathLike):
        raise ForewordError(f"expected the path of a model, and got {path!r:.60}")
    files.check_readable(path)
    name, found = files.display_name(path), files.stored_format(path)
    if found == "fw":
        with store.damage_reported(path):
            return _unpack(store.read(path, verify=verify), device), []
    if found == "kenlm":
        from foreword.ngram.kenlm.backend import KenlmModel

        with store.damage_reported(path):
            return KenlmModel(np.frombuffer(files.mapped(path), np.uint8), name, Tokenizer()), []
    from foreword.ngram.io.arpa_reader import read_arpa

    try:
        vocabulary, trie, log10_start, faults = read_arpa(path, encoding, like_srilm=like_srilm)
    except Undecodable as error:  # elsewhere the flag is about the text
        raise ForewordError(f"{error} to `foreword convert {name} model.fw`, and use that file") from None
    model = NgramModel(Lexicon(Tokenizer(), vocabulary), trie, {"source": "arpa"})
    model.log10_start = log10_start if np.isfinite(log10_start) else model.log10_start
    return model, faults


def _unpack(bundle: Bundle, device: str | None) -> LanguageModel:
    kind = bundle.metadata["kind"]
    if kind == NgramModel.kind:
        return NgramModel.unpack(bundle)
    if kind == "kenlm":
        from foreword.ngram.kenlm.backend import KenlmModel

        return KenlmModel.unpack(bundle)
    if kind == "class":
        from foreword.class_model.backend import ClassModel

        return ClassModel.unpack(bundle)
    if kind == "classifier":
        raise ForewordError("the file holds a classifier, not a language model; use it with `foreword classify`")
    if kind == "mixture":
        from foreword.mixture.backend import Mixture

        return Mixture.unpack(bundle, partial(_unpack, device=device))
    if kind not in CELLS:
        raise ForewordError(f"the file holds a {kind!r} model, which this Foreword does not know; upgrade Foreword")
    require_extra("neural", "torch", f"this {kind} model")
    from foreword.neural.backend import NeuralModel

    return NeuralModel.unpack(bundle, device)
