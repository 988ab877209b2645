"""Find words by how they start, whatever their case, accents, apostrophes and hyphens, or with one slip."""

import unicodedata
from bisect import bisect_left
from collections.abc import Iterator, Sequence

import numpy as np

from foreword.runtime.arrays import Ints
from foreword.text.normalize.character_map import CharacterMap
from foreword.text.normalize.characters import without_accents

APOSTROPHES = "'’\u02bc"
JOINERS = APOSTROPHES + "-\u2010\u2011"  # marks that may stand inside a word
SHORTEST_SLIP = 3  # with fewer letters, one slip fits nearly any word

_LAST_CHARACTER = "\U0010ffff"
_PLAIN_APOSTROPHES = str.maketrans(dict.fromkeys(APOSTROPHES, "'"))


@CharacterMap
def fold(character: str) -> str:
    """What is left for matching. A Korean syllable becomes its letters, so that one which is half typed matches."""
    if character in JOINERS:
        return ""
    return unicodedata.normalize("NFD", "".join(map(without_accents, character.casefold())))


def caseless(word: str) -> str:
    """One key for `Don't` and `DON'T`, with either apostrophe. Accents count."""
    return word.lower() if word.isascii() else unicodedata.normalize("NFC", word.lower().translate(_PLAIN_APOSTROPHES))


def span_of(keys: Sequence[str], start: str) -> slice:
    """Where the sorted `keys` are that begin with `start`."""
    first = bisect_left(keys, start)
    return slice(first, bisect_left(keys, start + _LAST_CHARACTER, first))


def slips(keys: Sequence[str], typed: str) -> list[str]:
    """What `typed` may have been meant for: with two letters swapped, or one added, left out or changed.

    Only those are listed which, as far as the slip, begin one of the sorted `keys`.
    """
    meant = set()
    for at in range(len(typed)):
        good = typed[:at]
        if not (letters := list(_next_letters(keys, good))):
            break
        meant.add(good + typed[at + 1 :])
        meant.add(good + typed[at + 1 : at + 2] + typed[at] + typed[at + 2 :])
        meant.update(good + letter + rest for letter in letters for rest in (typed[at:], typed[at + 1 :]))
    return sorted(meant - {typed})


def _next_letters(keys: Sequence[str], start: str) -> Iterator[str]:
    at = bisect_left(keys, start + "\0")
    while at < len(keys) and keys[at].startswith(start):
        letter = keys[at][len(start)]
        yield letter
        at = bisect_left(keys, start + letter + _LAST_CHARACTER, at + 1)


class FoldedIndex:
    """Words in the order of their folded spellings. Its methods take folded text, and give places in `words`."""

    def __init__(self, words: Sequence[str]) -> None:
        folded = fold("\n".join(words)).split("\n")
        order = sorted(range(len(words)), key=folded.__getitem__)
        self.keys = [folded[place] for place in order]
        self._places = np.array(order, np.int64)

    def equal_to(self, key: str) -> Ints:
        first = bisect_left(self.keys, key)
        return self._places[first : bisect_left(self.keys, key + "\0", first)]

    def starting_with(self, start: str) -> Ints:
        return self._places[span_of(self.keys, start)]

    def starting_near(self, start: str) -> Ints:
        """The words that start with one of the `slips` of `start`."""
        spans = (span_of(self.keys, meant) for meant in slips(self.keys, start))
        found = [self._places[span] for span in spans if span.start < span.stop]
        return np.unique(np.concatenate([self._places[:0], *found]))

    def meant_by(self, key: str) -> list[int]:
        """The words that equal `key`; if none does, those that are one slip from it; or else those that it starts."""
        places = self.equal_to(key).tolist()
        if not places and len(key) >= SHORTEST_SLIP:
            ended = key + "\0"  # so that its last letter may be the one left out
            meant = {word.rstrip("\0") for word in slips(self.keys, ended)}
            places = [place for word in meant for place in self.equal_to(word).tolist()]
        return sorted(places or self.starting_with(key).tolist()) if key else []
