"""Smoothings. Each turns one order's counts of counts into a `Discounting`; one kernel does the rest.

The definitions follow Chen and Goodman (1998), and docs/ngram.md states them.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

LARGEST_TALLIED_COUNT = 4


@dataclass(frozen=True)
class Discounting:
    """A word seen c times after a context seen `total` times keeps (c - discount(c)) / total.

    What is left is shared out by the next lower order.
    """

    discounts: Sequence[float]  # for counts of 1, 2, ...; the last serves every larger count too


@dataclass(frozen=True)
class Smoothing:
    estimate: Callable[[Sequence[int]], Discounting | None]  # from n[c], the n-grams seen c times
    fallback: Discounting  # where `estimate` has too little to go on


def _modified_kneser_ney(n: Sequence[int]) -> Discounting | None:
    """Equation 26: D(c) = c - (c + 1) Y n[c + 1] / n[c], with Y = n[1] / (n[1] + 2 n[2])."""
    if not all(n[1:4]):
        return None
    y = n[1] / (n[1] + 2 * n[2])
    discounts = [c - (c + 1) * y * n[c + 1] / n[c] for c in (1, 2, 3)]
    return Discounting(discounts) if min(discounts) > 0 else None


SMOOTHINGS = {
    "kneser-ney": Smoothing(_modified_kneser_ney, fallback=Discounting([0.5, 1.0, 1.5])),
}
