"""The parts of a probing binary, from a trie or straight from the lines of an ARPA file.

Threads hash an order's n-grams and flag the table below, while the caller's thread fills the order's own table. It does
so in the order in which they come, so the file is the same with any number of threads.
"""

from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import partial
from itertools import pairwise

import numpy as np

from foreword.model.backend import Backend
from foreword.model.stepper import NO_CONTEXT
from foreword.ngram.edit.entries import Entries
from foreword.ngram.kenlm.binary import SIGN
from foreword.ngram.kenlm.layout import SIZE, START, STRIDE, VOCAB_HEADER, WORD_BUCKET, FileOffsets
from foreword.ngram.kenlm.write.source import ExportedModel, Segment, exported_backoffs, exported_probs
from foreword.ngram.kenlm.write.tables import Irregular, ProbingTable, UnigramTable, hashes_of
from foreword.runtime import threads
from foreword.runtime.arrays import LOG10_ZERO, Floats, Ids, Ints
from foreword.text.wordtable import BOS

RestModel = tuple[Backend, Ids]
"""A model of a lower order, and its id for each word of the model that is written."""

_Batch = Callable[[], tuple[Ids, Ids]]
"""Gives some n-grams, as rows of words; and their values, as from `_values`."""

_MARGIN = 1 << 12
"""Divided by the square of the share of empty buckets, a length that a run of full ones has no real chance to reach."""


def _rest_costs(rest: RestModel, ngrams: Ids) -> Floats:
    """The score of each n-gram's last word under a model of the n-gram's own order (Heafield et al. 2012)."""
    model, lower_ids = rest
    order = ngrams.shape[1]
    scores = model.score_ids(np.append(np.uint32(BOS), lower_ids[ngrams]))[order::order]
    start_score = model.stepper.advance(NO_CONTEXT, BOS)[0]
    return np.nan_to_num(np.where(ngrams[:, -1] == BOS, np.float32(start_score), scores), neginf=LOG10_ZERO)


def _values(source: ExportedModel, rests: Sequence[RestModel], nodes: slice, ngrams: Ids) -> Ids:
    """A row of bits for each value that these nodes have: the probability, then any back-off and rest cost."""
    order = ngrams.shape[1]
    rows = [source.probs(nodes)]
    if order < source.trie.order:
        rows.append(source.backoffs(nodes))
        if rests:
            rows.append(_rest_costs(rests[order - 1], ngrams))
    return np.array(rows, np.float32).view(np.uint32)


def _vocabulary_segments(source: ExportedModel, offsets: FileOffsets) -> Iterator[Segment]:
    """The table lists all words but `<unk>`."""
    start = offsets.vocab_start + VOCAB_HEADER.size
    table = ProbingTable((offsets.vocab_end - start) // WORD_BUCKET.itemsize, WORD_BUCKET.itemsize)
    hashes = source.hashes[1:].view(np.int64)
    table.insert(*table.prepare(hashes, np.arange(1, len(hashes) + 1, dtype=np.uint32)[None]))
    yield offsets.vocab_start, VOCAB_HEADER.pack(0, source.trie.sizes[0])
    yield start, table.data


def _batch_of(source: ExportedModel, rests: Sequence[RestModel], order: int, nodes: slice) -> tuple[Ids, Ids]:
    ngrams = source.trie.ngrams(order, nodes)
    return ngrams, _values(source, rests, nodes, ngrams)


def _fill(
    table: ProbingTable, lower: ProbingTable | UnigramTable | None, batches: Iterable[_Batch], *, from_trie: bool
) -> int:
    """Insert an order's n-grams, flag any `lower` table, and count them. A trie's contexts come flagged."""

    def prepare(batch: _Batch) -> tuple[Ints, Ints, Ids]:
        ngrams, values = batch()
        hashes, suffix_hashes = hashes_of(ngrams, ngrams.shape[1])
        if lower:
            lower.flag(suffix_hashes, as_contexts=False)
            if not from_trie:
                lower.flag(hashes_of(ngrams, ngrams.shape[1] - 1)[0], as_contexts=True)
        values[0] |= SIGN
        return table.prepare(hashes, values)

    count = 0
    for hashes, starts, values in threads.stream(prepare, batches):
        count += len(hashes)
        if table.insert(hashes, starts, values) and not from_trie:  # in a trie, only their hashes are the same
            raise Irregular
    return count


def _whole_tables(
    unigrams: UnigramTable, levels: Iterable[Iterable[_Batch]], counts: list[int], offsets: FileOffsets, from_trie: bool
) -> Iterator[Segment]:
    """One pass over the n-grams, with two tables in memory at a time."""
    lower: ProbingTable | UnigramTable = unigrams
    order = 1
    for order, batches in enumerate(levels, start=2):
        if order > len(counts):
            raise Irregular
        table = ProbingTable(*offsets.levels[order - 1, [SIZE, STRIDE]].tolist())
        if _fill(table, lower, batches, from_trie=from_trie) != counts[order - 1]:
            raise Irregular
        yield offsets.levels[order - 2, START], lower.data
        lower = table
    if order < len(counts):
        raise Irregular
    yield offsets.levels[-1, START], lower.data


def _tables_in_slabs(
    source: ExportedModel, unigrams: UnigramTable, levels: list[list[_Batch]], offsets: FileOffsets, room: int
) -> Iterator[Segment]:
    """The same bytes with only `room` of them in memory. Each slab takes a pass over its order and the next."""
    trie = source.trie

    def flag(table: ProbingTable | UnigramTable, order: int, nodes: slice) -> None:
        table.flag(hashes_of(trie.ngrams(order, nodes), order)[1], as_contexts=False)

    threads.each(partial(flag, unigrams, 2), trie.spans(2))
    yield offsets.levels[0, START], unigrams.data
    for order, batches in enumerate(levels, start=2):
        start, buckets, stride = offsets.levels[order - 1, [START, SIZE, STRIDE]].tolist()
        margin = int(_MARGIN / (1 - trie.sizes[order - 1] / buckets) ** 2)
        for slab in threads.spans(0, buckets, max(1, room // stride)):
            table = ProbingTable(buckets, stride, slab, margin)
            _fill(table, None, batches, from_trie=True)
            if order < trie.order:
                threads.each(partial(flag, table, order + 1), trie.spans(order + 1))
            yield start + slab.start * stride, table.data
            del table


def bytes_of_two_tables(offsets: FileOffsets) -> int:
    """The most memory that one pass takes."""
    return max(map(sum, pairwise((offsets.levels[:, SIZE] * offsets.levels[:, STRIDE]).tolist())))


def probing_segments(
    source: ExportedModel, offsets: FileOffsets, rests: Sequence[RestModel], room: int | None
) -> Iterator[Segment]:
    """The parts of the file between its header and its spellings. The tables in memory take at most `room` bytes."""
    trie = source.trie
    yield from _vocabulary_segments(source, offsets)
    unigrams = UnigramTable(_batch_of(source, rests, 1, trie.level(1))[1])
    levels: list[list[_Batch]] = [
        [partial(_batch_of, source, rests, order, nodes) for nodes in trie.spans(order)]
        for order in range(2, trie.order + 1)
    ]
    if room is None or bytes_of_two_tables(offsets) <= room:
        yield from _whole_tables(unigrams, levels, trie.sizes, offsets, from_trie=True)
    else:
        yield from _tables_in_slabs(source, unigrams, levels, offsets, room)


def listed_segments(
    source: ExportedModel, offsets: FileOffsets, counts: list[int], levels: Iterable[Iterable[Callable[[], Entries]]]
) -> Iterator[Segment]:
    """`probing_segments` for n-grams in any order, with no trie. `source` has only the unigrams.

    Raises `Irregular` unless each order has its count of distinct n-grams, and each of those its context and suffix.
    """

    def batch(parse: Callable[[], Entries]) -> tuple[Ids, Ids]:
        ngrams, log10_probs, log10_backoffs = parse()
        rows = [exported_probs(log10_probs)]
        if ngrams.shape[1] < len(counts):
            rows.append(exported_backoffs(log10_backoffs, childless=True))
        return ngrams, np.array(rows).view(np.uint32)

    yield from _vocabulary_segments(source, offsets)
    unigrams = UnigramTable(_batch_of(source, [], 1, source.trie.level(1))[1])
    batches = ((partial(batch, parse) for parse in blocks) for blocks in levels)
    yield from _whole_tables(unigrams, batches, counts, offsets, from_trie=False)
