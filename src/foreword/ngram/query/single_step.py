"""Score one word at a time from a state, as KenLM does, in a Foreword trie or in a KenLM binary.

A state is an array of cells. The first is the length of the context that can still matter: the longest end of the
history that has a back-off or starts a longer n-gram. That many cells follow, which identify the context.
A state may come from another model, so what it holds is clamped. The state before and after may be one array.
"""

from typing import Any

import numpy as np

from foreword.jit.instructions import float_of_bits, signed, single
from foreword.jit.kernels import brief_kernel, inline, kernel, variant
from foreword.ngram.kenlm.binary import ABSENT, NO_EXTENSION, SIGN, Binary, extension, fetch_buckets, unigram
from foreword.ngram.query.binary_search import MISSING, find_child
from foreword.ngram.settings import MAX_ORDER
from foreword.ngram.trie.columns import fetch, item
from foreword.runtime import threads
from foreword.runtime.arrays import LOG10_ZERO, Bytes, Floats, Ids, Ints
from foreword.text.wordtable import BOS, EOS, PADDING, Slots, find_slot, first_slot, token_end

LENGTH = 0
MATCHED = MAX_ORDER  # the length of the n-gram that gave the last score
_BACKOFFS = MATCHED  # in a KenLM binary, the context of k words has its back-off k cells after that
CELLS = 2 * MAX_ORDER
_WORDS_AHEAD = 4


@inline
def _finite(log10_value: float) -> float:
    """Zero has the logarithm that it has in ARPA."""
    return log10_value if log10_value > -np.inf else single(LOG10_ZERO)


@inline
def _advance(trie: Any, before: Ints, word: int, after: Ints) -> float:
    """The word's log10 probability. Cell k has the node of the last k words."""
    order, last = len(trie.level_starts) - 1, trie.level_starts[-2] - 1
    length, matched, node, context = min(before[LENGTH], order - 1), 1, word, 0
    while True:
        context, after[matched] = max(0, min(before[matched], last)), node
        fetch(trie.children, node)
        fetch(trie.log10_backoffs, node)
        fetch(trie.log10_probs, node)
        if matched > length:
            break
        longer = find_child(trie.words, trie.children, trie.level_starts[matched + 1], context, word)
        if longer == MISSING:
            break
        node, matched = longer, matched + 1
    score = single(trie.log10_start) if word == BOS else _finite(item(trie.log10_probs, node))
    for unmatched in range(matched, length + 1):
        score += _finite(item(trie.log10_backoffs, context))
        context = max(0, min(before[unmatched + 1], last))
    kept = min(matched, order - 1)
    while kept and item(trie.log10_backoffs, after[kept]) == 0:
        if item(trie.children, after[kept]) != item(trie.children, after[kept] + 1):
            break
        kept -= 1
    after[LENGTH], after[MATCHED] = kept, matched
    return score


@variant(_advance, Binary)
def _advance_in_binary(file: Binary, before: Ints, word: int, after: Ints) -> float:
    """Cell k has the file's id of the kth word back."""
    order, added = len(file.levels), signed(file.file_ids[word])  # the n-gram grows by a word at its start
    length, matched, kept, node, context_backoff = min(before[LENGTH], order - 1), 1, 0, added, 0
    prob, backoff = unigram(file, added)
    while matched < order:
        added, after[matched] = before[matched], added
        context_backoff, after[_BACKOFFS + matched] = before[_BACKOFFS + matched], backoff
        kept = kept if backoff == NO_EXTENSION else matched
        if matched > length:
            break
        node, longer_prob, backoff = extension(file, matched, node, prob, added)
        if longer_prob == ABSENT:
            break
        prob, matched = longer_prob, matched + 1
    score = float_of_bits(prob | SIGN)
    for unmatched in range(matched, length + 1):
        score += float_of_bits(context_backoff if unmatched == matched else before[_BACKOFFS + unmatched])
    after[LENGTH], after[MATCHED] = kept, matched
    return score


@brief_kernel
def advance(model: Any, before: Ints, word: int, after: Ints) -> float:
    return _advance(model, before, word, after)


@brief_kernel
def score_text(model: Any, table: Slots, text: Any, start: Ints, eos: bool, state: Ints) -> float:
    """The sum for the words of `text`, which is bytes and `PADDING`, from the state `start`."""
    total, at, before = single(0), 0, start
    while at < len(text) - len(PADDING):
        end = token_end(text, at)
        if end > at:
            slot = find_slot(table, first_slot(table, text, at, end), text, at, end)
            total += _advance(model, before, table.heads_and_ids[slot + 1] & 0xFFFFFFFF, state)
            before = state
        at = end + 1
    return total + _advance(model, before, EOS, state) if eos else total


@kernel
def _walk(file: Binary, ids: Ids, begin: int, end: int, state: Ints, scores: Floats, lengths: Bytes) -> None:
    for at in range(max(0, begin - len(file.levels) + 1), end):
        fetch_buckets(file, ids, min(at + _WORDS_AHEAD, end - 1))
        if ids[at] == BOS:
            state[LENGTH] = 0
        score = _advance(file, state, signed(ids[at]), state)
        if at >= begin:
            scores[at], lengths[at] = single(0) if ids[at] == BOS else score, state[MATCHED]


def walk(file: Binary, ids: Ids) -> tuple[Floats, Bytes]:
    """What `scoring.score` gives for a trie, and the length of each n-gram that matched."""
    scores, lengths = np.empty(len(ids), np.float32), np.empty(len(ids), np.uint8)
    threads.each(
        lambda span: _walk(file, ids, span.start, span.stop, np.zeros(CELLS, np.int64), scores, lengths),
        threads.spans(0, len(ids), 1 << 16),
    )
    return scores, lengths


@kernel
def _score_every_word(file: Binary, history: Ids, state: Ints, spare: Ints, scores: Floats) -> None:
    for word in history:
        _advance(file, state, signed(word), state)
    for word in range(len(scores)):
        scores[word] = _advance(file, state, word, spare)


def score_every_word(file: Binary, history: tuple[int, ...], vocabulary_size: int) -> Floats:
    scores, (state, spare) = np.empty(vocabulary_size, np.float32), np.zeros((2, CELLS), np.int64)
    _score_every_word(file, np.array(history, np.uint32), state, spare, scores)
    return scores
