"""Commas, full stops and question marks, where a word has no mark after it."""

from collections.abc import Mapping

from foreword.errors import ForewordError
from foreword.uses.correct.channels.base import MARKS, Channel
from foreword.uses.correct.passages import Style
from foreword.uses.correct.settings import Costs
from foreword.uses.correct.tokens import TokenReader
from foreword.uses.correct.words import WordList

_FORGOTTEN = 1.5  # the cost of a mark that a writer left out, who wrote others
_LAST_STOP = -1.5  # a passage that has lost its marks is more often a sentence than a heading


class Punctuation(Channel):
    tuned = ("comma_cost", "stop_cost")

    def __init__(self, words: WordList, tokens: TokenReader) -> None:
        super().__init__(words, tokens)
        self._known = [mark for mark in MARKS if tokens.knows_mark(mark)]
        if not self._known:
            raise ForewordError(
                "--fix punctuation needs a model with commas or full stops as tokens of their own, and this one has "
                "neither; train one on punctuated prose, with --tokenizer words and no --normalize punctuation"
            )

    def marks(self, style: Style, costs: Costs, *, is_last: bool) -> Mapping[str, float]:
        if is_last:
            return {mark: _LAST_STOP + costs.stop_cost for mark in self._known if mark != ","}
        usual = _FORGOTTEN * style.has_marks
        return {mark: usual + (costs.comma_cost if mark == "," else costs.stop_cost) for mark in self._known}
