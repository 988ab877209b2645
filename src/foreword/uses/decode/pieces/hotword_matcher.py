"""Match hotwords as a text grows, in any letter case and any division into pieces."""

from collections.abc import Mapping
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from foreword.jit.kernels import specialized
from foreword.text.pieces import decoded
from foreword.uses.decode.pieces.hotword_finder import POSSESSIVE, folded
from foreword.uses.decode.search.automaton import advance, build_automaton
from foreword.uses.decode.search.byte_trie import ROOT


class Match(NamedTuple):
    node: int  # the automaton's
    in_word: bool
    pending: bytes  # the first bytes of a character


class HotwordMatcher:
    """A partial match gets its share of the phrase's weight, and gives it back if the match fails."""

    def __init__(self, weights: Mapping[str, float]) -> None:
        """A phrase earns its weight with a possessive `'s` too."""
        phrases = {key: weight for phrase, weight in weights.items() if (key := folded(phrase).strip())}
        phrases = {key + POSSESSIVE: weight for key, weight in phrases.items()} | phrases
        self._automaton = build_automaton({key.encode(errors="replace"): weight for key, weight in phrases.items()})
        self._advance = specialized(advance, self._automaton, ROOT, np.frombuffer(b"", np.uint8))
        self.extend = lru_cache(1 << 16)(self._extend)
        self.start = self._extend(Match(ROOT, True, b""), b" ")[1]

    def finish(self, match: Match) -> float:
        """The change in the bonus if the text ends here. No phrase holds the byte 0, so a partial match fails."""
        return self.extend(match, b" \0 ")[0]

    def _extend(self, match: Match, spelling: bytes) -> tuple[float, Match]:
        """The change in the bonus when a piece follows, and the match after it."""
        characters, pending = decoded(match.pending + spelling)
        text = folded(characters) if match.in_word else folded(characters).lstrip()
        if not text:
            return 0.0, match._replace(pending=pending)
        gain, node = self._advance(self._automaton, match.node, np.frombuffer(text.encode(), np.uint8))
        return gain, Match(node, not text.endswith(" "), pending)
