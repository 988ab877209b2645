"""The options of rescoring."""

from collections.abc import Sequence

from foreword.errors import ForewordError
from foreword.model.settings import PenaltySettings
from foreword.runtime.options import option, settings_class
from foreword.text.settings import InputSettings
from foreword.uses.comparison import ComparisonSettings
from foreword.uses.second_pass.settings import checked_weights


@settings_class
class RescoringSettings(ComparisonSettings, PenaltySettings, InputSettings):
    weight: float | None = option(
        None, "The weight of the model's log10 P, unless it is tuned (default: by its fit to the lists).", at_least=0
    )
    weights: Sequence[float] = option((), "Or one for the model, and one for each --also.", metavar="X...")
    penalty: float | None = option(
        None, "The word insertion penalty, unless it is tuned (default: 0 with a given weight)."
    )

    def given_weights(self, models: int) -> tuple[float, ...] | None:
        """The weight of each model, or None if none was given."""
        if self.weight is not None and self.weights:
            raise ForewordError("give --weight, for one model, or --weights, and not both")
        given = list(self.weights) if self.weight is None else [self.weight]
        return checked_weights(given, models, "--weights") if given else None
