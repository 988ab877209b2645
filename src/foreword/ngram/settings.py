"""The options of n-gram training and pruning."""

import re
from collections.abc import Sequence
from numbers import Integral, Real
from typing import Any

from foreword.errors import ForewordError
from foreword.ngram.train.smoothings import SMOOTHINGS
from foreword.runtime.options import Settings, option, settings_class

MAX_ORDER = 20

_SIZE = r"(\d+\.?\d*(?:e\d\d?)?|\.\d+) ?(%|b|[kmg]i?b|)"


@settings_class
class NgramSettings(Settings):
    order: int = option(5, "The longest n-gram.", at_least=1, at_most=MAX_ORDER)
    smoothing: str = option("kneser-ney", "How probability is given to unseen n-grams.", choices=SMOOTHINGS)
    add_k: float = option(1.0, "What --smoothing add-k adds to each count.", at_least=1e-9, at_most=1e9)
    prune: Sequence[int] = option(
        (), "For each order, drop n-grams seen this often or less; the last number repeats.", metavar="N..."
    )

    def __post_init__(self) -> None:
        super().__post_init__()
        if not all(isinstance(count, Integral) and 0 <= count < 2**32 for count in self.prune):
            raise ForewordError(f"--prune is {list(self.prune)}; it must be counts of 0 or more, as in --prune 0 0 1")
        object.__setattr__(self, "prune", [int(count) for count in self.prune])
        if self.prune != sorted(self.prune):
            raise ForewordError(f"--prune is {self.prune}; no number may be lower than the one before it")
        if len(self.prune) > self.order:
            raise ForewordError(f"--prune has {len(self.prune)} numbers, and --order is {self.order}; give no more")

    def in_effect(self) -> dict[str, Any]:
        """The settings that a model records: all but those that had no effect on it."""
        unused = {"add_k": self.smoothing != "add-k", "prune": not any(self.prune)}
        return {name: value for name, value in self.as_dict().items() if not unused.get(name)}

    def cut_off(self, order: int) -> int:
        """The count at or below which --prune drops an n-gram of this order."""
        return self.prune[min(order, len(self.prune)) - 1] if self.prune else 0

    def cut_offs(self) -> list[int]:
        """The cut-off of each order, for smoothing. That of unigrams is 0, since rare words leave the vocabulary."""
        return [0, *map(self.cut_off, range(2, self.order + 1))]


@settings_class
class PruneSettings(Settings):
    threshold: float | None = option(
        None, "Drop each n-gram whose loss raises perplexity by less than this share, such as 1e-8.", at_least=0
    )
    size: str | None = option(
        None,
        "Or keep this much: n-grams (2000000), a share of them (10%) or bytes (50MB, in powers of 1,000).",
        metavar="SIZE",
    )
    vocab: str | None = option(None, "Keep only the words in this list, a word a line.", metavar="FILE")
    method: str = option(
        "refit", "Fit what is left to the whole model, or keep its probabilities.", choices=("refit", "stolcke")
    )

    def __post_init__(self) -> None:
        if isinstance(self.size, Real):
            object.__setattr__(self, "size", str(self.size))
        super().__post_init__()
        if self.threshold is not None and self.size is not None:
            raise ForewordError("--threshold and --size both say how much to drop; give one of them")
        if self.threshold is None and self.size is None and self.vocab is None:
            raise ForewordError("say what to drop, with --threshold, --size or --vocab")
        if self.size is not None:
            self.limit()

    def limit(self) -> tuple[float, str]:
        """--size as an amount of "n-grams", "percent" or "bytes"."""
        found = re.fullmatch(_SIZE, str(self.size).strip().lower())
        if not found or (found[2] == "%" and float(found[1]) > 100) or (not found[2] and float(found[1]) % 1):
            raise ForewordError(
                f"--size is {self.size!r}; it must be a number of n-grams (2000000), a share of them (10%) or a "
                "number of bytes (500KB, 50MB, 2GB)"
            )
        amount = float(found[1])
        unit = found[2]
        if unit in ("", "%"):
            return amount, "percent" if unit else "n-grams"
        return amount * (1024 if "i" in unit else 1000) ** ("kmg".find(unit[0]) + 1), "bytes"
