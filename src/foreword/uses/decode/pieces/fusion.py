"""Shallow fusion over a recogniser's pieces: weight * log10 P(text) - penalty * words, and the hotwords' bonus."""

from collections.abc import Iterable, Sequence
from functools import lru_cache
from typing import NamedTuple

from foreword.uses.decode.pieces.hotword_matcher import HotwordMatcher, Match
from foreword.uses.decode.pieces.prefix_scorer import Prefix, PrefixScorer
from foreword.uses.decode.settings import SearchSettings


class TextState(NamedTuple):
    """It holds no score, so hypotheses with the same state score the same from here on."""

    prefix: Prefix | None
    match: Match | None


class PieceFusion:
    """Scores are in nats, to be added to the recogniser's ln P. With no model and no hotwords, all are 0."""

    def __init__(
        self,
        spellings: Sequence[bytes],
        scorer: PrefixScorer | None,
        matcher: HotwordMatcher | None,
        settings: SearchSettings,
    ) -> None:
        self._spellings = spellings
        self._scorer = scorer
        self._matcher = matcher
        self._settings = settings
        self._step = lru_cache(1 << 14)(self._add_text)
        self.start = TextState(scorer.start if scorer else None, matcher.start if matcher else None)

    def extend(self, state: TextState, piece: int) -> tuple[float, TextState]:
        """The change in the score when a piece follows, lookahead included, and the state after it."""
        return self._step(state, self._spellings[piece])

    def favours(self, state: TextState, piece: int) -> bool:
        """Whether the piece adds to a hotword. This is much quicker than `extend`."""
        return bool(self._matcher and state.match and self._matcher.extend(state.match, self._spellings[piece])[0] > 0)

    def finish(self, state: TextState) -> float:
        """The change in the score if the text ends here. Audio may stop anywhere, so `</s>` is not scored."""
        return self._step(state, b" ")[0]

    def score(self, pieces: Iterable[int]) -> float:
        """That of a whole text."""
        total, state = 0.0, self.start
        for piece in pieces:
            gain, state = self._step(state, self._spellings[piece])
            total += gain
        return total + self.finish(state)

    def _add_text(self, state: TextState, spelling: bytes) -> tuple[float, TextState]:
        gain = 0.0
        prefix, match = state
        if self._matcher and match:
            gain, match = self._matcher.extend(match, spelling)
        if self._scorer and prefix:
            longer = self._scorer.extend(prefix, spelling)
            gain += self._weighted(self._scorer, longer) - self._weighted(self._scorer, prefix)
            prefix = longer._replace(log10_prob=0.0, words=0, unknown=0)
        return gain, TextState(prefix, match)

    def _weighted(self, scorer: PrefixScorer, prefix: Prefix) -> float:
        settings = self._settings
        log10_prob = scorer.log10_prob(prefix) - settings.unk_penalty * prefix.unknown
        return settings.weight * log10_prob - settings.penalty * scorer.word_count(prefix)
