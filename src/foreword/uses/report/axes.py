"""The axes of the report's charts: where a value goes, and which round values to mark."""

import math
from collections.abc import Iterable

_MAX_TICKS = 5
_MARGIN = 0.06


class Axis:
    """A linear axis that holds the values, with a margin at each end."""

    def __init__(self, values: Iterable[float]) -> None:
        places = [self._transform(value) for value in values]
        margin = _MARGIN * (max(places) - min(places)) or _MARGIN
        self._low = min(places) - margin
        self._high = max(places) + margin

    def _transform(self, value: float) -> float:
        return value

    def percent(self, value: float) -> float:
        """The position of `value` along the axis, from 0 to 100."""
        return round(100 * (self._transform(value) - self._low) / (self._high - self._low), 2)

    def percent_down(self, value: float) -> float:
        """The position of `value` on a vertical axis, from 0 at the top, where SVG counts from."""
        return round(100 - self.percent(value), 2)

    def ticks(self) -> list[float]:
        return _round_values(self._low, self._high)


class LogAxis(Axis):
    def _transform(self, value: float) -> float:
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
    """Ticks from `low` to `high`, at a step of 1, 2 or 5 times a power of ten."""
    least = (high - low) / _MAX_TICKS
    unit = 10.0 ** math.floor(math.log10(least))
    step = next(digit * unit for digit in (1, 2, 5, 10) if digit * unit >= least)
    return [step * count for count in range(math.ceil(low / step), math.floor(high / step) + 1)]
