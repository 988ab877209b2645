"""One search, from its first frame to its lattice."""

import math
from collections.abc import Callable
from itertools import takewhile
from typing import Any

import numpy as np

from foreword.jit.kernels import unchecked
from foreword.runtime.arrays import Array, Floats, Ints, read_only
from foreword.uses.decode.search import beam
from foreword.uses.decode.search.byte_trie import ROOT
from foreword.uses.decode.search.lattice import reachable, thinned
from foreword.uses.decode.search.records import (
    HYPOTHESIS,
    MOST_SYMBOLS,
    NO_NODE,
    NODE,
    PROGRESS,
    WAITING,
    Search,
    Symbols,
)
from foreword.uses.decode.search.text_scores import Scoring
from foreword.uses.decode.search.transitions import START, ModelCache

Compiled = dict[Callable[..., int], Callable[..., int]]

_FIRST_NODES = 1 << 15


def _limits(width: int) -> tuple[float, float]:
    """The least share of the best total that a hypothesis needs, and the least probability of a label that is tried.

    A wider beam looks further: e^-14 and e^-7 for 100 hypotheses.
    """
    return math.exp(-7) / width**1.5, math.exp(-2.4) / width


class BeamSearch:
    def __init__(self, symbols: Symbols, scoring: Scoring, model: ModelCache, width: int, compiled: Compiled) -> None:
        """Searches with one model and one set of labels may share `compiled`, which spares a look at many types."""
        self._compiled = compiled
        self._symbols = symbols
        self._scoring = scoring
        self._model = model
        room = width * (MOST_SYMBOLS + 1) + 1
        self._search = Search(
            np.zeros(1, PROGRESS),
            np.empty(room, HYPOTHESIS),
            np.empty(room, WAITING),
            np.empty(_FIRST_NODES, NODE),
            np.empty(8 * room, np.int64),
            np.empty(room),
            np.empty(MOST_SYMBOLS + 1, np.int64),
            width,
            *_limits(width),
        )
        self._progress = self._search.progress[0]
        self._leading = {0: 0}  # the nodes of `leading_change` in order, each with its number of symbols
        self._start()

    def _start(self) -> None:
        """One hypothesis with no text, as if after a space."""
        search = self._search
        search.hypotheses[:1].view(np.uint8).fill(0)
        first = search.hypotheses[0]
        first["blank"] = first["prefix"] = first["future"] = 1
        first["state"] = START
        first["column"] = self._symbols.blank if self._symbols.space < 0 else self._symbols.space
        first["hotword"] = min(ROOT + 1, len(self._scoring.hotwords.earned) - 1)  # the root's one child is the space
        search.nodes[:1].view(np.uint8).fill(0)
        for link in ("parent", "first_rival", "next_rival"):
            search.nodes[0][link] = NO_NODE
        self._progress["live"] = self._progress["nodes"] = 1

    @property
    def frames(self) -> int:
        return int(self._progress["frame"])

    def read(self, probs: Floats) -> None:
        self._run(beam.read_frames, read_only(np.ascontiguousarray(probs, np.float32)), self.frames)

    def leading_change(self) -> tuple[int, list[int]]:
        """The best hypothesis so far: how many symbols it shares with that of the last call, and those after them."""
        nodes = self._search.nodes
        parents = nodes["parent"]
        node = int(self._live["node"][0])
        new = []
        while node not in self._leading:
            new.append(node)
            node = int(parents[node])
        shared = self._leading[node]
        while len(self._leading) > shared + 1:
            self._leading.popitem()
        new.reverse()
        self._leading.update((node, depth) for depth, node in enumerate(new, shared + 1))
        return shared, nodes["symbol"][new].tolist()

    def lattice(self) -> tuple[Array, Ints, Array]:
        """If the utterance ended here: the nodes, and the last node and the score of each hypothesis."""
        scores = np.empty(self._progress["live"])
        self._run(beam.final_scores, scores)
        nodes, numbers = reachable(self._used_nodes, self._live["node"])
        return nodes, numbers[self._live["node"]], scores

    def _run(self, work: Callable[..., int], *arguments: Any) -> None:
        model = self._model
        if work not in self._compiled:
            examples = model.tables, self._search, self._symbols, self._scoring, model.known, *arguments
            self._compiled[work] = unchecked(work, *examples)
        compiled = self._compiled[work]
        while need := compiled(model.tables, self._search, self._symbols, self._scoring, model.known, *arguments):
            if need == beam.NEEDS_ANSWERS:
                model.answer()
            elif need == beam.NEEDS_NODES:
                self._drop_dead_nodes()
            elif model.is_overgrown and not self._progress["waiting"] and work is beam.read_frames:
                self._live["state"] = model.keep_only(self._live["state"])
            else:
                model.enlarge()

    @property
    def _live(self) -> Array:
        return self._search.hypotheses[: self._progress["live"]]

    @property
    def _used_nodes(self) -> Array:
        return self._search.nodes[: self._progress["nodes"]]

    def _drop_dead_nodes(self) -> None:
        kept, numbers = thinned(self._used_nodes, self._live["node"], self.frames)
        self._live["node"] = numbers[self._live["node"]]
        leading = takewhile(lambda node: node != NO_NODE, numbers[list(self._leading)].tolist())
        self._leading = {node: depth for depth, node in enumerate(leading)}
        nodes = np.empty(2 * len(kept) + len(self._search.hypotheses) + _FIRST_NODES, NODE)
        nodes[: len(kept)] = kept
        self._search = self._search._replace(nodes=nodes)
        self._progress["nodes"] = len(kept)
