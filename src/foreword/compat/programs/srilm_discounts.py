"""The flags with which `ngram-count` chooses each order's smoothing, as SRILM's manual ngram-discount(7) has them."""

import argparse
from typing import Any

import numpy as np

from foreword.compat.programs.parser import Parser, between
from foreword.compat.programs.srilm import NUMBERED
from foreword.errors import ForewordError
from foreword.ngram.train.smoothings import SMOOTHINGS, Discounting, Smoothing
from foreword.runtime.arrays import Ids

_SWITCHES = {"kndiscount": "kneser-ney", "ukndiscount": "kneser-ney-plain", "wbdiscount": "witten-bell"}
_LARGEST_GT_MAX = 100_000


def add_flags(parser: Parser) -> None:
    parser.epilog = "A number from 1 to 9 limits a flag of smoothing to that order: -kndiscount2, -gt3min."
    count = between(int, 0, _LARGEST_GT_MAX)
    switch = {"action": "store_true"}
    rows: list[tuple[str, str, dict[str, Any]]] = [
        ("kndiscount{}", "Modified Kneser-Ney. The default is Good-Turing.", switch),
        ("ukndiscount{}", "Kneser-Ney with one discount.", switch),
        ("wbdiscount{}", "Witten-Bell.", switch),
        ("interpolate{}", "Interpolate one of those three, rather than back off.", switch),
        ("addsmooth{}", "Add D to each count.", {"type": between(float, 0, 1e9), "metavar": "D"}),
        ("gt{}min", "Drop n-grams seen less often (default: 2 from order 3 on).", {"type": count, "metavar": "N"}),
        ("gt{}max", "Good-Turing discounts counts up to N (default: 7; 1-grams 1).", {"type": count, "metavar": "N"}),
    ]
    for name, about, details in rows:
        parser.flag("-" + name.format(""), help=about, default=None, **details)
        for order in NUMBERED:
            parser.flag("-" + name.format(order), default=None, **details)


def _flag_for_order(flags: argparse.Namespace, name: str, order: int, default: int) -> int:
    """The value of a flag for this order, such as -gt3min; else its value for all orders; else `default`."""
    given = (getattr(flags, name.format(place), None) for place in (order, ""))
    return next((value for value in given if value is not None), default)


def cut_off(flags: argparse.Namespace, order: int) -> int:
    """The count at or below which n-grams of this order are dropped: one less than -gtNmin."""
    return max(0, _flag_for_order(flags, "gt{}min", order, 1 if order < 3 else 2) - 1)


def _good_turing(counts: Ids, limit: int) -> list[float]:
    """Katz's discounts for counts of 1, 2, ... One that falls out of range is 0."""
    n = np.bincount(np.minimum(counts, limit + 2), minlength=limit + 2).tolist()
    while limit and not n[limit + 1]:
        limit -= 1
    discounts = [0.0] * (limit + 1)
    if n[1] and (scale := 1 - (limit + 1) * n[limit + 1] / n[1]):
        for count in range(1, limit + 1):
            loss = count - (count + 1) * n[count + 1] / n[count] if n[count] else 0
            discounts[count - 1] = loss / scale if loss > 0 and 0 < loss / scale < count * (1 - 1e-6) else 0.0
    return discounts


def _backing_off(discounting: Discounting) -> Smoothing:
    return Smoothing(lambda order: discounting, interpolated=False)


def smoothing(flags: argparse.Namespace, order: int, counts: Ids, words: int) -> Smoothing:
    """The smoothing that the flags choose for one order.

    `counts` has the count of each n-gram of that order, and `words` is the number of words that can be predicted.
    """
    for place in (order, ""):
        named = [name for name in (*_SWITCHES, "addsmooth") if getattr(flags, f"{name}{place}", None) is not None]
        if len(named) > 1:
            raise ForewordError(f"-{named[0]}{place} and -{named[1]}{place} are different smoothings; give one")
        if named == ["addsmooth"]:
            added = getattr(flags, f"addsmooth{place}")
            return _backing_off(Discounting([-added], extra=added * words, extra_if_full=float(not added)))
        if named:
            return SMOOTHINGS[_SWITCHES[named[0]]]._replace(
                interpolated=bool(_flag_for_order(flags, "interpolate{}", order, 0))
            )
    discounts = _good_turing(counts, _flag_for_order(flags, "gt{}max", order, 1 if order == 1 else 7))
    some_unseen = order > 1 or np.count_nonzero(counts) < words
    return _backing_off(Discounting(discounts, extra_if_full=float(some_unseen)))
