"""The stages of partitioned training, one after the other."""

import os
from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from pathlib import Path

from foreword import store
from foreword.jit.logarithms import to_log10
from foreword.ngram.backend import NgramModel
from foreword.ngram.edit.size_limit import warn_if_overpruned
from foreword.ngram.train.estimator import Estimator
from foreword.ngram.train.partitioned.disk_trie import blank_trie, join_runs
from foreword.ngram.train.partitioned.part_counts import count
from foreword.ngram.train.partitioned.part_probs import smooth_all
from foreword.ngram.train.partitioned.router import NOWHERE
from foreword.ngram.train.partitioned.splitter import Splitter, TaskConfig
from foreword.ngram.train.partitioned.word_tallies import as_uint32_if_fits
from foreword.ngram.trie.plain import Trie
from foreword.runtime import progress, threads
from foreword.runtime.arrays import Ints
from foreword.runtime.cluster import Cluster, delete_files
from foreword.runtime.disk import DiskArray, DiskChain


def train_partitioned(
    text: DiskChain,
    word_counts: Ints,
    estimator: Estimator,
    job: TaskConfig,
    cluster: Cluster | None,
    model_of: Callable[[Trie], NgramModel],
    path: Path,
) -> NgramModel:
    """Shuffle, count, smooth and join a text of word ids, whose files are then deleted.

    The model's arrays lie in `path`, a .fw file that lacks only `store.seal`.
    """
    stream = cluster.stream if cluster else threads.stream
    cleaner = ThreadPoolExecutor(1)  # deleting gigabytes is seconds of waiting for the disk

    def delete(paths: Iterable[str]) -> None:
        if cluster:
            cluster.delete(paths)
        else:
            cleaner.submit(delete_files, paths)

    def keep_only(needed: Iterable[str]) -> None:
        delete({entry.path for entry in os.scandir(job.folder)}.difference(needed))

    with cleaner:
        with progress.bar("Dividing the text (1 of 4)", 1) as report:
            splitter = Splitter(job, stream, report)
            router = splitter.split(text, word_counts)
        partitions = splitter.partitions
        keep_only(splitter.paths_in_use())
        with progress.bar("Counting n-grams (2 of 4)", len(partitions)) as report:
            continuations, counted = count(job, router, estimator, partitions, stream, report)
        levels = [level for group in counted.values() for level in group]
        keep_only(column.path for level in levels for column in level if isinstance(column, DiskArray))
        unigram_counts = as_uint32_if_fits(continuations if estimator.uses_continuations(1) else word_counts)
        unigram_probs = estimator.unigram_probs(unigram_counts, unigram_counts)
        with progress.bar("Smoothing (3 of 4)", 1) as report:
            runs = smooth_all(job, estimator, unigram_probs, partitions, counted, stream, report)
        keep_only(column.path for group in runs.values() for run in group.values() for column in run)
        routes = router.routes_after((), job.vocabulary_size)
        routes[word_counts == 0] = NOWHERE
        sizes = [sum(len(run.words) for run in group.values()) for group in runs.values()]
        blank = blank_trie([job.vocabulary_size, *sizes])
        trie = replace(blank, **store.reserve(path, model_of(blank).pack()))  # type: ignore[arg-type]
        with progress.bar("Joining the parts (4 of 4)", 1) as report:
            join_runs(job, trie, to_log10(unigram_probs), routes, runs, stream, report, delete)
    warn_if_overpruned(sum(len(level.words) for level in levels), trie, "lower --prune")
    return model_of(trie)
