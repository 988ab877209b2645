"""Keep the records that a language model or a classifier selects."""

import os
import pickle
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from types import SimpleNamespace
from typing import Any, Unpack

import xxhash

from foreword import __version__
from foreword.api.curating import Curation, Kept, corpus_of
from foreword.api.language_model import LanguageModel
from foreword.api.load import loaded
from foreword.errors import ForewordError
from foreword.records.formats import writing
from foreword.registry.opening import open_named_models
from foreword.registry.options import FilterOptions
from foreword.runtime import cluster, files, threads
from foreword.runtime.disk import Scratch
from foreword.runtime.files import FilePath
from foreword.runtime.options import takes_options
from foreword.store import is_fw_file
from foreword.text.corpus import Text
from foreword.uses.filter.job import FilterJob, SideOutputs
from foreword.uses.filter.judge import Judge
from foreword.uses.filter.perplexity import PerplexityScorer
from foreword.uses.filter.report import Report
from foreword.uses.filter.scorers import LabelScorer, TextClassifier
from foreword.uses.filter.settings import FilterSettings
from foreword.uses.filter.shards import ShardedFilterJob
from foreword.uses.filter.tally import quantiles


@dataclass(frozen=True, kw_only=True)
class Filtered(Kept):
    """What `foreword.filter` did."""

    lines: int  # this and the next are 0 without `lines`
    kept_lines: int
    measure: str | None  # what the scores are; None for a perceptron, which gives none
    deciles: list[float]  # the nine of the scores, to three digits


@takes_options(FilterSettings)
def filter(
    model: LanguageModel | TextClassifier | FilePath,
    documents: Text,
    *,
    output: FilePath | None = None,
    against: LanguageModel | FilePath | None = None,
    device: str | None = None,
    precision: str | None = None,
    scheduler: Any = None,
    **options: Unpack[FilterOptions],
) -> Filtered:
    """Keep the records that a model finds likeliest, or that a classifier gives a `label`.

    `documents` are paths, a `Corpus`, or records with `field=`. They go to the file or folder `output` or, without
    one, into the result's `records`. `against` is a general model to compare with, and `scheduler` a Dask cluster.
    """
    settings = FilterSettings.pick({**open_named_models(options), "against": None if against is None else str(against)})
    corpus = corpus_of(documents, settings, "filter")
    settings = replace(
        settings, encoding=corpus.encoding, field=corpus.settings.field, skip_bad=corpus.settings.skip_bad
    )
    sources = [source for source in (model, against) if source is not None]
    others = [path for path in (*sources, settings.tokenizer) if isinstance(path, str | os.PathLike)]
    curation = Curation(documents, corpus, output, others, edits=settings.lines, buckets=settings.buckets)
    _check_side_outputs(curation, settings)
    with (
        threads.limit(settings.threads),
        cluster.connect(scheduler) as workers,
        curation.scratch(settings.temp) as scratch,
    ):
        stamps = [files.stamp(path) for path in others if Path(path).is_file()]  # before they are read
        models = [_open(source, device, precision) for source in sources]
        job = FilterJob(*_judges(models, settings), scratch, workers)
        parts = curation.parts(workers)
        with _side_outputs(job.judge, [part.name for part in parts]) as sides:
            if curation.folder:
                for source, opened in zip(sources, models, strict=True):
                    if not (isinstance(source, str | os.PathLike) and Path(source).is_file()):
                        stamps.append(_digest(opened))
                    elif isinstance(opened, LanguageModel) and opened.backend.precision == "fast":
                        stamps.append("fast")
                inputs_key = repr([__version__, stamps, [source in others for source in sources]])
                sharded = ShardedFilterJob(job, curation.folder, inputs_key)
                stats = sharded.run(curation.shards(parts), curation.roots, others, sides)
            else:
                with curation.writer(scratch) as writer:
                    stats = job.write_to(parts, writer, sides)
    measure = job.judge.scorer.measure
    return Filtered(
        **curation.outcome(stats),
        lines=stats.pieces,
        kept_lines=stats.kept_pieces,
        measure=measure,
        deciles=quantiles(stats.scores) if measure else [],
    )


def _check_side_outputs(curation: Curation, settings: FilterSettings) -> None:
    taken = [] if curation.name is None else [curation.name]
    for flag, name in (("--rejects", settings.rejects), ("--report", settings.report)):
        if name is None:
            continue
        if any(Path(name).resolve().is_relative_to(Path(other).resolve()) for other in taken):
            raise ForewordError(f"{flag} is {name}, which is another output or lies in one; name another file")
        files.refuse_unsafe_output(name, [*curation.corpus.paths, *curation.others])
        taken.append(name)


@contextmanager
def _side_outputs(judge: Judge, sources: list[str]) -> Iterator[SideOutputs]:
    """The files of --rejects and --report, which appear if the block ends without an error."""
    settings = judge.settings
    with ExitStack() as stack:
        rejects = None
        if settings.rejects is not None:
            scratch = stack.enter_context(Scratch(settings.temp, settings.rejects))
            rejects = stack.enter_context(writing(settings.rejects, settings.encoding, scratch))
        report = Report(judge, sources)
        yield SideOutputs(rejects, None if settings.report is None else report)
    if settings.report is not None:
        with files.writing(settings.report) as file:
            file.write(report.html().encode(errors="replace"))


def _open(source: Any, device: str | None, precision: str | None) -> Any:
    if hasattr(source, "labels") and hasattr(source, "predict_proba"):
        return source
    if isinstance(source, str | os.PathLike) and Path(source).is_file() and is_fw_file(source):
        from foreword.classify import classifier

        if classifier.is_classifier(source):
            return classifier.load(source)
    return loaded(source, device, precision)


def _judges(models: list[Any], settings: FilterSettings) -> tuple[Judge, Callable[[], Judge]]:
    """The judge, and a function that makes it again on a worker."""
    if not isinstance(models[0], LanguageModel):
        judge = Judge(LabelScorer(models[0], settings), settings)
        return judge, lambda: judge
    if settings.label is not None:
        raise ForewordError("--label needs a classifier as the model; `foreword classify train` makes one")
    if not isinstance(models[-1], LanguageModel):
        raise ForewordError("--against is a classifier; it must be a language model")
    openers = [model.backend.opener() for model in models]
    judge = Judge(PerplexityScorer([model.backend for model in models], settings), settings)
    return judge, lambda: Judge(PerplexityScorer([opened() for opened in openers], settings), settings)


def _digest(model: Any) -> str:
    """Tells a model that has no file from any other."""
    digest = xxhash.xxh3_128()
    pickle.dump(model, SimpleNamespace(write=digest.update), protocol=4)
    return digest.hexdigest()
