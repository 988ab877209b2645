"""From counts to probabilities and back-off weights, an order at a time."""

from typing import NamedTuple

import numpy as np

from foreword.errors import warn
from foreword.ngram.counting import CountedTrie
from foreword.ngram.settings import NgramSettings
from foreword.ngram.smoothings import LARGEST_TALLIED_COUNT, SMOOTHINGS, Order
from foreword.ngram.trie import Trie
from foreword.runtime import progress, threads
from foreword.runtime.arrays import Array, Doubles, Ids, Ints, read_only, to_log10
from foreword.runtime.jit import AHEAD, kernel, prefetch, signed
from foreword.text.wordtable import BOS

_NOTHING = 1e-11  # what rounding leaves of a probability of zero


class _Rule(NamedTuple):
    """A `Discounting` as the kernel takes it."""

    discounts: Doubles  # from a count of 0 on
    per_word: float
    extra: float
    extra_if_full: float
    interpolated: bool
    words: int  # that can be predicted
    cut_off: int  # an n-gram that occurs no more often than this gives all of its count to the lower order


class _Nodes(NamedTuple):
    counts: Ids  # those that the smoothing works on
    occurrences: Ids
    suffixes: Ids


@kernel
def _tally_counts(counts: Ids, n: Ints) -> None:
    """n[c] is the number of n-grams with count c. A pass for each c is vectorised; a histogram is not."""
    for count in range(1, len(n)):
        matches = 0
        for node in range(len(counts)):
            matches += counts[node] == count
        n[count] = matches


@kernel
def _smooth(children: Ids, nodes: _Nodes, rule: _Rule, lower: Array, probs: Array, backoffs: Array) -> None:
    """For a run of contexts h, with h' for h less its first word, and `rest` for what the seen words leave:

    interpolated,  P(w | h) = kept(hw) + rest P(w | h'),  and backoff(h) = rest;
    backing off,   P(w | h) = kept(hw),                   and backoff(h) = rest / P(the unseen words | h').

    With no unseen word to give the rest to, a context is interpolated.
    """
    counts, occurrences, suffixes = nodes
    largest, last = len(rule.discounts) - 1, len(suffixes) - 1
    for context in range(len(backoffs)):
        begin, end = signed(children[context]), signed(children[context + 1])
        total, words, listed, spared, unseen = 0, 0, 0, 0.0, 1.0
        for node in range(begin, end):
            prefetch(lower, suffixes[min(node + AHEAD, last)])
            count, stays = counts[node], occurrences[node] > rule.cut_off
            total, words = total + count, words + (count > 0)
            spared += rule.discounts[min(count, largest)] if stays else count
            if stays and not rule.interpolated:
                listed, unseen = listed + 1, unseen - lower[suffixes[node]]
        added = rule.per_word * words + rule.extra + (rule.extra_if_full if spared == 0 else 0.0)
        scale = 1 / (total + added) if total else 0.0
        rest = max(0.0, spared + added) * scale if total else 1.0
        interpolated = rule.interpolated or listed == rule.words or unseen < _NOTHING
        backoffs[context] = backoff = rest if interpolated else rest / unseen
        for node in range(begin, end):
            count, stays = counts[node], occurrences[node] > rule.cut_off
            kept = (count - rule.discounts[min(count, largest)]) * scale if stays else 0.0
            probs[node] = kept + (backoff * lower[suffixes[node]] if interpolated or not stays else 0.0)


def _counts_of_counts(counts: Ids) -> list[int]:
    def tally(span: slice) -> Ints:
        n = np.zeros(LARGEST_TALLIED_COUNT + 1, np.int64)
        _tally_counts(counts[span], n)
        return n

    tallies = threads.each(tally, threads.spans(0, len(counts), 1 << 17))
    return [sum(int(n[count]) for n in tallies) for count in range(LARGEST_TALLIED_COUNT + 1)]


class _Estimator:
    def __init__(self, counted: CountedTrie, settings: NgramSettings) -> None:
        self.counted, self.settings, self.smoothing = counted, settings, SMOOTHINGS[settings.smoothing]
        dtype = np.float32 if self.smoothing.interpolated else np.float64  # backing off subtracts sums from 1
        self.probs, self.backoffs = np.empty(len(counted.words), dtype), np.empty(len(counted.children) - 1, dtype)
        self.fell_back: list[int] = []

    def estimate_unigrams(self) -> None:
        """They are the children of the empty context, which backs off to all words but `<s>` alike."""
        size = self.counted.sizes[0]
        counts = read_only(np.where(np.arange(size) == BOS, np.uint32(0), self._counts(1)[:size]))
        children, suffixes = read_only(np.array([0, size], np.uint32)), read_only(np.zeros(size, np.uint32))
        uniform, unused = np.full((2, 1), 1 / (size - 1), self.probs.dtype)
        _smooth(children, _Nodes(counts, counts, suffixes), self._rule(1, counts), uniform, self.probs, unused)
        self.probs[BOS] = 0

    def estimate_level(self, order: int) -> None:
        counted = self.counted
        nodes = _Nodes(self._counts(order), counted.counts, counted.suffixes)
        rule = self._rule(order, nodes.counts[counted.level(order)])

        def estimate(contexts: slice) -> None:
            children = counted.children[contexts.start : contexts.stop + 1]
            _smooth(children, nodes, rule, self.probs, self.probs, self.backoffs[contexts])

        threads.each(estimate, counted.spans(order - 1))

    def _counts(self, order: int) -> Ids:
        counted = self.counted
        return counted.continuations if self.smoothing.continuations and order < counted.order else counted.counts

    def _rule(self, order: int, counts: Ids) -> _Rule:
        known = Order(_counts_of_counts(counts), self.counted.sizes[0] - 1, self.settings.add_k)
        found = self.smoothing.estimate(known)
        if found is None and len(counts):
            self.fell_back.append(order)
        discounts, per_word, extra, extra_if_full = found or self.smoothing.fallback
        cut_off = self.settings.cut_off(order) if order > 1 else 0  # rare words are already <unk>
        interpolated = self.smoothing.interpolated
        return _Rule(np.array([0.0, *discounts]), per_word, extra, extra_if_full, interpolated, known.words, cut_off)


def estimate(counted: CountedTrie, settings: NgramSettings, *, tell_of_fallback: bool) -> Trie:
    estimator = _Estimator(counted, settings)
    with progress.bar("Smoothing", len(counted.words)) as report:
        estimator.estimate_unigrams()
        for order in range(2, counted.order + 1):
            report(counted.level(order).start)
            estimator.estimate_level(order)
    if tell_of_fallback and (orders := estimator.fell_back):
        warn(
            f"used the fallback discounts {', '.join(f'{d:g}' for d in estimator.smoothing.fallback.discounts)} for "
            f"order{'s' * (len(orders) > 1)} {', '.join(map(str, orders))}: too few n-grams are rare to "
            "estimate them, as is usual with little text or with rare words made <unk>; the model is still sound"
        )
    trie = Trie.on(counted, to_log10(estimator.probs), to_log10(estimator.backoffs))
    if not any(settings.prune):
        return trie
    kept = np.ones(len(counted.words), bool)
    for order in range(2, counted.order + 1):
        kept[counted.level(order)] = counted.counts[counted.level(order)] > settings.cut_off(order)
    return trie.subset(kept)
