"""Train a language model on your own text, and put it to work."""

TYPE_CHECKING = False  # importing typing for this name would slow `foreword --help`
if TYPE_CHECKING:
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
    "load",
    "mix",
    "prune",
    "train",
]

_HOMES = {
    "Corpus": "text.corpus",
    "Evaluation": "model.evaluation",
    "ForewordError": "errors",
    "ForewordWarning": "errors",
    "LanguageModel": "model.contract",
    "load": "api.loading",
    "mix": "api.mixing",
    "prune": "api.pruning",
    "train": "api.training",
}


def __getattr__(name: str) -> object:
    """Import each public name on first use, so that `import foreword` loads neither NumPy nor Numba."""
    if name not in _HOMES:
        raise AttributeError(f"module 'foreword' has no attribute {name!r}")
    from importlib import import_module

    return getattr(import_module(f"foreword.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return [*__all__, "__version__"]
