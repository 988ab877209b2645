"""Train a language model on your own text, and put it to work."""

# ruff: noqa: E402
import _signal  # type: ignore[import-not-found]  # it is built in, and `signal` takes milliseconds to import
import sys

# When Foreword is the program, Ctrl-C ends it silently until `cli/signals.py` takes over. No other code of ours runs
# this early. A program that only imports Foreword keeps its `KeyboardInterrupt`.
_program = getattr(sys, "argv", None) or [""]
_program = sys.orig_argv[-len(_program)] if _program[0] == "-m" else _program[0].replace("\\", "/").rpartition("/")[2]
_is_program = _program in ("foreword", "foreword.exe")
if _is_program and _signal.getsignal(_signal.SIGINT) is _signal.default_int_handler:
    _signal.signal(_signal.SIGINT, _signal.SIG_DFL)

from foreword import old_pickles
from foreword.runtime.lazy import lazy_names

TYPE_CHECKING = False  # importing typing for this name would slow `foreword --help`
if TYPE_CHECKING:
    from foreword import classify, compat, vectors
    from foreword.api.building.counts import counts
    from foreword.api.building.mix import mix
    from foreword.api.building.prune import prune
    from foreword.api.building.train import train
    from foreword.api.building.word_classes import word_classes
    from foreword.api.compare import compare
    from foreword.api.corrector import Corrector
    from foreword.api.decoder import Decoder
    from foreword.api.dedup import dedup
    from foreword.api.filter import filter as filter
    from foreword.api.language_model import LanguageModel
    from foreword.api.load import load
    from foreword.api.overlap import overlap
    from foreword.api.personal import Personal
    from foreword.api.recognizer import Recognizer
    from foreword.api.rescore import rescore
    from foreword.errors import ForewordError, ForewordWarning
    from foreword.model.evaluation import Evaluation
    from foreword.text.corpus import Corpus

__version__ = "0.3.0"
__all__ = [  # without `filter`, which `from foreword import *` would put in the place of Python's own
    "Corpus",
    "Corrector",
    "Decoder",
    "Evaluation",
    "ForewordError",
    "ForewordWarning",
    "LanguageModel",
    "Personal",
    "Recognizer",
    "classify",
    "compare",
    "compat",
    "counts",
    "dedup",
    "load",
    "mix",
    "overlap",
    "prune",
    "rescore",
    "train",
    "vectors",
    "word_classes",
]

__getattr__ = lazy_names(
    __name__,
    Corpus="text.corpus",
    Corrector="api.corrector",
    Decoder="api.decoder",
    Evaluation="model.evaluation",
    ForewordError="errors",
    ForewordWarning="errors",
    LanguageModel="api.language_model",
    Personal="api.personal",
    Recognizer="api.recognizer",
    classify="classify",
    compare="api.compare",
    compat="compat",
    counts="api.building.counts",
    dedup="api.dedup",
    filter="api.filter",
    load="api.load",
    mix="api.building.mix",
    overlap="api.overlap",
    prune="api.building.prune",
    rescore="api.rescore",
    train="api.building.train",
    vectors="vectors",
    word_classes="api.building.word_classes",
)


old_pickles.install()


def __dir__() -> list[str]:
    return [*__all__, "filter", "__version__"]
