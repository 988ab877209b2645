"""Count every n-gram of a text into a trie, with no comparison sort and no hashing.

Take the text's k-gram occurrences in sorted order, and scatter each into the bucket of the word before it. The buckets
then hold the (k+1)-gram occurrences in sorted order: one pass of a radix sort, right to left. The pass also yields both
links that smoothing needs. The k-gram that was scattered is the new n-gram's suffix; and since the new order only
refines the old, the k-gram that stood at the same rank is its parent.

An occurrence is a row of (node, position of the word before it). The text is read as a ring, so that every position
keeps a row; one that would run past the end of a sentence has the node `NO_NODE`.
"""

from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from foreword.jit.instructions import choose, prefetch, signed, unsigned
from foreword.jit.kernels import AHEAD, FAR_AHEAD, kernel
from foreword.ngram.trie.plain import NO_NODE, Topology, check_capacity
from foreword.runtime import progress, threads
from foreword.runtime.arrays import Ids, Ints
from foreword.text.training.ids import count_ids
from foreword.text.wordtable import EOS

NODE, BEFORE = 0, 1  # columns of an occurrence
TOKENS, TYPES, LAST_NODE = 0, 1, 2  # columns of a word's tally


@dataclass(frozen=True, eq=False, repr=False)
class CountedTrie(Topology):
    counts: Ids  # how often each n-gram occurs
    continuations: Ids  # how many different words precede it; its count if it starts with <s>; none for the top order
    suffixes: Ids  # the node of the n-gram without its first word


def new_tallies(vocabulary_size: int) -> Ids:
    """A blank tally for each word, for `tally_preceding` to fill in."""
    tallies = np.zeros((vocabulary_size, 3), np.uint32)
    tallies[:, LAST_NODE] = NO_NODE
    return tallies


@kernel
def _scatter_positions(text: Ids, begin: int, end: int, cursors: Ids, occurrences: Ids) -> None:
    """Put each position from `begin` to `end` in its word's bucket, as an occurrence of that unigram."""
    for position in range(begin, end):
        word = text[position]
        target = signed(cursors[word])
        cursors[word] = target + 1
        prefetch(occurrences, 2 * target + 16)
        occurrences[target, NODE] = word
        occurrences[target, BEFORE] = position - 1 if position else len(text) - 1


@kernel
def tally_preceding(text: Ids, occurrences: Ids, preceding: Ids, tallies: Ids, continuations: Ids) -> None:
    """Fetch the word before each occurrence. Count its tokens and types, and each node's continuations."""
    for row in range(len(occurrences)):
        prefetch(text, occurrences[unsigned(min(row + FAR_AHEAD, len(occurrences) - 1)), BEFORE])
        preceding[row] = text[occurrences[row, BEFORE]]
    for row in range(len(occurrences)):
        node = occurrences[row, NODE]
        word = preceding[row]
        tallies[word, TOKENS] += 1
        if node != NO_NODE:
            new = tallies[word, LAST_NODE] != node
            tallies[word, LAST_NODE] = node
            tallies[word, TYPES] += new & (word != EOS)
            continuations[node] += new | (word == EOS)


@kernel
def scatter_occurrences(occurrences: Ids, preceding: Ids, barrier: int, cursors: Ids, scattered: Ids) -> None:
    """Move each occurrence to its preceding word's bucket. No n-gram extends over the `barrier` word."""
    for row in range(len(occurrences)):
        word = preceding[row]
        before = signed(occurrences[row, BEFORE])
        target = signed(cursors[word])
        cursors[word] = target + 1
        prefetch(scattered, 2 * target + 16)
        scattered[target, NODE] = choose(word == barrier, NO_NODE, occurrences[row, NODE])
        scattered[target, BEFORE] = before - 1 if before else len(scattered) - 1


@kernel
def _assign_nodes(
    shorter: Ids, scattered: Ids, first_node: int, words: Ids, children: Ids, counts: Ids, suffixes: Ids
) -> None:
    """Give each run of equal n-grams in `scattered` a node, and replace the suffix in its rows by that node."""
    node = first_node - 1
    count = 0
    last_parent = last_suffix = NO_NODE
    for row in range(len(scattered)):
        prefetch(words, scattered[min(row + AHEAD, len(scattered) - 1), NODE])
        parent = signed(shorter[row, NODE])
        suffix = signed(scattered[row, NODE])
        if suffix != NO_NODE:
            new = (parent != last_parent) | (suffix != last_suffix)
            node += new
            count = choose(new, 1, count + 1)
            last_parent = parent
            last_suffix = suffix
            words[node] = words[suffix]
            counts[node] = count
            suffixes[node] = suffix
            scattered[row, NODE] = node
        if parent != NO_NODE:
            children[parent + 1] = node + 1


class _RadixCounter:
    """The arrays of a count in progress. Each thread takes a shard: all occurrences of some first words."""

    def __init__(self, text: Ids, word_counts: Ints, order: int) -> None:
        self.text = text
        self.size = len(word_counts)
        self.level_starts = [0, self.size]
        # Room for the most that there can be: pages that are never touched cost nothing.
        capacity = self.size + sum(min(self.size**k, len(text)) for k in range(2, order + 1))
        self.words, self.children, self.counts, self.continuations, self.suffixes = (
            np.zeros(capacity + 1, np.uint32) for _ in range(5)
        )
        self.words[: self.size] = np.arange(self.size)
        self.counts[: self.size] = word_counts
        self.children[0] = self.size

        self.bucket_starts = np.concatenate([[0], np.cumsum(word_counts)])
        shards = max(1, min(threads.count(), len(text) // self.size))  # each shard has a tally for every word
        cuts = np.searchsorted(self.bucket_starts, np.arange(shards) * len(text) // shards)
        self.first_words = np.array(sorted({*cuts, self.size}))  # `np.unique` would import `numpy.ma`
        self.shards = [slice(*rows) for rows in pairwise(self.bucket_starts[self.first_words].tolist())]
        self.occurrences, self.spare = (np.empty((len(text), 2), np.uint32) for _ in range(2))
        self.preceding = np.empty(len(text), np.uint32)

    def sort_words(self) -> None:
        """Sort the text's positions by word, which gives the unigram occurrences."""
        cursors = self._cursors(np.array(threads.each(lambda rows: count_ids(self.text[rows], self.size), self.shards)))

        def scatter(shard: int) -> None:
            rows = self.shards[shard]
            _scatter_positions(self.text, rows.start, rows.stop, cursors[shard], self.occurrences)

        threads.each(scatter, range(len(self.shards)))

    def add_level(self) -> None:
        """Count the next order, by extending each occurrence one word to the left."""

        def tally(rows: slice) -> Ids:
            tallies = new_tallies(self.size)
            tally_preceding(self.text, self.occurrences[rows], self.preceding[rows], tallies, self.continuations)
            return tallies

        tallies = np.array(threads.each(tally, self.shards))
        cursors = self._cursors(tallies[:, :, TOKENS].astype(np.int64))

        def scatter(shard: int) -> None:
            rows = self.shards[shard]
            scatter_occurrences(self.occurrences[rows], self.preceding[rows], EOS, cursors[shard], self.spare)

        threads.each(scatter, range(len(self.shards)))
        types = tallies[:, :, TYPES].sum(axis=0, dtype=np.int64)
        first_nodes = self.level_starts[-1] + np.concatenate([[0], np.cumsum(types)])
        check_capacity(first_nodes[-1], "n-grams")

        def assign_nodes(shard: int) -> None:
            rows = self.shards[shard]
            first = int(first_nodes[self.first_words[shard]])
            _assign_nodes(
                self.occurrences[rows],
                self.spare[rows],
                first,
                self.words,
                self.children,
                self.counts,
                self.suffixes,
            )

        threads.each(assign_nodes, range(len(self.shards)))
        self.level_starts.append(int(first_nodes[-1]))
        self.occurrences, self.spare = self.spare, self.occurrences

    def _cursors(self, tokens: Ints) -> Ids:
        """Where each shard starts to fill each word's bucket, so that a scatter is stable. `tokens` has its counts."""
        return (self.bucket_starts[:-1] + np.cumsum(tokens, axis=0) - tokens).astype(np.uint32)

    def finish(self) -> CountedTrie:
        contexts, nodes = self.level_starts[-2:]
        children = self.children[: contexts + 1]
        unigram_children = children[: self.size + 1]  # a word that never occurs had no row to set its offset
        np.maximum.accumulate(unigram_children, out=unigram_children)
        return CountedTrie(
            np.array(self.level_starts, np.int64),
            self.words[:nodes],
            children,
            self.counts[:nodes],
            self.continuations[:contexts],
            self.suffixes[:nodes],
        )


def count_ngrams(text: Ids, word_counts: Ints, order: int) -> CountedTrie:
    """Count the n-grams of `text` up to `order`. `word_counts` says how often each word id occurs in it."""
    check_capacity(len(text), "tokens")
    counter = _RadixCounter(text, word_counts, order)
    with progress.bar("Counting n-grams", order) as report:
        if order > 1:
            counter.sort_words()
        for done in range(1, order):
            report(done)
            counter.add_level()
    return counter.finish()
