"""Shallow fusion over a recogniser's pieces: weight * log10 P(text) - penalty * words, and the hotwords' bonus."""

from collections.abc import Iterable, Sequence
from functools import lru_cache
from typing import NamedTuple

from foreword.uses.decode.pieces.hotword_matcher import HotwordMatcher, Match
from foreword.uses.decode.pieces.prefix_scorer import Prefix, PrefixScorer
from foreword.uses.decode.settings import SearchSettings


class TextState(NamedTuple):
    """Hypotheses with the same state score the same from here on."""

    prefix: Prefix | None
    match: Match | None
    lookahead: float = 0.0  # what the partial word has been given so far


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
        """The change in the score if the text ends here."""
        gain, (_, match, _) = self._step(state, b" ")
        if self._scorer and state.prefix:
            gain += self._settings.weight * self._scorer.log10_prob_of_end(state.prefix)
        return gain + self._matcher.finish(match) if self._matcher and match else gain

    def score(self, pieces: Iterable[int]) -> float:
        """That of a whole text."""
        total, state = 0.0, self.start
        for piece in pieces:
            gain, state = self._step(state, self._spellings[piece])
            total += gain
        return total + self.finish(state)

    def _add_text(self, state: TextState, spelling: bytes) -> tuple[float, TextState]:
        gain = 0.0
        prefix, match, lookahead = state
        if self._matcher and match:
            gain, match = self._matcher.extend(match, spelling)
        if self._scorer and prefix:
            weight, penalty = self._settings.weight, self._settings.penalty
            longer = self._scorer.extend(prefix, spelling)
            prefix = Prefix(longer.state, 0.0, longer.starts_sentence, longer.word)
            gain += weight * (longer.log10_prob - self._settings.unk_penalty * longer.unknown) - penalty * longer.words
            gain -= lookahead
            lookahead = weight * self._scorer.log10_prob(prefix) - penalty * self._scorer.word_count(prefix)
        return gain + lookahead, TextState(prefix, match, lookahead)
