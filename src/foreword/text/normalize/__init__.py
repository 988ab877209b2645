"""Normalisers: steps that rewrite text, such as lower-casing, before a model sees it."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Literal, Protocol, runtime_checkable

from foreword.text.normalize.base import LOWER, LOWER_IN_VERSION_1, NUMBERS, UNK_PLACEHOLDER, Step, lacks_digits

OnAmbiguous = Literal["drop", "blank", "keep"]
"""What to do with a line that has a number whose reading is ambiguous. A blank line keeps the line numbering."""

NUMBERS_VERSION = 2  # of the rules that a new model gets
_UNKNOWN = "<unk>"


@runtime_checkable
class _CountingStep(Protocol):
    """A step that counts what it drops."""

    def tally(self) -> Any: ...

    def add_tally(self, tally: Any) -> None: ...


@dataclass(frozen=True)
class Normalizer:
    """A chain of `STEPS`, which run in order; and then, if there is one, the alphabet that the text must fit."""

    steps: tuple[str, ...] = ()  # each is a name, or a name, a colon and an argument
    alphabet: str = ""  # its characters, sorted
    numbers_version: int = 1  # which is that of the files and pickles that name none

    def __post_init__(self) -> None:
        if not (lacks_digits(self.alphabet) or any(step.startswith(NUMBERS) for step in self.steps)):
            object.__setattr__(self, "numbers_version", 1)  # it has no effect, so it must not tell two chains apart

    def __bool__(self) -> bool:
        return bool(self.steps or self.alphabet)

    def __call__(self, text: str) -> str:
        if not self:
            return text
        has_unk = _UNKNOWN in text
        if has_unk:
            text = text.replace(_UNKNOWN, UNK_PLACEHOLDER)
        for step in self._chain:
            text = step(text)
        return text.replace(UNK_PLACEHOLDER, _UNKNOWN) if has_unk else text

    @cached_property
    def _chain(self) -> list[Step]:
        from foreword.text.normalize.steps import chain_of

        return chain_of(self.steps, self.alphabet, self.numbers_version)

    @cached_property
    def case_only(self) -> "Normalizer":
        """Only the steps that change the letter case."""
        return Normalizer(tuple(step for step in self.steps if step in (LOWER, LOWER_IN_VERSION_1, "upper")))

    def fresh_copy(self) -> "Normalizer":
        """The same steps for a side job. What the copy drops stays out of this one's `report_dropped`."""
        return replace(self)

    def for_training(self, on_ambiguous: OnAmbiguous) -> "Normalizer":
        """The same steps for a training text. Version 1 of the number rules detects no ambiguity, and keeps all."""
        if on_ambiguous == "keep" or self.numbers_version == 1:
            return self
        return TrainingNormalizer(self.steps, self.alphabet, self.numbers_version, keep_lines=on_ambiguous == "blank")

    def report_dropped(self) -> None:
        """Tell the user what the steps have dropped since the last report."""
        if self.alphabet:
            from foreword.text.normalize.alphabet import AlphabetFitter

            fitter = self._chain[-1]
            assert isinstance(fitter, AlphabetFitter)
            fitter.report_dropped()

    def tallies(self) -> list[Any]:
        """What the steps have counted, for `add_tallies` of the same normaliser in another process."""
        return [step.tally() for step in self._counting_steps()]

    def add_tallies(self, tallies: list[Any]) -> None:
        for step, tally in zip(self._counting_steps(), tallies, strict=True):
            step.add_tally(tally)

    def _counting_steps(self) -> list[_CountingStep]:
        steps: Sequence[object] = self._chain if self else []
        return [step for step in steps if isinstance(step, _CountingStep)]

    def __reduce__(self) -> tuple[type["Normalizer"], tuple[tuple[str, ...], str, int]]:
        return Normalizer, (self.steps, self.alphabet, self.numbers_version)


@dataclass(frozen=True)
class TrainingNormalizer(Normalizer):
    """For one reading of a training text. The model gets the plain `Normalizer`, which never drops a line."""

    keep_lines: bool = False

    def __call__(self, text: str) -> str:
        return super().__call__(text).replace(UNK_PLACEHOLDER, _UNKNOWN)  # a number may have become one

    @cached_property
    def _chain(self) -> list[Step]:
        from foreword.text.normalize.number_filter import NumberFilter
        from foreword.text.normalize.numbers.speller import NumberSpeller

        plain = Normalizer(self.steps, self.alphabet, self.numbers_version)._chain
        return [NumberFilter(step, self.keep_lines) if isinstance(step, NumberSpeller) else step for step in plain]

    def report_dropped(self) -> None:
        from foreword.text.normalize.number_filter import NumberFilter

        for step in self._chain:
            if isinstance(step, NumberFilter):
                step.report()
        super().report_dropped()
