"""A model with its weights in pyctcdecode's units, and the folder language_model/ that holds them."""

import json
import math
import os
import re
import shutil
from collections.abc import Collection
from numbers import Real
from pathlib import Path
from typing import Any, Protocol, Self, TypeAlias, cast

from foreword.api import language_model
from foreword.api.load import load
from foreword.compat import kenlm
from foreword.compat.pyctcdecode.constants import (
    DEFAULT_ALPHA,
    DEFAULT_BETA,
    DEFAULT_SCORE_LM_BOUNDARY,
    DEFAULT_UNK_LOGP_OFFSET,
    UNK_PENALTY_PER_OFFSET,
)
from foreword.errors import ForewordError
from foreword.ngram.settings import MAX_ORDER
from foreword.records.json_records import parse_json
from foreword.runtime import files
from foreword.runtime.files import FilePath
from foreword.text.wordtable import MARKERS

_ATTRS_FILE = "attrs.json"
_UNIGRAMS_FILE = "unigrams.txt"
_ATTRS = ("alpha", "beta", "unk_score_offset", "score_boundary")
_ATTRS_START = re.compile(rb'\s*\{\s*"(?:%s)"' % "|".join(_ATTRS).encode())
_RANGES = {"alpha": (0, 40), "beta": (-100, 100), "unk_score_offset": (-math.inf, 100)}
_MAX_UNK_PENALTY = 1000.0  # which rules unknown words out as well as any more would


class KenlmModel(Protocol):
    """A `Model` of the real kenlm module, or of Foreword's."""

    path: bytes


ModelSource: TypeAlias = language_model.LanguageModel | KenlmModel | FilePath


class LanguageModel:
    """The weights may be set at any time. `unigrams` and `score_boundary` are only kept, for `save_to_dir`."""

    def __init__(
        self,
        kenlm_model: ModelSource,
        unigrams: Collection[str] | None = None,
        alpha: float = DEFAULT_ALPHA,
        beta: float = DEFAULT_BETA,
        unk_score_offset: float = DEFAULT_UNK_LOGP_OFFSET,
        score_boundary: bool = DEFAULT_SCORE_LM_BOUNDARY,
    ) -> None:
        self.alpha = _checked("alpha", alpha)
        self.beta = _checked("beta", beta)
        self.unk_score_offset = _checked("unk_score_offset", unk_score_offset)
        self.score_boundary = score_boundary
        self._unigrams = None if unigrams is None else list(unigrams)
        self.model, self._file = _opened(kenlm_model)
        self._stamp = self._file and files.size_and_time(self._file)

    @property
    def order(self) -> int:
        return self.model.backend.max_order or MAX_ORDER

    def reset_params(self, **params: Any) -> None:
        """Set those of `alpha`, `beta`, `unk_score_offset` and `score_boundary` that are not None."""
        vars(self).update({name: _checked(name, params[name]) for name in _ATTRS if params.get(name) is not None})

    def search_weights(self) -> dict[str, float]:
        """The weights as `SearchSettings` has them."""
        offset = _checked("unk_score_offset", self.unk_score_offset)
        return {
            "weight": _checked("alpha", self.alpha) * math.log(10),
            "penalty": -_checked("beta", self.beta),
            "unk_penalty": min(offset * UNK_PENALTY_PER_OFFSET, _MAX_UNK_PENALTY),
        }

    def save_to_dir(self, filepath: FilePath, unigram_encoding: str | None = None) -> None:
        """Write the weights, the words and a copy of the model's file. If that is gone or has changed, write a .fw."""
        attrs = {name: _checked(name, getattr(self, name)) for name in _ATTRS}
        source = self._file if self._file and self._stamp and files.size_and_time(self._file) == self._stamp else None
        folder = Path(filepath)
        target = folder / (source.name if source else "model.fw")
        if others := [path for path in _model_files(folder) if path != target]:
            raise ForewordError(f"{others[0]} would be a second model beside {target.name}; move it, or save elsewhere")
        folder.mkdir(parents=True, exist_ok=True)
        in_place = source is not None and target.exists() and target.samefile(source)
        if not in_place:
            files.refuse_all_but_model(target)
        files.refuse_other_sort(folder / _ATTRS_FILE, "a saved decoder's", _ATTRS_START.match)
        files.refuse_other_sort(folder / _UNIGRAMS_FILE, "a saved decoder's", lambda _: (folder / _ATTRS_FILE).exists())
        if source is None:
            self.model.save(target)
        elif not in_place:
            with files.replacing(target) as temporary:
                shutil.copyfile(source, temporary)
        write_text(folder / _ATTRS_FILE, json.dumps(attrs))
        words = self._unigrams or self.model.vocabulary[len(MARKERS) :]
        write_text(folder / _UNIGRAMS_FILE, "".join(f"{word}\n" for word in sorted(words)), unigram_encoding)

    @classmethod
    def load_from_dir(cls, filepath: FilePath, unigram_encoding: str | None = None) -> Self:
        folder = Path(filepath)
        models = _model_files(folder)
        if len(models) != 1:
            found = ", ".join(path.name for path in models) or "none"
            raise ForewordError(
                f"{folder} must have just the model beside {_ATTRS_FILE} and {_UNIGRAMS_FILE}; it has {found:.200}"
            )
        attrs = parse_json(_read_text(folder / _ATTRS_FILE), str(folder / _ATTRS_FILE), 1)
        if not (isinstance(attrs, dict) and set(attrs) <= set(_ATTRS)):
            raise ForewordError(f"{folder / _ATTRS_FILE} must be an object with no keys but {', '.join(_ATTRS)}")
        listed = folder / _UNIGRAMS_FILE
        return cls(models[0], _read_text(listed, unigram_encoding).splitlines() if listed.exists() else None, **attrs)


def _checked(name: str, value: Any) -> Any:
    """The value of one of `_ATTRS`, as a plain float or bool."""
    if name not in _RANGES:
        return bool(value)
    lowest, highest = _RANGES[name]
    if not (isinstance(value, Real) and lowest <= cast(float, value) <= highest):
        raise ForewordError(f"{name} is {value!r:.60}; it must be a number from {lowest} to {highest}")
    return float(value)


def _opened(source: Any) -> tuple[language_model.LanguageModel, Path | None]:
    """The model, and its file if it has one."""
    if isinstance(source, language_model.LanguageModel):
        return source, None
    if isinstance(source, kenlm.Model):
        return source._model, Path(os.fsdecode(source.path)) if source.path else None
    path = getattr(source, "path", source)
    path = os.fsdecode(path) if isinstance(path, bytes) else path
    return load(path), Path(path).absolute()


def _model_files(folder: Path) -> list[Path]:
    visible = (path for path in folder.glob("*") if not path.name.startswith((".", "__")))
    return sorted(path for path in visible if path.name not in (_ATTRS_FILE, _UNIGRAMS_FILE))


def _read_text(path: Path, encoding: str | None = None) -> str:
    """A file's text. Bytes that do not decode are kept, so that `write_text` writes them as they were."""
    files.check_readable(path)
    return path.read_text(encoding or "utf-8", errors="surrogateescape")


def write_text(path: Path, text: str, encoding: str | None = None) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    with files.writing_plain(path) as file:
        file.write(text.encode(encoding or "utf-8", errors="surrogateescape"))
