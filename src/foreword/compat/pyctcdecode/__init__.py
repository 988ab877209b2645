"""The interface of pyctcdecode 0.5, over Foreword's beam search. Its modules have the names that clients import."""

import sys
from importlib import import_module
from importlib.util import find_spec

from foreword.compat.pyctcdecode.alphabet import Alphabet
from foreword.compat.pyctcdecode.decoder import BeamSearchDecoderCTC, build_ctcdecoder
from foreword.compat.pyctcdecode.language_model import LanguageModel

__all__ = ["Alphabet", "BeamSearchDecoderCTC", "LanguageModel", "build_ctcdecoder", "install"]


def install() -> None:
    """Make `import pyctcdecode` give this module. Call it before importing a library that does so.

    transformers also asks for `kenlm`, so Foreword's stands in if there is none.
    """
    for part in ("", ".alphabet", ".constants", ".decoder", ".language_model"):
        sys.modules[f"pyctcdecode{part}"] = import_module(f"foreword.compat.pyctcdecode{part}")
    if find_spec("kenlm") is None:
        sys.modules["kenlm"] = import_module("foreword.compat.kenlm")
