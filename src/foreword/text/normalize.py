"""Normalisers: steps that rewrite text, such as lower-casing, before a model sees it."""

from collections.abc import Callable
from dataclasses import dataclass

STEPS: dict[str, Callable[[str], str]] = {  # each takes whole lines or a single word, and keeps the line ends
    "lowercase": str.lower,
}


@dataclass(frozen=True)
class Normalizer:
    """A chain of `STEPS`, which run in order."""

    steps: tuple[str, ...] = ()

    def __call__(self, text: str) -> str:
        for step in self.steps:
            text = STEPS[step](text)
        return text
