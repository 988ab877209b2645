"""Score a text in a trie, a batch of tokens and an order at a time.

A token's score is that of the longest n-gram that ends with it, plus the back-offs of the longer contexts before it.
The k-gram that ends at one token is the context of the (k+1)-gram that ends at the next.
"""

from typing import NamedTuple

import numpy as np

from foreword.jit.instructions import single, unsigned
from foreword.jit.kernels import AHEAD, inline, kernel
from foreword.ngram.query.binary_search import BATCH, MISSING, Searches, Signposts, find_children
from foreword.ngram.trie.columns import Columns
from foreword.packed.columns import Column, fetch, item
from foreword.runtime import threads
from foreword.runtime.arrays import Floats, Ids, Ints
from foreword.text.wordtable import BOS

_TOKENS_PER_TASK = 1 << 16


class _Batch(NamedTuple):
    longest: Ints  # for each token, the node of the longest n-gram so far that ends with it
    scores: Floats  # for each token
    places: Ints  # the tokens whose n-gram of the present order may be there
    contexts: Ints  # the node of each one's context
    found: Ints  # the tokens at which an n-gram of the last order ended
    backing_places: Ints  # the tokens that back off, once for each order
    backing_contexts: Ints  # the context whose back-off weight each of those takes


@inline
def _next_searches(
    children: Column, text: Ids, batch: _Batch, found: int, searches: Searches, backing: int
) -> tuple[int, int]:
    """Set up a search for the token after each n-gram found. Returns the numbers of searches and of back-offs.

    A token with no n-gram of the last order has no longer one, so it backs off with no search.
    """
    count = 0
    for slot in range(found):
        place = batch.found[slot] + 1
        goes_on = (place < len(text)) & (text[unsigned(min(place, len(text) - 1))] != BOS)
        has_suffix = (slot + 1 < found) & (batch.found[slot + 1] == place)
        context = batch.longest[unsigned(place - 1)]
        fetch(children, context)
        at = unsigned(count)
        back = unsigned(backing)
        batch.places[at] = place
        batch.contexts[at] = context
        searches.nodes[at] = context
        searches.targets[at] = text[unsigned(min(place, len(text) - 1))]
        batch.backing_places[back] = place
        batch.backing_contexts[back] = context
        count += goes_on & has_suffix
        backing += goes_on & (not has_suffix)
    return count, backing


@inline
def _take_results(batch: _Batch, searches: Searches, count: int, backing: int) -> tuple[int, int]:
    """Record each search as a longer match or as a back-off. Returns the numbers of matches and of back-offs."""
    found = 0
    for slot in range(count):
        place = unsigned(batch.places[slot])
        node = searches.nodes[slot]
        batch.longest[place] = max(batch.longest[place], node)
        batch.found[unsigned(found)] = place
        batch.backing_places[unsigned(backing)] = place
        batch.backing_contexts[unsigned(backing)] = batch.contexts[slot]
        found += node != MISSING
        backing += node == MISSING
    return found, backing


@inline
def _add_values(trie: Columns, batch: _Batch, tokens: int, backing: int) -> None:
    """Add to each token's score its back-off weights and the log10 probability of its longest n-gram."""
    for slot in range(backing):
        fetch(trie.log10_backoffs, batch.backing_contexts[min(slot + AHEAD, backing - 1)])
        batch.scores[unsigned(batch.backing_places[slot])] += item(trie.log10_backoffs, batch.backing_contexts[slot])
    for place in range(tokens):
        fetch(trie.log10_probs, batch.longest[min(place + AHEAD, tokens - 1)])
        batch.scores[place] += item(trie.log10_probs, batch.longest[place])


@kernel
def _score(
    trie: Columns, posts: Signposts, ids: Ids, begin: int, end: int, scores: Floats, batch: _Batch, searches: Searches
) -> None:
    order = len(trie.level_starts) - 1
    for first in range(begin, end, BATCH):
        lead = min(first, order - 1)  # tokens before the batch, which are only its context
        text = ids[first - lead : min(first + BATCH, end)]
        found = len(text)
        backing = 0
        for place in range(len(text)):
            batch.longest[place] = text[place]
            batch.scores[place] = 0
            batch.found[place] = place
        for level in range(2, order + 1):
            count, backing = _next_searches(trie.children, text, batch, found, searches, backing)
            find_children(trie.words, trie.children, posts, trie.level_starts[level], searches, count)
            found, backing = _take_results(batch, searches, count, backing)
        _add_values(trie, batch, len(text), backing)
        for place in range(lead, len(text)):
            scores[first - lead + place] = single(0) if text[place] == BOS else batch.scores[place]


def score(trie: Columns, ids: Ids, posts: Signposts) -> Floats:
    """log10 P of each id given those before it, back to `<s>`. Every id must be in the vocabulary."""
    scores = np.empty(len(ids), np.float32)
    order = len(trie.level_starts) - 1
    size = min(BATCH, len(ids)) + order

    def score_span(span: slice) -> None:
        longest, places, contexts, found = np.empty((4, size), np.int64)
        backing = np.empty((2, size * order), np.int64)
        batch = _Batch(longest, np.empty(size, np.float32), places, contexts, found, *backing)
        _score(trie, posts, ids, span.start, span.stop, scores, batch, Searches.empty(size))

    threads.each(score_span, threads.spans(0, len(ids), _TOKENS_PER_TASK))
    return scores
