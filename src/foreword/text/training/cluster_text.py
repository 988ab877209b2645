"""Have a cluster's workers read a training text, with the result that `read_training_text` gives.

The text is dealt out in *shares*: some small files, or a span of a large one. A file that cannot be cut, such as a
compressed one, is first copied to the shared folder as blocks of plain text, which are then dealt out. A worker does
that, or the head if no worker can open the file. Each share is encoded with a vocabulary of its own. The head adds up
those vocabularies in the order of the text, and the workers then rewrite their ids as the model's.
"""

import logging
from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial
from itertools import groupby
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from foreword.records.batch import Faults
from foreword.records.blocks import in_blocks
from foreword.records.parts import FilePart, Part
from foreword.records.spans import FileSpan, spans_of
from foreword.runtime import files, progress
from foreword.runtime.arrays import Ints
from foreword.runtime.cluster import Cluster
from foreword.runtime.disk import DiskArray, DiskChain
from foreword.text.corpus import Corpus
from foreword.text.lexicon import Lexicon, text_blocks, tokenize_block
from foreword.text.rules import TextRules
from foreword.text.spelling.usual import SpellingSample
from foreword.text.training.ids import count_ids, renumber
from foreword.text.training.training_text import LexiconBuilder
from foreword.text.vocabulary import encode_utf8
from foreword.text.wordtable import WordTable

MIN_SHARE_BYTES = 8 << 20  # the head goes through each share's vocabulary, so shares must be much larger than that

_MAX_SHARE_BYTES = 256 << 20
_SHARES_PER_THREAD = 4
_MAX_IMBALANCE = 1.5  # a file may be this many times a thread's part of the text, and still go to one thread


class _Share(NamedTuple):
    """What one task encodes: parts to read, or blocks that were copied, with the records that the copy left out."""

    parts: list[Part]
    blocks: list[DiskArray]
    skipped: Faults


class _LocalIds(NamedTuple):
    """Whole sentences, encoded with a vocabulary of their own."""

    ids: DiskArray
    spellings: DiskArray
    counts: DiskArray
    stray_markers: int
    word_bytes: int


class _TextEncoder(NamedTuple):
    """The tasks that read, tokenize and encode shares."""

    corpus: Corpus  # for its settings; it has no parts
    rules: TextRules
    folder: Path
    share_bytes: int
    max_tokens: int  # that a task holds

    def blocks(self, parts: list[Part], skipped: Faults) -> Iterator[str]:
        corpus = self.corpus.with_parts(parts)
        corpus.skipped = skipped
        return text_blocks(corpus, self.rules)

    def copied(self, parts: list[Part], sample: SpellingSample | None = None) -> Iterator[_Share]:
        """Read some parts, and write their blocks to the shared folder."""
        skipped = Faults()
        for blocks in in_blocks(self.blocks(parts, skipped), len, min(self.share_bytes, 4 * MIN_SHARE_BYTES)):
            stored = DiskArray.empty(self.folder, np.uint8)
            copies = []
            for block in blocks:
                if sample:
                    sample.take(block)
                begin = len(stored)
                stored = stored.extended(np.frombuffer(encode_utf8(block), np.uint8))
                copies.append(stored.part(begin, len(stored)))
            yield _Share([], copies, replace(skipped))
            skipped.count, skipped.first = 0, ()

    def copy_all(self, part: Part) -> list[_Share]:
        return list(self.copied([part]))

    def encode(self, share: _Share) -> tuple[list[_LocalIds], Faults, list[Any]]:
        """Returns the ids, the records that were left out, and the tallies of the normaliser."""
        rules = replace(self.rules, normalize=self.rules.normalize.fresh_copy()).for_training()
        skipped = replace(share.skipped)
        copies = (block[:].tobytes().decode() for block in share.blocks)
        texts = self.blocks(share.parts, skipped) if share.parts else copies
        tokenized = (tokenize_block(text, self.corpus, rules) for text in texts)
        encoded = list(iter(partial(self._encode_some, tokenized), None))
        return encoded, skipped, rules.normalize.tallies()

    def _encode_some(self, tokenized: Iterator[bytes]) -> _LocalIds | None:
        """Encode the next blocks, as many as fit in memory. None if there is no sentence left."""
        table = WordTable(capacity=1 << 15)
        scans = []
        tokens = 0
        for block in tokenized:
            scans.append(table.scan(block, grow=True, keep_blank=self.corpus.settings.keep_blank_lines))
            tokens += len(scans[-1].ids)
            if tokens >= self.max_tokens:
                break
        if not tokens:
            return None
        ids = np.concatenate([scanned.ids for scanned in scans])
        return _LocalIds(
            DiskArray.of(self.folder, ids),
            DiskArray.of(self.folder, np.frombuffer(table.spellings, np.uint8)),
            DiskArray.of(self.folder, count_ids(ids, table.size)),
            sum(scanned.stray_markers for scanned in scans),
            sum(scanned.word_bytes for scanned in scans),
        )


class _Source(NamedTuple):
    """A part of the corpus, and how it reaches the workers."""

    part: Part
    size: int  # in stored bytes, or a guess at that
    is_shared: bool  # whether the workers can open it
    shares: list[_Share]  # if it is too large for one


def _sources(parts: list[Part], cluster: Cluster) -> list[_Source]:
    """The parts. Those that the workers can open get a name that is the same in any working folder."""
    named = {
        index: replace(part, path=part.path if files.is_url(part.path) else str(Path(part.path).absolute()))
        for index, part in enumerate(parts)
        if isinstance(part, FilePart) and part.can_reread and not files.is_stream(part.path)
    }
    seen = cluster.sees([str(part.path) for part in named.values()])
    shared = {index: part for (index, part), is_seen in zip(named.items(), seen, strict=True) if is_seen}
    if unseen := [part.name for index, part in named.items() if index not in shared]:
        others = f" and {len(unseen) - 1:,} more" if unseen[1:] else ""
        note = "not all workers can open %s%s, so this machine reads for them; shared storage is faster"
        logging.getLogger("foreword").info(note, unseen[0], others)
    sizes = [part.stored_bytes for part in parts]
    guess = max([MIN_SHARE_BYTES, *filter(None, sizes)])
    return [
        _Source(shared.get(index, part), guess if size is None else size, index in shared, [])
        for index, (part, size) in enumerate(zip(parts, sizes, strict=True))
    ]


def _divide_large(sources: list[_Source], encoder: _TextEncoder, cluster: Cluster) -> None:
    """Fill in the `shares` of each file that one thread should not read alone."""
    most_for_one = max(encoder.share_bytes, _MAX_IMBALANCE * sum(source.size for source in sources) / cluster.threads)
    cut: list[FileSpan] = []
    uncut = []
    for source in sources:
        part = source.part
        if not (source.is_shared and isinstance(part, FilePart)):
            continue
        if (part.stored_bytes or 0) > 2 * encoder.share_bytes:
            spans = spans_of(part, encoder.share_bytes, by_lines=encoder.rules.keeps_lines)
            if spans and max(span.stored_bytes for span in spans) <= max(most_for_one, 2 * encoder.share_bytes):
                source.shares.extend(_Share([span], [], Faults()) for span in spans)
                cut += spans
                continue
        if source.size > most_for_one or (part.stored_bytes is None and len(sources) < cluster.threads):
            uncut.append(source)
    for source, shares in zip(uncut, cluster.stream(encoder.copy_all, [source.part for source in uncut]), strict=True):
        source.shares.extend(shares)
    line = 1
    for span, lines in zip(cut, list(cluster.stream(FileSpan.count_lines, cut)), strict=True):
        span.first_line = line if span.begin else 1
        line = span.first_line + lines


def _shares(sources: list[_Source], encoder: _TextEncoder, sample: SpellingSample) -> Iterator[_Share]:
    """All shares in the order of the text, whose start `sample` takes on the way."""

    def take_sample(parts: list[Part]) -> None:
        blocks = encoder.blocks(parts, Faults())
        while sample.wants_more and (block := next(blocks, None)) is not None:
            sample.take(block)

    for (is_shared, is_divided), group in groupby(sources, lambda source: (source.is_shared, bool(source.shares))):
        neighbours = list(group)
        parts = [source.part for source in neighbours]
        if not is_shared:
            yield from encoder.copied(parts, sample)
            continue
        if is_divided:
            yield from (share for source in neighbours for share in source.shares)
        else:
            for some in filter(None, in_blocks(neighbours, lambda source: source.size, encoder.share_bytes)):
                yield _Share([source.part for source in some], [], Faults())
        take_sample(parts)


def _renumber(folder: Path, task: tuple[DiskArray, DiskArray]) -> DiskArray:
    ids, new_ids = (stored[:] for stored in task)
    renumber(ids, new_ids)
    return DiskArray.of(folder, ids)


def read_on_cluster(
    builder: LexiconBuilder, cluster: Cluster, folder: Path, max_tokens: int, check_words: Callable[[int], None]
) -> tuple[Lexicon, DiskChain, Ints]:
    """The lexicon of the builder's corpus, the text's ids in `folder`, and how often each word occurs.

    A task holds about `max_tokens`. `check_words` is given the number of different words so far, and may raise.
    `folder` must be empty, and is left with only the ids.
    """
    sources = _sources(builder.corpus.parts(), cluster)
    total = sum(source.size for source in sources)
    share_bytes = min(max(MIN_SHARE_BYTES, total // (_SHARES_PER_THREAD * cluster.threads)), _MAX_SHARE_BYTES)
    encoder = _TextEncoder(builder.corpus.with_parts([]), builder.rules, folder, share_bytes, max_tokens)
    normalize = builder.rules.for_training().normalize
    skipped = Faults()
    encoded = []  # the ids of each stretch of text, and the id in the builder's table of each of its words
    with progress.bar("Reading the text") as report:
        _divide_large(sources, encoder, cluster)
        for stretches, faults, tallies in cluster.stream(encoder.encode, _shares(sources, encoder, builder.sample)):
            skipped.add(faults)
            normalize.add_tallies(tallies)
            for ids, spellings, counts, stray_markers, word_bytes in stretches:
                table_ids = builder.add(spellings[:].tobytes(), counts[:], stray_markers, word_bytes)
                check_words(builder.table.size)
                encoded.append((ids, DiskArray.of(folder, table_ids)))
            report(len(encoded))
    skipped.report()
    normalize.report_dropped()
    lexicon, final_ids = builder.finish()
    tasks = ((ids, DiskArray.of(folder, final_ids.take(table_ids[:]))) for ids, table_ids in encoded)
    text = DiskChain.of(folder, list(cluster.stream(partial(_renumber, folder), tasks)))
    cluster.delete(set(map(str, folder.iterdir())).difference(text.paths()))
    final_counts = np.zeros(len(lexicon.vocabulary), np.int64)
    np.add.at(final_counts, final_ids, builder.counts)
    return lexicon, text, final_counts
