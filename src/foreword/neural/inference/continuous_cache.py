"""The continuous cache of Grave, Joulin and Usunier (2017), with more features than the similarity of hidden states."""

from collections.abc import Callable, Sequence
from functools import partial
from operator import attrgetter
from typing import NamedTuple

import numpy as np

from foreword.jit.functions import ONE, ZERO, exp
from foreword.jit.instructions import multiply_add, single
from foreword.jit.kernels import kernel
from foreword.runtime import threads
from foreword.runtime.arrays import Array, Doubles, Floats, Ints
from foreword.text.wordtable import EOS, UNK

_ROWS_AT_ONCE = 256
_FULL_BLOCK = 256  # tokens; a block of a memory that has this many is not joined with the next
_NEAR = 20  # tokens; within about this distance, attention hardly decays
_MAX_SURPRISAL = 30  # in nats


class Head(NamedTuple):
    """An attention head over the cached tokens. Its scores are a sum of features, with these weights."""

    cosine: float  # between the current hidden state and the token's; unlike a dot product, it suits any width
    logit: float = 0  # the network's current logit for the token, without its bias
    frequency: float = 0  # ln of the token's unigram probability in training
    surprisal: float = 0  # the token's surprisal when it was read, in nats
    distance: float = 0  # ln of its distance
    bigram: float = 0  # 1 if its previous token is the current one's


class CacheLayout(NamedTuple):
    """What a cache holds, and how it attends to that."""

    size: int  # in tokens
    heads: Sequence[Head]
    per_sentence: bool = False  # whether it is emptied after each `</s>`
    skips_unk: bool = False  # where `<unk>` stands for any one unknown word, having seen another says nothing of it


class Attention(NamedTuple):
    """Each head's result for each token, as [token, head]. A token with nothing to attend to has NaN."""

    probs: Floats
    peaks: Floats  # the highest attention score; this and the next do not depend on the target
    spreads: Floats  # the total attention weight over the highest weight


class Query(NamedTuple):
    """Each head's attention before one token, whichever that turns out to be."""

    words: Ints  # the cached tokens
    weights: Floats  # [head, cached token]; each row sums to 1
    peaks: Floats  # for each head, as in `Attention`
    spreads: Floats

    def probs(self, token: int) -> Floats:
        """Each head's probability of the token, or NaN if the cache is empty."""
        if not len(self.words):
            return np.full(len(self.weights), np.nan, np.float32)
        return self.weights[:, self.words == token].sum(axis=1)

    def mixed_with(self, probs: Doubles, weights: Doubles) -> Doubles:
        """The weighted sum of the network's distribution and the heads'. In an empty cache, those are the network's."""
        if not len(self.words):
            return weights.sum() * probs
        return weights[0] * probs + np.bincount(self.words, weights[1:] @ self.weights, len(probs))


class Entries(NamedTuple):
    """A block of cached tokens."""

    words: Ints
    previous_words: Ints
    states: Floats  # of unit length
    embeddings: Floats  # output embeddings
    offsets: Floats  # [token, head]: the terms of the score that do not depend on the query

    def sliced(self, span: slice) -> "Entries":
        columns: list[Array] = [column[span] for column in self]
        return Entries(*columns)

    @classmethod
    def joined(cls, blocks: Sequence["Entries"]) -> "Entries":
        columns: list[Array] = [np.concatenate(column) for column in zip(*blocks, strict=True)]
        return cls(*columns)


Memory = tuple[Entries, ...]
"""The contents of a cache, oldest first. No block ever changes, so the states of a text share most of theirs."""


@kernel
def _attend(
    cosines: Floats,
    logits: Floats,
    seen: Entries,
    begins: Ints,
    offsets: Floats,
    decays: Floats,
    weights: Floats,
    scratch: Floats,
    out: Floats,
) -> None:
    """The rows of `cosines` and `logits` are the last tokens of `seen`, and the columns are all of its tokens.

    Each row attends to the tokens from its entry of `begins` up to itself.
    `offsets` is [head, token], and `decays` [head, distance], farthest first. `weights` has each head's weights of the
    cosine, the logit and the bigram. `out` gets the three fields of `Attention`.
    """
    rows, columns = cosines.shape
    size = decays.shape[1]
    for row in range(rows):
        query = columns - rows + row
        begin = begins[row]
        words = seen.words[begin:query]
        previous_words = seen.previous_words[begin:query]
        row_cosines = cosines[row, begin:query]
        row_logits = logits[row, begin:query]
        scores = scratch[: query - begin]
        for head in range(len(weights)):
            cosine, logit, bigram = weights[head, 0], weights[head, 1], weights[head, 2]
            decay = decays[head, size - len(scores) :]
            offset = offsets[head, begin:query]
            for at in range(len(scores)):
                bigram_term = bigram if previous_words[at] == seen.previous_words[query] else ZERO
                scores[at] = cosine * row_cosines[at] + logit * row_logits[at] + offset[at] + decay[at] + bigram_term
            peak = single(-np.inf)
            for value in scores:
                peak = max(peak, value)
            total = matching = single(0)
            for at in range(len(scores)):
                attention = exp(scores[at] - peak)
                total = multiply_add(attention, ONE, total)
                matching = multiply_add(attention, ONE if words[at] == seen.words[query] else ZERO, matching)
            out[0, row, head] = matching / total if peak > -np.inf else np.nan
            out[1, row, head] = peak
            out[2, row, head] = total


def _unit_length(vectors: Floats) -> Floats:
    return (vectors / np.maximum(np.linalg.norm(vectors, axis=-1, keepdims=True), 1e-12)).astype(np.float32)


class ContinuousCache:
    """P(w) is a head's total attention to the occurrences of w among the last `size` tokens.

    The caller keeps the tokens, as a `Memory`.
    """

    def __init__(self, layout: CacheLayout, counts: Ints, output_embeddings: Callable[[Ints], Floats]) -> None:
        """`counts` are the training text's unigram counts. `output_embeddings` gives words' output embeddings."""
        self.layout = layout
        self.size = size = layout.size
        self._by_head = Head(*np.array(layout.heads, np.float32).T)  # each field is an array
        self._query_weights = np.column_stack([self._by_head.cosine, self._by_head.logit, self._by_head.bigram])
        self._log_unigram = np.log((counts + 1) / (counts + 1).sum()).astype(np.float32)
        self._output_embeddings = output_embeddings
        self._decays = np.outer(self._by_head.distance, np.log(np.arange(size, 0, -1) + _NEAR)).astype(np.float32)

    def read(self, memory: Memory, vectors: Floats, targets: Ints, log10_probs: Floats) -> tuple[Attention, Memory]:
        """Score `targets`, and add them to the memory. `vectors` and `log10_probs` are the network's for them."""
        added = self._entries(memory, vectors, targets, log10_probs)
        tokens = Entries.joined([*memory, added])
        spans = threads.spans(0, len(targets), _ROWS_AT_ONCE)
        results = threads.each(partial(self._attention, tokens, vectors), spans)
        return Attention(*np.concatenate(results, axis=1)), self._appended(memory, added)

    def remember(self, memory: Memory, vectors: Floats, targets: Ints, log10_probs: Floats) -> Memory:
        """`read` without the scores."""
        return self._appended(memory, self._entries(memory, vectors, targets, log10_probs))

    def query(self, memory: Memory, vector: Floats) -> Query:
        """The attention of one hidden state. It reads the blocks where they lie, since a copy would take longer."""
        if not memory:
            return self._empty_query()

        def cached(column: Callable[[Entries], Array]) -> Array:
            return np.concatenate([column(block) for block in memory])[-self.size :]

        words = cached(attrgetter("words"))
        unit = _unit_length(vector)
        features = [
            cached(lambda block: np.einsum("ij,j->i", block.states, unit)),
            cached(lambda block: np.einsum("ij,j->i", block.embeddings, vector)),
            cached(attrgetter("previous_words")) == words[-1],
        ]
        scores = self._query_weights @ np.array(features, np.float32)
        scores += cached(attrgetter("offsets")).T + self._decays[:, self.size - len(words) :]
        peaks = scores.max(axis=1)
        if peaks[0] == -np.inf:  # every token is skipped
            return self._empty_query()
        weights = np.exp(scores - peaks[:, None])
        spreads = weights.sum(axis=1)
        return Query(words, weights / spreads[:, None], peaks, spreads)

    def _empty_query(self) -> Query:
        zeros = np.zeros_like(self._by_head.cosine)
        return Query(np.zeros(0, np.int64), np.zeros((len(zeros), 0), np.float32), zeros - np.inf, zeros)

    def _entries(self, memory: Memory, vectors: Floats, targets: Ints, log10_probs: Floats) -> Entries:
        heads = self._by_head
        surprisals = np.minimum(-np.log(10) * log10_probs, _MAX_SURPRISAL)
        offsets = np.outer(self._log_unigram[targets], heads.frequency) + np.outer(surprisals, heads.surprisal)
        if self.layout.skips_unk:
            offsets[targets == UNK] = -np.inf
        return Entries(
            words=targets.copy(),
            previous_words=np.append(memory[-1].words[-1] if memory else -1, targets[:-1]),
            states=_unit_length(vectors),
            embeddings=self._output_embeddings(targets),
            offsets=offsets.astype(np.float32),
        )

    def _appended(self, memory: Memory, added: Entries) -> Memory:
        """Short blocks are joined as in a binary counter, so a memory has few blocks and a step copies few tokens."""
        blocks = [*memory, added.sliced(slice(-self.size, None))]
        while len(blocks) > 1 and len(blocks[-2].words) < min(2 * len(blocks[-1].words), _FULL_BLOCK):
            blocks[-2:] = [Entries.joined(blocks[-2:])]
        while sum(len(block.words) for block in blocks[1:]) >= self.size:
            del blocks[0]
        return tuple(blocks)

    def _attention(self, tokens: Entries, vectors: Floats, span: slice) -> Floats:
        """For that span of `vectors`, which are the hidden states of the last tokens."""
        heads = self._by_head
        cached = len(tokens.words) - len(vectors)
        queries = vectors[span]
        seen = tokens.sliced(slice(max(0, cached + span.start - self.size), cached + span.stop))
        cosines = seen.states[-len(queries) :] @ seen.states.T
        logits = queries @ seen.embeddings.T if np.any(heads.logit) else cosines
        begins = self._earliest_attended(seen.words)[-len(queries) :]
        out = np.empty((3, len(queries), len(self._query_weights)), np.float32)
        scratch = np.empty(self.size, np.float32)
        _attend(cosines, logits, seen, begins, seen.offsets.T.copy(), self._decays, self._query_weights, scratch, out)
        return out

    def _earliest_attended(self, words: Ints) -> Ints:
        """For each of these tokens, the position of the first that is still in the cache."""
        positions = np.arange(len(words))
        begins = np.maximum(positions - self.size, 0)
        if self.layout.per_sentence:
            sentence_starts = np.maximum.accumulate(np.where(np.roll(words, 1) == EOS, positions, 0))
            begins = np.maximum(begins, sentence_starts)
        return begins
