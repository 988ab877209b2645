from collections.abc import Sequence
from typing import Any

import click

import foreword
from foreword.cli import flags, guard
from foreword.cli.process import print_stderr
from foreword.uses.filter.settings import FilterSettings


@click.command()
@flags.model_path
@click.argument("documents", nargs=-1, required=True, metavar="DOCS...", help=flags.SOURCES_HELP)
@flags.text_output(
    default="-",
    type=guard.OUTPUT_OR_FOLDER,
    help="A file, whose suffix picks the format; or a folder/, which gets a file for each input.",
)
@flags.device_option
@flags.precision_option
@flags.scheduler_option
@flags.of(FilterSettings)
def run(model: str, documents: Sequence[str], **options: Any) -> None:
    """Keep the records that a model finds likeliest, as they are and in their order; or add each one's perplexity."""
    done = foreword.filter(model, documents, **options)
    skipped = f"; skipped {done.skipped:,} bad" if options["skip_bad"] else ""
    lines = f", and {done.kept_lines:,} of {done.lines:,} lines" if options["lines"] else ""
    print_stderr(f"kept {done.kept:,} of {done.read:,} records{lines}{skipped}")
    if done.deciles:
        print_stderr(f"deciles of the {done.measure}: " + " ".join(f"{decile:g}" for decile in done.deciles))
