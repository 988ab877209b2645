"""The options of a second pass that follows a search with a model."""

import math
from collections.abc import Sequence
from numbers import Real

from foreword.errors import ForewordError
from foreword.runtime.options import Settings, option, settings_class


def checked_weights(given: Sequence[float], models: int, flag: str) -> tuple[float, ...]:
    if len(given) != models:
        raise ForewordError(f"got {len(given)} weights for {models} models; give {flag} one for each")
    if not all(isinstance(weight, Real) and 0 <= weight < math.inf for weight in given):
        raise ForewordError(f"{flag} is {list(given)}; each must be a number of 0 or more")
    return tuple(map(float, given))


@settings_class
class SecondPassSettings(Settings):
    second_weights: Sequence[float] = option(
        (), "In the second pass: a weight for the model, and one for each --also.", metavar="X..."
    )
    second_penalty: float | None = option(None, "The word insertion penalty in the second pass.")

    def weights(
        self, first: Sequence[float], penalty: float, defaults: Sequence[float], word_bonus: float = 1.0
    ) -> tuple[tuple[float, ...], float]:
        """The weights and the penalty. The search had the weights `first`, and `defaults` has one for every model.

        By default each word gains `word_bonus` times what the weights have grown, or short texts would win.
        """
        if len(defaults) == len(first) and (self.second_weights or self.second_penalty is not None):
            raise ForewordError(
                "--second-weights and --second-penalty are for a second pass; name its model with --also"
            )
        weights = checked_weights(self.second_weights or defaults, len(defaults), "--second-weights")
        default_penalty = penalty - word_bonus * (sum(weights) - sum(first))
        return weights, default_penalty if self.second_penalty is None else self.second_penalty
