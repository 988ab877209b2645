"""The table of recogniser families."""

import importlib
from collections.abc import Callable
from typing import Any, NamedTuple

from foreword.errors import ForewordError, require_extra
from foreword.model.settings import checked_precision
from foreword.runtime.pretrained import Pretrained
from foreword.uses.decode.recognizers.base import AudioRecognizer


class Family(NamedTuple):
    example: str
    fits: Callable[[Any], bool]  # takes a model's configuration
    module: str  # under `uses.decode`. It imports PyTorch, so it is imported only when it is needed
    class_name: str  # of its `AudioRecognizer`


def _is_ctc(config: Any) -> bool:
    from transformers import MODEL_FOR_CTC_MAPPING

    return type(config) in MODEL_FOR_CTC_MAPPING


def _is_transducer(config: Any) -> bool:
    return config.model_type in ("parakeet_tdt", "parakeet_rnnt")


def _is_whisper(config: Any) -> bool:
    return bool(config.model_type == "whisper")


FAMILIES = {
    "CTC": Family("hf:facebook/wav2vec2-base-960h", _is_ctc, "recognizers.ctc", "CtcRecognizer"),
    "transducers": Family("hf:nvidia/parakeet-tdt-0.6b-v3", _is_transducer, "recognizers.transducer", "Transducer"),
    "Whisper": Family("hf:openai/whisper-base", _is_whisper, "whisper.recognizer", "WhisperRecognizer"),
}


def load_recognizer(
    name: str, device: str | None = None, precision: str | None = None, language: str | None = None
) -> AudioRecognizer:
    """`name` is `hf:NAME` or a folder."""
    for module in ("torch", "transformers", "soundfile", "soxr"):
        require_extra("speech", module, "--recognizer")
    precision = checked_precision(precision)
    model = Pretrained(name, extra="speech")
    for family in FAMILIES.values():
        if family.fits(model.config):
            recognizer = getattr(importlib.import_module(f"foreword.uses.decode.{family.module}"), family.class_name)
            loaded: AudioRecognizer = recognizer(model, device, precision, language)
            return loaded
    known = "; ".join(f"{kind}, such as {family.example}" for kind, family in FAMILIES.items())
    raise ForewordError(
        f"{model.name} is a {model.config.model_type} model, and the families of recognisers are {known}. Others "
        "that generate text go through foreword.compat.LogitsProcessor"
    )
