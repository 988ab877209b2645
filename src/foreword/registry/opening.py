"""Open a model's file, of any format, as a `Backend`."""

import os
import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from foreword.errors import ForewordError, warn
from foreword.model.backend import Backend
from foreword.model.storage.file_format import Opened, ReadOptions
from foreword.registry.formats import ARPA, input_format
from foreword.runtime import files, hub
from foreword.runtime.files import FilePath
from foreword.runtime.files.finding import is_model_file
from foreword.text.training.choice import ModelPath

_LIKE_A_HUB_NAME = re.compile(r"[\w-]+/[\w.-]+")


def load_backend(path: FilePath, options: ReadOptions) -> Backend:
    """The model in a file, with a warning if the file is irregular."""
    model, faults = open_model(path, options)
    warn_if_irregular(path, faults)
    return model


def warn_if_irregular(path: FilePath, faults: list[str]) -> None:
    if faults:
        warn(f"{files.display_name(path)} is irregular: " + "; ".join(faults))


def is_arpa(path: FilePath) -> bool:
    """Whether a model would be read as ARPA. Raises if there is none."""
    check_findable(path)
    return not hub.is_model(path) and input_format(path) is ARPA


def open_model(path: FilePath, options: ReadOptions) -> Opened:
    """The model in a file, and the ways in which the file is irregular."""
    if not isinstance(path, str | os.PathLike):
        raise ForewordError(f"expected the path of a model, and got {path!r:.60}")
    check_findable(path)
    if hub.is_model(path):
        from foreword.pretrained.backend import PretrainedModel

        return Opened(PretrainedModel.open(path, options.device), [])
    return input_format(path).read(path, options)


def open_named_models(options: Mapping[str, Any]) -> dict[str, Any]:
    """The options, with a `ModelPath` for a --vocab that names a model, and for a --tokenizer that names a .fw file."""
    opened = dict(options)
    for name in ("vocab", "tokenizer"):
        path = options.get(name)
        if not isinstance(path, str | os.PathLike) or (name == "tokenizer" and Path(path).suffix.lower() != ".fw"):
            continue
        if hub.is_model(path) or (os.path.isfile(path) and not files.is_stream(path) and is_model_file(path)):  # noqa: PTH113
            opened[name] = ModelPath(os.fspath(path))
            opened[name].lexicon = load_backend(path, ReadOptions(device="cpu")).lexicon
    return opened


def check_findable(path: FilePath) -> None:
    """Raise unless `path` is a file, or names a pretrained model."""
    if hub.is_named(path) and not hub.name_of(path):
        raise ForewordError(f"{path} names no model; put its name after the colon, as in hf:openai-community/gpt2")
    if hub.is_model(path):
        return
    name = os.fspath(path)
    if os.path.isdir(name):  # noqa: PTH112
        raise ForewordError(f"{name} is a folder, with no {hub.CONFIG} of a pretrained model; name a model's file")
    folder, filename = os.path.split(name)
    if (filename == hub.CONFIG or filename.endswith(".safetensors")) and hub.is_model(folder):
        raise ForewordError(f"{name} is only part of a pretrained model; name its folder, {folder or os.curdir}")
    may_be_on_hub = _LIKE_A_HUB_NAME.fullmatch(name) and not os.path.exists(name.partition("/")[0])  # noqa: PTH110
    files.check_readable(path, f"; for a model on the Hugging Face hub, write hf:{name}" if may_be_on_hub else "")
