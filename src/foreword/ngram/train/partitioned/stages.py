"""The stages of partitioned training, one after the other."""

from collections.abc import Iterable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from foreword.jit.logarithms import to_log10
from foreword.ngram.edit.size_limit import warn_if_overpruned
from foreword.ngram.train.estimator import Estimator
from foreword.ngram.train.partitioned.disk_trie import Deleter, DiskTrie, join_runs
from foreword.ngram.train.partitioned.part_counts import as_uint32_if_fits, count
from foreword.ngram.train.partitioned.part_probs import smooth_all
from foreword.ngram.train.partitioned.router import NOWHERE
from foreword.ngram.train.partitioned.splitter import Splitter, TaskConfig
from foreword.runtime import progress
from foreword.runtime.arrays import Ints
from foreword.runtime.disk import DiskArray
from foreword.runtime.threads import Mapper


def train_partitioned(
    text: DiskArray, word_counts: Ints, estimator: Estimator, job: TaskConfig, stream: Mapper
) -> DiskTrie:
    """Shuffle, count, smooth and merge a text of word ids into a trie on disk. The text's file is deleted."""
    with ThreadPoolExecutor(1) as cleaner:  # deleting gigabytes is seconds of waiting for the disk

        def delete(paths: Iterable[str | Path]) -> None:
            for path in paths:
                cleaner.submit(Path(path).unlink, missing_ok=True)

        return _stages(text, word_counts, estimator, job, stream, delete)


def _stages(
    text: DiskArray, word_counts: Ints, estimator: Estimator, job: TaskConfig, stream: Mapper, delete: Deleter
) -> DiskTrie:
    def keep_only(needed: Iterable[DiskArray]) -> None:
        delete(set(job.folder.iterdir()) - {Path(array.path) for array in needed})

    with progress.bar("Dividing the text (1 of 4)", 1) as report:
        splitter = Splitter(job, stream, report)
        router = splitter.split(text, word_counts)
    partitions = splitter.partitions
    keep_only(segment for partition in partitions for segment in partition.segments)
    with progress.bar("Counting n-grams (2 of 4)", len(partitions)) as report:
        continuations, counted = count(job, router, estimator, partitions, stream, report)
    levels = [level for group in counted.values() for level in group]
    keep_only(column for level in levels for column in level if isinstance(column, DiskArray))
    unigram_counts = as_uint32_if_fits(continuations if estimator.uses_continuations(1) else word_counts)
    unigram_probs = estimator.unigram_probs(unigram_counts, unigram_counts)
    with progress.bar("Smoothing (3 of 4)", 1) as report:
        runs = smooth_all(job, estimator, unigram_probs, partitions, counted, stream, report)
    keep_only(column for group in runs.values() for run in group.values() for column in run)
    routes = router.routes_after((), job.vocabulary_size)
    routes[word_counts == 0] = NOWHERE
    with progress.bar("Joining the parts (4 of 4)", 1) as report:
        trie = join_runs(job.folder, to_log10(unigram_probs), routes, runs, report, delete)
    warn_if_overpruned(sum(len(level.words) for level in levels), trie, "lower --prune")
    return trie
