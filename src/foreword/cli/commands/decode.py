from collections.abc import Iterator, Sequence
from functools import partial
from typing import Any

import click

import foreword
from foreword.cli import flags, guard
from foreword.cli.output import print_json
from foreword.cli.process import print_stderr
from foreword.cli.tables import text_output
from foreword.errors import ForewordError
from foreword.runtime.options import flag
from foreword.uses.decode.settings import WEIGHTS, DecodingSettings

_NO_MODEL = "none"


@click.command()
@click.argument("model", type=guard.MODEL, help="A .fw, ARPA or KenLM file, hf:NAME, or `none`.")
@click.argument(
    "inputs", nargs=-1, required=True, metavar="INPUT...", help="Audio, .npy or .npz files, folders, or manifests."
)
@flags.text_output(
    type=guard.OUTPUT_OR_FOLDER,
    help="Lines of `utterance words`, or by its suffix .jsonl, .ctm, .srt or .vtt; or a folder/, which gets a file "
    "for each recording.",
)
@click.option("--also", multiple=True, metavar="MODEL", type=guard.MODEL, help="A slower model, for the close calls.")
@click.option(
    "--restore", metavar="MODEL", type=guard.MODEL, help="A model of prose, which adds capitals, marks and digits."
)
@click.option("--diff", metavar="FILE", type=guard.OUTPUT, help="Write an HTML page of the words mended and broken.")
@flags.json_option
@flags.device_option
@flags.precision_option
@flags.of(DecodingSettings)
def run(
    model: str,
    inputs: Sequence[str],
    output: str | None,
    also: Sequence[str],
    restore: str | None,
    diff: str | None,
    as_json: bool,
    device: str | None,
    precision: str | None,
    **options: Any,
) -> None:
    """Turn audio, or a CTC recogniser's output, into text with your words and models; and give the word error rate."""
    from foreword.uses.decode.files.outputs import Output, refuse_unsafe_outputs
    from foreword.uses.decode.job import Decoding

    settings = DecodingSettings.pick(options)
    if settings.tune and (given := [flag(name) for name in WEIGHTS if options[name] is not None]):
        raise ForewordError(f"--tune fits the weights and the penalties, such as {given[0]}; give it or them")
    if as_json and (output == "-" or ((settings.nbest or settings.format) and output is None)):
        raise ForewordError("--json takes standard output; name a file with -o")
    if diff == "-" and (as_json or output in (None, "-")):
        raise ForewordError("standard output is taken; name a file for --diff, such as diff.html")
    if restore and settings.nbest:
        raise ForewordError("--restore finishes only the best text; leave out --nbest, or --restore")
    destination = Output(output or "-", settings.format, settings.nbest)
    load = partial(foreword.load, device=device, precision=precision)
    first = None if model == _NO_MODEL else load(model).backend
    prose = load(restore).backend if restore else None
    job = Decoding(first, [load(path).backend for path in also], prose, inputs, options, device, precision)
    if diff and not job.references:
        raise ForewordError("--diff needs references; give --references, or a manifest with the column text")
    named = [model, *inputs, *also, restore, settings.references, settings.tune, settings.tune_references]
    named += [settings.hotwords, settings.labels, *(recording.file for recording in job.recordings + job.dev)]
    refuse_unsafe_outputs([*destination.prepare(job.recordings), *filter(None, [diff])], filter(None, named))

    transcripts = {}
    if as_json and output is None:
        transcripts["transcripts"] = [decoded.as_dict() for decoded in job.run()]
    else:
        destination.write(job.run())
    summary = job.summary()
    if diff:
        from foreword.uses.decode.results.diff import render

        with text_output(diff) as stream:
            stream.write(render(job.evaluation.utterances, summary))
    if as_json:
        print_json(summary | transcripts)
        return
    if settings.tune:
        tuned = job.tuned_options().items()
        print_stderr("tuned: " + " ".join(f"{flag(name)} {_shown(value)}" for name, value in tuned))
    for line in _figures(summary) if job.references else ():
        print_stderr(line)


def _figures(summary: dict[str, Any]) -> Iterator[str]:
    stages = {"wer_before": "before", "wer_first_pass": "after the first pass", "wer_after": "after"}
    rates = (f"{summary[name]:.2f}% {stage}" for name, stage in stages.items() if name in summary)
    yield f"word error rate: {', '.join(rates)}"
    interval = summary["wer_change_interval"]
    certainty = "95% interval {:+.2f} to {:+.2f}".format(*interval) if interval else "too few for an interval"
    yield f"change: {summary['wer_change']:+.2f} points on {summary['reference_words']:,} words, {certainty}"
    if summary.get("hotwords_spoken"):
        recalls = "{hotword_recall_before:.1f}% before, {hotword_recall_after:.1f}% after".format_map(summary)
        yield f"hotword recall: {recalls}, of the {summary['hotwords_spoken']:,} that were spoken"
    elif "hotwords_spoken" in summary:
        yield "hotword recall: the references have none of the hotwords"


def _shown(value: float | Sequence[float]) -> str:
    return " ".join(map(_shown, value)) if isinstance(value, Sequence) else f"{value:g}"
