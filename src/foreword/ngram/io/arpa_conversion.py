"""Read an ARPA file within --memory, to write it in another format."""

import gc
import logging
from collections.abc import Callable, Iterator
from contextlib import ExitStack, suppress
from typing import Any, Self, cast

from foreword.errors import ForewordError
from foreword.model.storage.file_format import Format
from foreword.model.training.memory_bound import MemoryBound
from foreword.ngram.backend import LOG10_UNLISTED, NgramModel
from foreword.ngram.edit.budget import NODE_BYTES, UNBOUNDED, Budget
from foreword.ngram.io.arpa_reader import ArpaReader
from foreword.ngram.kenlm.layout import BinaryConfig, file_offsets, header_of
from foreword.ngram.kenlm.write import job, probing
from foreword.ngram.kenlm.write.source import Segment, exported_model, with_empty_bigrams
from foreword.ngram.kenlm.write.tables import Irregular
from foreword.ngram.settings import MAX_ORDER
from foreword.ngram.trie.plain import MAX_NODES
from foreword.runtime import files, memory, threads
from foreword.runtime.disk import Scratch
from foreword.runtime.files import FilePath

_SMALL_ROOM = 128 << 20  # it is not worth a trip to disk to use less


class _ConversionBound(MemoryBound):
    other_remedy = ""


class ArpaConversion:
    """A `with` block in which to read the file and write its model, which may lie in temporary files."""

    def __init__(
        self,
        path: FilePath,
        encoding: str,
        max_memory: str | None,
        scratch: Scratch,
        check_faults: Callable[[list[str]], None],
    ) -> None:
        """`max_memory` is --memory. `check_faults` is told once how the file is irregular, and may refuse it."""
        self._path = path
        self._encoding = encoding
        self._bound = _ConversionBound.of(max_memory)
        self._bound.check(0)
        self._scratch = scratch
        self._check_faults = check_faults
        self._stack = ExitStack()

    def __enter__(self) -> Self:
        self._stack.enter_context(self._scratch)
        return self

    def __exit__(self, *raised: Any) -> None:
        self._stack.__exit__(*raised)

    def _start(self, *, small_blocks: bool = False) -> tuple[ArpaReader, int]:
        """Read the vocabulary, and keep to the threads that fit. Returns the bytes that are left beside those too."""
        reader = ArpaReader(self._path, self._encoding, small_blocks=small_blocks, check_words=self._bound.check)
        words = len(reader.vocabulary)
        self._stack.enter_context(threads.limit(self._bound.threads(threads.count(), words)))
        return reader, self._bound.room_beside_threads(words)

    def model_for(self, output: Format, *, compact: bool) -> NgramModel:
        """A model to write in that format. If it does not fit in memory, and need not, its trie is on disk."""
        if compact or output.needs_whole_model:
            return self._model_in_memory("--compact" if compact else f"writing a {output.suffixes[0]} file")
        reader, room = self._start()
        if (declared := sum(reader.declared.values())) * NODE_BYTES > room:
            note = "%s n-grams may not fit in %s of memory, so they are sorted in parts, in %s"
            size = memory.format_size(self._bound.size)
            logging.getLogger("foreword").info(note, f"{declared:,}", size, self._scratch.parent)
        return self._read(reader, Budget(room, self._scratch))

    def _model_in_memory(self, purpose: str) -> NgramModel:
        """A model for work that needs all of it at once. `purpose` names that work, for the refusal."""
        reader, room = self._start()
        if not self._bound.stated:
            return self._read(reader, UNBOUNDED)

        def check_size(nodes: int) -> None:
            if nodes * NODE_BYTES > room:
                needed = memory.format_size(self._bound.size - room + nodes * NODE_BYTES)
                raise ForewordError(
                    f"{purpose} holds the model in memory, and the {nodes:,} n-grams of {reader.name} may take "
                    f"{needed}, over --memory {self._bound.stated}; raise that, or write a plain .fw or a .bin file"
                )

        check_size(sum(reader.declared.values()))
        model = self._read(reader, Budget(room, self._scratch))
        check_size(model.trie.nodes)  # the header may be wrong, and missing suffixes were added
        return reader.model_of(model.plain_trie().in_memory())

    def _read(self, reader: ArpaReader, budget: Budget) -> NgramModel:
        opened, faults = reader.read_model(budget)
        self._check_faults(faults)
        model = cast(NgramModel, opened)
        model.room = budget.room // 2  # the allocator may keep what the rows took
        return model

    def write_probing(self, output: FilePath, config: BinaryConfig, log10_unknown: float = LOG10_UNLISTED) -> None:
        """Hash the lines as they are read, if the tables fit and the file proves regular; or else build a trie."""
        reader, room = self._start(small_blocks=True)
        orders = range(2, max(reader.declared, default=1) + 1)
        counts = [len(reader.vocabulary), *(reader.declared.get(order, 0) for order in orders)]
        is_plausible = len(counts) <= MAX_ORDER and 0 < sum(counts[1:]) <= MAX_NODES
        two_tables = probing.bytes_of_two_tables(file_offsets(config, counts)) if is_plausible else 0
        can_start_again = files.can_reread(self._path) and not (files.is_stream(self._path) or files.is_stream(output))
        if is_plausible and can_start_again and two_tables <= room:
            with suppress(Irregular):
                segments = self._segments(reader, config, counts, log10_unknown)
                job.write_segments(output, segments, file_offsets(config, counts).end)
                return
            del reader, segments
            gc.collect(1)  # the exception and its frames, which hold the tables, refer to each other
            reader, room = self._start()
        # A trie in memory beside the tables would take twice what KenLM does.
        model = self._read(reader, Budget(min(room, max(_SMALL_ROOM, 5 * two_tables // 4)), self._scratch))
        job.write_binary(output, model, config, log10_unknown=log10_unknown)

    def _segments(
        self, reader: ArpaReader, config: BinaryConfig, counts: list[int], log10_unknown: float
    ) -> Iterator[Segment]:
        unigrams = reader.model_of(with_empty_bigrams(reader.log10_probs, reader.log10_backoffs))
        source = exported_model(unigrams, log10_unknown)
        offsets = file_offsets(config, counts)
        yield 0, header_of(config, counts)
        yield from probing.listed_segments(source, offsets, counts, reader.levels())
        self._check_faults(reader.faults_of_lines(len(counts)))
        job.warn_if_order_is_high(len(counts))
        yield job.spellings_segment(source.spellings, config, offsets)
