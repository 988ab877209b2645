"""The result of a search: the best text, its words with their times and confidences, and the lattice's n-best list."""

import heapq
import math
import re
from collections.abc import Callable, Container, Iterator, Sequence
from functools import cached_property
from itertools import count
from typing import NamedTuple

import numpy as np

from foreword.runtime.arrays import Array, Doubles, Ints
from foreword.uses.decode.search.state import NO_NODE
from foreword.uses.unspaced import with_word_ends

ALTERNATIVES = 10
_PATHS_PER_TEXT = 20  # lattice paths to try for each entry of an n-best list, since many spell the same text

MAX_MARGIN = 12.0
_MIN_ACOUSTIC = -12.0


class Word(NamedTuple):
    text: str
    start: int  # its first frame
    end: int  # the frame after its last
    confidence: float  # an estimate of the probability that it is right


class Alternative(NamedTuple):
    text: str
    score: float


class Sidetrack(NamedTuple):
    """A path that has `nodes` in place of the best path's from `begin` up to `rejoin`."""

    begin: int
    rejoin: int
    nodes: list[int]
    deficit: float  # how far its score is behind


class Spellings(NamedTuple):
    """Each symbol's UTF-8 text."""

    plain: Sequence[bytes]
    divided: Sequence[bytes]  # with spaces around the characters of a script that has none

    @classmethod
    def of(cls, spellings: Sequence[bytes]) -> "Spellings":
        """Any white space separates words. A symbol may hold part of a character, whose bytes must survive."""
        texts = [re.sub(r"\s", " ", spelling.decode(errors="surrogateescape")) for spelling in spellings]
        forms = texts, map(with_word_ends, texts)
        return cls(*([text.encode(errors="surrogateescape") for text in form] for form in forms))

    def text(self, symbols: Sequence[int]) -> str:
        return " ".join(b"".join(map(self.plain.__getitem__, symbols)).decode(errors="replace").split())


class Calibration(NamedTuple):
    """A logistic regression that gives a word's confidence. These coefficients are the CTC search's.

    Each family's were fitted on the development sets of docs/benchmarks.md.
    """

    intercept: float = -0.22
    of_margin: float = 0.21
    of_log_surprisal: float = -0.40

    def confidence(self, margin: float, acoustic: float) -> float:
        """From a word's margin over the best text with another word there, and from its acoustic log-probability."""
        surprisal = 0.001 - max(_MIN_ACOUSTIC, min(acoustic, 0))
        logit = self.intercept + self.of_margin * margin + self.of_log_surprisal * math.log(surprisal)
        return 1 / (1 + math.exp(-logit))


class Transcript:
    """The result for one utterance. `words` and `alternatives` are computed on first use."""

    _calibration = Calibration()

    def __init__(
        self, nodes: Array, ends: Ints, scores: Doubles, spellings: Spellings, calibration: Calibration | None = None
    ) -> None:
        """`ends` and `scores` have the last node and the score of each hypothesis in the final beam."""
        self._nodes = nodes
        self._parents = nodes["parent"].copy()
        self._spellings = spellings
        self._calibration = calibration or self._calibration
        self._ends = _merge_trailing_spaces(nodes, ends, scores, spellings)
        last, self.score = self._ends[0]
        self._path = self._path_to(last)
        self.text = self._text_of(self._path)

    def _share_lattice_of(self, other: "Transcript") -> None:
        """The constructor of a subclass that changes another's text. It leaves out what that one has cached."""
        vars(self).update({name: value for name, value in vars(other).items() if name not in ("words", "alternatives")})

    def __repr__(self) -> str:
        return f"<Transcript {self.text!r:.200}>"

    def __str__(self) -> str:
        return self.text

    @cached_property
    def alternatives(self) -> list[Alternative]:
        """The ten best texts, from `text` on."""
        return self.nbest(ALTERNATIVES)

    def nbest(self, n: int) -> list[Alternative]:
        """Up to `n` different texts, best first."""
        return [best for best, _ in self.best_paths(n)]

    def best_paths(self, n: int, min_score: float = -math.inf) -> Iterator[tuple[Alternative, Array]]:
        """`nbest`, with the lattice's nodes for each. The best text comes whatever its score."""
        seen: set[str] = set()
        for score, path in self._paths(n * _PATHS_PER_TEXT):
            if len(seen) == n or (seen and score < min_score):
                return
            if (text := self._text_of(path)) not in seen:
                seen.add(text)
                yield Alternative(text, score), self._nodes.take(path)

    @cached_property
    def words(self) -> list[Word]:
        nodes = self._nodes[self._path]
        margins = self._margins()
        acoustic = np.append(0, np.cumsum(nodes["acoustic"] - self._nodes["acoustic"][nodes["parent"]]))
        words: list[Word] = []
        for spelling, first, last in word_spans([self._spellings.divided[s] for s in nodes["symbol"].tolist()]):
            start = int(nodes["first_frame"][first])
            start = max(start, words[-1].start) if words else start
            end = max(start, int(nodes["last_frame"][last])) + 1
            if words and words[-1].start < start < words[-1].end:
                words[-1] = words[-1]._replace(end=start)
            margin = float(margins[first : last + 2].min())
            own_acoustic = float(acoustic[min(last + 2, len(nodes))] - acoustic[first])  # with the label after it
            confidence = self._calibration.confidence(margin, own_acoustic)
            words.append(Word(spelling.decode(errors="replace"), start, end, confidence))
        return words

    def best_path(self) -> list[int]:
        """The lattice's nodes that spell `text`."""
        return self._path

    def spellings_of(self, path: list[int]) -> Spellings:
        """Those of each node of a path."""
        symbols = self._nodes["symbol"][path].tolist()
        return Spellings(*([of_symbols[symbol] for symbol in symbols] for of_symbols in self._spellings))

    def visit_sidetracks(self, visit: Callable[[Sidetrack], bool], max_deficit: float, limit: int) -> None:
        """Visit the paths that leave the best one once, best first. Where `visit` gives False, skip their variants."""
        places = {node: place + 1 for place, node in enumerate(self._path)}
        arrivals = count()
        heap: list[tuple[float, int, int, float, list[int], int]] = []

        def push(deficit: float, node: int, latest: float, later: list[int], rejoin: int) -> None:
            if deficit < max_deficit:
                heapq.heappush(heap, (deficit, next(arrivals), node, latest, later, rejoin))

        for node, score in self._ends[1:]:
            push(self.score - score, node, math.inf, [], len(places))
        for node, place in places.items():
            for rival, deficit, lost_at in self._rivals(node):
                push(deficit, rival, lost_at, [], place)
        for _ in range(limit):
            if not heap:
                return
            deficit, _, node, latest, later, rejoin = heapq.heappop(heap)
            own = self._path_to(node, places)
            begin = places.get(int(self._parents[own[0]]) if own else node, 0)
            if visit(Sidetrack(begin, rejoin, own + later, deficit)):
                for at in np.flatnonzero(self._nodes["first_rival"][own] != NO_NODE).tolist():
                    rest = own[at + 1 :] + later
                    for rival, further, lost_at in self._rivals(own[at]):
                        if lost_at < latest or own[at] == node:  # as in `_paths`
                            push(deficit + further, rival, lost_at, rest, rejoin)

    def _text_of(self, path: list[int]) -> str:
        return self._spellings.text(self._nodes["symbol"][path].tolist())

    def _path_to(self, node: int, stops: Container[int] = ()) -> list[int]:
        """The nodes up to this one: from the start, or from the last that is one of the `stops`, without that."""
        parents = self._parents.data
        path = []
        while parents[node] != NO_NODE and node not in stops:
            path.append(node)
            node = parents[node]
        return path[::-1]

    def _rivals(self, node: int) -> Iterator[tuple[int, float, int]]:
        """Each node that was recombined into this one, how far behind it was, and at which frame."""
        rival = int(self._nodes["first_rival"][node])
        acoustic = float(self._nodes["acoustic"][node])
        while rival != NO_NODE:
            record = self._nodes[rival]
            yield rival, max(0.0, float(record["deficit"]) + acoustic), int(record["lost_at"])
            rival = int(record["next_rival"])

    def _paths(self, limit: int) -> Iterator[tuple[float, list[int]]]:
        """The lattice's best paths in order, with their scores. Each leaves an earlier one for a rival of one node."""
        arrivals = count()
        heap: list[tuple[float, int, int, float, list[int], int]]
        heap = [(-score, next(arrivals), node, math.inf, [], 0) for node, score in self._ends]
        for wanted in range(limit, 0, -1):
            if len(heap) > 2 * wanted:  # each path of a long recording adds thousands
                heap = heapq.nsmallest(wanted, heap)
            if not heap:
                return
            cost, _, node, latest, earlier, rejoins = heapq.heappop(heap)
            own = self._path_to(node)
            path = own + earlier[rejoins:]
            yield -cost, path
            for place in np.flatnonzero(self._nodes["first_rival"][own] != NO_NODE).tolist():
                for rival, deficit, lost_at in self._rivals(own[place]):
                    if lost_at < latest or own[place] == node:  # time must run backwards, or a path could loop
                        heapq.heappush(heap, (cost + deficit, next(arrivals), rival, lost_at, path, place + 1))

    def _margins(self) -> Doubles:
        """For each label of the best path, and for its end: how far behind is the best path that differs there."""
        path = self._path
        symbols = self._nodes["symbol"]
        own = symbols[path].tolist()
        places = {node: place + 1 for place, node in enumerate(path)}
        rivals = [(node, self.score - score, len(path)) for node, score in self._ends[1:]]
        rivals += [(rival, deficit, places[node]) for node in path for rival, deficit, _ in self._rivals(node)]
        margins = np.full(len(path) + 1, MAX_MARGIN)
        for rival, deficit, end in rivals:
            if deficit < MAX_MARGIN:
                parted = self._path_to(rival, places)
                begin = places.get(int(self._parents[parted[0]]) if parted else rival, 0)
                if differing := _difference(own[begin:end], symbols[parted].tolist()):
                    span = slice(begin + differing.start, begin + differing.stop)
                    margins[span] = np.minimum(margins[span], deficit)
        return margins


def _merge_trailing_spaces(nodes: Array, ends: Ints, scores: Doubles, spellings: Spellings) -> list[tuple[int, float]]:
    """The last node and the score of each text, best first. A text with a trailing space is summed with its twin."""
    texts: dict[int, float] = {}
    last = nodes[ends]
    rows = zip(ends.tolist(), last["parent"].tolist(), last["symbol"].tolist(), scores.tolist(), strict=True)
    kept: dict[int, int] = {}
    for node, parent, symbol, score in sorted(rows, key=lambda row: -row[3]):
        text = parent if parent != NO_NODE and spellings.plain[symbol] == b" " else node
        node = kept.setdefault(text, node)
        texts[node] = texts[node] + math.log1p(math.exp(score - texts[node])) if node in texts else score
    return sorted(texts.items(), key=lambda item: -item[1])


def word_spans(spellings: Sequence[bytes]) -> Iterator[tuple[bytes, int, int]]:
    """Each word that these spellings make, with the indices of its first and its last."""
    word = b""
    first = last = 0
    for index, spelling in enumerate([*spellings, b" "]):
        for count_before, piece in enumerate(spelling.split(b" ")):
            if count_before and word:
                yield word, first, last
                word = b""
            if piece:
                first = first if word else index
                last = index
                word += piece


def shared_ends(own: Sequence[int], other: Sequence[int]) -> tuple[int, int]:
    """How many items both start with, and how many of the rest both end with."""
    shorter = min(len(own), len(other))
    begin = next((at for at in range(shorter) if own[at] != other[at]), shorter)
    return begin, next((at for at in range(shorter - begin) if own[-1 - at] != other[-1 - at]), shorter - begin)


def _difference(own: list[int], other: list[int]) -> range:
    """The places in `own` that are left when the start and the end that both share are taken off; at least one."""
    if own == other:
        return range(0)
    begin, tail = shared_ends(own, other)
    return range(begin, max(begin + 1, len(own) - tail))
