"""Count the n-grams of each part with the radix sort of `train/counter.py`, and add up those of the hubs."""

from collections.abc import Callable, Iterable
from functools import partial
from typing import NamedTuple

import numpy as np

from foreword.jit.instructions import choose, prefetch, signed
from foreword.jit.kernels import AHEAD, kernel
from foreword.ngram.train.counter import BEFORE, NODE, TOKENS, TYPES, new_tallies, scatter_occurrences, tally_preceding
from foreword.ngram.train.estimator import Estimator, counts_of_counts
from foreword.ngram.train.partitioned.router import ROOT, Router
from foreword.ngram.train.partitioned.splitter import Partition, TaskConfig, hubs_by_depth, tally_column
from foreword.ngram.train.partitioned.word_tallies import as_uint32_if_fits, store_tally, sum_tallies
from foreword.ngram.trie.plain import NO_NODE
from foreword.runtime.arrays import Array, Ids, Ints
from foreword.runtime.disk import DiskArray
from foreword.runtime.threads import Mapper
from foreword.text.training.ids import count_ids
from foreword.text.wordtable import EOS


class LevelCounts(NamedTuple):
    """The n-grams of one order that a hub or a part holds, in the trie's order."""

    order: int
    children: DiskArray  # where each context's n-grams start, and then their number
    words: DiskArray
    routes: DiskArray  # none for the top order
    occurrences: DiskArray
    counts: DiskArray  # those that the smoothing works on
    suffixes: DiskArray  # nodes of the order below; for the lowest order of a hub or a part, words
    counts_of_counts: Ints


class _Level(NamedTuple):
    words: Ids
    contexts: Ids  # the number of each n-gram's context among those of this level
    occurrences: Ids
    suffixes: Ids


@kernel
def _assign_nodes(scattered: Ids, ends: Ids, lower: _Level, level: _Level, children: Ids) -> int:
    """Give each run of equal n-grams a node, which replaces the suffix in its rows. Returns the number of contexts.

    The rows up to `ends[w]` start with word w. Two n-grams share a context if that word and their suffixes' do.
    """
    node = context = -1
    count = begin = 0
    for end in ends:
        last_suffix = last_context = -1
        for row in range(begin, signed(end)):
            prefetch(lower.words, scattered[min(row + AHEAD, len(scattered) - 1), NODE])
            prefetch(lower.contexts, scattered[min(row + AHEAD, len(scattered) - 1), NODE])
            suffix = signed(scattered[row, NODE])
            if suffix != NO_NODE:
                new = suffix != last_suffix
                suffix_context = signed(lower.contexts[suffix])
                node += new
                context += suffix_context != last_context
                count = choose(new, 1, count + 1)
                last_suffix = suffix
                last_context = suffix_context
                level.words[node] = lower.words[suffix]
                level.contexts[node] = context
                level.occurrences[node] = count
                level.suffixes[node] = suffix
                scattered[row, NODE] = node
                children[context + 1] = node + 1
        begin = signed(end)
    return context + 1


class _NgramCounts(NamedTuple):
    """The two counts of some n-grams. For a hub they are indexed by the word that follows its context."""

    occurrences: Array
    continuations: Array


class _SortedRows:
    """A part's rows, sorted by their last word, and by one word more after each `extend_left`."""

    def __init__(self, ids: Ids, job: TaskConfig, first_order: int) -> None:
        self._ids = ids
        self._size = job.vocabulary_size
        self._words = ids[job.order - 1 :: job.order].copy()  # for each row, the radix of its next pass
        self._rows, self._spare = (np.empty((len(self._words), 2), np.uint32) for _ in range(2))
        self._spare[:, NODE] = self._words
        self._spare[:, BEFORE] = np.arange(job.order - first_order + 1, len(ids), job.order, dtype=np.uint32)
        self.word_counts = count_ids(self._words, self._size).astype(np.uint32)
        cursors = np.cumsum(self.word_counts, dtype=np.uint32) - self.word_counts
        scatter_occurrences(self._spare, self._words, -1, cursors, self._rows)

    def fetch_preceding(self, nodes: int) -> Ids:
        """Fetch the word before each row's n-gram. Returns the continuation counts of those n-grams."""
        self._tallies = new_tallies(self._size)
        continuations = np.zeros(nodes, np.uint32)
        tally_preceding(self._ids, self._rows, self._words, self._tallies, continuations)
        return continuations

    def extend_left(self, lower: _Level) -> tuple[_Level, Ids]:
        """Prepend the fetched words. Returns the longer n-grams, and where the children of each context start."""
        tokens = self._tallies[:, TOKENS]
        nodes = int(self._tallies[:, TYPES].sum())
        cursors = np.cumsum(tokens, dtype=np.uint32) - tokens
        scatter_occurrences(self._rows, self._words, EOS, cursors, self._spare)
        self._rows, self._spare = self._spare, self._rows
        level = _Level(*(np.empty(nodes, np.uint32) for _ in _Level._fields))
        children = np.zeros(nodes + 1, np.uint32)
        contexts = _assign_nodes(self._rows, cursors, lower, level, children)
        return level, children[: contexts + 1]

    def first_words(self) -> Ids:
        """The first word of each n-gram that `extend_left` last returned."""
        return np.repeat(np.arange(self._size, dtype=np.uint32), self._tallies[:, TYPES])


class _PartCounter(NamedTuple):
    job: TaskConfig
    router: Router
    continuation_orders: list[int]  # those that are smoothed on continuation counts

    def store_level(
        self, order: int, children: Ids, words: Ids, routes: Ids, tallies: _NgramCounts, suffixes: Ids
    ) -> LevelCounts:
        """Write one order's columns to disk."""
        store = partial(DiskArray.of, self.job.folder)
        by_continuations = order in self.continuation_orders
        occurrences = store(tallies.occurrences)
        counts = store(tallies.continuations) if by_continuations else occurrences
        n = counts_of_counts(tallies.continuations if by_continuations else tallies.occurrences)
        return LevelCounts(order, store(children), store(words), store(routes), occurrences, counts, store(suffixes), n)

    def count_part(self, part: Partition) -> tuple[DiskArray, list[LevelCounts]]:
        """Count a part. Returns the tally that it adds to its hub's, and its own n-grams of each order."""
        job = self.job
        size = job.vocabulary_size
        first_order = len(part.context) + 2
        (chunk,) = part.chunks(job)
        rows = _SortedRows(chunk.read(), job, first_order)
        hub_tally = store_tally(job.folder, rows.word_counts, rows.fetch_preceding(size))
        empty = np.zeros(0, np.uint32)  # in place of columns that are not needed, which frees them
        level = _Level(np.arange(size, dtype=np.uint32), np.zeros(size, np.uint32), empty, empty)
        routes = self.router.routes_after(part.context, size)
        counted = []
        for order in range(first_order, job.order + 1):
            level, children = rows.extend_left(level)
            if order < job.order:
                routes = routes.take(level.suffixes)
                self.router.extend(routes, rows.first_words())
                tallies = _NgramCounts(level.occurrences, rows.fetch_preceding(len(level.words)))
            else:
                routes = empty
                tallies = _NgramCounts(level.occurrences, empty)
            counted.append(self.store_level(order, children, level.words, routes, tallies, level.suffixes))
            level = level._replace(occurrences=empty, suffixes=empty)
        return hub_tally, counted

    def count_hub(self, hub: tuple[tuple[int, ...], list[DiskArray]]) -> tuple[DiskArray, list[LevelCounts]]:
        """`count_part` for a hub's context and tallies. It has an n-gram for each word seen after that context."""
        context, tallies = hub
        size = self.job.vocabulary_size
        occurrences, continuations = sum_tallies(size, tallies)
        words = np.flatnonzero(occurrences).astype(np.uint32)
        order = len(context) + 1
        routes = self.router.routes_after(context, size)[words] if order < self.job.order else words[:0]
        seen = _NgramCounts(as_uint32_if_fits(occurrences[words]), as_uint32_if_fits(continuations[words]))
        level = self.store_level(order, np.array([0, len(words)], np.uint32), words, routes, seen, words)
        return store_tally(self.job.folder, occurrences, occurrences > 0), [level]


def count(
    job: TaskConfig,
    router: Router,
    estimator: Estimator,
    partitions: list[Partition],
    stream: Mapper,
    report: Callable[[float], None],
) -> tuple[Ints, dict[int, list[LevelCounts]]]:
    """Count all parts and hubs. Returns the unigrams' continuation counts, and the longer n-grams by route."""
    counter = _PartCounter(job, router, list(filter(estimator.uses_continuations, range(1, job.order + 1))))
    counted: dict[int, list[LevelCounts]] = {}
    tally_of: dict[int, DiskArray] = {}  # what each route adds to its hub

    def record(members: list[Partition], results: Iterable[tuple[DiskArray, list[LevelCounts]]]) -> None:
        for member, result in zip(members, results, strict=True):
            tally_of[member.route], counted[member.route] = result
            report(len(counted))

    def tallies_of_members(hub: Partition) -> list[DiskArray]:
        return [tally_of[member.route] for member in hub.members]

    parts = [member for hub in partitions for member in hub.members if not member.is_hub]
    record(parts, stream(counter.count_part, parts))
    for hubs in reversed(hubs_by_depth(partitions)[1:]):
        undivided = tally_column(job, job.order - 1, hubs, stream)  # of the hubs that no word extends
        tasks = [(hub.context, own + tallies_of_members(hub)) for hub, own in zip(hubs, undivided, strict=True)]
        record(hubs, stream(counter.count_hub, tasks))
    ((_, continuations),) = stream(partial(sum_tallies, job.vocabulary_size), [tallies_of_members(partitions[ROOT])])
    return continuations, counted
