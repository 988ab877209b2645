"""A wall-clock budget."""

import time
from typing import NamedTuple


class Budget(NamedTuple):
    started: float  # by time.monotonic
    seconds: float | None  # None: no limit

    @property
    def left(self) -> float:
        """The seconds that remain. It means nothing for a budget with no limit."""
        return (self.seconds or 0) - (time.monotonic() - self.started)

    def less(self, reserve: float) -> "Budget":
        """The budget for one stage, when `reserve` seconds are needed after it."""
        return self if self.seconds is None else Budget(self.started, max(1e-3, self.seconds - reserve))
