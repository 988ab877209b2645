"""Training that stops early still hands over the best model that it made."""

from foreword.errors import ForewordError
from foreword.model.backend import LanguageModel


class TrainingInterrupted(KeyboardInterrupt):
    def __init__(self, model: LanguageModel) -> None:
        super().__init__("interrupted")
        self.model = model


class TrainingDiverged(ForewordError):
    def __init__(self, message: str, model: LanguageModel | None = None) -> None:
        super().__init__(message)
        self.model = model
