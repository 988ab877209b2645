"""`Kind`: a row of `KINDS`, which says how one kind of model is trained and opened.

`foreword train --help` imports every kind, so a kind's module imports its engine only inside its methods.
"""

from __future__ import annotations

from collections.abc import Mapping
from contextlib import ExitStack
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

from foreword.errors import ForewordError
from foreword.runtime.files import FilePath
from foreword.runtime.options import Settings
from foreword.text.settings import ReadSettings, VocabularySettings

if TYPE_CHECKING:
    from foreword.model.backend import Backend
    from foreword.model.vectors import WordVectors
    from foreword.runtime.disk import Scratch
    from foreword.store import Bundle
    from foreword.text.corpus import Corpus


class TrainingRequest(NamedTuple):
    """What `train` hands to a kind."""

    corpus: Corpus
    valid: Corpus | None
    reading: ReadSettings
    words: VocabularySettings
    options: Mapping[str, Any]  # all that were given; a kind picks its own settings from them
    init: Backend | None  # the model of --init
    started: float  # when --minutes began, by `time.monotonic`
    output: FilePath | None
    scratch: Scratch
    until_saved: ExitStack  # for a limit that must still hold while the model is saved


class Kind:
    trainable = True  # whether it is a value of --model
    distributed = False  # whether the processes that `torchrun` starts train one model together
    writes_folders = False  # whether it has a `write_folder`
    settings: tuple[type[Settings], ...] = ()  # each of their fields is a flag of `train`

    def options(self, *, adapting: bool = False) -> set[str]:
        """The options of `train` that have an effect on this kind. `adapting` is whether --init was given."""
        classes: tuple[type[Settings], ...] = (ReadSettings, VocabularySettings, *self.settings)
        return {name for settings in classes for name in settings.names()}

    def can_adapt(self, model: Backend) -> bool:
        """Whether --model may name this kind, when --init names a model of another."""
        return False

    def train(self, request: TrainingRequest) -> Backend:
        raise NotImplementedError

    def unpack(self, bundle: Bundle, unpacker: Unpacker) -> Backend:
        """The model that `Backend.pack` stored. Raises a `ValueError` or a `LookupError` if the bundle is damaged."""
        raise NotImplementedError

    def stored_vectors(self, bundle: Bundle, unpacker: Unpacker) -> WordVectors | None:
        """A stored model's word vectors, read without building the model."""
        return None

    def write_folder(self, model: Backend, path: FilePath) -> None:
        """Write a model as the folder that its own library loads."""
        raise NotImplementedError

    def form_to_store(self, model: Backend, *, compact: bool) -> Backend:
        """The model that a .fw file gets when `model` is saved."""
        return model.compacted() if compact else model


class Unpacker(NamedTuple):
    """Opens a stored model of any kind. A kind that is made of other models uses it for its parts."""

    kinds: Mapping[str, Kind]
    device: str | None = None
    folder: Path | None = None  # that of the model's file

    def model(self, bundle: Bundle) -> Backend:
        return self._kind_of(bundle).unpack(bundle, self)

    def vectors(self, bundle: Bundle) -> WordVectors | None:
        return self._kind_of(bundle).stored_vectors(bundle, self)

    def _kind_of(self, bundle: Bundle) -> Kind:
        name = bundle.metadata["kind"]
        if name not in self.kinds:
            raise ForewordError(f"the file holds a {name!r} model, which this Foreword does not know; upgrade Foreword")
        return self.kinds[name]
