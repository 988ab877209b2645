from typing import Annotated, Any

import typer

import foreword
from foreword.cli.flags import Device, ModelPath, Scheduler, TextOutput, with_flags
from foreword.cli.process import tell
from foreword.runtime import cluster, files, threads
from foreword.tasks.filtering.settings import FilterSettings


@with_flags(FilterSettings)
def run(
    model: ModelPath,
    documents: Annotated[
        list[str],
        typer.Argument(metavar="DOCS...", help="Lines or JSON Lines, compressed or not; - is standard input."),
    ],
    output: TextOutput = "-",
    device: Device = None,
    scheduler: Scheduler = None,
    **options: Any,
) -> None:
    """Keep the records that a model finds likeliest, as they are and in their order; or add each one's perplexity."""
    from foreword.tasks.filtering.job import Filtering

    settings = FilterSettings.pick(options)
    for path in documents:
        files.check_readable(path)
    files.check_spares(output, [model, *documents, settings.against, settings.tokenizer])
    with threads.limit(settings.threads), cluster.joined(scheduler) as workers:
        job = Filtering([foreword.load(path, device=device) for path in (model, settings.against) if path], settings)
        job.run(documents, output, workers)
    tell(f"kept {job.kept:,} of {job.records:,} records" + f"; skipped {job.faults.count:,} bad" * settings.skip_bad)
