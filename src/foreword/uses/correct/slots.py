"""A passage is a row of slots: a word, the gap after it, the next word. Equal slots share their options, in a cache."""

import math
from collections.abc import Hashable, Sequence
from functools import reduce
from itertools import chain
from typing import Any, NamedTuple

import numpy as np

from foreword.runtime.arrays import Array, Doubles, Ints
from foreword.text.spelling.folding import caseless
from foreword.text.wordtable import EOS, UNK
from foreword.uses.correct.options import Option, Proposer
from foreword.uses.correct.passages import Chunk, Style, Window
from foreword.uses.correct.search.lattice import OPTION, Options
from foreword.uses.correct.tokens import TokenReader
from foreword.uses.correct.words import WordList

_MOST_OPTIONS = 1 << 19
_CHUNK = np.dtype(
    [
        ("word", np.int64),  # a kind of slot
        ("gap", np.int64),
        ("log10_prob", np.float64),
        ("takes_mark", bool),
        ("is_number", bool),
        ("follows_mark", bool),
    ]
)
_OPEN, _LAST = 1, 2  # added to a chunk's `gap`, these give the kind of slot


class _Slot(NamedTuple):
    typed: str
    options: list[Option]
    lead: str = ""


class _Rows:
    """An array that grows. Rows never change, so a view of it stays valid."""

    def __init__(self, dtype: Any) -> None:
        self._array = np.empty(256, dtype)
        self.size = 0

    def extend(self, rows: Sequence[Any]) -> None:
        if (end := self.size + len(rows)) > len(self._array):
            self._array = np.concatenate([self._array, np.empty(end, self._array.dtype)])
        self._array[self.size : end] = rows
        self.size = end

    def view(self) -> Array:
        return self._array[: self.size]


class Slots:
    """One thread at a time may ask for `kinds`."""

    def __init__(self, words: WordList, reader: TokenReader, proposer: Proposer) -> None:
        self._words = words
        self._reader = reader
        self._proposer = proposer
        self._chunk_numbers: dict[Style, dict[str, int]] = {}
        self._chunks = _Rows(_CHUNK)
        self._kinds: dict[Hashable, int] = {}
        self._firsts = _Rows(np.int64)
        self._firsts.extend([0])
        self._options = _Rows(OPTION)
        self._tokens = _Rows(np.int64)
        self._openers = {key for channel in proposer.channels for key in channel.question_openers}
        of_marks = reduce(np.add, (channel.sentence_costs() for channel in proposer.channels))
        self._sentence_costs = np.insert(of_marks, 0, 0.0, axis=2)  # no mark, no cost
        self.texts: list[str] = []  # of each option
        self.unknown_costs: list[float] = []  # the part of each one's cost that is for the spelling of an unknown word

    @property
    def is_full(self) -> bool:
        return self._options.size + self._chunks.size > _MOST_OPTIONS

    @property
    def table(self) -> Options:
        return Options(self._firsts.view(), self._options.view(), self._tokens.view(), self._sentence_costs)

    def kinds(self, windows: Sequence[Window]) -> tuple[Ints, Ints, Doubles]:
        """The kind of each slot; where each window's start, and the last ones end; and each gap's `mark_biases`."""
        texts = [window.chunks for window in windows]
        by_style: dict[Style, list[str]] = {}
        for window, own in zip(windows, texts, strict=True):
            by_style.setdefault(window.style, []).extend(own)
        for style, own in by_style.items():
            known = self._chunk_numbers.setdefault(style, {})
            if new := [text for text in dict.fromkeys(own) if text not in known]:
                self._add_chunks(new, style)
        numbers = (map(self._chunk_numbers[one.style].get, own) for one, own in zip(windows, texts, strict=True))
        chunks = self._chunks.view()[np.fromiter(chain.from_iterable(numbers), np.int64)]
        bounds = np.cumsum([0, *map(len, texts)])
        lasts = bounds[1:] - 1
        after = np.roll(chunks, -1)
        is_open = chunks["takes_mark"] & after["follows_mark"] & ~(chunks["is_number"] & after["is_number"])
        is_open[lasts] = chunks["takes_mark"][lasts] & [not window.is_heading for window in windows]
        kinds = np.column_stack([chunks["word"], chunks["gap"] + _OPEN * is_open])
        kinds[lasts, 1] += _LAST
        self._add_joins(windows, bounds.tolist(), kinds[:, 0])
        biases = np.zeros(len(chunks))
        for channel in self._proposer.channels:
            biases += channel.mark_biases(chunks["log10_prob"], after["log10_prob"])
        biases[lasts] = 0
        return kinds.reshape(-1), 2 * bounds, biases

    def _add_chunks(self, texts: Sequence[str], style: Style) -> None:
        chunks = list(map(Chunk.of, texts))
        of_words = style._replace(has_marks=False)
        words = [(of_words, chunk.lead, chunk.body) for chunk in chunks]
        new = {key: chunk for key, chunk in zip(words, chunks, strict=True) if key not in self._kinds}
        proposed = zip(new.items(), self._proposer.for_words(list(new.values()), style), strict=True)
        self._add_words({key: _Slot(chunk.body, options, chunk.lead) for (key, chunk), options in proposed})
        gaps = [(style, chunk.trail, chunk.abbreviates, 0) for chunk in chunks]
        for gap in dict.fromkeys(gaps):
            if gap not in self._kinds:
                self._add_gaps(*gap[:-1])
        self._chunk_numbers[style].update(
            zip(texts, range(self._chunks.size, self._chunks.size + len(texts)), strict=True)
        )
        self._chunks.extend(
            [
                (
                    self._kinds[word],
                    self._kinds[gap],
                    self._words.log10_prob(caseless(chunk.body)),
                    chunk.takes_mark,
                    chunk.is_number,
                    chunk.follows_mark,
                )
                for word, gap, chunk in zip(words, gaps, chunks, strict=True)
            ]
        )

    def _add_joins(self, windows: Sequence[Window], firsts: Sequence[int], kinds: Ints) -> None:
        """A word that may be joined to the one before it gets a kind of slot of its own."""
        proposer = self._proposer
        keys: dict[int, Hashable] = {}
        new: dict[Style, dict[Hashable, tuple[Chunk, list[Option]]]] = {}
        for window, first in zip(windows, firsts, strict=False):
            texts, style = window.chunks, window.style
            for channel in proposer.channels:
                for at, form in channel.joins(texts, style, proposer.costs).items():
                    before, chunk = texts[at - 1], Chunk.of(texts[at])
                    if window.parts[2 * at] == " " and not (proposer.is_kept(before) or proposer.is_kept(chunk.body)):
                        keys[first + at] = key = style, "", before, chunk.body, form
                        if key not in self._kinds:
                            new.setdefault(style, {})[key] = chunk, proposer.for_join(before + chunk.body, form, style)
        for style, slots in new.items():
            usual = proposer.for_words([chunk for chunk, _ in slots.values()], style)
            pairs = zip(slots.items(), usual, strict=True)
            self._add_words({key: _Slot(chunk.body, own + joined) for (key, (chunk, joined)), own in pairs})
        kinds[list(keys)] = [self._kinds[key] for key in keys.values()]

    def _add_gaps(self, style: Style, trail: str, abbreviates: bool) -> None:
        slots: dict[Hashable, _Slot] = {}
        for flags in range(_OPEN + _LAST + 1):
            options = self._proposer.for_gap(
                trail, style, is_open=bool(flags & _OPEN), is_last=bool(flags & _LAST), abbreviates=abbreviates
            )
            slots[style, trail, abbreviates, flags] = _Slot(trail, options)
        options = [option for slot in slots.values() for option in slot.options]
        end = [] if self._words.model.reads_paragraphs else [EOS]
        marks = self._reader.of_marks([option.reading for option in options])
        tokens = [own + end * option.ends_sentence for option, own in zip(options, marks, strict=True)]
        self._add(slots, tokens, [0.0] * len(tokens))

    def _add_words(self, slots: dict[Hashable, _Slot]) -> None:
        words = self._words
        first_differs = words.has_pieces and not words.model.reads_paragraphs  # it has no space before it
        if first_differs:
            slots = {key: slot._replace(options=_one_for_each_place(slot.options)) for key, slot in slots.items()}
        options = [option for slot in slots.values() for option in slot.options]
        readings = [slot.lead + option.reading for slot in slots.values() for option in slot.options]
        tokens = self._reader.of_words(readings, first=False)
        if first_differs:
            both = zip(options, self._reader.of_words(readings, first=True), tokens, strict=True)
            tokens = [first if option.cost == math.inf else inside for option, first, inside in both]
        for at, option in enumerate(options):
            if option.is_doubted:
                tokens[at] = [*tokens[at][:-1], UNK]
        unknown = [] if words.has_pieces else [at for at, own in enumerate(tokens) if UNK in own]
        costs = np.zeros(len(options))
        costs[unknown] = words.log10_unk - words.log10_unknown([options[at].reading for at in unknown])
        self._add(slots, tokens, costs.tolist())

    def _add(self, slots: dict[Hashable, _Slot], tokens: Sequence[list[int]], unknown_costs: list[float]) -> None:
        """The last two have an item for each option of each slot."""
        rows: list[tuple[Any, ...]] = []
        ends: list[int] = []
        first_token = self._tokens.size
        for key, slot in slots.items():
            self._kinds[key] = self._firsts.size - 1 + len(ends)
            groups: dict[str, int] = {}
            asks = bool(self._openers) and caseless(slot.typed) in self._openers
            for index, (text, _, cost, at_start, leads_to, _, span, mark, _) in enumerate(slot.options):
                size, added = len(tokens[len(rows)]), unknown_costs[len(rows)]
                group = groups.setdefault(text if span == 1 else f" {text}", index)
                is_change = text != slot.typed or span > 1
                costs = cost + added, at_start + added
                rows.append((first_token, size, span, leads_to, group, is_change, mark, asks, *costs))
                first_token += size
                self.texts.append(text)
            ends.append(self._options.size + len(rows))
        self.unknown_costs += unknown_costs
        self._tokens.extend(list(chain.from_iterable(tokens)))
        self._options.extend(rows)
        self._firsts.extend(ends)


def _one_for_each_place(options: Sequence[Option]) -> list[Option]:
    both = (one for own in options for one in (own._replace(cost_at_start=math.inf), own._replace(cost=math.inf)))
    return [option for option in both if min(option.cost, option.cost_at_start) < math.inf]
