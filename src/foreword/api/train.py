"""Train the kind of model that the options ask for."""

import time
import weakref
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from typing import TYPE_CHECKING, Any

from foreword.api.kinds import MODELS, TRAINING_SETTINGS
from foreword.api.load import load, model_of
from foreword.errors import ForewordError, require_extra, warn
from foreword.model.backend import LanguageModel
from foreword.model.stored_lexicon import output_format
from foreword.neural.cells import NAMES as CELLS
from foreword.neural.settings import NeuralSettings
from foreword.neural.train import batches
from foreword.ngram.backend import NgramModel
from foreword.ngram.settings import MemorySettings, NgramSettings
from foreword.ngram.train.job import NgramTraining
from foreword.runtime import cluster, files, threads
from foreword.runtime.clock import Budget
from foreword.runtime.disk import DiskArray, Scratch, Spool
from foreword.runtime.files import FilePath
from foreword.runtime.options import refuse_unknown, warn_of_idle
from foreword.text.corpus import Corpus, Source
from foreword.text.holdout import split_text
from foreword.text.settings import ReadSettings, TempSettings, VocabularySettings
from foreword.text.training_text import TrainingText, read_training_text, read_with_lexicon
from foreword.text.wordtable import UNK

if TYPE_CHECKING:
    from foreword.neural.backend import NeuralModel

_SECONDS_TO_SAVE_AND_EXIT = 0.7
_MOST_UNKNOWN_TO_ADAPT = 0.1
_SHAPE = ("width", "layers", "window", "direct", "softmax", "classes")


def train(
    text: Source,
    *,
    model: str | None = None,
    valid: "Source | None" = None,
    output: FilePath | None = None,
    scheduler: Any = None,
    **options: Any,
) -> LanguageModel:
    """Train on a path, paths, token lists or a `Corpus`. Options are the flags of `foreword train`."""
    given = {**options, "valid": valid, "scheduler": scheduler}
    if output is not None:
        output_format(output, ngram=str(model or "ngram").lower() == "ngram" and options.get("init") is None)
    with trained(time.monotonic(), text, model, output, given) as made:
        if output is not None:
            made.save(output)
        if not (isinstance(made, NgramModel) and isinstance(made.trie.words, DiskArray)):
            return made
        if output is not None and output_format(output, ngram=True) == "fw":
            return load(output)
        with ExitStack() as stack:  # the mapped file lasts as long as the model
            made.save(path := stack.enter_context(Scratch(options.get("temp"), output)).folder / "model.fw")
            weakref.finalize(mapped := load(path), stack.pop_all().close)
        mapped.reopen = None  # a cluster's workers may not see that file
        return mapped


@contextmanager
def trained(
    started: float, source: Source, kind: str | None, output: FilePath | None, options: Mapping[str, Any]
) -> Iterator[LanguageModel]:
    """Yield a model to save at once: it may lie in temporary files, and the bounds on threads and memory still hold.

    --minutes count from `started`, a reading of `time.monotonic`.
    """
    known = {name for settings in TRAINING_SETTINGS for name in settings.names()}
    refuse_unknown(options, sorted({*known, "valid", "scheduler"}))
    reading, words = ReadSettings.pick(options), VocabularySettings.pick(options)
    ngram, neural, memory = NgramSettings.pick(options), NeuralSettings.pick(options), MemorySettings.pick(options)
    corpus = Corpus.of(source, reading.encoding)
    valid = None if options["valid"] is None else Corpus.of(options["valid"], reading.encoding)
    if output is not None:
        files.refuse_unsafe_output(
            output, [*corpus.paths, *(valid.paths if valid else ()), words.vocab], writes_model=True
        )
    start = _starting_model(neural, kind)
    kind = start.kind if start else str(kind or "ngram").lower()
    if kind not in MODELS:
        raise ForewordError(f"--model is {kind!r}; it must be one of {', '.join(MODELS)}")
    _warn_of_idle_options(kind, options, adapting=start is not None)
    if NgramSettings in MODELS[kind]:
        if options.get("add_k") is not None and ngram.smoothing != "add-k":
            warn(f"--add-k has no effect with --smoothing {ngram.smoothing}; pass --smoothing add-k")
        if ngram.cut_off(1):
            words = replace(words, min_count=max(words.min_count or 0, ngram.cut_off(1) + 1))
    with threads.limit(reading.threads), Scratch(TempSettings.pick(options).temp, output) as scratch:
        if kind == "ngram":
            with cluster.joined(options["scheduler"]) as workers:
                training = NgramTraining(ngram, memory.memory, scratch, workers)
                counted = training.train(training.read(corpus, reading, words), output)
            with threads.limit(training.bound.threads(threads.count(), len(counted.vocabulary))):
                yield counted
        elif kind == "class":
            from foreword.class_model.kind import train_class_model

            yield train_class_model(read_training_text(corpus, reading, words), ngram, neural.classes)
        else:
            require_extra("neural", "torch", f"--model {kind}")
            text = _neural_text(corpus, reading, words, start, None if kind == "auto" else scratch)
            split = split_text(text, text.lexicon.encode_all(valid, reading.keep_blank_lines) if valid else None)
            budget = Budget(started, neural.minutes and 60 * neural.minutes).less(_SECONDS_TO_SAVE_AND_EXIT)
            from foreword.auto.recipe import train_auto
            from foreword.neural.train.job import train_network

            yield (
                train_auto(text, split, ngram, neural, budget)
                if kind == "auto"
                else train_network(kind, split, neural, budget, start)
            )


def _neural_text(
    corpus: Corpus,
    reading: ReadSettings,
    words: VocabularySettings,
    start: "NeuralModel | None",
    scratch: Scratch | None,
) -> TrainingText:
    """With a `scratch` folder, a text of more than one section is kept there."""

    def watch(ids: Spool, _: int) -> None:
        if scratch and ids.size > batches.SECTION_TOKENS:
            ids.spill(scratch)

    if start is None:
        return read_training_text(corpus, reading, words, watch)
    text = read_with_lexicon(corpus, reading, start.lexicon, watch)
    if (unknown := text.counts[UNK] / len(text.stored)) > _MOST_UNKNOWN_TO_ADAPT:
        warn(
            f"{unknown:.0%} of {corpus.name} is unknown to the model of --init, which cannot learn new words; "
            "train that with a --vocab that covers both texts, or with subwords"
        )
    return text


def _starting_model(settings: NeuralSettings, kind: str | None) -> "NeuralModel | None":
    if settings.init is None:
        return None
    start: Any = model_of(settings.init, device="cpu")
    if start.kind not in CELLS:
        raise ForewordError(
            f"--init adapts a neural model, and {settings.init} is of the kind {start.kind}; use `foreword mix`"
        )
    if (kind or start.kind).lower() != start.kind:
        raise ForewordError(f"--model is {kind}, but {settings.init} is of the kind {start.kind}; leave out --model")
    return start


def _warn_of_idle_options(kind: str, options: Mapping[str, Any], adapting: bool) -> None:
    used = {*ReadSettings.names(), *VocabularySettings.names()}.union(*(own.names() for own in MODELS[kind]))
    used |= {"valid"} if NeuralSettings in MODELS[kind] else {"seed"}  # a counted model is the same with any seed
    if kind == "ngram":
        used.add("scheduler")
    if options.get("context") == "sentence":
        used.add("context")
    if kind != "feedforward":
        used -= {"window", "direct"}
    if adapting:
        used -= {*_SHAPE, *VocabularySettings.names()}
    cause = "--init, whose model sets the shape and the words" if adapting else f"--model {kind}"
    warn_of_idle(options, used, cause)
