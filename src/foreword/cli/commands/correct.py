import sys
from collections import deque
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import click

import foreword
from foreword.cli import flags, guard
from foreword.cli.output import json_text
from foreword.cli.process import print_stderr
from foreword.errors import ForewordError
from foreword.runtime.options import flag
from foreword.text.settings import SourceSettings
from foreword.uses.correct.settings import Costs

if TYPE_CHECKING:
    from foreword.uses.correct.job import Tally


@click.command()
@flags.model_path
@click.argument("sources", nargs=-1, default=["-"], metavar="[SOURCE]...", type=guard.TEXT, help=flags.SOURCES_HELP)
@flags.text_output(help="A file, whose suffix picks the format; by default, standard output.")
@click.option(
    "--fix",
    multiple=True,
    metavar="WHAT,...",
    type=guard.NO_FILE,
    help="Any of spelling, case, punctuation and accents.  [default: spelling]",
)
@click.option("--also", multiple=True, metavar="MODEL", type=guard.MODEL, help="A slower model, for the close calls.")
@click.option("--keep", metavar="WORDS", help="A file of words that are never changed.")
@click.option("--tune", metavar="TABLE", help="Fit the costs on a table with the columns typed and right.")
@click.option("--references", metavar="FILE", help="The right text, to count the word errors before and after.")
@flags.json_option
@flags.device_option
@flags.precision_option
@flags.of(Costs, SourceSettings)
def run(
    model: str,
    sources: Sequence[str],
    output: str | None,
    fix: Sequence[str],
    keep: str | None,
    tune: str | None,
    references: str | None,
    as_json: bool,
    **options: Any,
) -> None:
    """Mend typos, capitals, punctuation and accents in context. All else stays as it is."""
    from foreword.records.batch import DEFAULT_FIELD
    from foreword.records.rewriting import rewrite
    from foreword.runtime import files
    from foreword.text.word_lists import read_word_list
    from foreword.uses.correct.job import CorrectingJob, read_pairs, read_references

    if tune and (given := [flag(name) for name in Costs.names() if options[name] is not None]):
        raise ForewordError(f"--tune fits the costs, such as {given[0]}; give it or them")
    if as_json and output == files.STANDARD_STREAM:
        raise ForewordError("--json takes standard output; name a file with -o")
    reading = SourceSettings.pick(options)
    corpus = foreword.Corpus.of_files(sources, reading)
    pairs = read_pairs(tune, reading.encoding) if tune else None
    right = read_references(references, reading.encoding, reading.field or DEFAULT_FIELD) if references else None
    corrector = foreword.Corrector(
        model,
        fix=fix or "spelling",
        keep=read_word_list(keep, reading.encoding) if keep else None,
        **{name: options[name] for name in ("also", "device", "precision", *Costs.names())},
    )
    if pairs:
        print_stderr("tuned: " + " ".join(f"{flag(name)} {value:g}" for name, value in corrector.tune(*pairs).items()))
    job = CorrectingJob(corrector.correct_many, right, _print_rows if as_json else None, skip_bad=reading.skip_bad)
    prints = as_json or output in (None, files.STANDARD_STREAM)
    parts = corpus.parts(eager=prints, prints=prints)
    if as_json and output is None:
        deque(job.edit(parts), maxlen=0)
    else:
        rewrite(parts, job.edit, output or files.STANDARD_STREAM, reading.encoding, skip_bad=reading.skip_bad)
    if not prints:
        print_stderr(f"made {job.tally.changes:,} {'change' if job.tally.changes == 1 else 'changes'}")
    if references:
        print_stderr(_errors(job.tally))


def _print_rows(rows: list[dict[str, Any]]) -> None:
    sys.stdout.writelines(json_text(row) + "\n" for row in rows)
    sys.stdout.flush()


def _errors(tally: "Tally") -> str:
    before, after = tally.errors_before, tally.errors_after
    removed = f" ({1 - after / before:.1%} removed)" if before else ""
    return f"word errors in {tally.words:,} words: {before:,} before, and {after:,} after{removed}"
