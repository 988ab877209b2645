"""The words and phrases that `complete` must not offer."""

from collections.abc import Iterable
from functools import lru_cache

from foreword.errors import ForewordError
from foreword.text.spelling.folding import caseless
from foreword.uses.complete import typed


class Blocklist:
    """A word is blocked in any letter case, and as a part of another: `darn` blocks `Darn's` and `darn-it`."""

    def __init__(self, phrases: Iterable[str]) -> None:
        self._phrases = {tuple(typed.PART.findall(caseless(phrase))) for phrase in phrases} - {()}
        self._lengths = {len(phrase) for phrase in self._phrases}

    def blocks(self, before: str, added: str) -> bool:
        """Whether a blocked phrase ends in the text that is `added` to the text `before`."""
        if not self._phrases:
            return False
        head = caseless(before[-typed.MAX_WORD_LENGTH * max(self._lengths) :])
        found = list(typed.PART.finditer(head + caseless(added)))
        parts = tuple(part[0] for part in found)
        ends = (at + 1 for at, part in enumerate(found) if part.end() > len(head))
        return any(parts[max(end - length, 0) : end] in self._phrases for end in ends for length in self._lengths)


_cached_blocklist = lru_cache(4)(Blocklist)


def blocklist(blocked: Iterable[str] | None) -> Blocklist:
    refusal = "blocked takes a list of words, and got {!r:.60}"
    if isinstance(blocked, str):
        raise ForewordError(refusal.format(blocked))
    try:
        return _cached_blocklist(frozenset(() if blocked is None else blocked))
    except (TypeError, AttributeError):
        raise ForewordError(refusal.format(blocked)) from None
