from collections.abc import Sequence
from typing import Any

import click

import foreword
from foreword.cli import flags, guard
from foreword.cli.process import print_stderr
from foreword.uses.repeats.settings import DedupSettings


@click.command()
@click.argument("documents", nargs=-1, required=True, metavar="SOURCE...", help=flags.SOURCES_HELP)
@flags.text_output(default="-", type=guard.OUTPUT_OR_FOLDER, help="A file or a folder/, as for `filter`.")
@flags.scheduler_option
@flags.of(DedupSettings)
def run(documents: Sequence[str], **options: Any) -> None:
    """Drop each document that earlier ones mostly cover, whatever its case, punctuation and spacing."""
    done = foreword.dedup(documents, **options)
    skipped = f"; skipped {done.skipped:,} bad" if options["skip_bad"] else ""
    print_stderr(
        f"kept {done.kept:,} of {done.read:,} documents, and {done.kept_words:,} of {done.words:,} words{skipped}"
    )
