from collections.abc import Sequence
from typing import Any

import click

import foreword
from foreword.cli import flags
from foreword.cli.process import tell
from foreword.runtime import cluster, files, threads
from foreword.uses.filter.settings import FilterSettings


@click.command()
@flags.model_path
@click.argument(
    "documents",
    nargs=-1,
    required=True,
    metavar="DOCS...",
    help="Lines or JSON Lines, compressed or not; - is standard input.",
)
@flags.text_output(default="-")
@flags.device_option
@flags.scheduler_option
@flags.of(FilterSettings)
def run(
    model: str, documents: Sequence[str], output: str, device: str | None, scheduler: str | None, **options: Any
) -> None:
    """Keep the records that a model finds likeliest, as they are and in their order; or add each one's perplexity."""
    from foreword.uses.filter.job import Filtering

    settings = FilterSettings.pick(options)
    for path in documents:
        files.check_readable(path)
    with threads.limit(settings.threads), cluster.joined(scheduler) as workers:
        models = [foreword.load(path, device=device).backend for path in (model, settings.against) if path]
        job = Filtering(models, settings)
        job.run(documents, output, workers)
    skipped = f"; skipped {job.faults.count:,} bad" if settings.skip_bad else ""
    tell(f"kept {job.kept:,} of {job.records:,} records{skipped}")
