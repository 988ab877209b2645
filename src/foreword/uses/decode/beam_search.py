"""The beam search for one utterance: it owns the kernel's arrays, and supplies what the kernel stops for."""

from collections.abc import Callable
from itertools import takewhile
from typing import Any

import numpy as np

from foreword.errors import ForewordError, warn
from foreword.jit.kernels import specialized
from foreword.runtime.arrays import Array, Floats, read_only
from foreword.uses.decode.label_set import as_frames
from foreword.uses.decode.search import beam
from foreword.uses.decode.search.fusion import FusionWeights
from foreword.uses.decode.search.lattice import pruned, reachable
from foreword.uses.decode.search.state import NO_NODE, NODE, new_state
from foreword.uses.decode.search.transitions import TransitionCache
from foreword.uses.decode.search_space import SearchSpace
from foreword.uses.decode.settings import SearchSettings
from foreword.uses.decode.transcript import Transcript

_FIRST_NODES = 1 << 15
_FRAMES_TO_CHECK_BLANK = 100


class BeamSearch:
    """Takes its frames in chunks of any size."""

    def __init__(
        self,
        space: SearchSpace,
        settings: SearchSettings,
        cache: TransitionCache | None = None,
        nodes_per_frame: int = 1,
    ) -> None:
        """With the `cache` of an earlier search, it does not repeat that one's queries to the model.

        In long audio, the lattice is pruned to about `nodes_per_frame`.
        """
        self._nodes_per_frame = nodes_per_frame
        self._settings = settings
        self._greedy: list[int] = []  # each frame's likeliest label, with repeats merged
        self._fed = 0  # frames
        self._finished = False
        self._start(space, cache)

    def _start(self, space: SearchSpace, cache: TransitionCache | None = None) -> None:
        self._space = space
        self._set_weights(self._settings)
        self._cache = cache or TransitionCache(space.stepper)
        self._state = new_state(self._settings.beam, _FIRST_NODES, space.symbols, space.fusion.hotwords)
        self._progress = self._state.progress[0]
        self._partial_text = bytearray()
        self._partial_path = {0: 0}  # the nodes of `_partial_text` in order, each with the text's length after it

    def _set_weights(self, settings: SearchSettings) -> None:
        """For the frames from here on."""
        weights = FusionWeights(settings.weight, settings.penalty, settings.unk_penalty)
        self._fusion = self._space.fusion._replace(weights=weights) if self._space.model else self._space.fusion

    @property
    def settings(self) -> SearchSettings:
        """Those that gave the scores."""
        return self._settings

    @property
    def _frames(self) -> int:
        return int(self._progress["frame"])

    def feed(self, logits: Any) -> None:
        """Search more of a recogniser's output. If it is refused, the search stays as it was."""
        if self._finished:
            raise ForewordError("the stream has finished; get another from the decoder's stream()")
        frames = as_frames(logits)
        space = self._space if self._fed else self._space.for_width(frames.shape[1])
        space.labels.check(frames, self._fed)
        if space is not self._space:
            self._start(space)
        self._fed += len(frames)
        for span in space.labels.spans(frames):
            probs = space.labels.probabilities(frames[span])
            self.advance(probs)
            best = probs.argmax(axis=1)
            before = np.concatenate([self._greedy[-1:] or [-1], best[:-1]])
            self._greedy += best[best != before].tolist()

    def advance(self, probs: Floats) -> None:
        """`feed` for frames that `LabelSet.probabilities` has given. They do not count for `greedy_text`."""
        self._run(beam.search_frames, read_only(np.ascontiguousarray(probs, np.float32)), self._frames)

    def greedy_text(self) -> str:
        return self._space.spellings.text(self._greedy)

    def partial_text(self) -> str:
        """The best hypothesis so far. Only what changed since the last call is traced back."""
        parents, symbols = self._state.nodes["parent"], self._state.nodes["symbol"]
        path, text = self._partial_path, self._partial_text
        node = int(self._live["node"][0])
        new = []
        while node not in path:
            new.append(node)
            node = int(parents[node])
        while next(reversed(path)) != node:
            path.popitem()
        del text[path[node] :]
        for node in reversed(new):
            for byte in self._space.spellings.plain[symbols[node]]:
                if byte != ord(" ") or (text and text[-1] != byte):
                    text.append(byte)
            path[node] = len(text)
        return text.decode(errors="replace").rstrip()

    def final_scores(self) -> Array:
        """The score of each hypothesis, if the utterance ends here."""
        scores = np.empty(self._progress["live"])
        self._run(beam.final_scores, scores)
        return scores

    def finish(self) -> Transcript:
        self._finished = True
        self._warn_of_wrong_blank()
        scores = self.final_scores()
        nodes, numbers = reachable(self._used_nodes, self._live["node"])
        return Transcript(nodes, numbers[self._live["node"]], scores, self._space.spellings)

    def _warn_of_wrong_blank(self) -> None:
        blank = self._space.labels.blank
        if self._fed >= _FRAMES_TO_CHECK_BLANK and self._greedy and blank not in self._greedy:
            commonest = int(np.bincount(self._greedy).argmax())
            if 4 * self._greedy.count(commonest) > len(self._greedy):
                warn(
                    f"the blank, column {blank}, is never the likeliest label, and column {commonest} looks like it; "
                    "give the labels in the order of the columns, the blank among them"
                )

    def _run(self, kernel: Callable[..., int], *extra: Any) -> None:
        """Call a kernel until it is done."""
        cache, kernels = self._cache, self._space.kernels
        while True:
            arguments = cache.tables, self._state, self._space.symbols, self._fusion, cache.arrays, *extra
            if kernel not in kernels:
                kernels[kernel] = specialized(kernel, *arguments)
            need = kernels[kernel](*arguments)
            if need == beam.DONE:
                return
            if need == beam.NEEDS_ANSWERS:
                cache.answer()
            elif need == beam.NEEDS_NODES:
                self._prune_lattice()
            elif cache.is_full and not self._progress["pending"] and kernel is beam.search_frames:
                self._live["state"] = cache.keep_only(self._live["state"])
            else:
                cache.enlarge()

    @property
    def _live(self) -> Array:
        return self._state.hypotheses[: self._progress["live"]]

    @property
    def _used_nodes(self) -> Array:
        return self._state.nodes[: self._progress["nodes"]]

    def _prune_lattice(self) -> None:
        kept, numbers = pruned(self._used_nodes, self._live["node"], self._nodes_per_frame * self._frames)
        self._live["node"] = numbers[self._live["node"]]
        path = takewhile(lambda node: node != NO_NODE, numbers[list(self._partial_path)].tolist())
        self._partial_path = dict(zip(path, self._partial_path.values(), strict=False))
        nodes = np.empty(2 * len(kept) + len(self._state.hypotheses) + _FIRST_NODES, NODE)
        nodes[: len(kept)] = kept
        self._state = self._state._replace(nodes=nodes)
        self._progress["nodes"] = len(kept)


def text_score(space: SearchSpace, settings: SearchSettings, cache: TransitionCache, symbols: Array) -> float:
    """What a text adds to ln P(text | audio), which is its whole score on frames that spell it with certainty."""
    columns = np.full(2 * len(symbols), space.labels.blank)
    columns[::2] = space.symbols.columns[symbols]
    search = BeamSearch(space, settings, cache)
    for span in space.labels.spans(columns):
        certain = np.zeros((span.stop - span.start, space.labels.width), np.float32)
        certain[np.arange(len(certain)), columns[span]] = 1
        search.advance(certain)
    return float(search.final_scores().max())


def warm_up(space: SearchSpace) -> None:
    """Load the kernels now, so that the first utterance does not wait for them."""
    cache = TransitionCache(space.stepper)
    search = BeamSearch(space, SearchSettings(), cache)
    search.feed(np.zeros((1, space.labels.width)))
    search.finish()
    cache.enlarge()
