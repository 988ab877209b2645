"""The stages of partitioned training, one after the other."""

from collections.abc import Iterable
from pathlib import Path

from foreword.ngram.estimation import Estimator
from foreword.ngram.partitioned.counting import count, narrowed
from foreword.ngram.partitioned.routing import NOWHERE
from foreword.ngram.partitioned.smoothing import smooth_all
from foreword.ngram.partitioned.splitting import Job, Splitter
from foreword.ngram.partitioned.weaving import DiskTrie, weave
from foreword.ngram.settings import NgramSettings
from foreword.ngram.sizing import warn_if_bare
from foreword.runtime import progress
from foreword.runtime.arrays import Ints, to_log10
from foreword.runtime.cluster import Mapper
from foreword.runtime.disk import DiskArray


def _delete_all_but(folder: Path, needed: Iterable[DiskArray]) -> None:
    kept = {Path(array.path) for array in needed}
    for path in set(folder.iterdir()) - kept:
        path.unlink(missing_ok=True)


def train_partitioned(
    text: DiskArray, word_counts: Ints, settings: NgramSettings, job: Job, stream: Mapper
) -> DiskTrie:
    """The text's file is used up."""
    estimator = Estimator(settings, job.vocabulary_size)
    with progress.bar("Dividing the text (1 of 4)", 1) as report:
        router = (splitter := Splitter(job, stream, report)).split(text, word_counts)
    sources = splitter.sources
    _delete_all_but(job.folder, (segment for source in sources for segment in source.segments))
    with progress.bar("Counting n-grams (2 of 4)", len(sources)) as report:
        continuations, counted = count(job, router, estimator, sources, stream, report)
    levels = [level for own in counted.values() for level in own]
    _delete_all_but(job.folder, (column for level in levels for column in level if isinstance(column, DiskArray)))
    unigram_probs = estimator.unigram_probs(narrowed(continuations if estimator.uses_continuations(1) else word_counts))
    with progress.bar("Smoothing (3 of 4)", 1) as report:
        runs = smooth_all(job, estimator, unigram_probs, sources, counted, stream, report)
    estimator.tell_of_fallback()
    _delete_all_but(job.folder, (column for own in runs.values() for run in own.values() for column in run))
    routes = router.routes_after((), job.vocabulary_size)
    routes[word_counts == 0] = NOWHERE
    with progress.bar("Joining the parts (4 of 4)", 1) as report:
        trie = weave(job.folder, to_log10(unigram_probs), routes, runs, report)
    warn_if_bare(sum(len(level.words) for level in levels), trie, "lower --prune")
    return trie
