"""Train a language model on your own text, and put it to work."""

from foreword.runtime.lazy import lazy_names

TYPE_CHECKING = False  # importing typing for this name would slow `foreword --help`
if TYPE_CHECKING:
    from foreword import classify, compat, vectors
    from foreword.api.clustering import word_classes
    from foreword.api.loading import load
    from foreword.api.mixing import mix
    from foreword.api.pruning import prune
    from foreword.api.training import train
    from foreword.errors import ForewordError, ForewordWarning
    from foreword.model.contract import LanguageModel
    from foreword.model.evaluation import Evaluation
    from foreword.text.corpus import Corpus

__version__ = "0.1.0"
__all__ = [
    "Corpus",
    "Evaluation",
    "ForewordError",
    "ForewordWarning",
    "LanguageModel",
    "classify",
    "compat",
    "load",
    "mix",
    "prune",
    "train",
    "vectors",
    "word_classes",
]

__getattr__ = lazy_names(
    __name__,
    Corpus="text.corpus",
    Evaluation="model.evaluation",
    ForewordError="errors",
    ForewordWarning="errors",
    LanguageModel="model.contract",
    classify="classify",
    compat="compat",
    load="api.loading",
    mix="api.mixing",
    prune="api.pruning",
    train="api.training",
    vectors="vectors",
    word_classes="api.clustering",
)


def __dir__() -> list[str]:
    return [*__all__, "__version__"]
