"""Train an n-gram model in memory if it fits, and else in parts: on this machine's threads, or on a cluster."""

import logging
import shutil
from pathlib import Path

from foreword.errors import ForewordError, warn
from foreword.ngram.backend import NgramModel
from foreword.ngram.settings import NgramSettings
from foreword.ngram.train.estimator import Estimator
from foreword.ngram.train.memory_bound import Bound
from foreword.runtime import files, memory, threads
from foreword.runtime.cluster import Cluster
from foreword.runtime.disk import DiskArray, Scratch, Spool
from foreword.runtime.files import FilePath
from foreword.text.corpus import Corpus
from foreword.text.settings import ReadSettings, VocabularySettings
from foreword.text.training_text import TrainingText, read_training_text
from foreword.text.wordtable import BOS

_TASKS_A_THREAD = 8
_FEWEST_ROWS = 1000
_USUAL_MODEL_BYTES = 5  # for each token and each order above the first


class NgramTraining:
    def __init__(self, settings: NgramSettings, stated: str | None, scratch: Scratch, cluster: Cluster | None) -> None:
        """`stated` is --memory."""
        self._settings, self._scratch, self._cluster = settings, scratch, cluster
        self.bound = Bound.of(stated)
        self.bound.check(0)
        if cluster:
            cluster.check_shares(scratch.folder)

    def read(self, corpus: Corpus, reading: ReadSettings, words: VocabularySettings) -> TrainingText:
        """The text stays in memory only if all of the training fits there."""
        with threads.limit(self.bound.threads(threads.count(), 0)):
            return read_training_text(corpus, reading, words, self._watch)

    def train(self, text: TrainingText, output: FilePath | None, estimator: Estimator | None = None) -> NgramModel:
        """A model that was made in parts lies in the scratch folder, and can only be saved."""
        estimator = estimator or Estimator.of(self._settings, len(text.counts))
        with threads.limit(self.bound.threads(threads.count(), len(text.counts))):
            if isinstance(text.stored, DiskArray):
                self._check_disks(text, output)
                model = self._train_in_parts(text, text.stored, estimator)
            else:
                model = NgramModel.train(text, self._settings, estimator)
        estimator.tell_of_fallback()
        return model

    def _watch(self, ids: Spool, words: int) -> None:
        self.bound.check(words)
        if self._cluster or not self.bound.holds(ids.size, words, self._settings, threads.count()):
            ids.spill(self._scratch)

    def _check_disks(self, text: TrainingText, output: FilePath | None) -> None:
        """Refuse what cannot fit. How many n-grams there are is not yet known, so warn of what prose usually takes."""
        order, tokens = self._settings.order, len(text.stored) - int(text.counts[BOS])
        rows, model = 4 * order * tokens * (order > 1), _USUAL_MODEL_BYTES * (order - 1) * tokens
        needs = [(self._scratch.parent, rows, 2 * rows + model, "the temporary files", "name another with --temp")]
        if output is not None and not files.is_stream(output):
            usual = 0 if any(self._settings.prune) else model
            needs.append((Path(output).absolute().parent, 8 * len(text.counts), usual, "the model", "write to another"))
        for folder, least, usual, what, remedy in needs:
            state = f"the disk of {folder} has {memory.shown(free := shutil.disk_usage(folder).free)} free"
            if free < least:
                raise ForewordError(f"{state}, and {what} will take over {memory.shown(least)}; free some, or {remedy}")
            if free < usual:
                warn(f"{state}, and {what} may take about {memory.shown(usual)}; if it fills up, {remedy}")

    def _train_in_parts(self, text: TrainingText, ids: DiskArray, estimator: Estimator) -> NgramModel:
        from foreword.ngram.train.partitioned.splitter import Job
        from foreword.ngram.train.partitioned.stages import train_partitioned

        order, folder = self._settings.order, self._scratch.folder
        if not self._cluster:
            note = "%s tokens may not fit in %s of memory, so they are counted in parts, in %s"
            logging.getLogger("foreword").info(note, f"{len(ids):,}", memory.shown(self.bound.size), folder)
        job = Job(order, len(text.counts), self._most_rows(len(ids), len(text.counts)), folder)
        stream = self._cluster.stream if self._cluster else threads.stream
        trie = train_partitioned(ids, text.counts, estimator, job, stream)
        return NgramModel(text.lexicon, trie, self._settings.in_effect())

    def _most_rows(self, tokens: int, words: int) -> int:
        """Few enough for every thread to have several tasks, unless their work on the vocabulary would dominate."""
        workers = [(self.bound, threads.count())]
        if self._cluster:
            sizes = self._cluster.worker_sizes()
            workers = [(self.bound if self.bound.stated or not size else Bound(size, None), own) for size, own in sizes]
        even = max(_FEWEST_ROWS, 8 * words, tokens // (_TASKS_A_THREAD * sum(own for _, own in workers)))
        order = self._settings.order
        return min(even, (1 << 32) // (order + 1), *(bound.rows(order, words, own) for bound, own in workers))
