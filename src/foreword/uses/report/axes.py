"""The axes of the report's charts: where a value goes, and which round values to mark."""

import math
from collections.abc import Iterable

_MAX_TICKS = 5
_MARGIN = 0.06


class Axis:
    """A linear axis that holds the values, with a margin at each end."""

    def __init__(self, values: Iterable[float]) -> None:
        places = [self._forward(value) for value in values]
        margin = _MARGIN * (max(places) - min(places)) or _MARGIN
        self._low, self._high = min(places) - margin, max(places) + margin

    def _forward(self, value: float) -> float:
        return value

    def percent(self, value: float) -> float:
        return round(100 * (self._forward(value) - self._low) / (self._high - self._low), 2)

    def percent_down(self, value: float) -> float:
        """For an upright axis, since SVG counts from the top."""
        return round(100 - self.percent(value), 2)

    def ticks(self) -> list[float]:
        return _round_values(self._low, self._high)


class LogAxis(Axis):
    def _forward(self, value: float) -> float:
        return math.log10(value)

    def ticks(self) -> list[float]:
        top = min(self._high, 308)
        if top - self._low < 0.7:  # too narrow to hold enough of 1, 2, 5, 10
            return _round_values(10**self._low, 10**top)
        digits = (1, 2, 5) if top - self._low < 2 else (1,)
        values = [digit * 10.0**power for power in range(math.floor(self._low), math.ceil(top)) for digit in digits]
        inside = [value for value in values if value and 0 <= self.percent(value) <= 100]
        return inside[:: math.ceil(len(inside) / _MAX_TICKS)]


def _round_values(low: float, high: float) -> list[float]:
    least = (high - low) / _MAX_TICKS
    step = next(step for digit in (1, 2, 5, 10) if (step := digit * 10.0 ** math.floor(math.log10(least))) >= least)
    return [step * count for count in range(math.ceil(low / step), math.floor(high / step) + 1)]
