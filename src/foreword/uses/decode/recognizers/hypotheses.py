"""A window's hypotheses: how they are ranked, and how those of all windows become one lattice."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np

from foreword.uses.decode.pieces.fusion import PieceFusion
from foreword.uses.decode.pieces.hotword_finder import folded
from foreword.uses.decode.search.state import NO_NODE, NODE
from foreword.uses.decode.transcript import Calibration, Spellings, Transcript, shared_ends

_MIN_GAP = 2  # unchanged pieces between two changes whose scores are taken to add up
_MARKS = {mark.encode() for mark in (*".,;:!?…。、，！？", "...")}


class Piece(NamedTuple):
    id: int
    start: int  # its first frame in the window
    end: int  # the frame after its last
    log_prob: float  # the recogniser's own, for the word's confidence


class Hypothesis(NamedTuple):
    pieces: Sequence[Piece]
    score: float  # from a search, ln P(pieces | audio) alone; `ranked` adds the model's and the hotwords' scores


class Heard(NamedTuple):
    """What a search found in one window. Only these texts, and combinations of their differences, can come out."""

    greedy: Sequence[int]  # the pieces of the recogniser's own text
    hypotheses: Sequence[Hypothesis]  # the search's best first, and then its close calls, each as a whole text
    is_cut_short: bool = False  # the recogniser ran out of room for pieces before the speech ended


NOTHING = Heard((), [Hypothesis((), 0.0)])


class _Change(NamedTuple):
    """Puts `pieces` in place of another hypothesis's from `begin` up to `end`."""

    begin: int
    end: int
    pieces: Sequence[Piece]
    gain: float

    @classmethod
    def between(cls, base: Hypothesis, other: Hypothesis) -> "_Change":
        old, new = base.pieces, other.pieces
        begin, tail = shared_ends([piece.id for piece in old], [piece.id for piece in new])
        return cls(begin, len(old) - tail, new[begin : len(new) - tail], other.score - base.score)

    def is_apart_from(self, other: "_Change") -> bool:
        return self.begin >= other.end + _MIN_GAP or other.begin >= self.end + _MIN_GAP


def _changed(base: Hypothesis, changes: Iterable[_Change]) -> Hypothesis:
    pieces, score = list(base.pieces), base.score
    for change in sorted(changes, key=lambda change: -change.begin):
        pieces[change.begin : change.end] = change.pieces
        score += change.gain
    return Hypothesis(pieces, score)


def ranked(heard: Heard, fusion: PieceFusion, spellings: Spellings) -> list[Hypothesis]:
    """The hypotheses with their whole scores, best first. Each has all the changes for the better that fit with it.

    Of those that differ only in letter case, punctuation or division into pieces, the best stands for all.
    """
    base, *others = (
        Hypothesis(pieces, score + fusion.score([piece.id for piece in pieces])) for pieces, score in heard.hypotheses
    )
    changes = sorted((_Change.between(base, other) for other in others), key=lambda change: -change.gain)
    chosen: list[_Change] = []
    for change in changes:
        if change.gain > 0 and all(map(change.is_apart_from, chosen)):
            chosen.append(change)
    sets = [chosen, *([other for other in chosen if other is not change] for change in chosen)]
    sets += [[change, *filter(change.is_apart_from, chosen)] for change in changes]
    distinct: dict[str, Hypothesis] = {}
    for hypothesis in sorted((_changed(base, one) for one in sets), key=lambda hypothesis: -hypothesis.score):
        distinct.setdefault(folded(spellings.text([piece.id for piece in hypothesis.pieces])).strip(), hypothesis)
    return list(distinct.values())


class LatticeBuilder:
    """Each window's best hypothesis extends one path, and each other one is a rival where it rejoins that path."""

    def __init__(self, spellings: Spellings) -> None:
        """The last of the `spellings` is a space, which ends each window."""
        self._spellings = spellings
        self._parts = [np.array([(0.0, 0.0, NO_NODE, 0, 0, 0, NO_NODE, NO_NODE, 0, 0.0)], NODE)]
        self._size = 1
        self._last = 0  # the node that ends the path
        self._acoustic = 0.0  # its score
        self._score = 0.0

    def add(self, hypotheses: Sequence[Hypothesis], first_frame: int) -> None:
        """The next window's `ranked` hypotheses."""
        best, *others = hypotheses
        end = best.pieces[-1].end if best.pieces else 0
        path = [*best.pieces, Piece(len(self._spellings.plain) - 1, end, end + 1, 0.0)]
        changes = [_Change.between(best, other) for other in others]
        nodes = np.zeros(len(path) + sum(len(change.pieces) + 1 for change in changes), NODE)
        nodes["first_rival"] = nodes["next_rival"] = NO_NODE
        used = 0

        def chain(pieces: Sequence[Piece], after: int) -> int:
            """Add nodes that follow the path's first `after` pieces. Returns the index of the last."""
            nonlocal used
            own = nodes[used : used + len(pieces)]
            ids, starts, ends, log_probs = map(np.array, zip(*pieces, strict=True))
            latest_end = path[after - 1].end if after else 0
            for at, piece in enumerate(pieces):
                if (at or after) and self._spellings.plain[piece.id] in _MARKS:  # it may come long after its word
                    ends[at] = latest_end
                latest_end = ends[at]
            own["parent"] = self._size + used - 1 + np.arange(len(own))
            own["parent"][0] = self._size + after - 1 if after else self._last
            own["symbol"] = ids
            own["first_frame"] = first_frame + starts
            own["last_frame"] = first_frame + ends - 1
            own["acoustic"] = (nodes["acoustic"][after - 1] if after else self._acoustic) + np.cumsum(log_probs)
            used += len(own)
            return used - 1

        chain(path, 0)
        for change in changes:
            rival = chain([*change.pieces, path[change.end]], change.begin)
            nodes["deficit"][rival] = -change.gain - nodes["acoustic"][change.end]
            nodes["lost_at"][rival] = self._size + change.end  # only their order counts
            nodes["next_rival"][rival] = nodes["first_rival"][change.end]
            nodes["first_rival"][change.end] = self._size + rival
        self._parts.append(nodes)
        self._last = self._size + len(path) - 1
        self._acoustic = float(nodes["acoustic"][len(path) - 1])
        self._size += len(nodes)
        self._score += best.score

    def transcript(self, calibration: Calibration | None = None) -> Transcript:
        ends, scores = np.array([self._last]), np.array([self._score])
        return Transcript(np.concatenate(self._parts), ends, scores, self._spellings, calibration)
