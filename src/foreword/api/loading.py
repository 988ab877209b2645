"""Open a model file of any format."""

from functools import partial
from pathlib import Path

from foreword import store
from foreword.errors import ForewordError, require_extra, warn
from foreword.model.contract import LanguageModel
from foreword.neural.cells import NAMES as CELLS
from foreword.ngram.model import NgramModel
from foreword.runtime import files
from foreword.runtime.files import FilePath
from foreword.store import Bundle
from foreword.text.encoding import Lexicon
from foreword.text.settings import InputSettings
from foreword.text.tokenizers import Tokenizer


def load(path: FilePath, *, encoding: str = "utf-8", device: str | None = None) -> LanguageModel:
    """Open a .fw file, which is mapped and not read, or an ARPA file in `encoding`, compressed or not."""
    return open_model(path, InputSettings(encoding=encoding).encoding, device)


def open_model(
    path: FilePath, encoding: str = "utf-8", device: str | None = None, *, verify: bool = False
) -> LanguageModel:
    """With `verify`, all of a .fw file is first compared with its checksum."""
    files.check_readable(path)
    name, found = files.display_name(path), None
    if Path(path).is_file():  # a pipe can be read only once, and only as ARPA
        with Path(path).open("rb") as file:
            found = files.model_format(file.read(files.HEAD_BYTES))
    if found == "fw":
        with store.damage_reported(path):
            return _unpack(store.read(path, verify=verify), device)
    if found == "kenlm":
        raise ForewordError(
            f"{name} is a KenLM binary, which Foreword does not read; use the ARPA file that it came from"
        )
    from foreword.ngram.arpa_reader import read_arpa

    vocabulary, trie, faults = read_arpa(path, encoding)
    if faults:
        warn(f"{name} is irregular: " + "; ".join(faults))
    return NgramModel(Lexicon(Tokenizer(), vocabulary), trie, {})


def _unpack(bundle: Bundle, device: str | None) -> LanguageModel:
    kind = bundle.metadata["kind"]
    if kind == NgramModel.kind:
        return NgramModel.unpack(bundle)
    if kind == "mixture":
        from foreword.combine.mixture import Mixture

        return Mixture.unpack(bundle, partial(_unpack, device=device))
    if kind not in CELLS:
        raise ForewordError(f"the file holds a {kind!r} model, which this Foreword does not know; upgrade Foreword")
    require_extra("neural", "torch", f"a {kind} model")
    from foreword.neural.model import NeuralModel

    return NeuralModel.unpack(bundle, device)
