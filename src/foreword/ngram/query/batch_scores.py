"""Score a text in a trie, a batch of tokens and an order at a time.

A token's score is that of the longest n-gram that ends with it, plus the back-offs of the longer contexts before it.
The k-gram that ends at one token is the context of the (k+1)-gram that ends at the next.
"""

from typing import Any, NamedTuple, Self

import numpy as np

from foreword.jit.instructions import Pinned, choose, signed, single, unpinned, unsigned
from foreword.jit.kernels import FAR_AHEAD, gil_kernel, inline, kernel
from foreword.ngram.query.binary_search import BATCH, MISSING, NO_SKIP_INDEX, Searches, SkipIndex, find_children
from foreword.ngram.trie.plain import TrieArrays
from foreword.packed.columns import Column, fetch, item
from foreword.runtime import threads
from foreword.runtime.arrays import Bytes, Floats, Ids, Ints
from foreword.text.white_space import NEWLINE, PADDING, token_end
from foreword.text.wordtable import BOS, EOS, Slots, find_slot, first_slot, id_in

_TOKENS_PER_TASK = 1 << 16
_MAX_SENTENCE_BYTES = 1 << 12


class _Batch(NamedTuple):
    longest: Ints  # for each token, the node of the longest n-gram so far that ends with it
    scores: Floats  # for each token
    positions: Ints  # for each search, in ascending order, the token at which its n-gram ends
    contexts: Ints  # for each search, the node whose child it looks for
    backoff_positions: Ints  # the tokens that back off, once for each order
    backoff_contexts: Ints  # the context whose back-off weight each of those takes

    @classmethod
    def empty(cls, size: int, order: int) -> Self:
        longest, positions, contexts = np.empty((3, size), np.int64)
        backoffs = np.empty((2, size * order), np.int64)
        return cls(longest, np.empty(size, np.float32), positions, contexts, *backoffs)


class _Results(NamedTuple):
    scores: Floats
    lengths: Ints  # zeros at first, or empty


@inline
def _start_bigrams(text: Ids, batch: _Batch, searches: Searches) -> int:
    """Set up a search for each token but the first, and return their number."""
    for slot in range(len(text) - 1):
        word = signed(text[slot + 1])
        batch.positions[slot] = slot + 1
        batch.contexts[slot] = searches.nodes[slot] = text[slot]
        searches.targets[slot] = choose(word == BOS, MISSING, word)  # no n-gram runs on into the next sentence
    return len(text) - 1


@inline
def _follow_up(
    children: Column, batch: _Batch, searches: Searches, count: int, backoffs: int, is_top: bool
) -> tuple[int, int]:
    """Turn the searches of one order into those of the next. Returns the new numbers of searches and of back-offs.

    A token whose search failed backs off from its context. An n-gram that was found is the next token's context,
    unless it is of the top order. If that token has no n-gram of this order, it has no longer one either, and backs off
    with no search. So each search leads to at most one search or one back-off.
    """
    nodes, targets, _, _, _ = searches
    batch.positions[count] = MISSING
    longer = 0
    for slot in range(count):
        position = batch.positions[slot]
        node = nodes[slot]
        found = node != MISSING
        goes_on = found & (batch.positions[slot + 1] == position + 1) & (nodes[slot + 1] != MISSING) & (not is_top)
        batch.longest[unsigned(position)] = max(batch.longest[unsigned(position)], node)

        batch.backoff_positions[unsigned(backoffs)] = position + found
        batch.backoff_contexts[unsigned(backoffs)] = choose(found, node, batch.contexts[slot])
        backoffs += not (goes_on | (found & is_top))

        at = unsigned(longer)
        batch.positions[at] = position + 1
        batch.contexts[at] = nodes[at] = node
        targets[at] = targets[slot + 1]
        fetch(children, node * goes_on)
        longer += goes_on
    return longer, backoffs


@inline
def _add_values(trie: TrieArrays, batch: _Batch, tokens: int, backoffs: int) -> None:
    """Add to each token's score its back-off weights and the log10 probability of its longest n-gram."""
    for slot in range(backoffs):
        fetch(trie.log10_backoffs, batch.backoff_contexts[min(slot + FAR_AHEAD, backoffs - 1)])
        batch.scores[unsigned(batch.backoff_positions[slot])] += item(trie.log10_backoffs, batch.backoff_contexts[slot])
    for position in range(tokens):
        fetch(trie.log10_probs, batch.longest[min(position + FAR_AHEAD, tokens - 1)])
        batch.scores[position] += item(trie.log10_probs, batch.longest[position])


@inline
def _score_batch(trie: TrieArrays, skips: SkipIndex, text: Ids, batch: _Batch, searches: Searches) -> None:
    """Fill `batch.scores` and `batch.longest` for each token of the text."""
    for position in range(len(text)):
        batch.longest[position] = text[position]
        batch.scores[position] = 0
    batch.scores[len(text)] = 0  # it takes the back-offs of the token after the last
    count = _start_bigrams(text, batch, searches)
    backoffs = 0
    top_order = len(trie.level_starts) - 1
    for order in range(2, top_order + 1):
        find_children(trie.words, trie.children, skips, trie.level_starts[order], searches, count)
        count, backoffs = _follow_up(trie.children, batch, searches, count, backoffs, order == top_order)
    _add_values(trie, batch, len(text), backoffs)


@kernel
def _score(
    trie: TrieArrays,
    skips: SkipIndex,
    ids: Ids,
    span: tuple[int, int],
    out: _Results,
    batch: _Batch,
    searches: Searches,
) -> None:
    begin, end = span
    for first in range(begin, end, BATCH):
        overlap = min(first, len(trie.level_starts) - 2)  # tokens before the batch, which are only its context
        text = ids[first - overlap : min(first + BATCH, end)]
        _score_batch(trie, skips, text, batch, searches)
        for position in range(overlap, len(text)):
            out.scores[first - overlap + position] = single(0) if text[position] == BOS else batch.scores[position]
        lengths = out.lengths[first : first - overlap + len(text)]
        longest = batch.longest[overlap:]
        for level_start in trie.level_starts[:-1]:
            for position in range(len(lengths)):
                lengths[position] += longest[position] >= level_start


def score(trie: TrieArrays, ids: Ids, skips: SkipIndex, *, with_lengths: bool) -> tuple[Floats, Ints]:
    """log10 P of each id given those before it, back to `<s>`. Every id must be in the vocabulary.

    If it is asked for, the length of each one's longest n-gram comes too.
    """
    out = _Results(np.empty(len(ids), np.float32), np.zeros(len(ids) * with_lengths, np.int64))
    order = len(trie.level_starts) - 1
    size = min(BATCH, len(ids)) + order

    def score_span(span: slice) -> None:
        _score(trie, skips, ids, (span.start, span.stop), out, _Batch.empty(size, order), Searches.empty(size))

    threads.each(score_span, threads.spans(0, len(ids), _TOKENS_PER_TASK))
    return out


class OneSentence(NamedTuple):
    """What `score_sentence` needs. Threads may share it, since the GIL is kept."""

    trie: TrieArrays
    skips: SkipIndex
    table: Slots
    text: Bytes
    ids: Ids
    batch: _Batch
    searches: Searches

    @classmethod
    def of(cls, trie: TrieArrays, table: Slots) -> Self:
        size = _MAX_SENTENCE_BYTES // 2 + 3  # words of one byte, `<s>`, `</s>` and a spare item
        batch = _Batch.empty(size, len(trie.level_starts) - 1)
        text = np.empty(_MAX_SENTENCE_BYTES + len(PADDING), np.uint8)
        return cls(trie, NO_SKIP_INDEX, table, text, np.empty(size, np.uint32), batch, Searches.empty(size))


@gil_kernel
def score_sentence(pinned: Pinned, utf8: Any) -> float:
    """log10 P of the words as a sentence, with all searches in lock-step.

    NaN if the text is too long, or has `<s>` or `</s>` as a word.
    """
    trie, skips, table, text, ids, batch, searches = unpinned(pinned)
    if len(utf8) > _MAX_SENTENCE_BYTES:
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
    _score_batch(trie, skips, ids[: words + 2], batch, searches)
    total = 0.0
    for position in range(1, words + 2):
        total += batch.scores[position]
    return total
