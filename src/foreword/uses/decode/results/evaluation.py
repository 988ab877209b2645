"""Compare the recogniser's own text and the final one with the references."""

from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple, Self

import numpy as np
from rapidfuzz.distance import Levenshtein

from foreword.errors import warn
from foreword.uses.comparison import Comparison
from foreword.uses.decode.pieces.hotword_finder import HotwordFinder, folded
from foreword.uses.report.bootstrap import Estimate, resampled_totals

SEED = 0
BLOCK_WORDS = 50  # a longer utterance is resampled in blocks, so that a few long recordings get an interval too


class Alignment(NamedTuple):
    """A text against its reference of n words, in 2n + 1 slots. The odd ones face a word, and the even ones a gap."""

    slots: list[tuple[str, ...]]
    errors: list[int]

    @classmethod
    def of(cls, reference: list[str], words: list[str]) -> Self:
        slots: list[tuple[str, ...]] = [()] * (2 * len(reference) + 1)
        for chunk in Levenshtein.opcodes(reference, words):
            own = words[chunk.dest_start : chunk.dest_end]
            if chunk.tag == "insert":
                slots[2 * chunk.src_start] += tuple(own)
            elif chunk.tag != "delete":
                slots[2 * chunk.src_start + 1 : 2 * chunk.src_end : 2] = [(word,) for word in own]
        errors = [int(slot != (reference[at // 2],)) if at % 2 else len(slot) for at, slot in enumerate(slots)]
        return cls(slots, errors)

    def text(self, start: int, end: int) -> str:
        return " ".join(word for slot in self.slots[start:end] for word in slot)


class Utterance(NamedTuple):
    name: str
    reference: list[str]
    before: Alignment
    after: Alignment


class Evaluation:
    def __init__(self, compared: Comparison, hotwords: Mapping[str, float]) -> None:
        self._compared = compared
        self._hotwords = HotwordFinder(hotwords, {phrase: " ".join(compared(phrase)) for phrase in hotwords})
        self.utterances: list[Utterance] = []

    def add(self, name: str, reference: str, before: str, after: str) -> None:
        right = self._compared(reference)
        alignments = (Alignment.of(right, self._compared(text)) for text in (before, after))
        self.utterances.append(Utterance(name, right, *alignments))

    def figures(self) -> dict[str, Any]:
        """In percent. `wer_change` is in points, and has a 95% interval by the paired bootstrap, or None."""
        if unsaid := [one for one in self.utterances if not one.reference and any(one.after.errors)]:
            warn(
                f"an empty reference means silence, so the words found in {unsaid[0].name!r:.60} count as errors "
                f"({len(unsaid):,} such in all); leave out the utterances that have no transcript yet"
            )
        blocks = np.array([block for utterance in self.utterances for block in _blocks(utterance)]).T
        words, before, after = blocks.sum(axis=1).tolist()
        totals = resampled_totals(list(blocks), SEED)
        change = Estimate.of(100 * (after - before) / words, 100 * (totals[2] - totals[1]) / totals[0].clip(min=1))
        figures = {
            "wer_before": 100 * before / words,
            "wer_after": 100 * after / words,
            "wer_change": change.value,
            "wer_change_interval": change.interval and list(change.interval),
            "reference_words": words,
        }
        return figures | self._recalls() if self._hotwords else figures

    def _recalls(self) -> dict[str, Any]:
        """A hotword of the references is recalled if a text has all its words in their places."""
        spoken = 0
        recalled = {"hotword_recall_before": 0, "hotword_recall_after": 0}
        for _, reference, *alignments in self.utterances:
            for span, _ in self._hotwords.in_words(reference):
                spoken += 1
                said = folded(" ".join(reference[span])).split()
                for name, alignment in zip(recalled, alignments, strict=True):
                    recalled[name] += folded(alignment.text(2 * span.start + 1, 2 * span.stop)).split() == said
        return {"hotwords_spoken": spoken} | {name: 100 * count / spoken for name, count in recalled.items() if spoken}


def _blocks(utterance: Utterance) -> Iterator[tuple[int, int, int]]:
    """The words, the errors before and the errors after, of each part of about the same length."""
    _, reference, before, after = utterance
    count = max(1, round(len(reference) / BLOCK_WORDS))
    slots = len(before.slots)
    for at in range(count):
        start, end = slots * at // count, slots * (at + 1) // count
        yield end // 2 - start // 2, sum(before.errors[start:end]), sum(after.errors[start:end])
