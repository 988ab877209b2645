"""From counts to probabilities and back-off weights, an order at a time."""

import numpy as np

from foreword.errors import warn
from foreword.ngram.counting import CountedTrie
from foreword.ngram.settings import NgramSettings
from foreword.ngram.smoothings import LARGEST_TALLIED_COUNT, SMOOTHINGS, Discounting
from foreword.ngram.trie import Trie
from foreword.runtime import progress, threads
from foreword.runtime.arrays import Doubles, Floats, Ids, Ints, read_only
from foreword.runtime.jit import kernel, prefetch, signed
from foreword.text.wordtable import BOS

_AHEAD = 32


@kernel
def _tally_counts(counts: Ids, n: Ints) -> None:
    """n[c] is the number of n-grams with count c. A pass for each c is vectorised; a histogram is not."""
    for count in range(1, len(n)):
        matches = 0
        for node in range(len(counts)):
            matches += counts[node] == count
        n[count] = matches


@kernel
def _interpolate(
    children: Ids,
    counts: Ids,
    suffixes: Ids,
    lower: Floats,
    discounts: Doubles,
    probs: Floats,
    backoffs: Floats,
) -> None:
    """P(w | h) = (c(hw) - D(c(hw))) / c(h.) + backoff(h) P(w | h'), for a run of contexts h.

    backoff(h) is the sum of the discounts over c(h.), and h' is h less its first word.
    """
    largest, last = len(discounts) - 1, len(suffixes) - 1
    for context in range(len(backoffs)):
        begin, end = signed(children[context]), signed(children[context + 1])
        total, spared = 0, 0.0
        for node in range(begin, end):
            prefetch(lower, suffixes[min(node + _AHEAD, last)])
            total += counts[node]
            spared += discounts[min(counts[node], largest)]
        scale = 1 / max(total, 1)
        backoffs[context] = backoff = spared * scale if total else 1.0
        for node in range(begin, end):
            kept = counts[node] - discounts[min(counts[node], largest)]
            probs[node] = kept * scale + backoff * lower[suffixes[node]]


def _counts_of_counts(counts: Ids) -> list[int]:
    def tally(span: slice) -> Ints:
        n = np.zeros(LARGEST_TALLIED_COUNT + 1, np.int64)
        _tally_counts(counts[span], n)
        return n

    tallies = threads.each(tally, threads.spans(0, len(counts), 1 << 17))
    return [sum(int(n[count]) for n in tallies) for count in range(LARGEST_TALLIED_COUNT + 1)]


def _to_log10(values: Floats) -> None:
    def convert(span: slice) -> None:
        with np.errstate(divide="ignore"):
            np.log10(values[span], out=values[span])

    threads.each(convert, threads.spans(0, len(values)))


def _estimate_unigrams(counts: Ids, discounting: Discounting, probs: Floats) -> None:
    """Unigrams are the children of the empty context, which backs off to all words but `<s>` alike."""
    size = len(counts)
    uniform = np.array([1 / (size - 1)], np.float32)
    children, suffixes = np.array([0, size], np.uint32), np.zeros(size, np.uint32)
    discounts = np.array([0.0, *discounting.discounts])
    _interpolate(read_only(children), counts, read_only(suffixes), uniform, discounts, probs, np.empty(1, np.float32))
    probs[BOS] = 0


def _estimate_level(
    counted: CountedTrie, order: int, counts: Ids, discounting: Discounting, probs: Floats, backoffs: Floats
) -> None:
    discounts = np.array([0.0, *discounting.discounts])

    def estimate(contexts: slice) -> None:
        children = counted.children[contexts.start : contexts.stop + 1]
        _interpolate(children, counts, counted.suffixes, probs, discounts, probs, backoffs[contexts])

    threads.each(estimate, counted.spans(order - 1))


def estimate(counted: CountedTrie, settings: NgramSettings) -> Trie:
    smoothing = SMOOTHINGS[settings.smoothing]
    probs, backoffs = (
        np.empty(len(counted.words), np.float32),
        np.empty(len(counted.children) - 1, np.float32),
    )
    fell_back = []
    with progress.bar("Smoothing", len(probs)) as report:
        for order in range(1, counted.order + 1):
            level = counted.level(order)
            counts = counted.continuations if order < counted.order else counted.counts
            if order == 1:
                counts = read_only(np.where(counted.words[level] == BOS, np.uint32(0), counts[level]))
            discounting = smoothing.estimate(_counts_of_counts(counts[level]))
            if discounting is None and level.stop > level.start:
                fell_back.append(order)
            if order == 1:
                _estimate_unigrams(counts, discounting or smoothing.fallback, probs)
            else:
                _estimate_level(counted, order, counts, discounting or smoothing.fallback, probs, backoffs)
            report(level.stop)
    if fell_back:
        warn(
            f"used the fallback discounts {', '.join(f'{d:g}' for d in smoothing.fallback.discounts)} for "
            f"order{'s' * (len(fell_back) > 1)} {', '.join(map(str, fell_back))}: too few n-grams are rare to "
            "estimate them, as is usual with little text or a small vocabulary"
        )
    _to_log10(probs)
    _to_log10(backoffs)
    return Trie(counted.level_starts, counted.words, counted.children, probs, backoffs)
