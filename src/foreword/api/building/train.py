"""Train the kind of model that the options ask for."""

import os
import time
import weakref
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager
from typing import Any, Unpack

from foreword.api.language_model import LanguageModel
from foreword.api.load import load, verified_backend
from foreword.errors import ForewordError
from foreword.model.backend import Backend
from foreword.model.kind import TrainingRequest
from foreword.model.training.early_stops import TrainingDiverged, TrainingInterrupted
from foreword.registry.formats import FW, output_format
from foreword.registry.kinds import DEFAULT_KIND, KINDS, trainable_kinds, training_settings
from foreword.registry.opening import open_named_models
from foreword.registry.options import TrainOptions
from foreword.runtime import files, threads
from foreword.runtime.disk import Scratch
from foreword.runtime.files import FilePath
from foreword.runtime.options import Settings, takes_options, warn_unused_options
from foreword.text.corpus import Corpus, Text
from foreword.text.settings import ExportedVocabulary, ReadSettings, TempSettings, VocabularySettings
from foreword.text.training.choice import input_files


@takes_options(table=training_settings)
def train(
    text: Text,
    *,
    model: str | None = None,
    valid: "Text | None" = None,
    output: FilePath | None = None,
    scheduler: Any = None,
    **options: Unpack[TrainOptions],
) -> LanguageModel:
    """Train a model of the kind `model` on a path, paths, token lists or a `Corpus`, and save it at any `output`.

    `valid` is held-out text for a network, and `scheduler` a Dask cluster on which to count n-grams.
    """
    job = TrainingJob(text, model, output, {**options, "valid": valid, "scheduler": scheduler})
    with job.run(time.monotonic()) as trained:
        job.save(trained)
        if not trained.backend.on_disk:
            return trained
        if output is not None and output_format(output) is FW and not files.is_stream(output):
            return load(output)
        return _memory_mapped_copy(trained, Scratch(TempSettings.pick(options).temp, output))


def _memory_mapped_copy(trained: LanguageModel, scratch: Scratch) -> LanguageModel:
    """Save a model in a temporary folder and open it from there. The folder lasts as long as the copy."""
    with ExitStack() as stack:
        path = stack.enter_context(scratch).folder / "model.fw"
        trained.save(path)
        copy = load(path)
        weakref.finalize(copy.backend, stack.pop_all().close)
    copy.backend.reopen = None  # a cluster's workers may not see that file
    return copy


class TrainingJob:
    """One call of `train`, from the shell or from Python. The constructor resolves the kind, and reads no text."""

    def __init__(self, text: Text, model: str | None, output: FilePath | None, options: Mapping[str, Any]) -> None:
        self._text = text
        self._output = output
        self.options = dict(options)
        self._init = _model_to_adapt(options.get("init"), model)
        self._name = str(model or (self._init.kind if self._init else DEFAULT_KIND)).lower()
        if not self._init and self._name not in trainable_kinds():
            raise ForewordError(f"--model is {self._name!r}; it must be one of {', '.join(trainable_kinds())}")
        self.kind = KINDS[self._name]
        if output is not None:
            output_format(output, kind=self._name)

    @property
    def saves(self) -> bool:
        """Whether this process writes the model. Of those that `torchrun` starts together, only the first does."""
        return not self.kind.distributed or os.environ.get("RANK", "0") == "0"

    def save(self, trained: LanguageModel) -> None:
        """Write any output. `run` has compared it with the inputs, so it may be a damaged .fw file."""
        if self._output is not None and self.saves and not trained.backend.saved:
            output_format(self._output, kind=trained.backend.kind).write(trained.backend, self._output, compact=False)

    @contextmanager
    def run(self, started: float) -> Iterator[LanguageModel]:
        """Train, and yield a model to save at once: it may lie in temporary files, and the limits still hold.

        --minutes count from `started`, a reading of `time.monotonic`.
        """
        self._validate_options()
        reading = ReadSettings.pick(self.options)
        stores_rules = self._output is None or output_format(self._output).records_rules
        words = (VocabularySettings if stores_rules else ExportedVocabulary).pick(open_named_models(self.options))
        corpus = Corpus.of(self._text, reading)
        valid = None if self.options["valid"] is None else Corpus.of(self.options["valid"], reading)
        if self._output is not None:
            classes = self.options.get("classes")
            inputs = [*corpus.paths, *(valid.paths if valid else ()), *input_files(words), classes]
            files.refuse_unsafe_output(self._output, inputs, writes_model=True)
        self._warn_unused_options()
        with ExitStack() as stack:
            stack.enter_context(threads.limit(reading.threads))
            scratch = stack.enter_context(Scratch(TempSettings.pick(self.options).temp, self._output))
            request = TrainingRequest(
                corpus, valid, reading, words, self.options, self._init, started, self._output, scratch, stack
            )
            try:
                model = self.kind.train(request)
            except (TrainingInterrupted, TrainingDiverged) as stopped:
                stopped.model = stopped.model and LanguageModel(stopped.model)
                raise
            if model.kind != self._name and self._name != "auto":  # the kind picks the row on loading
                raise TypeError(
                    f"the row {self._name!r} of KINDS trained a backend whose kind is {model.kind!r}; name them alike"
                )
            yield LanguageModel(model)

    def _validate_options(self) -> None:
        """Check the kind's options by its own settings, and each that it ignores by the first class that has it."""
        own: tuple[type[Settings], ...] = (ReadSettings, VocabularySettings, *self.kind.settings)
        for settings in own:
            settings.pick(self.options)
        checked = {name for settings in own for name in settings.names()}
        for settings in training_settings():
            if unchecked := set(settings.names()) - checked:
                settings.pick({name: self.options.get(name) for name in unchecked})
                checked |= unchecked

    def _warn_unused_options(self) -> None:
        used = self.kind.options(adapting=self._init is not None)
        used.add("seed")  # a kind that draws nothing gives the same model with any seed
        if self.options.get("context") == "sentence":  # and one with no context reads each sentence apart
            used.add("context")
        cause = "--init, whose model sets the shape and the words" if self._init else f"--model {self._name}"
        warn_unused_options(self.options, used, cause)


def _model_to_adapt(path: FilePath | None, wanted_kind: str | None) -> Backend | None:
    """The model that --init names, if it is given."""
    if path is None:
        return None
    if not isinstance(path, str | os.PathLike):
        raise ForewordError(f"--init is {path!r:.100}; it must be a path")
    model = verified_backend(path, device="cpu")
    if "init" not in KINDS[model.kind].options():
        raise ForewordError(f"--init adapts a neural model, and {path} is of the kind {model.kind}; use `foreword mix`")
    name = str(wanted_kind or model.kind).lower()
    if name != model.kind and not (name in KINDS and KINDS[name].can_adapt(model)):
        raise ForewordError(f"--model is {wanted_kind}, but {path} is of the kind {model.kind}; leave out --model")
    return model
