"""Score a text in a trie, a batch of tokens and an order at a time.

A token's score is that of the longest n-gram that ends with it, plus the back-offs of the longer contexts before it.
The k-gram that ends at one token is the context of the (k+1)-gram that ends at the next.
"""

from typing import Any, NamedTuple, Self

import numpy as np

from foreword.jit.instructions import Pinned, single, unpinned, unsigned
from foreword.jit.kernels import AHEAD, brief_kernel, inline, kernel
from foreword.ngram.query.binary_search import BATCH, MISSING, NO_SIGNPOSTS, Searches, Signposts, find_children
from foreword.ngram.trie.columns import Columns
from foreword.packed.columns import Column, fetch, item
from foreword.runtime import threads
from foreword.runtime.arrays import Bytes, Floats, Ids, Ints
from foreword.text.white_space import NEWLINE, PADDING, token_end
from foreword.text.wordtable import BOS, EOS, Slots, find_slot, first_slot, id_in

_TOKENS_PER_TASK = 1 << 16
_MOST_SENTENCE_BYTES = 1 << 12


class _Batch(NamedTuple):
    longest: Ints  # for each token, the node of the longest n-gram so far that ends with it
    scores: Floats  # for each token
    places: Ints  # the tokens whose n-gram of the present order may be there
    contexts: Ints  # the node of each one's context
    found: Ints  # the tokens at which an n-gram of the last order ended
    backing_places: Ints  # the tokens that back off, once for each order
    backing_contexts: Ints  # the context whose back-off weight each of those takes

    @classmethod
    def empty(cls, size: int, order: int) -> Self:
        longest, places, contexts, found = np.empty((4, size), np.int64)
        backing = np.empty((2, size * order), np.int64)
        return cls(longest, np.empty(size, np.float32), places, contexts, found, *backing)


class _Results(NamedTuple):
    scores: Floats
    lengths: Ints  # zeros at first, or empty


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


@inline
def _score_batch(trie: Columns, posts: Signposts, text: Ids, batch: _Batch, searches: Searches) -> None:
    """Fill `batch.scores` and `batch.longest` for each token of the text."""
    found = len(text)
    backing = 0
    for place in range(len(text)):
        batch.longest[place] = text[place]
        batch.scores[place] = 0
        batch.found[place] = place
    for level in range(2, len(trie.level_starts)):
        count, backing = _next_searches(trie.children, text, batch, found, searches, backing)
        find_children(trie.words, trie.children, posts, trie.level_starts[level], searches, count)
        found, backing = _take_results(batch, searches, count, backing)
    _add_values(trie, batch, len(text), backing)


@kernel
def _score(
    trie: Columns, posts: Signposts, ids: Ids, span: tuple[int, int], out: _Results, batch: _Batch, searches: Searches
) -> None:
    begin, end = span
    for first in range(begin, end, BATCH):
        lead = min(first, len(trie.level_starts) - 2)  # tokens before the batch, which are only its context
        text = ids[first - lead : min(first + BATCH, end)]
        _score_batch(trie, posts, text, batch, searches)
        for place in range(lead, len(text)):
            out.scores[first - lead + place] = single(0) if text[place] == BOS else batch.scores[place]
        lengths = out.lengths[first : first - lead + len(text)]
        longest = batch.longest[lead:]
        for level_start in trie.level_starts[:-1]:
            for place in range(len(lengths)):
                lengths[place] += longest[place] >= level_start


def score(trie: Columns, ids: Ids, posts: Signposts, *, with_lengths: bool) -> tuple[Floats, Ints]:
    """log10 P of each id given those before it, back to `<s>`. Every id must be in the vocabulary.

    If it is asked for, the length of each one's longest n-gram comes too.
    """
    out = _Results(np.empty(len(ids), np.float32), np.zeros(len(ids) * with_lengths, np.int64))
    order = len(trie.level_starts) - 1
    size = min(BATCH, len(ids)) + order

    def score_span(span: slice) -> None:
        _score(trie, posts, ids, (span.start, span.stop), out, _Batch.empty(size, order), Searches.empty(size))

    threads.each(score_span, threads.spans(0, len(ids), _TOKENS_PER_TASK))
    return out


class OneSentence(NamedTuple):
    """What `score_sentence` needs. Threads may share it, since the GIL is kept."""

    trie: Columns
    posts: Signposts
    table: Slots
    text: Bytes
    ids: Ids
    batch: _Batch
    searches: Searches

    @classmethod
    def of(cls, trie: Columns, table: Slots) -> Self:
        size = _MOST_SENTENCE_BYTES // 2 + 3  # words of one byte, `<s>`, `</s>` and a spare item
        batch = _Batch.empty(size, len(trie.level_starts) - 1)
        text = np.empty(_MOST_SENTENCE_BYTES + len(PADDING), np.uint8)
        return cls(trie, NO_SIGNPOSTS, table, text, np.empty(size, np.uint32), batch, Searches.empty(size))


@brief_kernel
def score_sentence(pinned: Pinned, utf8: Any) -> float:
    """log10 P of the words as a sentence, with all searches in lock-step.

    NaN if the text is too long, or has `<s>` or `</s>` as a word.
    """
    trie, posts, table, text, ids, batch, searches = unpinned(pinned)
    if len(utf8) > _MOST_SENTENCE_BYTES:
        return np.nan
    for at in range(len(utf8)):
        text[at] = utf8[at]
    text[len(utf8) : len(utf8) + len(PADDING)] = NEWLINE
    begins, ends, slots, _, _ = searches  # borrowed, until the searches start
    words = at = 0
    while at < len(utf8):
        begins[words] = at
        ends[words] = token_end(text, at)
        slots[words] = first_slot(table, text, at, ends[words])
        at = ends[words] + 1
        words += ends[words] > begins[words]
    for word in range(words):
        token = id_in(table, find_slot(table, slots[word], text, begins[word], ends[word]))
        if token in (BOS, EOS):
            return np.nan
        ids[word + 1] = token
    ids[0] = BOS
    ids[words + 1] = EOS
    _score_batch(trie, posts, ids[: words + 2], batch, searches)
    total = 0.0
    for place in range(1, words + 2):
        total += batch.scores[place]
    return total
