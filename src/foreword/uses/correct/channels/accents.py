"""Accents that were left out, or spelt as German does without them: `fuer` and `Strasse`."""

from collections.abc import Iterator, Sequence

from foreword.errors import ForewordError
from foreword.text.normalize.character_map import CharacterMap
from foreword.text.normalize.characters import without_accents
from foreword.text.spelling.folding import caseless
from foreword.uses.correct.channels.base import Channel, Form
from foreword.uses.correct.passages import Style
from foreword.uses.correct.settings import Costs
from foreword.uses.correct.tokens import TokenReader
from foreword.uses.correct.typos import MAX_LETTERS
from foreword.uses.correct.words import WordList

_LOST = 0.2
_GUESSED = 1.0  # on top, for each accent of a word that the model lacks
_FORGOTTEN = 1.5  # the cost of accents that a writer left out, who wrote others
_SPELT_OUT = str.maketrans({"ä": "ae", "ö": "oe", "ü": "ue", "œ": "oe", "æ": "ae", "ø": "oe", "å": "aa"})


@CharacterMap
def _plain(character: str) -> str:
    return without_accents(character).replace("ß", "ss")


class Accents(Channel):
    tuned = ("accent_cost",)

    def __init__(self, words: WordList, tokens: TokenReader, *, is_revised: bool) -> None:
        super().__init__(words, tokens, is_revised=is_revised)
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
        letters = {letter for keys in self._accented.values() for key in keys for letter in key if not letter.isascii()}
        self._letters = sorted(
            {(plain, one) for one in letters for plain in (_plain(one), _plain(one.translate(_SPELT_OUT))) if plain}
            - {(one, one) for one in letters}
        )

    def forms(self, typed: Sequence[str], style: Style, costs: Costs) -> list[list[Form]]:
        cost = _LOST + _FORGOTTEN * style.has_accents + costs.accent_cost
        keys = list(map(caseless, typed))
        found = {key: [Form(one, cost, cost) for one in self._accented.get(key, ())] for key in keys}
        known = self.words.spellings
        guesses = {key: key for key, own in found.items() if not own and key not in known and len(key) <= MAX_LETTERS}
        while guesses := self._with_one_more(guesses):
            cost += _GUESSED
            for key, guess in guesses.items():
                found[key].append(Form(guess, cost, cost))
        return [found[key] for key in keys]

    def _with_one_more(self, guesses: dict[str, str]) -> dict[str, str]:
        """Each spelling with the accent that makes its letters likeliest. Those that gain from none are left out."""
        variants = [(key, variant) for key, guess in guesses.items() for variant in (guess, *self._variants(guess))]
        spellings = [variant for _, variant in variants]
        in_both_cases = self.words.log10_unknown([*spellings, *map(str.capitalize, spellings)]).reshape(2, -1)
        best: dict[str, str] = {}
        for at in (-in_both_cases.max(axis=0)).argsort(kind="stable").tolist():
            best.setdefault(*variants[at])
        return {key: variant for key, variant in best.items() if variant != guesses[key]}

    def _variants(self, word: str) -> Iterator[str]:
        for plain, accented in self._letters:
            at = -1
            while (at := word.find(plain, at + 1)) >= 0:
                yield word[:at] + accented + word[at + len(plain) :]
