"""Files of a Hugging Face model, which is named as `hf:NAME` or is a folder."""

from __future__ import annotations

import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING

from foreword.errors import ForewordError, require_extra

if TYPE_CHECKING:
    from foreword.runtime.files import FilePath

PREFIX = "hf:"
CONFIG = "config.json"


def is_named(model: FilePath) -> bool:
    """`hf://` is not such a name, but starts the URL of one file."""
    name = os.fspath(model).lower()
    return name.startswith(PREFIX) and not name.startswith(f"{PREFIX}//")


def is_model(path: FilePath) -> bool:
    """Whether it is named as `hf:NAME`, or is a folder such as `save_pretrained` writes."""
    return is_named(path) or os.path.isfile(Path(path, CONFIG))  # noqa: PTH113


def name_of(model: FilePath) -> str:
    """What Hugging Face's libraries call the model: its name on the hub, or its folder."""
    return os.fspath(model)[len(PREFIX) :] if is_named(model) else os.fspath(model)


def model_file(model: FilePath, filename: str, *, extra: str, revision: str | None = None) -> Path:
    """The path of one of a model's files, downloaded unless it is cached. `extra` is the one that has the client."""
    name = name_of(model)
    if Path(name).is_dir():
        if not Path(name, filename).is_file():
            raise ForewordError(f"the folder {name} has no {filename}")
        return Path(name, filename)
    with _asking_hub(model, filename, extra):
        from huggingface_hub import hf_hub_download

        return Path(hf_hub_download(name, filename, revision=revision))


def model_folder(model: FilePath, patterns: list[str], *, extra: str, revision: str | None = None) -> Path:
    """A folder with those of the model's top-level files that match a pattern, downloaded unless they are cached."""
    name = name_of(model)
    if Path(name).is_dir():
        return Path(name)
    with _asking_hub(model, "the files", extra):
        from huggingface_hub import snapshot_download

        return Path(snapshot_download(name, revision=revision, allow_patterns=patterns, ignore_patterns="*/*"))


def fetch_if_present(model: FilePath, filename: str, *, extra: str, revision: str | None = None) -> None:
    """Download a file that the model may lack. Raises if it is not cached, and the hub cannot be asked."""
    with _asking_hub(model, filename, extra):
        from huggingface_hub import errors, hf_hub_download

        try:
            hf_hub_download(name_of(model), filename, revision=revision)
        except errors.EntryNotFoundError as error:
            if isinstance(error, errors.LocalEntryNotFoundError):
                raise


@contextmanager
def _asking_hub(model: FilePath, wanted: str, extra: str) -> Iterator[None]:
    require_extra(extra, "huggingface_hub", os.fspath(model))
    from huggingface_hub import errors

    try:
        yield
    except errors.LocalEntryNotFoundError:
        cause = "the hub cannot be reached, and there is no cached copy; connect once, or name a local copy"
    except errors.EntryNotFoundError:
        cause = "the model has no such file"
    except errors.RevisionNotFoundError:
        cause = "the hub no longer has the revision that was saved; make the model again"
    except errors.HFValidationError:
        cause = "there is no such folder, and a name on the hub is written hf:OWNER/MODEL"
    except errors.HfHubHTTPError:
        cause = "the hub has no such model, or it is private; check the name, as in hf:OWNER/MODEL"
    except Exception as error:  # the client's HTTP library, whose classes these are, differs from version to version
        if not type(error).__module__.startswith(("http", "requests", "urllib3")):
            raise
        cause = f"the connection failed ({error!s:.100}); try again, or name a local copy"
    else:
        return
    raise ForewordError(f"cannot get {wanted} of {os.fspath(model)!s:.200}: {cause}") from None
