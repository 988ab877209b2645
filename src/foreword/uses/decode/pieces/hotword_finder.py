"""Find hotwords in a finished text, in any letter case, and spell them as their list does."""

import re
import unicodedata
from bisect import bisect_right
from collections.abc import Iterator, Mapping, Sequence
from itertools import accumulate
from typing import NamedTuple

import numpy as np

from foreword.records.batch import spliced
from foreword.text.prose.sentence_breaks import sentence_starts
from foreword.uses.unspaced import with_word_ends

POSSESSIVE = "'s"

_BREAKS = re.escape('.,;:!?"…¡¿«»“”„()[]-‐–—。、，！？；：')  # they end a word, as a space does
_BREAK = re.compile(rf"[\s{_BREAKS}]+")
_WORD = re.compile(rf"[^\s{_BREAKS}]+")
_CLAUSE_END = re.compile(r"[.,;:!?]\s")


def folded(text: str) -> str:
    """The form in which hotwords are matched: without letter case, and with one space wherever words are divided."""
    text = unicodedata.normalize("NFC", text).casefold().replace("’", "'")
    return _BREAK.sub(" ", with_word_ends(text))


class Occurrence(NamedTuple):
    start: int  # in characters
    end: int
    text: str  # as it should be spelt


class HotwordFinder:
    """It finds them from left to right. Of those that start at one word, the longest counts."""

    def __init__(self, weights: Mapping[str, float], heard_as: Mapping[str, str] | None = None) -> None:
        """`heard_as` has the texts' spelling of any phrase whose digits or accents they lack."""
        self._listed: dict[tuple[str, ...], list[str]] = {}
        for phrase in (phrase for phrase, weight in weights.items() if weight > 0):
            key = tuple(folded((heard_as or {}).get(phrase, phrase)).split())
            self._listed.setdefault(key, []).append(" ".join(phrase.split()))
        self._lengths = sorted({len(key) for key in self._listed if key}, reverse=True)

    def __bool__(self) -> bool:
        return bool(self._lengths)

    def respell(self, text: str) -> str:
        return spliced(text, self.occurrences(text))

    def in_words(self, words: Sequence[str], separator: str = " ") -> Iterator[tuple[slice, str]]:
        """For each hotword, the words that hold a part of it, and its spelling in the list."""
        ends = list(accumulate(len(word) + len(separator) for word in words))
        for _, (start, end, spelling) in self._matches(separator.join(words)):
            yield slice(bisect_right(ends, start), bisect_right(ends, end - 1) + 1), spelling

    def occurrences(self, text: str) -> Iterator[Occurrence]:
        """Each is spelt as the list has it, except that a sentence keeps its first capital."""
        matches = list(self._matches(text))
        capitalized = _capitalized_first_words(text) if matches else set()
        return (one._replace(text=_as_first_word(one.text)) if at in capitalized else one for at, one in matches)

    def _matches(self, text: str) -> Iterator[tuple[int, Occurrence]]:
        """Each is spelt as the list has it, and comes after the index of its first word."""
        spans = list(_word_spans(text)) if self else []
        keys = [folded(text[start:end]).strip() for start, end in spans]
        at = 0
        while at < len(keys):
            for length in self._lengths:
                if at + length <= len(keys) and (found := self._find(text, spans, keys, slice(at, at + length))):
                    yield at, found
                    at += length - 1
                    break
            at += 1

    def _find(
        self, text: str, spans: Sequence[tuple[int, int]], keys: Sequence[str], words: slice
    ) -> Occurrence | None:
        *first, last = keys[words]
        start, end = spans[words.start][0], spans[words.stop - 1][1]
        if (*first, last) not in self._listed and last.endswith(POSSESSIVE):
            last = last.removesuffix(POSSESSIVE)
            end -= len(POSSESSIVE)
        if not (listed := self._listed.get((*first, last))):
            return None
        spelling = text[start:end] if text[start:end] in listed else listed[0]
        if len(_CLAUSE_END.findall(text[start:end])) > len(_CLAUSE_END.findall(spelling)):
            return None  # such as "is new. York is old"
        inner = list(_WORD.finditer(spelling))
        before, after = spelling[: inner[0].start()], spelling[inner[-1].end() :]  # as in `.NET` and `Yahoo!`
        start -= len(before) * text.endswith(before, 0, start)
        end += len(after) * text.startswith(after, end)
        return Occurrence(start, end, spelling)


def _capitalized_first_words(text: str) -> set[int]:
    """The indices of the words that start a sentence with a capital. A text all in capitals has none."""
    if text.isupper():
        return set()
    starts = [start for start, _ in _word_spans(text)]
    firsts = np.searchsorted(starts, sentence_starts(text)).tolist()
    return {at for at in firsts if at < len(starts) and text[starts[at]].isupper()}


def _as_first_word(spelling: str) -> str:
    """A word with a capital of its own, such as `iPhone`, stays as it is."""
    return spelling[0].title() + spelling[1:] if spelling.split()[0].islower() else spelling


def _word_spans(text: str) -> Iterator[tuple[int, int]]:
    for found in _WORD.finditer(text):
        start = found.start()
        for word in with_word_ends(found[0]).split():
            yield start, start + len(word)
            start += len(word)
