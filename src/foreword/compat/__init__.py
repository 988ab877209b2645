"""The faces of KenLM and SRILM, over Foreword's engine. See docs/migrating.md."""

import sys
from importlib import import_module
from typing import TYPE_CHECKING

from foreword.runtime.lazy import lazy_names

if TYPE_CHECKING:
    from foreword.compat import kenlm
    from foreword.compat.logits_processor import LogitsProcessor

__all__ = ["LogitsProcessor", "install", "kenlm"]


def install() -> None:
    """Make `import kenlm` give `foreword.compat.kenlm`. Call it before importing a library that does so."""
    sys.modules["kenlm"] = import_module("foreword.compat.kenlm")


__getattr__ = lazy_names(__name__, kenlm="compat.kenlm", LogitsProcessor="compat.logits_processor")
