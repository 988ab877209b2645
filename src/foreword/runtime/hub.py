"""Files of a Hugging Face model, which is named as `hf:NAME` or is a folder."""

import os
from pathlib import Path

from foreword.errors import ForewordError, require_extra
from foreword.runtime.files import FilePath

PREFIX = "hf:"


def is_named(model: FilePath) -> bool:
    return os.fspath(model).lower().startswith(PREFIX)


def name_of(model: FilePath) -> str:
    """What Hugging Face's libraries call the model: its name on the hub, or its folder."""
    return os.fspath(model)[len(PREFIX) :] if is_named(model) else os.fspath(model)


def model_file(model: FilePath, filename: str, *, extra: str) -> Path:
    """The path of one of a model's files, downloaded unless it is cached. `extra` is the one that has the client."""
    name = name_of(model)
    if Path(name).is_dir():
        if not Path(name, filename).is_file():
            raise ForewordError(f"the folder {name} has no {filename}")
        return Path(name, filename)
    require_extra(extra, "huggingface_hub", os.fspath(model))
    from huggingface_hub import errors, hf_hub_download

    try:
        return Path(hf_hub_download(name, filename))
    except errors.LocalEntryNotFoundError:
        cause = "the hub cannot be reached, and there is no cached copy; connect once, or name a local file"
    except errors.EntryNotFoundError:
        cause = "the model has no such file"
    except (errors.HfHubHTTPError, errors.HFValidationError):
        cause = "the hub has no such model, or it is private; check the name, as in hf:OWNER/MODEL"
    raise ForewordError(f"cannot get {filename} of {os.fspath(model)!s:.200}: {cause}")
