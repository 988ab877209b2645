"""Drop the documents or the passages that repeat earlier ones."""

from dataclasses import dataclass, replace
from typing import Any, Unpack

from foreword.api.curating import Curation, Kept, corpus_of
from foreword.registry.options import DedupOptions
from foreword.runtime import cluster, threads
from foreword.runtime.files import FilePath
from foreword.runtime.options import takes_options
from foreword.text.corpus import Text
from foreword.uses.repeats.dedup import write_without_repeats
from foreword.uses.repeats.settings import DedupSettings


@dataclass(frozen=True, kw_only=True)
class Deduplicated(Kept):
    """What `foreword.dedup` did."""

    words: int
    kept_words: int


@takes_options(DedupSettings)
def dedup(
    sources: Text, output: FilePath | None = None, *, scheduler: Any = None, **options: Unpack[DedupOptions]
) -> Deduplicated:
    """Drop each document that earlier ones mostly cover, whatever its case, punctuation and spacing.

    `sources`, `output` and `scheduler` are as in `filter`.
    """
    settings = DedupSettings.pick(options)
    corpus = corpus_of(sources, settings, "dedup")
    settings = replace(settings, skip_bad=corpus.settings.skip_bad)
    curation = Curation(sources, corpus, output, edits=settings.passages)
    with (
        threads.limit(settings.threads),
        cluster.connect(scheduler) as workers,
        curation.scratch(settings.temp) as scratch,
        curation.targets(curation.parts(workers), scratch) as targets,
    ):
        stats = write_without_repeats(targets, settings, scratch.folder, workers, in_shards=bool(curation.folder))
    return Deduplicated(**curation.outcome(stats), words=stats.pieces, kept_words=stats.kept_pieces)
