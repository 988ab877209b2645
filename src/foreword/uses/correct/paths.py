"""The result of a search for one window: the chosen path, its changes, and the close calls beside it."""

import math
from collections.abc import Iterator, Mapping
from typing import NamedTuple

import numpy as np

from foreword.runtime.arrays import Doubles
from foreword.uses.correct.passages import Chunk, Window
from foreword.uses.correct.search.lattice import AT_START, JOINED, SAME_PLACE, Lattice, Options
from foreword.uses.correct.slots import Slots

_LOG10_LEAST_ODDS = -1.0  # of a close call, against the chosen text
_COST_WAIVED = 0.7  # for that test, since a better model can make up for a cost that the first cannot
_CALLS_PER_SLOT = 3


class Change(NamedTuple):
    """Puts `text` in place of the typed characters from `start` up to `end`."""

    start: int
    end: int
    text: str
    confidence: float  # the probability of that text, by the models and the costs


class Call(NamedTuple):
    """Another text for a slot, with whatever must then change beside it."""

    slot: int
    options: Mapping[int, int]  # by slot
    log10_odds: float  # against the chosen path
    cost: float  # the channels' part of those odds, with its sign changed


class Search(NamedTuple):
    """What a search of several windows found."""

    slots: Slots
    table: Options
    lattice: Lattice
    gap_costs: Doubles  # the caller's part of the lattice's

    def changed_windows(self) -> list[int]:
        lattice = self.lattice
        chosen = self.table.options[self.table.firsts[lattice.kinds] + lattice.chosen.clip(min=0)]
        return np.flatnonzero(np.add.reduceat(chosen["is_change"], lattice.bounds[:-1])).tolist()


class Path:
    """Slots are counted from the window's first, and options from their slot's first."""

    def __init__(self, search: Search, index: int, window: Window) -> None:
        self.window = window
        self._slots, table, self._lattice, self._gap_costs = search
        self._options = table.options
        self._begin, end = self._lattice.bounds[index : index + 2].tolist()
        self._firsts = table.firsts[self._lattice.kinds[self._begin : end]]
        self._offsets = self._lattice.offsets[self._begin : end + 1]
        self.chosen = self._lattice.chosen[self._begin : end].copy()
        self.confidences: dict[int, float] = {}  # by slot, where a second pass knows better than the search

    def _option(self, slot: int, option: int) -> np.void:
        row: np.void = self._options[self._firsts[slot] + option]
        return row

    def _text(self, slot: int, option: int) -> str:
        text = "" if option == JOINED else self._slots.texts[self._firsts[slot] + option]
        return text if "'" in self.window.parts[slot | 1] else text.replace("'", self.window.apostrophe)

    def changes(self) -> Iterator[Change]:
        window = self.window
        starts = window.starts()
        options = self._options[self._firsts + self.chosen.clip(min=0)]
        for slot in np.flatnonzero(options["is_change"] * (self.chosen != JOINED)).tolist():
            if (at := slot // 2) in window.own:
                chunk = Chunk.of(window.parts[2 * at + 1])
                end = starts[at] + len(chunk.lead) + len(chunk.body)
                start = end if slot % 2 else starts[at - 1] if options["span"][slot] > 1 else end - len(chunk.body)
                share = self._lattice.shares[self._offsets[slot] + options["group"][slot]].sum()
                confidence = min(self.confidences.get(slot, float(share)), 1.0)
                yield Change(start, end, self._text(slot, self.chosen[slot]), confidence)

    def chunk(self, at: int, others: Mapping[int, int]) -> str:
        """A chunk's text, with the options of `others` in place of the chosen ones."""
        word, gap = (self._text(slot, others.get(slot, self.chosen[slot])) for slot in (2 * at, 2 * at + 1))
        return Chunk.of(self.window.parts[2 * at + 1]).lead + word + gap

    def close_calls(self) -> Iterator[Call]:
        place = AT_START
        for slot, option in enumerate(self.chosen.tolist()):
            if option != JOINED:
                if slot // 2 in self.window.own and self._offsets[slot + 1] - self._offsets[slot] > 1:
                    yield from self._calls_at(slot, place)
                place = self._place_after(slot, option, place)

    def _place_after(self, slot: int, option: int, place: int) -> int:
        leads_to = int(self._option(slot, option)["leads_to"])
        return place if leads_to == SAME_PLACE else leads_to

    def _ranked(self, slot: int, place: int | None) -> list[tuple[float, int]]:
        """For each text of a slot in a place, or in any: its posterior and its likeliest option. The best is first."""
        rows = self._lattice.posteriors[self._offsets[slot] : self._offsets[slot + 1]]
        posteriors = (rows.sum(axis=1) if place is None else rows[:, place]).tolist()
        groups: dict[int, list[int]] = {}
        for option, posterior in enumerate(posteriors):
            if posterior:
                groups.setdefault(int(self._option(slot, option)["group"]), []).append(option)
        found = [(sum(posteriors[at] for at in own), max(own, key=posteriors.__getitem__)) for own in groups.values()]
        return sorted(found, reverse=True)

    def _calls_at(self, slot: int, place: int) -> Iterator[Call]:
        chosen = self._option(slot, self.chosen[slot])
        ranked = self._ranked(slot, None if chosen["span"] > 1 else place)
        own = next((share for share, option in ranked if self._option(slot, option)["group"] == chosen["group"]), 0.0)
        for share, option in ranked[: _CALLS_PER_SLOT + 1]:
            is_other = self._option(slot, option)["group"] != chosen["group"]
            if is_other and own and (options := self._completed(slot, option, place)):
                cost = sum(self._cost(at, one) - self._cost(at, self.chosen[at]) for at, one in options.items())
                if (log10_odds := math.log10(share / own)) + _COST_WAIVED * abs(cost) * (
                    slot % 2 == 0
                ) > _LOG10_LEAST_ODDS:
                    yield Call(slot, options, log10_odds, cost)

    def _completed(self, slot: int, option: int, place: int) -> dict[int, int] | None:
        """The option with those that it needs beside it, such as a capital after a stop. None if there are none."""
        chosen = self.chosen
        span, old_span = (int(self._option(slot, one)["span"]) for one in (option, chosen[slot]))
        needed: dict[int, int | None] = {}  # the slots that take their best option, and in which place
        if span > old_span:
            is_single = chosen[slot - 2] != JOINED and self._option(slot - 2, chosen[slot - 2])["span"] == 1
            return {slot - 2: JOINED, slot - 1: JOINED, slot: option} if is_single else None
        if span < old_span:
            needed = {slot - 2: place, slot - 1: None}
        elif (after := self._place_after(slot, option, place)) != self._place_after(slot, chosen[slot], place):
            needed = {slot + 1: after} if slot + 1 < len(chosen) else {}
            if needed and chosen[slot + 1] == JOINED:
                return None
        options = {slot: option}
        for at, own_place in needed.items():
            ranked = [one for _, one in self._ranked(at, own_place) if self._option(at, one)["span"] == 1]
            if not ranked:
                return None
            options[at] = ranked[0]
        return options

    def _cost(self, slot: int, option: int) -> float:
        """The channels' cost of an option, in the place where it is likelier."""
        if option == JOINED:
            return 0.0
        row = self._option(slot, option)
        inside, at_start = self._lattice.posteriors[self._offsets[slot] + option]
        cost = row["cost_at_start"] if at_start > inside or row["cost"] == math.inf else row["cost"]
        added = self._gap_costs[self._begin + slot, row["mark"]]
        return float(cost + added) - self._slots.unknown_costs[self._firsts[slot] + option]
