"""The options of rescoring."""

from dataclasses import dataclass

from foreword.errors import ForewordError
from foreword.model.settings import PenaltySettings
from foreword.runtime.options import option
from foreword.text.settings import InputSettings


@dataclass(frozen=True, kw_only=True)
class RescoringSettings(PenaltySettings, InputSettings):
    references: str | None = option(None, "The right transcripts, unless NBEST has them.", metavar="FILE")
    tune: str | None = option(None, "Fit the weight and the penalty on these n-best lists.", metavar="DEV")
    tune_references: str | None = option(None, "Their transcripts, unless DEV has them.", metavar="FILE")
    weight: float | None = option(None, "Or give the weight of the model's log10 P (default: 1).", at_least=0)
    penalty: float | None = option(None, "And what each word takes off the score (default: 0).")

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.tune is not None and (self.weight, self.penalty) != (None, None):
            raise ForewordError("--tune fits --weight and --penalty; give it or them")
        if self.tune is None and self.tune_references is not None:
            raise ForewordError("--tune-references are those of the lists that --tune names; give that too")
