"""Keep a model from learning a guess at how a number is spoken.

A training sentence is dropped if the rules find one of its numbers ambiguous. Where a language has no rules, that would
drop every sentence with a number, so the sentence stays, and each of its numbers becomes `<unk>`.
"""

import logging
import threading

from foreword.errors import ForewordError, warn
from foreword.text.normalize.numbers.speller import NumberSpeller, with_numbers_unknown

_SHOWN = 3
_MAX_FRACTION = 0.15  # of all sentences; above this, a report is a warning
_MIN_TO_WARN = 20  # sentences
_ADVICE = "write these out in words, or if the text is in another language, name it, as in --normalize numbers:de"


class NumberFilter:
    """A step that spells numbers out, and counts the lines that the speller is not sure of."""

    def __init__(self, speller: NumberSpeller, keep_lines: bool) -> None:
        self._speller = speller
        self._keep_lines = keep_lines
        self._lock = threading.Lock()
        self._sentences = self._dropped = self._masked = 0
        self._examples: list[str] = []

    def __call__(self, text: str) -> str:
        spelt, ambiguous = self._speller.spell_lines(text)
        lines = spelt.split("\n")
        sentences = sum(map(bool, map(str.strip, lines)))
        written = text.split("\n") if ambiguous else []
        dropped = {index: number for index, number in ambiguous.items() if self._speller.has_rules_for(written[index])}
        self.add_tally((sentences, len(dropped), len(ambiguous) - len(dropped), list(dropped.values())))
        for index in reversed(ambiguous):
            if index in dropped:
                lines[index : index + 1] = [""] if self._keep_lines else []
            else:
                lines[index] = with_numbers_unknown(written[index])
        return "\n".join(lines)

    def tally(self) -> tuple[int, int, int, list[str]]:
        return self._sentences, self._dropped, self._masked, self._examples

    def add_tally(self, tally: tuple[int, int, int, list[str]]) -> None:
        sentences, dropped, masked, examples = tally
        with self._lock:
            self._sentences += sentences
            self._dropped += dropped
            self._masked += masked
            self._examples = sorted({*self._examples, *examples})[:_SHOWN]  # blocks are finished in any order

    def report(self) -> None:
        if self._masked:
            cause = "which are in a language that the number rules do not cover"
            note = f"wrote <unk> for the numbers in {self._masked:,} of {self._sentences:,} sentences, {cause}"
            self._tell(note, self._masked)
        if self._dropped:
            examples = ", ".join(repr(example[:30]) for example in self._examples)
            cause = f"a number that cannot be spelt out with confidence, such as {examples}"
            if self._dropped == self._sentences:
                raise ForewordError(f"every sentence has {cause}; {_ADVICE}")
            self._tell(f"left out {self._dropped:,} of {self._sentences:,} sentences for {cause}", self._dropped)

    def _tell(self, note: str, sentences: int) -> None:
        if sentences >= max(_MIN_TO_WARN, _MAX_FRACTION * self._sentences):
            warn(f"{note}; {_ADVICE}")
        else:
            logging.getLogger("foreword").info(note)
