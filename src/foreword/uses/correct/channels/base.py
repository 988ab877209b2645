"""What a channel may propose."""

from collections.abc import Collection, Iterable, Mapping, Sequence
from typing import NamedTuple

import numpy as np

from foreword.records.batch import Splice
from foreword.runtime.arrays import Doubles
from foreword.uses.correct.passages import Style, Window
from foreword.uses.correct.settings import Costs
from foreword.uses.correct.tokens import TokenReader
from foreword.uses.correct.words import WordList

MARKS = (",", ".", "?")


class Form(NamedTuple):
    """What a typed word may stand for. An infinite cost rules it out in that place."""

    key: str  # `caseless`; it may be two words
    cost: float  # inside a sentence
    cost_at_start: float
    is_doubted: bool = False  # whether the model is to read it as an unknown word, though it knows it


class Channel:
    """Each method proposes nothing, unless a channel overrides it. Making one raises if the model cannot serve it."""

    tuned: tuple[str, ...] = ()  # its fields of `Costs`
    restores_case = False  # whether a word is written with the capitals with which the model reads it
    question_openers: Collection[str] = ()  # the keys of words that mostly start questions

    def __init__(self, words: WordList, tokens: TokenReader, *, is_revised: bool) -> None:
        """`is_revised` says that a second pass follows, which may choose what the first model dislikes."""
        self.words = words

    def forms(self, typed: Sequence[str], style: Style, costs: Costs) -> list[list[Form]]:
        """For each word, what else it may be."""
        return [[] for _ in typed]

    def joins(self, chunks: Sequence[str], style: Style, costs: Costs) -> Mapping[int, Form]:
        """By the index of a chunk, the word that it may make together with the one before it."""
        return {}

    def declines(self, window: Window, splices: Iterable[Splice]) -> bool:
        """Whether a passage is to stay as it was typed, given how it would be corrected."""
        return False

    def marks(self, style: Style, costs: Costs, *, is_last: bool) -> Mapping[str, float]:
        """The cost of each of the `MARKS` in an empty gap."""
        return {}

    def mark_biases(self, before: Doubles, after: Doubles) -> Doubles:
        """A cost for any mark between each two words, which have these log10 P, that makes up for the model's bias."""
        return np.zeros(len(before))

    def sentence_costs(self) -> Doubles:
        """More such costs, as [starts with one of the `question_openers`, words and commas so far, mark].

        The last length stands for all longer ones.
        """
        return np.zeros((2, 1, len(MARKS)))
