"""The options of rescoring."""

from dataclasses import dataclass

from foreword.model.settings import PenaltySettings
from foreword.runtime.options import option
from foreword.text.settings import InputSettings


@dataclass(frozen=True, kw_only=True)
class RescoringSettings(PenaltySettings, InputSettings):
    weight: float | None = option(
        None, "The weight of the model's log10 P, unless it is tuned (default: 1).", at_least=0
    )
    penalty: float | None = option(None, "What each word takes off the score, unless it is tuned (default: 0).")
