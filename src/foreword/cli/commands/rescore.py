from typing import Any

import click

import foreword
from foreword.cli import flags
from foreword.cli.output import print_json, print_table
from foreword.cli.process import tell
from foreword.cli.tables import text_output
from foreword.errors import ForewordError, warn
from foreword.runtime import threads
from foreword.uses.rescore.settings import RescoringSettings


@click.command()
@flags.model_path
@click.argument("nbest", metavar="NBEST", help="HyPoradise, Kaldi, Moses or SRILM; a file or folder.")
@flags.text_output(help="Write each best hypothesis here.")
@click.option("--costs", is_flag=True, help="Write every hypothesis's -ln P instead, for Kaldi.")
@flags.json_switch
@flags.device_option
@flags.of(RescoringSettings)
def run(
    model: str, nbest: str, output: str | None, costs: bool, as_json: bool, device: str | None, **options: Any
) -> None:
    """Choose each utterance's best hypothesis with a model, and give the word error rate before and after."""
    from foreword.uses.rescore.job import Rescoring

    settings = RescoringSettings.pick(options)
    if as_json and (output == "-" or (costs and output is None)):
        raise ForewordError("--json takes standard output; name a file with -o")
    with threads.limit(settings.threads):
        done = Rescoring(foreword.load(model, device=device).backend, nbest, settings)
    if not costs and settings.tune is None and settings.weight is None:
        warn("the model's weight is 1, which may not suit the first pass's scale; fit it with --tune")
    summary = done.summary()
    if output is None and (costs or not (as_json or done.lists.references)):
        output = "-"
    if output is not None:
        with text_output(output) as stream:
            stream.writelines(f"{line}\n" for line in (done.cost_lines() if costs else done.best_lines()))
    rows = [[name.replace("wer_", "WER "), _shown(name, value)] for name, value in summary.items()]
    if as_json:
        print_json(summary)
    elif output != "-":
        print_table(["", ""], rows)
    elif not costs:
        tell(", ".join(map(" ".join, rows)))


def _shown(name: str, value: float) -> str:
    return f"{value:.2f}%" if name.startswith("wer_") else f"{value:,}"
