from collections.abc import Sequence
from itertools import count
from typing import Any

import click

import foreword
from foreword.cli import flags, guard
from foreword.cli.output import json_text
from foreword.cli.process import print_stderr
from foreword.runtime import files
from foreword.uses.repeats.settings import OverlapSettings


def _print_row(row: dict[str, Any], is_first: bool) -> None:
    if is_first:
        print(*row, sep="\t")
    print("\t".join("" if value is None else str(value) for value in row.values()))


def _print_item(row: dict[str, Any], is_first: bool) -> None:
    """The list is printed as it grows, and so the totals come last."""
    print('{"results": [' if is_first else ", ", json_text(row), sep="", end="")


@click.command()
@click.argument(
    "model", metavar="MODEL|TEXT", type=guard.MODEL, help="A test set, as any source; or an unbounded model."
)
@click.argument("documents", nargs=-1, required=True, metavar="SOURCE...", help=flags.SOURCES_HELP)
@flags.text_output(type=guard.OUTPUT_OR_FOLDER, help="Write the documents that do not overlap to this file or folder/.")
@click.option("--json", "as_json", is_flag=True, help="Print one JSON object.")
@flags.of(OverlapSettings)
def run(model: str, documents: Sequence[str], output: str | None, as_json: bool, **options: Any) -> None:
    """Report what each document shares with a test set, or with the text that an unbounded model was trained on."""
    from foreword.api.overlap import search

    if output == files.STANDARD_STREAM and as_json:
        raise foreword.ForewordError("-o - and --json both need standard output; give -o a file")
    settings = OverlapSettings.pick(options)
    numbers = count()

    def note(row: dict[str, Any], overlaps: bool) -> None:
        if output != files.STANDARD_STREAM:  # there the documents take the place of the report
            (_print_item if as_json else _print_row)(row, next(numbers) == 0)

    totals, _ = search(model, foreword.Corpus.of_files(documents, settings), output, settings, note)
    if as_json:
        sums = {name: getattr(totals, name) for name in ("documents", "overlapping", "too_short", "tokens")}
        print("], " + json_text(sums | {"covered": totals.covered_share}).removeprefix("{"))
    short = f"; {totals.too_short:,} others are shorter than that" if totals.too_short else ""
    print_stderr(
        f"{totals.overlapping:,} of {totals.documents:,} documents have a match of {settings.length:,} tokens or more, "
        f"or of a whole shorter document{short}. Such matches cover {totals.covered_share:.2%} of all tokens"
    )
