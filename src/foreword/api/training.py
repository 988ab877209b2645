"""Train the kind of model that the options ask for."""

import time
from collections.abc import Mapping
from dataclasses import replace
from typing import TYPE_CHECKING, Any

from foreword.api.loading import model_of
from foreword.api.settings import MODELS, TRAINING_SETTINGS
from foreword.errors import ForewordError, require_extra, warn
from foreword.model.contract import LanguageModel
from foreword.neural.cells import NAMES as CELLS
from foreword.neural.settings import NeuralSettings
from foreword.ngram.model import NgramModel
from foreword.ngram.settings import NgramSettings
from foreword.runtime import threads
from foreword.runtime.clock import Budget
from foreword.runtime.options import refuse_unknown, warn_of_idle
from foreword.text.corpus import Corpus, Source
from foreword.text.encoding import TrainingText
from foreword.text.holdout import split_text
from foreword.text.settings import ReadSettings, VocabularySettings
from foreword.text.training import read_training_text
from foreword.text.wordtable import UNK

if TYPE_CHECKING:
    from foreword.neural.model import NeuralModel

_SECONDS_TO_SAVE_AND_EXIT = 0.7
_MOST_UNKNOWN_TO_ADAPT = 0.1
_SHAPE = ("width", "layers", "window", "direct", "softmax", "classes")


def train(text: Source, *, model: str | None = None, valid: "Source | None" = None, **options: Any) -> LanguageModel:
    """Train on a path, paths, token lists or a `Corpus`. Options are the flags of `foreword train`."""
    return train_since(time.monotonic(), text, model, valid, options)


def train_since(
    started: float, source: Source, kind: str | None, valid: "Source | None", options: Mapping[str, Any]
) -> LanguageModel:
    """`train`, with --minutes counted from an earlier reading of `time.monotonic`."""
    refuse_unknown(options, sorted({name for settings in TRAINING_SETTINGS for name in settings.names()}))
    reading, words = ReadSettings.pick(options), VocabularySettings.pick(options)
    ngram, neural = NgramSettings.pick(options), NeuralSettings.pick(options)
    corpus = Corpus.of(source, reading.encoding)
    valid_corpus = None if valid is None else Corpus.of(valid, reading.encoding)
    start = _starting_model(neural, kind)
    kind = start.kind if start else str(kind or "ngram").lower()
    if kind not in MODELS:
        raise ForewordError(f"--model is {kind!r}; it must be one of {', '.join(MODELS)}")
    _warn_of_idle_options(kind, {**options, "valid": valid}, adapting=start is not None)
    if NgramSettings in MODELS[kind]:
        if options.get("add_k") is not None and ngram.smoothing != "add-k":
            warn(f"--add-k has no effect with --smoothing {ngram.smoothing}; pass --smoothing add-k")
        if ngram.cut_off(1):
            words = replace(words, min_count=max(words.min_count or 0, ngram.cut_off(1) + 1))

    with threads.limit(reading.threads):
        if kind == "ngram":
            return NgramModel.train(read_training_text(corpus, reading, words), ngram)
        if kind == "class":
            from foreword.tasks.classmodel import train_class_model

            return train_class_model(read_training_text(corpus, reading, words), ngram, neural.classes)
        require_extra("neural", "torch", f"--model {kind}")
        from foreword.neural.training import train_network
        from foreword.tasks.auto import train_auto

        if start:
            text = TrainingText(start.lexicon, start.lexicon.encode_all(corpus, reading.keep_blank_lines))
            if (unknown := text.counts[UNK] / len(text.ids)) > _MOST_UNKNOWN_TO_ADAPT:
                warn(
                    f"{unknown:.0%} of {corpus.name} is unknown to {neural.init}, which cannot learn new words; "
                    "train that with a --vocab that covers both texts, or with subwords"
                )
        else:
            text = read_training_text(corpus, reading, words)
        valid_ids = text.lexicon.encode_all(valid_corpus, reading.keep_blank_lines) if valid_corpus else None
        split = split_text(text, valid_ids)
        budget = Budget(started, neural.minutes and 60 * neural.minutes).less(_SECONDS_TO_SAVE_AND_EXIT)
        if kind == "auto":
            return train_auto(text, split, ngram, neural, budget)
        return train_network(kind, split, neural, budget, start)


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
    if options.get("context") == "sentence":
        used.add("context")
    if kind != "feedforward":
        used -= {"window", "direct"}
    if adapting:
        used -= {*_SHAPE, *VocabularySettings.names()}
    cause = "--init, whose model sets the shape and the words" if adapting else f"--model {kind}"
    warn_of_idle(options, used, cause)
