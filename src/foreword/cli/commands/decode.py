from collections.abc import Sequence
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
from foreword.uses.decode.settings import DecodingSettings

_NO_MODEL = "none"
_TUNED = ("weight", "penalty", "unk_penalty", "second_weights", "second_penalty")


@click.command()
@click.argument("model", type=guard.MODEL, help="A .fw, ARPA or KenLM file, hf:NAME, or `none`.")
@click.argument("inputs", nargs=-1, required=True, metavar="INPUT...", help=".npy, .npz or audio files, or folders.")
@flags.text_output(help="Lines of `utterance words`, or by its suffix .jsonl, .ctm or .srt.")
@click.option("--also", multiple=True, metavar="MODEL", type=guard.MODEL, help="A slower model, for the close calls.")
@flags.json_option
@flags.device_option
@flags.precision_option
@flags.of(DecodingSettings)
def run(
    model: str,
    inputs: Sequence[str],
    output: str | None,
    also: Sequence[str],
    as_json: bool,
    device: str | None,
    precision: str | None,
    **options: Any,
) -> None:
    """Turn audio, or a CTC recogniser's output, into text with a model; and give the word error rate."""
    from foreword.uses.decode.files.transcripts import writer_for
    from foreword.uses.decode.job import Decoding

    settings = DecodingSettings.pick(options)
    if settings.tune and (given := [flag(name) for name in _TUNED if options[name] is not None]):
        raise ForewordError(f"--tune fits the weights and the penalties, such as {given[0]}; give it or them")
    if as_json and (output == "-" or (settings.nbest and output is None)):
        raise ForewordError("--json takes standard output; name a file with -o")
    load = partial(foreword.load, device=device, precision=precision)
    first = None if model == _NO_MODEL else load(model).backend
    job = Decoding(first, [load(path).backend for path in also], inputs, options, device, precision)
    if as_json and output is None:
        transcripts = [decoded.as_dict() for decoded in job.run()]
        print_json(job.summary() | {"transcripts": transcripts})
        return
    writer = writer_for(output or "-", settings.nbest, len(job.recordings))
    with text_output(output or "-") as stream:
        for decoded in job.run():
            stream.writelines(f"{line}\n" for line in writer(decoded))
    summary = job.summary()
    if as_json:
        print_json(summary)
        return
    if settings.tune:
        print_stderr(
            "tuned: " + " ".join(f"{flag(name)} {_shown(summary[name])}" for name in _TUNED if name in summary)
        )
    if "wer_first_pass" in summary:
        passes = "{wer_first_pass:.2f}% with the first, and {wer_after:.2f}% after the second pass".format_map(summary)
        print_stderr(f"word error rate: {summary['wer_before']:.2f}% with no model, {passes}")
    elif "wer_after" in summary:
        print_stderr(
            "word error rate: {wer_before:.2f}% with no model, and {wer_after:.2f}% with it".format_map(summary)
        )


def _shown(value: float | list[float]) -> str:
    return " ".join(map(_shown, value)) if isinstance(value, list) else f"{value:g}"
