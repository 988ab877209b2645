"""How the report writes numbers. These are the template's filters."""

import math


def number(value: float, decimals: int = 0) -> str:
    if math.isinf(value):
        return "∞"
    return f"{value:,.{decimals}f}" if value < 1e9 else f"{value:.2e}"


def change(ratio: float) -> str:
    """Format a ratio as a percentage rise or fall; or far from 1, where percentages are hard to read, as a factor."""
    return f"{ratio - 1:+.2%}".replace("-", "−") if _is_near_one(ratio) else f"×{ratio:.3g}"


def scaled(value: float) -> str:
    """Format a value with three digits and an SI prefix, for a unit to follow."""
    value = float(f"{value:.3g}")
    thousands = sum(value >= 1000**power for power in (1, 2, 3))
    return f"{value / 1000**thousands:g}\N{NO-BREAK SPACE}{('', 'k', 'M', 'G')[thousands]}"


def bits(log10_prob: float) -> str:
    """Format a log10 probability as a surprisal in bits."""
    return number(abs(log10_prob) / math.log10(2), 1)


def round_number(value: float) -> str:
    return f"{value:,g}"


def round_change(ratio: float) -> str:
    """Format a ratio as `change` does, but without trailing zeros."""
    if not _is_near_one(ratio):
        return change(ratio)
    return f"{round(100 * (ratio - 1), 6):+g}%".replace("-", "−").replace("+0%", "0")


def _is_near_one(ratio: float) -> bool:
    return 0.01 < ratio < 10


FILTERS = {function.__name__: function for function in (number, change, scaled, bits, round_number, round_change)}
