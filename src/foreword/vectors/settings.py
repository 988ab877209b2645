"""The options of training and of evaluating word vectors."""

from foreword.errors import ForewordError
from foreword.runtime.options import option, settings_class
from foreword.text.settings import InputSettings, ReadSettings, TempSettings, VocabularySettings


@settings_class
class SkipGramSettings(TempSettings, VocabularySettings, ReadSettings):
    min_count: int | None = option(None, "Keep only words seen at least this often (default: 5).", at_least=1)
    width: int = option(128, "The dimension of the vectors.", at_least=1, at_most=4096)
    window: int = option(5, "The most words on each side that count as context.", at_least=1, at_most=100)
    subwords: bool = option(False, "Let words share the vectors of their character n-grams, as in fastText.")
    minutes: float | None = option(None, "Wall-clock budget for the whole command.", above=0)
    epochs: int | None = option(None, "Epochs to train for, in place of --minutes (default: 5).", at_least=1)
    seed: int = option(0, "With one thread, the same seed gives the same vectors.", at_least=0, below=2**63)

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.minutes is not None and self.epochs is not None:
            raise ForewordError("--minutes and --epochs both set the length of training; give one of them")


@settings_class
class VectorEvalSettings(InputSettings):
    max_vocab: int | None = option(None, "Use only this many of the commonest words.", at_least=1)
