"""The options of n-gram training."""

from dataclasses import dataclass

from foreword.ngram.smoothings import SMOOTHINGS
from foreword.runtime.options import Settings, option

MAX_ORDER = 20


@dataclass(frozen=True, kw_only=True)
class NgramSettings(Settings):
    order: int = option(5, "The longest n-gram.", at_least=1, at_most=MAX_ORDER)
    smoothing: str = option("kneser-ney", "How unseen n-grams get their share.", choices=SMOOTHINGS)
