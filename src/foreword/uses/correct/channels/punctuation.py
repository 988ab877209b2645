"""Commas, full stops and question marks, where a word has no mark after it."""

from collections.abc import Mapping

import numpy as np

from foreword.errors import ForewordError
from foreword.runtime.arrays import Doubles
from foreword.uses.correct.channels.base import MARKS, Channel
from foreword.uses.correct.passages import Style
from foreword.uses.correct.questions import question_openers
from foreword.uses.correct.settings import Costs
from foreword.uses.correct.tokens import TokenReader
from foreword.uses.correct.words import WordList

_COMMA = 0.5  # writers differ on commas, so that a wrong one is likelier than the model thinks
_STOP = 0.2
_UNSCORED_END = 3.0  # stands for the cost of `</s>` after a bare word, for a model that is not given `</s>`
_PER_DECADE = 0.2  # of a neighbouring word's probability
_LOG10_USUAL = -3.0
_LOG10_RAREST = -6.5
_FORGOTTEN = 1.5  # the cost of a mark that a writer left out, who wrote others
_LAST_STOP = -1.5  # a passage that has lost its marks is more often a sentence than a heading
_USUAL_LENGTH = 5.0  # of a sentence, at which an n-gram model is right about the odds of its end
_LONG_SENTENCE = 12  # from here on, those odds grow no more
_FIRST_COMMA = -0.3  # after a sentence's first word
_LATER_COMMA = 0.1
_OPENED_QUESTION = -1.3  # a question mark, in a sentence that starts as questions do
_OTHER_QUESTION = 0.5


class Punctuation(Channel):
    tuned = ("comma_cost", "stop_cost")

    def __init__(self, words: WordList, tokens: TokenReader, *, is_revised: bool) -> None:
        super().__init__(words, tokens, is_revised=is_revised)
        self._known = [mark for mark in MARKS if tokens.knows_mark(mark)]
        if not self._known:
            raise ForewordError(
                "--fix punctuation needs a model with commas or full stops as tokens of their own, and this one has "
                "neither; train one on punctuated prose, with --tokenizer words and no --normalize punctuation"
            )
        self._has_short_context = bool(words.model.max_order) and not words.has_pieces
        if self._has_short_context and {".", "?"} <= set(self._known):
            self.question_openers = question_openers(words)

    def marks(self, style: Style, costs: Costs, *, is_last: bool) -> Mapping[str, float]:
        if is_last:
            cost = _LAST_STOP + costs.stop_cost - _UNSCORED_END * self.words.model.reads_paragraphs
            return {mark: cost for mark in self._known if mark != ","}
        usual = _FORGOTTEN * style.has_marks
        comma, stop = _COMMA + costs.comma_cost, _STOP + costs.stop_cost
        return {mark: usual + (comma if mark == "," else stop) for mark in self._known}

    def mark_biases(self, before: Doubles, after: Doubles) -> Doubles:
        """Where an n-gram model has seen little of the words, it backs off, and expects too few marks."""
        if not self._has_short_context:
            return super().mark_biases(before, after)
        return _PER_DECADE * (before.clip(min=_LOG10_RAREST) + after.clip(min=_LOG10_RAREST) - 2 * _LOG10_USUAL)

    def sentence_costs(self) -> Doubles:
        """An n-gram model forgets how and when a sentence began. The odds of its end grow with its length."""
        if not self._has_short_context:
            return super().sentence_costs()
        lengths = np.arange(_LONG_SENTENCE + 1).clip(min=1)
        comma = np.where(lengths == 1, _FIRST_COMMA, _LATER_COMMA)
        end = np.log10(_USUAL_LENGTH / lengths)
        return np.array([np.column_stack([comma, end, end + cost]) for cost in (_OTHER_QUESTION, _OPENED_QUESTION)])
