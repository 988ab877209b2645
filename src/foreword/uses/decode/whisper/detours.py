"""A beam search for the close calls of a greedy text.

A plain beam fills up with texts that differ only in a comma long ago. Here a hypothesis is a detour: it leaves the
greedy text at any token, and ends when it has rejoined it for two words. The detours of all places advance together,
the most promising first, so the decoder's rows go where the text is in doubt.

A detour spells about as much as it replaces. Whisper gives a text that stops early a high score, and a language model
likes a stock phrase, but neither can win here.
"""

import heapq
import math
from bisect import bisect_left
from collections import defaultdict
from itertools import count
from typing import NamedTuple

from foreword.uses.decode.pieces.fusion import PieceFusion, TextState
from foreword.uses.decode.pieces.repetition import second_turn
from foreword.uses.decode.whisper.greedy import Search, Step, TopTokens, WindowDecoder, taken

_MARGIN = 9.0  # nats: how far a token may be behind Whisper's likeliest
_MAX_DEFICIT = 6.0  # of a detour's fused score
_MAX_LOSS = 15.0  # of Whisper's own score, whatever the fusion gives for it
_LAST_DEFICIT = 0.0  # once the beam's rows are spent
_ROUNDS = 8  # over which they are spread
_MAX_TOKENS = 24  # in a detour
_MAX_ROWS = 64  # in one round
_REJOIN_WORDS = 2
_REJOIN_TOKENS = 5  # which are enough in a script without spaces
_MAX_DRIFT = 10  # letters by which a detour may be longer or shorter than what it replaces


class Detour(NamedTuple):
    """Has `tokens` in place of the greedy text's from `begin` up to `end`. Either may hold the end token."""

    begin: int
    end: int
    tokens: tuple[int, ...]
    log_probs: tuple[float, ...]


class _Path(NamedTuple):
    begin: int  # how many of the greedy text's tokens come first
    tokens: tuple[int, ...]
    log_probs: tuple[float, ...]
    text: str  # all of it, without letter case and punctuation
    letters: int
    state: TextState
    own_score: float  # Whisper's
    score: float  # with the fusion's


class DetourSearch:
    def __init__(self, decoder: WindowDecoder, steps: list[Step], fusion: PieceFusion) -> None:
        self._decoder = decoder
        self._forms = decoder.tokens.forms
        self._fusion = fusion
        self._steps = steps
        self._greedy = taken(steps)
        empty = _Path(0, (), (), "", 0, fusion.start, 0.0, 0.0)
        self._prefixes = [empty]  # of the greedy text, by their number of tokens
        self._places: defaultdict[str, list[int]] = defaultdict(list)  # of each form in it
        for at, step in enumerate(steps):
            longer = self._extended(self._prefixes[-1], *step.choices[0])
            self._prefixes.append(longer._replace(begin=at + 1, tokens=(), log_probs=()))
            self._places[self._forms[self._greedy[at]]].append(at)
        self._lengths = [prefix.letters for prefix in self._prefixes]
        self._best = {prefix.text: math.inf for prefix in self._prefixes}  # the score with which each text was reached
        self._frontier: list[tuple[float, int, int, _Path]] = []  # a deficit, a tie-breaker, and the parent's node
        self._arrivals = count()
        self._found: list[Detour] = []

    def run(self, beam: int) -> Search[list[Detour]]:
        """It takes about as many of the decoder's rows as a plain beam of this width, of which greedy search is 1."""
        if beam == 1:
            return []
        for prefix, step in zip(self._prefixes, self._steps, strict=False):
            self._branch(prefix, step.node, step.choices[1:], step.choices[0][1], 0.0)
        rows = (beam - 1) * len(self._steps)
        width = min(_MAX_ROWS, math.ceil(rows / _ROUNDS))
        spare = rows  # to finish the detours that are ahead
        while rows > -spare and (chosen := self._pop(width, _MAX_DEFICIT if rows > 0 else _LAST_DEFICIT)):
            rows -= len(chosen)
            deficits, parents, paths = zip(*chosen, strict=True)
            first = len(self._decoder.tree)
            following = yield from self._decoder.expand(parents, [path.tokens[-1] for path in paths])
            for node, (path, choices, deficit) in enumerate(zip(paths, following, deficits, strict=True), first):
                self._branch(path, node, choices, choices[0][1], deficit)
        return self._found

    def _pop(self, width: int, max_deficit: float) -> list[tuple[float, int, _Path]]:
        chosen: list[tuple[float, int, _Path]] = []
        while self._frontier and len(chosen) < width and self._frontier[0][0] < max_deficit:
            deficit, _, parent, path = heapq.heappop(self._frontier)
            if len(path.tokens) == 1 or self._best[path.text] == path.score:
                chosen.append((deficit, parent, path))
        return chosen

    def _branch(self, path: _Path, node: int, choices: TopTokens, best_log_prob: float, behind: float) -> None:
        """Extend a path whose deficit is `behind`.

        Of the paths that spell one text only the best goes on, but any gets a second token.
        """
        for token, log_prob in choices:
            regret = best_log_prob - log_prob
            if regret > _MARGIN:
                return
            if max(0.0, behind) + regret > _MAX_DEFICIT and not self._goes_on_with_hotword(path, token):
                continue
            longer = self._extended(path, token, log_prob)
            end = self._rejoins(longer)
            if token == self._decoder.tokens.end and not end:
                continue
            rival = self._prefixes[end or self._level_with(longer)]
            deficit = rival.score - longer.score
            if deficit > _MAX_DEFICIT or rival.own_score - longer.own_score > _MAX_LOSS:
                continue
            is_best = longer.score > self._best.get(longer.text, -math.inf)
            if is_best:
                self._best[longer.text] = longer.score
            if end:
                if is_best:
                    self._found.append(Detour(path.begin, end, longer.tokens, longer.log_probs))
            elif (is_best or not path.tokens) and self._may_go_on(longer):
                heapq.heappush(self._frontier, (deficit, next(self._arrivals), node, longer))

    def _goes_on_with_hotword(self, path: _Path, token: int) -> bool:
        return self._forms[token][:1].isalnum() and self._fusion.favours(path.state, token)

    def _extended(self, path: _Path, token: int, log_prob: float) -> _Path:
        if token == self._decoder.tokens.end:
            gain, state = self._fusion.finish(path.state), path.state
            text = path.text.rstrip() + "\n"
        else:
            gain, state = self._fusion.extend(path.state, token)
            form = self._forms[token]
            text = path.text + (form.lstrip() if path.text[-1:] in ("", " ") else form)
        letters = path.letters + self._decoder.tokens.letters[token]
        scores = path.own_score + log_prob, path.score + log_prob + gain
        return _Path(path.begin, (*path.tokens, token), (*path.log_probs, log_prob), text, letters, state, *scores)

    def _level_with(self, path: _Path) -> int:
        """How many of the greedy text's tokens it takes to spell as much."""
        return min(bisect_left(self._lengths, path.letters, path.begin + 1), len(self._greedy))

    def _may_go_on(self, path: _Path) -> bool:
        room = min(_MAX_TOKENS, self._decoder.max_tokens - path.begin)
        is_too_long = path.letters > self._lengths[-1] + _MAX_DRIFT
        return not is_too_long and len(path.tokens) < room and not second_turn(path.tokens)

    def _rejoins(self, path: _Path) -> int | None:
        """If the path ends as a stretch of the greedy text does: the place after the nearest such stretch."""
        if path.tokens[-1] == self._decoder.tokens.end:
            return len(self._greedy) if abs(self._lengths[-1] - path.letters) <= _MAX_DRIFT else None
        if len(path.tokens) < _REJOIN_WORDS or not self._forms[path.tokens[-1]].strip():
            return None
        drifts = {
            at + 1: drift
            for at in self._places.get(self._forms[path.tokens[-1]], ())
            if (drift := abs(self._lengths[at + 1] - path.letters)) <= _MAX_DRIFT and self._agrees(path, at + 1)
        }
        return min(drifts, key=drifts.__getitem__, default=None)

    def _agrees(self, path: _Path, end: int) -> bool:
        sides = (path.tokens, self._greedy[path.begin : end])
        own, greedy = (filter(str.strip, map(self._forms.__getitem__, reversed(side))) for side in sides)
        words = 0
        for tokens, (form, other) in enumerate(zip(own, greedy, strict=False), 1):
            words += " " in form
            if form != other or words == _REJOIN_WORDS or tokens == _REJOIN_TOKENS:
                return form == other
        return False
