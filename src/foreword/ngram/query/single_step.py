"""Kernels that score one word at a time from a state, as KenLM does, in a Foreword trie or in a KenLM binary.

A state is minimised, as in KenLM: it is the longest suffix of the history that has a back-off or starts a longer
n-gram. It has a cell of eight bytes for each word of that. Python holds a state as `bytes`, and a kernel copies it
into an array, after a cell with its length. A state may come from another model, so what it holds is clamped.
"""

from typing import Any

import numpy as np

from foreword.jit.instructions import Pinned, bytes_of, float_of_bits, load_int64, signed, single, unpinned
from foreword.jit.kernels import gil_kernel, inline, kernel, variant
from foreword.ngram.kenlm.binary import ABSENT, NO_EXTENSION, SIGN, KenlmBinary, extension, fetch_buckets, unigram
from foreword.ngram.query.binary_search import MISSING, near_child, scan
from foreword.ngram.settings import MAX_ORDER
from foreword.packed.columns import fetch, item
from foreword.runtime import threads
from foreword.runtime.arrays import LOG10_ZERO, Bytes, Floats, Ids, Ints
from foreword.text.white_space import PADDING, token_end
from foreword.text.wordtable import BOS, EOS, Slots, find_slot, first_slot, id_in

_LENGTH = 0
_MATCHED = MAX_ORDER  # this cell has the length of the n-gram that gave the last score
_WORDS_AHEAD = 4
_WORDS_PER_CACHE_LINE = 16
_CHILDREN_AHEAD = 48  # common words have low ids, so the next word is most often among a node's first children


def new_cells() -> Ints:
    """The array for an empty state: its length, a cell for each word of context, and `_MATCHED`."""
    return np.zeros(_MATCHED + 1, np.int64)


@inline
def load_state(state: Any, cells: Ints) -> None:
    cells[_LENGTH] = min(len(state) >> 3, MAX_ORDER - 1)
    for cell in range(cells[_LENGTH]):
        cells[cell + 1] = load_int64(state, 8 * cell)


@inline
def _as_state(cells: Ints) -> bytes:
    return bytes_of(cells, 1, 8 * cells[_LENGTH])


@inline
def _word_id(table: Slots, text: Any, begin: int, end: int) -> int:
    """The id of the word `text[begin:end]`."""
    slot = find_slot(table, first_slot(table, text, begin, end), text, begin, end)
    return id_in(table, slot)


@inline
def _or_zero(log10_value: float, log10_zero: float) -> float:
    """The value, or `log10_zero` in place of minus infinity."""
    return log10_value if log10_value > -np.inf else single(log10_zero)


@inline
def _fetch_node(trie: Any, node: int) -> None:
    fetch(trie.children, node)
    fetch(trie.log10_backoffs, node)
    fetch(trie.log10_probs, node)


@inline
def advance_cells(trie: Any, before: Ints, word: int, after: Ints, log10_zero: float) -> float:
    """The word's log10 probability, in which each factor of 0 counts as `log10_zero`.

    Cell k has the node of the last k words. `before` and `after` may be one array.
    """
    order = len(trie.level_starts) - 1
    last_context = trie.level_starts[-2] - 1
    length = min(before[_LENGTH], order - 1)
    node, matched = word, 1
    context = 0
    while True:
        context = max(0, min(before[matched], last_context))
        after[matched] = node
        _fetch_node(trie, node)
        if matched > length:
            break
        begin, width = near_child(trie.words, trie.children, trie.level_starts[matched + 1], context, word)
        _fetch_node(trie, begin + (width >> 1))  # most likely in the cache lines of the node that the scan will find
        longer = scan(trie.words, begin, width, word)
        if longer == MISSING:
            break
        node, matched = longer, matched + 1
    score = single(trie.log10_start) if word == BOS else _or_zero(item(trie.log10_probs, node), log10_zero)
    for unmatched in range(matched, length + 1):
        score += _or_zero(item(trie.log10_backoffs, context), log10_zero)
        context = max(0, min(before[unmatched + 1], last_context))
    kept = min(matched, order - 1)
    while kept and item(trie.log10_backoffs, after[kept]) == 0:
        if item(trie.children, after[kept]) != item(trie.children, after[kept] + 1):
            break
        kept -= 1
    for depth in range(1, kept + 1):  # prefetch for the next word, while Python runs
        first_child = signed(item(trie.children, after[depth]))
        for sibling in range(0, _CHILDREN_AHEAD, _WORDS_PER_CACHE_LINE):
            fetch(trie.words, first_child + sibling)
        _fetch_node(trie, first_child)
    after[_LENGTH] = kept
    after[_MATCHED] = matched
    return score


@variant(advance_cells, KenlmBinary)
def _advance_in_binary(file: KenlmBinary, before: Ints, word: int, after: Ints, log10_zero: float) -> float:
    """Cell k has the back-off of the last k words in its high half, and the file's id of the kth word back below."""
    order = len(file.levels)
    length = min(before[_LENGTH], order - 1)
    added = signed(file.file_ids[word])  # the n-gram grows by a word at its start
    node, matched = added, 1
    prob, backoff = unigram(file, added)
    kept = context = 0
    while matched < order:
        context = before[matched]
        after[matched] = backoff << 32 | added
        kept = kept if backoff == NO_EXTENSION else matched
        if matched > length:
            break
        added = context & 0xFFFFFFFF
        node, longer_prob, backoff = extension(file, matched, node, prob, added)
        if longer_prob == ABSENT:
            break
        prob = longer_prob
        matched += 1
    score = float_of_bits(prob | SIGN)
    for unmatched in range(matched, length + 1):
        score += float_of_bits((context if unmatched == matched else before[unmatched]) >> 32)
    after[_LENGTH] = kept
    after[_MATCHED] = matched
    return score


@gil_kernel
def advance(pinned: Pinned, state: bytes, word: int) -> tuple[float, bytes]:
    """The word's log10 probability, and the state after it. Threads may share `cells`, since the GIL is kept."""
    model, cells = unpinned(pinned)
    load_state(state, cells)
    score = advance_cells(model, cells, word, cells, -np.inf)
    return score, _as_state(cells)


@gil_kernel
def kenlm_step(pinned: Pinned, state: bytes, word: int) -> tuple[float, bytes, int]:
    """`advance`, with -99 for each factor of 0, and with the length of the n-gram that matched."""
    model, cells = unpinned(pinned)
    load_state(state, cells)
    score = advance_cells(model, cells, word, cells, LOG10_ZERO)
    return score, _as_state(cells), cells[_MATCHED]


@gil_kernel
def kenlm_step_by_spelling(pinned: Pinned, state: bytes, word: Any) -> tuple[float, bytes]:
    """`kenlm_step` for a word as a `str`. It needs no padding, since Python allocates in units of eight bytes."""
    model, cells, table = unpinned(pinned)
    token = _word_id(table, word, 0, len(word))
    load_state(state, cells)
    score = advance_cells(model, cells, token, cells, LOG10_ZERO)
    return score, _as_state(cells)


@gil_kernel
def advance_by_spelling(pinned: Pinned, state: bytes, word: Any) -> tuple[float, bytes]:
    """`advance` for a word as a `str`. A marker or an unknown word gets NaN."""
    model, cells, table = unpinned(pinned)
    token = _word_id(table, word, 0, len(word))
    load_state(state, cells)
    score = advance_cells(model, cells, token, cells, -np.inf)
    return score if token > EOS else single(np.nan), _as_state(cells)


@gil_kernel
def score_text(pinned: Pinned, text: Any, state: bytes, eos: bool) -> float:
    """The sum of `kenlm_step` over the words of `text`, which is UTF-8 and then `PADDING`."""
    model, cells, table = unpinned(pinned)
    load_state(state, cells)
    total = single(0)
    at = 0
    while at < len(text) - len(PADDING):
        end = token_end(text, at)
        if end > at:
            total += advance_cells(model, cells, _word_id(table, text, at, end), cells, LOG10_ZERO)
        at = end + 1
    return total + advance_cells(model, cells, EOS, cells, LOG10_ZERO) if eos else total


@kernel
def _walk(file: KenlmBinary, ids: Ids, begin: int, end: int, cells: Ints, scores: Floats, lengths: Bytes) -> None:
    """Score `ids[begin:end]`. The walk starts early enough to have the whole context of `ids[begin]`."""
    for at in range(max(0, begin - len(file.levels) + 1), end):
        fetch_buckets(file, ids, min(at + _WORDS_AHEAD, end - 1))
        if ids[at] == BOS:
            cells[_LENGTH] = 0
        score = advance_cells(file, cells, signed(ids[at]), cells, LOG10_ZERO)
        if at >= begin:
            scores[at] = single(0) if ids[at] == BOS else score
            lengths[at] = cells[_MATCHED]


def score_in_binary(file: KenlmBinary, ids: Ids) -> tuple[Floats, Bytes]:
    """For each id of whole sentences: its log10 probability, 0 for `<s>`; and the length of the matching n-gram."""
    scores = np.empty(len(ids), np.float32)
    lengths = np.empty(len(ids), np.uint8)
    threads.each(
        lambda span: _walk(file, ids, span.start, span.stop, new_cells(), scores, lengths),
        threads.spans(0, len(ids), 1 << 16),
    )
    return scores, lengths


@kernel
def _score_every_word(file: KenlmBinary, state: bytes, cells: Ints, scratch: Ints, scores: Floats) -> None:
    load_state(state, cells)
    for word in range(len(scores)):
        scores[word] = advance_cells(file, cells, word, scratch, LOG10_ZERO)


def score_every_word(file: KenlmBinary, state: bytes) -> Floats:
    """log10 P of each word of the vocabulary in one state."""
    scores = np.empty(len(file.file_ids), np.float32)
    _score_every_word(file, state, new_cells(), new_cells(), scores)
    return scores
