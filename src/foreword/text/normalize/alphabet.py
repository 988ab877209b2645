"""Make text fit a speech recogniser: its letter case and its characters."""

import logging
import re
import threading
import unicodedata
from collections import Counter
from collections.abc import Iterator, Mapping

from foreword.errors import warn
from foreword.text.normalize.base import ANY_CHARACTER, UNK_PLACEHOLDER
from foreword.text.normalize.character_map import CharacterMap
from foreword.text.normalize.characters import lower, plain_quote, without_accents

_UNDECOMPOSED = str.maketrans({"æ": "ae", "œ": "oe", "þ": "th", "ð": "d", "\u2010": "-", "\u2011": "-"})
_LOOSE_APOSTROPHE = re.compile(r"'(?:(?<!\w')|(?!\w))")  # an apostrophe at the edge of a word is a quotation mark
_LOOSE_HYPHEN = re.compile(r"-(?:(?<!\w-)|(?!\w))")
_VARIATION_SELECTOR = re.compile("[\ufe00-\ufe0f\U000e0100-\U000e01ef]")  # a combining mark that only picks a glyph
_SHOWN = 12
_MAX_DROPPED_LETTERS = 0.02  # of all letters


class AlphabetFitter:
    """A step that leaves only the alphabet's characters and white space. It counts the others."""

    def __init__(self, alphabet: str) -> None:
        self._alphabet = frozenset(alphabet) - {ANY_CHARACTER}
        self._has_byte_fallback = ANY_CHARACTER in alphabet
        self._only_lower, self._only_upper = alphabet.islower(), alphabet.isupper()
        self._characters = CharacterMap(self._fitted)
        self._seen = Counter[str]()
        self._lock = threading.Lock()

    def __call__(self, text: str) -> str:
        text, counts = self._characters.with_counts(unicodedata.normalize("NFC", text))
        self.add_tally(counts)
        if "-" in self._alphabet:
            text = _LOOSE_HYPHEN.sub(" ", text)
        return _LOOSE_APOSTROPHE.sub(" ", text)

    def tally(self) -> Mapping[str, int]:
        return self._seen

    def add_tally(self, tally: Mapping[str, int]) -> None:
        with self._lock:
            self._seen.update(tally)

    def _fitted(self, character: str) -> str:
        """Its first spelling that the alphabet has. With none, a letter is left out, and anything else is a space."""
        if character in ("\n", UNK_PLACEHOLDER):
            return character
        category = unicodedata.category(character)
        if self._has_byte_fallback and category[0] in "LM" and not _VARIATION_SELECTOR.match(character):
            return self._fitted_letter(character)
        for spelling in _spellings(character):
            if spelling and not spelling.isspace() and self._alphabet.issuperset(spelling):
                return spelling
        return "" if category[0] in "LM" or (category == "Cf" and character != "\u200b") else " "

    def _fitted_letter(self, letter: str) -> str:
        """Bytes spell any letter, so only its case changes, or a form such as `ﬁ` whose plain letters are listed."""
        if letter in self._alphabet:
            return letter
        plain = self._in_listed_case(unicodedata.normalize("NFKC", plain_quote(letter)))
        return plain if self._alphabet.issuperset(plain) else self._in_listed_case(letter)

    def _in_listed_case(self, letters: str) -> str:
        if self._only_lower:
            return lower(letters)
        return letters.upper() if self._only_upper else letters

    def report_dropped(self) -> None:
        """Log the characters that were dropped, and warn if many were letters. Then start counting anew."""
        with self._lock:
            seen, self._seen = self._seen, Counter()
        in_order = sorted(seen)  # so that ties do not depend on which thread counted first
        lost = (character for character in in_order if not (character.isspace() or self._fitted(character).strip()))
        dropped = Counter({character: seen[character] for character in lost})
        if not dropped:
            return
        listing = ", ".join(f"{character!r} {count:,}" for character, count in dropped.most_common(_SHOWN))
        listing += f", and {len(dropped) - _SHOWN:,} other kinds" if len(dropped) > _SHOWN else ""
        logging.getLogger("foreword").info(f"dropped {dropped.total():,} characters that the alphabet lacks: {listing}")
        letters = Counter({character: count for character, count in dropped.items() if character.isalpha()})
        share = letters.total() / max(1, sum(count for character, count in seen.items() if character.isalpha()))
        if share > _MAX_DROPPED_LETTERS:
            warn(
                f"the alphabet lacks {share:.0%} of the text's letters, such as "
                f"{' '.join(letter for letter, _ in letters.most_common(5))}; check that the labels are for this "
                "language, and name it for numbers, as in --normalize numbers:ru"
            )


def _spellings(character: str) -> Iterator[str]:
    """Ways to write a character, the most faithful first, each in both letter cases."""
    compatible = unicodedata.normalize("NFKC", plain_quote(character))
    bare = "".join(map(without_accents, compatible))
    forms = (
        character,
        unicodedata.normalize("NFD", character),
        compatible,
        bare,
        bare.casefold().translate(_UNDECOMPOSED),
    )
    for form in forms:
        yield from (form, form.lower(), form.upper())
