"""Train an n-gram model in memory if it fits, and else in partitions: on this machine's threads, or on a cluster."""

import logging
from contextlib import AbstractContextManager
from pathlib import Path

from foreword import store
from foreword.errors import ForewordError, warn
from foreword.ngram.backend import NgramModel
from foreword.ngram.edit.size_limit import warn_if_overpruned
from foreword.ngram.settings import NgramSettings
from foreword.ngram.train.counter import count_ngrams
from foreword.ngram.train.estimator import Estimator, estimate
from foreword.ngram.train.memory_bound import NgramMemoryBound
from foreword.ngram.trie.plain import Trie
from foreword.runtime import files, memory, threads
from foreword.runtime.arrays import Ints
from foreword.runtime.cluster import Cluster
from foreword.runtime.disk import DiskArray, DiskChain, Scratch, Spool, reporting_full_disk
from foreword.runtime.files import FilePath
from foreword.text.corpus import Corpus
from foreword.text.lexicon import Lexicon
from foreword.text.settings import ReadSettings, VocabularySettings
from foreword.text.training.training_text import LexiconBuilder, TrainingText, read_training_text
from foreword.text.wordtable import BOS

MAX_PARTS = 10_000  # each is read in a piece for each other part, so their index and the reads grow with the square

_TASKS_PER_THREAD = 8
_MAX_WAITING_TASKS = 1000  # more would balance the work no better, and would make the reads shorter
_MIN_ROWS = 1000
_TYPICAL_MODEL_BYTES = 5  # for each token and each order above the first


def train_in_memory(text: TrainingText, settings: NgramSettings, estimator: Estimator | None = None) -> NgramModel:
    """Count and smooth. A caller that brings its own estimator also decides whether to `warn_of_fallback`."""
    counted = count_ngrams(text.ids, text.counts, settings.order)
    default = Estimator.of(settings, len(text.counts))
    trie = estimate(counted, estimator or default)
    default.warn_of_fallback()
    warn_if_overpruned(sum(counted.sizes[1:]), trie, "lower --prune")
    return NgramModel(text.lexicon, trie, settings.in_effect())


class NgramJob:
    """Training within a bound on memory."""

    def __init__(
        self, settings: NgramSettings, max_memory: str | None, scratch: Scratch, cluster: Cluster | None
    ) -> None:
        """`max_memory` is --memory, as the user gave it."""
        self._settings = settings
        self._scratch = scratch
        self._cluster = cluster
        self._bound = NgramMemoryBound.of(max_memory)
        self._bound.check(0)
        if cluster:
            cluster.check_shared_folder(scratch.folder)

    def thread_limit(self, words: int) -> AbstractContextManager[None]:
        """Use no more threads than the bound has room for, with a vocabulary of this size."""
        return threads.limit(self._bound.threads(threads.count(), words))

    def run(
        self, corpus: Corpus, reading: ReadSettings, words: VocabularySettings, output: FilePath | None
    ) -> NgramModel:
        """Read and train. A model that is made in parts is written straight to a .fw output, and is `saved`."""
        is_fw = output is not None and Path(output).suffix.lower() == ".fw" and not files.is_stream(output)
        if not self._cluster:
            return self.train(self.read(corpus, reading, words), output, saves=is_fw)
        from foreword.text.training.cluster_text import read_on_cluster

        order = self._settings.order
        max_tokens = min(bound.rows(order, 0, count) for bound, count in self._workers()) // 2
        builder = LexiconBuilder(corpus, reading, words)
        lexicon, ids, counts = read_on_cluster(
            builder, self._cluster, self._scratch.folder, max_tokens, self._bound.check
        )
        estimator = Estimator.of(self._settings, len(counts))
        model = self._train_in_parts(lexicon, ids, counts, estimator, output, is_fw)
        estimator.warn_of_fallback()
        return model

    def read(self, corpus: Corpus, reading: ReadSettings, words: VocabularySettings) -> TrainingText:
        """Encode a corpus on this machine. Its ids stay in memory only if all of the training fits there."""
        with self.thread_limit(0):
            return read_training_text(corpus, reading, words, self._spill_if_too_large)

    def train(
        self, text: TrainingText, output: FilePath | None, estimator: Estimator | None = None, *, saves: bool = False
    ) -> NgramModel:
        """The model of a text from `read`. One that had to be made in parts is `on_disk`, and with `saves`, `saved`."""
        estimator = estimator or Estimator.of(self._settings, len(text.counts))
        with self.thread_limit(len(text.counts)):
            if isinstance(text.stored, DiskArray):
                ids = DiskChain.of(self._scratch.folder, [text.stored])
                model = self._train_in_parts(text.lexicon, ids, text.counts, estimator, output, saves)
            else:
                model = train_in_memory(text, self._settings, estimator)
        estimator.warn_of_fallback()
        return model

    def _spill_if_too_large(self, ids: Spool, words: int) -> None:
        self._bound.check(words)
        if not self._bound.holds(ids.size, words, self._settings, threads.count()):
            ids.spill(self._scratch)

    def _check_disks(self, counts: Ints, output: FilePath | None) -> None:
        """Refuse if a disk is surely too small, and warn if it is too small for what prose usually takes."""
        import shutil

        order = self._settings.order
        tokens = int(counts.sum() - counts[BOS])
        rows = 4 * order * tokens if order > 1 else 0
        model = _TYPICAL_MODEL_BYTES * (order - 1) * tokens
        needs = [(self._scratch.parent, rows, 2 * rows + model, "the temporary files", "name another with --temp")]
        if output is not None and not files.is_stream(output):
            usual = 0 if any(self._settings.prune) else model
            needs.append((Path(output).absolute().parent, 8 * len(counts), usual, "the model", "write to another"))
        for folder, least, usual, what, remedy in needs:
            free = shutil.disk_usage(folder).free
            state = f"the disk of {folder} has {memory.format_size(free)} free"
            if free < least:
                raise ForewordError(
                    f"{state}, and {what} will take over {memory.format_size(least)}; free some, or {remedy}"
                )
            if free < usual:
                warn(f"{state}, and {what} may take about {memory.format_size(usual)}; if it fills up, {remedy}")

    def _train_in_parts(
        self, lexicon: Lexicon, ids: DiskChain, counts: Ints, estimator: Estimator, output: FilePath | None, saves: bool
    ) -> NgramModel:
        from foreword.ngram.train.partitioned.splitter import TaskConfig
        from foreword.ngram.train.partitioned.stages import train_partitioned

        folder = self._scratch.folder
        cluster = self._cluster
        job = TaskConfig(self._settings.order, len(counts), self._max_rows(len(ids), len(counts)), folder)
        self._check_disks(counts, output)
        if not cluster:
            note = "%s tokens may not fit in %s of memory, so they are counted in parts, in %s"
            logging.getLogger("foreword").info(note, f"{len(ids):,}", memory.format_size(self._bound.size), folder)

        def model_of(trie: Trie) -> NgramModel:
            model = NgramModel(lexicon, trie, self._settings.in_effect())
            model.on_disk = True
            model.room = self._bound.room_beside_threads(len(counts))
            return model

        def build(path: Path) -> NgramModel:
            model = train_partitioned(ids, counts, estimator, job, cluster, model_of, path)
            if saves:
                store.seal(path, model.pack(), cluster.stream if cluster else threads.stream)
            return model

        in_scratch = folder / "model"
        if output is None or not saves:
            with reporting_full_disk(in_scratch):
                return build(in_scratch)
        with files.replacing(output) as path:
            if not cluster or cluster.sees([str(path)])[0]:
                model = build(path)
            else:
                with reporting_full_disk(in_scratch):
                    model = build(in_scratch)
                import shutil

                shutil.copyfile(in_scratch, path)
        model.saved = True
        return model

    def _workers(self) -> list[tuple[NgramMemoryBound, int]]:
        """The bound and the number of threads of each process that runs tasks."""
        return self._bound.of_workers(self._cluster) if self._cluster else [(self._bound, threads.count())]

    def _max_rows(self, tokens: int, words: int) -> int:
        """The rows of one task: what fits in memory, and few enough to give each thread several tasks.

        A task also works through the whole vocabulary, so it gets several rows for each word.
        """
        workers = self._workers()
        running = sum(count for _, count in workers)
        tasks = min(_TASKS_PER_THREAD * running, running + _MAX_WAITING_TASKS, MAX_PARTS // 2)
        even = max(_MIN_ROWS, 8 * words, -(-tokens // tasks))
        order = self._settings.order
        rows = min(even, (1 << 32) // (order + 1), *(bound.rows(order, words, count) for bound, count in workers))
        if tokens > rows * MAX_PARTS:
            raise ForewordError(
                f"the text has {tokens:,} tokens, and beside its {words:,} words a thread has memory for {rows:,}, "
                f"which would take more than {MAX_PARTS:,} parts; give each thread more memory, or pass --max-vocab"
            )
        return rows
