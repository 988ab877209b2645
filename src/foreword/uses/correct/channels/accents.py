"""Accents that were left out, or spelt as German does without them: `fuer` and `Strasse`."""

from collections.abc import Sequence

from foreword.errors import ForewordError
from foreword.text.normalize.character_map import CharacterMap
from foreword.text.normalize.characters import without_accents
from foreword.text.spelling.folding import caseless
from foreword.uses.correct.channels.base import Channel, Form
from foreword.uses.correct.passages import Style
from foreword.uses.correct.settings import Costs
from foreword.uses.correct.tokens import TokenReader
from foreword.uses.correct.words import WordList

_FORGOTTEN = 1.5  # the cost of accents that a writer left out, who wrote others
_SPELT_OUT = str.maketrans({"ä": "ae", "ö": "oe", "ü": "ue", "œ": "oe", "æ": "ae", "ø": "oe", "å": "aa"})


@CharacterMap
def _plain(character: str) -> str:
    return without_accents(character).replace("ß", "ss")


class Accents(Channel):
    tuned = ("accent_cost",)

    def __init__(self, words: WordList, tokens: TokenReader) -> None:
        super().__init__(words, tokens)
        self._accented: dict[str, list[str]] = {}  # by each plain spelling
        for key in words.spellings:
            if not key.isascii():
                for plain in {_plain(key), _plain(key.translate(_SPELT_OUT))} - {key}:
                    self._accented.setdefault(plain, []).append(key)
        if not self._accented:
            raise ForewordError(
                "--fix accents needs a model that has words with accents, and this one has none; "
                "train one on text in that language, with --tokenizer words"
            )

    def forms(self, typed: Sequence[str], style: Style, costs: Costs) -> list[list[Form]]:
        cost = _FORGOTTEN * style.has_accents + costs.accent_cost
        return [[Form(key, cost, cost) for key in self._accented.get(caseless(word), ())] for word in typed]
