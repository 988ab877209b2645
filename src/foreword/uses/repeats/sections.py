"""Find the words of a batch a section at a time, since words and their passages take some 25 times their text's size.

A section is a run of whole texts, or a window on a long one.
"""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from foreword.uses.repeats.words import WORD, Sums, Words, words_of

WINDOW_CHARACTERS = 1 << 20


class Section(NamedTuple):
    words: Words
    sums: Sums
    own: int  # how many of the words are its own. The others end its last passages, and start the next window
    first_text: int
    start: int = 0  # where it starts in that text

    @classmethod
    def of(cls, texts: Sequence[str], first_text: int, start: int = 0) -> "Section":
        words, sums = words_of(texts)
        return cls(words, sums, len(words.spans), first_text, start)


def sections_of(texts: Sequence[str], length: int) -> Iterator[Section]:
    """Each passage of `length` words starts among the own words of one section, and ends in that section."""
    done = 0
    for at in np.flatnonzero(np.fromiter(map(len, texts), np.int64) > WINDOW_CHARACTERS).tolist():
        yield Section.of(texts[done:at], done)
        yield from _windows(texts[at], at, length)
        done = at + 1
    yield Section.of(texts[done:], done)


def _windows(text: str, number: int, length: int) -> Iterator[Section]:
    """A window starts at a word that counts as one even if only spaces divide words. It grows until it holds one."""
    start = 0
    size = WINDOW_CHARACTERS
    while start + size < len(text):
        window = Section.of([text[start : start + size]], number, start)
        spaced = window.sums.lengths[:, 1]
        cuts = np.flatnonzero(np.diff(spaced))
        cuts = cuts[spaced[cuts] + WORD * length <= spaced[cuts[-1:]]]  # the last word may be cut short
        if cuts.any():
            yield window._replace(own=int(cuts[-1]))
            start += int(window.words.spans[cuts[-1], 0])
        size = WINDOW_CHARACTERS if cuts.any() else 2 * size
    yield Section.of([text[start:]], number, start)


def words_in_sections(texts: Sequence[str]) -> Words:
    """The `Words` of the texts, without the memory that finding them all at once would take. They have no `lengths`."""
    offsets = np.cumsum([0, *(len(text) + 1 for text in texts)])
    dtype = np.int32 if offsets[-1] < 1 << 31 else np.int64
    spans = np.concatenate(
        [
            (section.words.spans[: section.own] + offsets[section.first_text] + section.start).astype(dtype)
            for section in sections_of(texts, 1)
        ]
    )
    firsts = spans[:, 0].searchsorted(offsets.astype(spans.dtype))
    return Words("\n".join([*texts, ""]), offsets, firsts, spans, np.zeros((0, 2), np.int64))
