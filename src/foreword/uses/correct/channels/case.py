"""Capitals. The search reads each word in all its letter cases anyway, and this channel writes the chosen one."""

from foreword.errors import ForewordError
from foreword.uses.correct.channels.base import Channel
from foreword.uses.correct.tokens import TokenReader
from foreword.uses.correct.words import WordList


class Case(Channel):
    tuned = ("capital_cost",)
    restores_case = True

    def __init__(self, words: WordList, tokens: TokenReader, *, is_revised: bool) -> None:
        super().__init__(words, tokens, is_revised=is_revised)
        if words.letter_case is not str and not words.usual_spellings:
            raise ForewordError(
                "--fix case needs a model of text with capitals and small letters, and this one's had one letter case; "
                "train one on ordinary prose"
            )
