"""Correct texts: from their windows, through the search and any second pass, to changes."""

import re
import threading
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from typing import NamedTuple

import numpy as np

from foreword.errors import ForewordError
from foreword.model.backend import Backend
from foreword.records.batch import spliced
from foreword.records.blocks import in_blocks
from foreword.runtime.arrays import Doubles
from foreword.text.spelling.folding import caseless
from foreword.uses.correct.channels import CHANNELS
from foreword.uses.correct.channels.base import MARKS
from foreword.uses.correct.options import Proposer
from foreword.uses.correct.passages import Window, windows_of
from foreword.uses.correct.paths import Change, Path, Search
from foreword.uses.correct.revision import Reviser
from foreword.uses.correct.search.searcher import BEAM, MARKS_BEAM, REVISED_BEAM, Searcher
from foreword.uses.correct.settings import MOST_COST, Costs
from foreword.uses.correct.slots import Slots
from foreword.uses.correct.tokens import TokenReader
from foreword.uses.correct.words import WordList

GapCosts = Sequence[Sequence[float]] | Doubles
"""For each word of `text.split()`, what each of the `MARKS` after it costs on top. A bonus is negative."""

_PARTS_PER_BATCH = 1 << 15
_PARTS_PER_SECOND_PASS = 1 << 12
_WORD = re.compile(r"\S+")


class Corrected(NamedTuple):
    text: str
    changes: list[Change]  # in order, with places in the typed text

    @classmethod
    def of(cls, typed: str, changes: Iterable[Change]) -> "Corrected":
        kept: list[Change] = []
        for change in changes:
            if not kept or change.start >= kept[-1].end:  # two windows may differ on a join at their seam
                kept.append(change)
        return cls(spliced(typed, (change[:3] for change in kept)) if kept else typed, kept)


class Correction:
    """Threads may share it."""

    def __init__(self, model: Backend, fix: Sequence[str], also: Sequence[Backend], keep: Collection[str]) -> None:
        model = model.for_ranking()
        self._words = WordList(model)
        self._reader = TokenReader(self._words)
        self.channels = [CHANNELS[name](self._words, self._reader, is_revised=bool(also)) for name in fix]
        self.reviser = Reviser(also) if also else None
        self._keep = {caseless(word).removesuffix("'s") for word in keep}
        beam = MARKS_BEAM if "punctuation" in fix and "spelling" not in fix else BEAM
        self._searcher = Searcher(model, *(REVISED_BEAM if also else beam))
        self._lock = threading.Lock()
        self._cached: tuple[Costs, Slots] | None = None

    def correct(self, texts: Sequence[str], costs: Costs, gap_costs: Sequence[GapCosts] = ()) -> list[Corrected]:
        """`gap_costs` has none, or an item for each text."""
        at_offsets = list(map(_by_offset, texts, gap_costs))
        windows = (window for index, text in enumerate(texts) for window in windows_of(text, index))
        size = _PARTS_PER_SECOND_PASS if self.reviser else _PARTS_PER_BATCH
        changes: list[list[Change]] = [[] for _ in texts]
        for batch in filter(None, in_blocks(windows, lambda window: len(window.parts), size)):
            for path in self._paths(batch, costs, at_offsets):
                changes[path.window.text] += self.changes_of(path)
        return list(map(Corrected.of, texts, changes))

    def changes_of(self, path: Path) -> list[Change]:
        """None, if a channel declines the passage."""
        changes = list(path.changes())
        splices = [change[:3] for change in changes]
        return [] if splices and any(one.declines(path.window, splices) for one in self.channels) else changes

    def _paths(
        self, windows: Sequence[Window], costs: Costs, gap_costs: Sequence[Mapping[int, Doubles]]
    ) -> Iterator[Path]:
        """Those that may have changes."""
        search = self.search(windows, costs, gap_costs)
        if not self.reviser:
            return (Path(search, index, windows[index]) for index in search.changed_windows())
        paths = [Path(search, index, window) for index, window in enumerate(windows)]
        self.reviser.judge(paths).apply(self.reviser.weights(costs.also_weight))
        return iter(paths)

    def search(
        self, windows: Sequence[Window], costs: Costs, gap_costs: Sequence[Mapping[int, Doubles]] = ()
    ) -> Search:
        with self._lock:
            cached, self._cached = self._cached, None  # an interruption leaves no half-made slots behind
            if cached and cached[0] == costs and not cached[1].is_full:
                slots = cached[1]
            else:
                slots = Slots(self._words, self._reader, Proposer(self._words, self.channels, self._keep, costs))
            kinds, bounds, biases = slots.kinds(windows)
            table = slots.table
            self._cached = costs, slots
        of_slots = np.zeros((len(kinds), 1 + len(MARKS)))
        for window, first in zip(windows if gap_costs else (), bounds.tolist(), strict=False):
            for at, (start, chunk) in enumerate(zip(window.starts(), window.chunks, strict=False)):
                of_slots[first + 2 * at + 1, 1:] = gap_costs[window.text].get(start + len(chunk), 0.0)
        with_biases = of_slots.copy()
        with_biases[1::2, 1:] += biases[:, None]
        return Search(slots, table, self._searcher(table, kinds, bounds, with_biases), of_slots)


def _by_offset(text: str, gap_costs: GapCosts) -> dict[int, Doubles]:
    """Each word's row, by where the word ends."""
    ends = [word.end() for word in _WORD.finditer(text)]
    try:
        rows = np.array(gap_costs, np.float64).reshape(len(ends), len(MARKS))
    except (TypeError, ValueError):
        rows = np.array(np.nan)
    if np.isnan(rows).any() or len(gap_costs) != len(ends):
        raise ForewordError(
            f"the text has {len(ends):,} words, so gap_costs must have as many rows, each with a number for a comma, "
            "a full stop and a question mark"
        )
    return dict(zip(ends, rows.clip(min=-MOST_COST), strict=True))
