"""Prefix search that ignores case, accents, apostrophes and hyphens, and may allow one typo."""

import unicodedata
from bisect import bisect_left
from collections.abc import Iterator, Sequence

import numpy as np

from foreword.runtime.arrays import Ints
from foreword.text.normalize.character_map import CharacterMap
from foreword.text.normalize.characters import without_accents

APOSTROPHES = "'’\u02bc"
JOINERS = APOSTROPHES + "-\u2010\u2011"  # punctuation that may occur inside a word
MIN_TYPO_LENGTH = 3  # with fewer letters, one edit matches nearly any word

_LAST_CHARACTER = "\U0010ffff"
_PLAIN_APOSTROPHES = str.maketrans(dict.fromkeys(APOSTROPHES, "'"))


@CharacterMap
def fold(character: str) -> str:
    """The folded form for matching. A Hangul syllable becomes its jamo, so that a partly typed one matches."""
    if character in JOINERS:
        return ""
    return unicodedata.normalize("NFD", "".join(map(without_accents, character.casefold())))


def caseless(word: str) -> str:
    """One key for `Don't` and `DON'T`, with either apostrophe. Accents count."""
    return word.lower() if word.isascii() else unicodedata.normalize("NFC", word.lower().translate(_PLAIN_APOSTROPHES))


def prefix_span(keys: Sequence[str], prefix: str) -> slice:
    """The range of the sorted `keys` that begin with `prefix`."""
    first = bisect_left(keys, prefix)
    return slice(first, bisect_left(keys, prefix + _LAST_CHARACTER, first))


def single_edits(keys: Sequence[str], typed: str) -> list[str]:
    """The strings at Damerau-Levenshtein distance 1 from `typed`.

    Only those are listed whose part before the edit is a prefix of one of the sorted `keys`.
    """
    edits = set()
    for at in range(len(typed)):
        head = typed[:at]
        if not (letters := list(_next_letters(keys, head))):
            break
        edits.add(head + typed[at + 1 :])
        edits.add(head + typed[at + 1 : at + 2] + typed[at] + typed[at + 2 :])
        edits.update(head + letter + rest for letter in letters for rest in (typed[at:], typed[at + 1 :]))
    return sorted(edits - {typed})


def _next_letters(keys: Sequence[str], prefix: str) -> Iterator[str]:
    at = bisect_left(keys, prefix + "\0")
    while at < len(keys) and keys[at].startswith(prefix):
        letter = keys[at][len(prefix)]
        yield letter
        at = bisect_left(keys, prefix + letter + _LAST_CHARACTER, at + 1)


class FoldedIndex:
    """Words in the order of their folded spellings. Its methods take folded text, and give positions in `words`."""

    def __init__(self, words: Sequence[str]) -> None:
        folded = fold("\n".join(words)).split("\n")
        order = sorted(range(len(words)), key=folded.__getitem__)
        self.keys = [folded[position] for position in order]
        self._positions = np.array(order, np.int64)

    def equal_to(self, key: str) -> Ints:
        first = bisect_left(self.keys, key)
        return self._positions[first : bisect_left(self.keys, key + "\0", first)]

    def starting_with(self, prefix: str) -> Ints:
        return self._positions[prefix_span(self.keys, prefix)]

    def closest(self, key: str) -> list[int]:
        """The words that equal `key`; if none does, those one edit from it; or else those that start with it."""
        positions = self.equal_to(key).tolist()
        if not positions and len(key) >= MIN_TYPO_LENGTH:
            ended = key + "\0"  # so that its last letter may be the deleted one
            edits = {word.rstrip("\0") for word in single_edits(self.keys, ended)}
            positions = [position for word in edits for position in self.equal_to(word).tolist()]
        return sorted(positions or self.starting_with(key).tolist()) if key else []
