"""Find hotwords in a text, in any letter case and any division into pieces, and spell them as their list does."""

import codecs
import re
import unicodedata
from collections.abc import Iterator, Mapping, Sequence
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from foreword.jit.kernels import specialized
from foreword.records.batch import spliced
from foreword.text.prose.sentence_breaks import sentence_starts
from foreword.uses.decode.search.automaton import advance, build_automaton
from foreword.uses.decode.search.byte_trie import ROOT
from foreword.uses.unspaced import with_word_ends

_BREAKS = re.escape('.,;:!?"…¡¿«»“”„()[]-‐–—。、，！？；：')  # they end a word, as a space does
_BREAK = re.compile(rf"[\s{_BREAKS}]+")
_WORD = re.compile(rf"[^\s{_BREAKS}]+")
_CLAUSE_END = re.compile(r"[.,;:!?]\s")
_POSSESSIVE = "'s"


def folded(text: str) -> str:
    """The form in which hotwords are matched: without letter case, and with one space wherever words are divided."""
    text = unicodedata.normalize("NFC", text).casefold().replace("’", "'")
    return _BREAK.sub(" ", with_word_ends(text))


class Match(NamedTuple):
    node: int  # the automaton's
    in_word: bool
    pending: bytes  # the first bytes of a character


class HotwordMatcher:
    """A partial match gets its share of the phrase's weight, and gives it back if the match fails."""

    def __init__(self, weights: Mapping[str, float]) -> None:
        """A phrase earns its weight with a possessive `'s` too."""
        phrases = {key: weight for phrase, weight in weights.items() if (key := folded(phrase).strip())}
        phrases = {key + _POSSESSIVE: weight for key, weight in phrases.items()} | phrases
        self._automaton = build_automaton({key.encode(errors="replace"): weight for key, weight in phrases.items()})
        self._advance = specialized(advance, self._automaton, ROOT, np.frombuffer(b"", np.uint8))
        self.extend = lru_cache(1 << 16)(self._extend)
        self.start = self._extend(Match(ROOT, True, b""), b" ")[1]

    def finish(self, match: Match) -> float:
        """The change in the bonus if the text ends here. No phrase holds the byte 0, so a partial match fails."""
        return self.extend(match, b" \0 ")[0]

    def _extend(self, match: Match, spelling: bytes) -> tuple[float, Match]:
        """The change in the bonus when a piece follows, and the match after it."""
        spelling = match.pending + spelling
        characters, used = codecs.utf_8_decode(spelling, "replace", False)
        text = folded(characters) if match.in_word else folded(characters).lstrip()
        if not text:
            return 0.0, match._replace(pending=spelling[used:])
        gain, node = self._advance(self._automaton, match.node, np.frombuffer(text.encode(), np.uint8))
        return gain, Match(node, not text.endswith(" "), spelling[used:])


class Respelling(NamedTuple):
    start: int  # in characters
    end: int
    text: str


class HotwordSpeller:
    """Writes the hotwords in a text as their list does, except that a sentence keeps its first capital."""

    def __init__(self, weights: Mapping[str, float], heard_as: Mapping[str, str] | None = None) -> None:
        """`heard_as` has the recogniser's spelling of any phrase whose digits or accents it lacks."""
        self._listed: dict[tuple[str, ...], list[str]] = {}
        for phrase in (phrase for phrase, weight in weights.items() if weight > 0):
            key = tuple(folded((heard_as or {}).get(phrase, phrase)).split())
            self._listed.setdefault(key, []).append(" ".join(phrase.split()))
        self._lengths = sorted({len(key) for key in self._listed if key}, reverse=True)

    def __bool__(self) -> bool:
        return bool(self._lengths)

    def __call__(self, text: str) -> str:
        return spliced(text, self.respellings(text))

    def respellings(self, text: str) -> Iterator[Respelling]:
        """The hotwords from left to right. Of those that start at one word, the longest counts."""
        spans = list(_word_spans(text)) if self else []
        keys = [folded(text[start:end]).strip() for start, end in spans]
        capitalized = _capitalized_first_words(text, spans)
        at = 0
        while at < len(keys):
            for length in self._lengths:
                if at + length <= len(keys) and (found := self._find(text, spans, keys, slice(at, at + length))):
                    yield found._replace(text=_as_first_word(found.text)) if at in capitalized else found
                    at += length - 1
                    break
            at += 1

    def _find(
        self, text: str, spans: Sequence[tuple[int, int]], keys: Sequence[str], words: slice
    ) -> Respelling | None:
        *first, last = keys[words]
        start, end = spans[words.start][0], spans[words.stop - 1][1]
        if (*first, last) not in self._listed and last.endswith(_POSSESSIVE):
            last = last.removesuffix(_POSSESSIVE)
            end -= len(_POSSESSIVE)
        if not (listed := self._listed.get((*first, last))):
            return None
        spelling = text[start:end] if text[start:end] in listed else listed[0]
        if len(_CLAUSE_END.findall(text[start:end])) > len(_CLAUSE_END.findall(spelling)):
            return None  # such as "is new. York is old"
        inner = list(_WORD.finditer(spelling))
        before, after = spelling[: inner[0].start()], spelling[inner[-1].end() :]  # as in `.NET` and `Yahoo!`
        start -= len(before) * text.endswith(before, 0, start)
        end += len(after) * text.startswith(after, end)
        return Respelling(start, end, spelling)


def _capitalized_first_words(text: str, spans: Sequence[tuple[int, int]]) -> set[int]:
    """The indices of the words that start a sentence with a capital. A text all in capitals has none."""
    if not spans or text.isupper():
        return set()
    starts = [start for start, _ in spans]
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
