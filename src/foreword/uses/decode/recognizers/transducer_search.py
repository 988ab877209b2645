"""A transducer's beam search in one window, in step with its frames. It holds no network, and asks for each step.

Paths that reach a frame with the same pieces are summed. Those with the same last two pieces and the same state of the
text are recombined (Prabhavalkar et al. 2021), and the worse one stays as a close call of the better.

A transducer that has left out a few words goes on with confident blanks, and one that has made some up goes on with
fluent text. A plain beam search prefers both to unclear speech, so here each path must keep pace with the greedy one.
"""

import math
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, NamedTuple

from foreword.uses.decode.pieces.fusion import PieceFusion, TextState
from foreword.uses.decode.recognizers.hypotheses import Heard, Hypothesis, Piece

# These were chosen on the development sets of docs/benchmarks.md. The margins are in nats.
MAX_CHOICES = 16  # pieces after one context
_PIECE_MARGIN = 8.0  # behind the likeliest piece of the best path
_HOTWORD_MARGIN = 12.0  # the same, for a piece that adds to a hotword
_DURATION_MARGIN = 1.5  # behind the likeliest duration
_LEAST_PATH_MARGIN = 4.0  # behind the best path; it grows with the logarithm of the beam
_MAX_LEFT_OUT = 2  # pieces of the greedy path, while another takes none
_MAX_ADDED = 3  # and the other way round


class Topology(NamedTuple):
    blank: int
    durations: Sequence[int]  # in frames. An RNN-T has none: its blank takes one frame, and any other piece none
    max_symbols: int  # in one frame


class Choices(NamedTuple):
    pieces: list[int]  # the likeliest first
    log_probs: list[float]
    duration_log_probs: list[float]


class Context:
    """A sequence of pieces, as a node of a trie. The prediction network keeps its `state` here."""

    __slots__ = ("_children", "piece", "piece_before", "state", "state_before")

    def __init__(self, piece: int, parent: "Context | None" = None) -> None:
        self.piece = piece
        self.piece_before: int = parent.piece if parent else piece
        self.state: Any = None
        self.state_before: Any = parent.state if parent else None
        self._children: dict[int, Context] = {}

    def then(self, piece: int) -> "Context":
        if piece not in self._children:
            self._children[piece] = Context(piece, self)
        return self._children[piece]


class _Path(NamedTuple):
    score: float
    acoustic: float
    context: Context
    text: TextState
    pieces: Any = None  # a linked list of `Piece`, the last first
    merges: Any = None  # a linked list of the pairs of paths that were recombined: this one's forebear, and its rival
    symbols: int = 0  # how many pieces it has taken from its present frame
    greedy_pieces: int = 0  # how many the greedy path had when this one took its last
    added: int = 0  # how many this one has taken since the greedy path took one


class WindowSearch:
    """While there are `contexts`, give `step` the network's choices after each of them at `frame`."""

    def __init__(self, frames: int, topology: Topology, fusion: PieceFusion, beam: int) -> None:
        self._frames = frames
        self._topology = topology
        self._fusion = fusion
        self._beam = beam
        self._path_margin = _LEAST_PATH_MARGIN + 1.5 * math.log(beam)
        self._greedy = _Path(0.0, 0.0, Context(topology.blank), fusion.start)
        self._greedy_frame = 0
        self._greedy_pieces = 0
        self._waiting: dict[int, dict[Context, _Path]] = {}  # by frame
        self._best: dict[int, float] = {}  # the best score that waits for each frame
        self._select()

    def step(self, choices: Mapping[Context, Choices]) -> None:
        if self._greedy_frame == self.frame:
            self._step_greedily(choices[self._greedy.context])
        for path in self._live:
            self._expand(path, choices[path.context])
        self._select()

    def heard(self) -> Heard:
        greedy = Hypothesis(_listed(self._greedy.pieces), self._greedy.acoustic)
        ids = [piece.id for piece in greedy.pieces]
        if not ids:  # nothing may put words where the recogniser heard none
            return Heard(ids, [greedy])
        ends = sorted(self._live, key=lambda path: -path.score - self._fusion.finish(path.text))
        hypotheses = list(_hypotheses(ends))
        is_found = any([piece.id for piece in pieces] == ids for pieces, _ in hypotheses)
        return Heard(ids, hypotheses if is_found else [*hypotheses, greedy])

    def _select(self) -> None:
        """Take the paths of the earliest frame. They have heard less than any that wait, so may not be far behind."""
        self._live: list[_Path] = []
        if not self._waiting:
            self._add(self._greedy_frame, self._greedy)
        while True:
            self.frame = min(self._greedy_frame, *self._waiting)
            if self.frame in self._waiting:
                floor = max(self._best.values()) - self._path_margin
                del self._best[self.frame]
                self._live = _recombined(self._waiting.pop(self.frame), floor)[: self._beam]
            if paths := [*self._live, self._greedy] if self._greedy_frame == self.frame else self._live:
                break
        self.contexts = list(dict.fromkeys(path.context for path in paths)) if self.frame < self._frames else []

    def _step_greedily(self, choices: Choices) -> None:
        """The recogniser's own text, as transformers finds it."""
        path, piece, log_prob = self._greedy, choices.pieces[0], choices.log_probs[0]
        self._greedy_pieces += piece != self._topology.blank
        self._greedy_frame = self._frame_after(path, piece, self._durations(choices)[0][1])
        self._greedy = self._extended(path, piece, log_prob, 0.0, self._fused(path, piece), self._greedy_frame)

    def _expand(self, path: _Path, choices: Choices) -> None:
        durations = self._durations(choices)
        left_out = self._greedy_pieces - path.greedy_pieces
        behind = self._live[0].score - path.score
        for piece, log_prob in zip(choices.pieces, choices.log_probs, strict=True):
            deficit = behind + choices.log_probs[0] - log_prob
            if deficit > _HOTWORD_MARGIN:
                return
            if piece == self._topology.blank:
                keeps_pace = left_out <= _MAX_LEFT_OUT
            else:
                keeps_pace = left_out > 0 or path.added < _MAX_ADDED
            if not keeps_pace or (deficit > _PIECE_MARGIN and not self._fusion.favours(path.text, piece)):
                continue
            fused = self._fused(path, piece)
            for of_duration, duration in durations:
                frame = self._frame_after(path, piece, duration)
                if (
                    path.score + log_prob + of_duration + fused[0]
                    >= self._best.get(frame, -math.inf) - self._path_margin
                ):
                    self._add(frame, self._extended(path, piece, log_prob, of_duration, fused, frame))

    def _durations(self, choices: Choices) -> list[tuple[float, int]]:
        """The likely ones, the likeliest first, each after the logarithm of its share among them."""
        if not self._topology.durations:
            return [(0.0, 0)]
        least = max(choices.duration_log_probs) - _DURATION_MARGIN
        pairs = zip(choices.duration_log_probs, self._topology.durations, strict=True)
        likely = sorted((pair for pair in pairs if pair[0] >= least), key=lambda pair: -pair[0])
        total = math.log(sum(math.exp(log_prob) for log_prob, _ in likely))
        return [(log_prob - total, duration) for log_prob, duration in likely]

    def _frame_after(self, path: _Path, piece: int, duration: int) -> int:
        must_move = piece == self._topology.blank or path.symbols + 1 >= self._topology.max_symbols
        return min(self.frame + max(duration, must_move), self._frames)

    def _fused(self, path: _Path, piece: int) -> tuple[float, TextState]:
        return (0.0, path.text) if piece == self._topology.blank else self._fusion.extend(path.text, piece)

    def _extended(
        self, path: _Path, piece: int, log_prob: float, of_duration: float, fused: tuple[float, TextState], frame: int
    ) -> _Path:
        """The path that takes a piece, and goes on at `frame`."""
        gain, text = fused
        scores = path.score + log_prob + of_duration + gain, path.acoustic + log_prob + of_duration
        if piece == self._topology.blank:
            return _Path(*scores, path.context, text, path.pieces, path.merges, 0, path.greedy_pieces, path.added)
        pieces = Piece(piece, self.frame, max(frame, self.frame + 1), log_prob), path.pieces
        symbols = path.symbols + 1 if frame == self.frame else 0
        added = path.added + 1 if path.greedy_pieces == self._greedy_pieces else 0
        return _Path(*scores, path.context.then(piece), text, pieces, path.merges, symbols, self._greedy_pieces, added)

    def _add(self, frame: int, path: _Path) -> None:
        """Two alignments of the same pieces are summed, and the likelier one gives the times."""
        paths = self._waiting.setdefault(frame, {})
        if other := paths.get(path.context):
            better, worse = (path, other) if path.score > other.score else (other, path)
            gain = math.log1p(math.exp(worse.score - better.score))
            path = _Path(better.score + gain, better.acoustic + gain, *better[2:])
        paths[path.context] = path
        self._best[frame] = max(path.score, self._best.get(frame, -math.inf))


def _recombined(paths: Mapping[Context, _Path], floor: float) -> list[_Path]:
    """The paths that score at least `floor`, best first."""
    kept: dict[tuple[int, int, TextState], _Path] = {}
    for path in sorted(paths.values(), key=lambda path: -path.score):
        key = path.context.piece_before, path.context.piece, path.text
        if better := kept.get(key):
            kept[key] = better._replace(merges=((better, path), better.merges))
        elif path.score >= floor:
            kept[key] = path
    return list(kept.values())


def _hypotheses(ends: Sequence[_Path]) -> Iterator[Hypothesis]:
    """Each path that reached the end; and each rival, with the rest of the path that it lost to."""
    seen: set[int] = set()
    pending: list[tuple[_Path, Sequence[Piece], float]] = [(path, [], 0.0) for path in ends]
    for path, rest, rest_acoustic in pending:
        whole = Hypothesis([*_listed(path.pieces), *rest], path.acoustic + rest_acoustic)
        yield whole
        for merge in _listed(path.merges):
            if id(merge) not in seen:
                seen.add(id(merge))
                winner, rival = merge
                pending.append((rival, whole.pieces[len(_listed(winner.pieces)) :], whole.score - winner.acoustic))


def _listed(linked: Any) -> list[Any]:
    items = []
    while linked:
        item, linked = linked
        items.append(item)
    return items[::-1]
