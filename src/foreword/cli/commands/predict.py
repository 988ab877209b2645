from typing import Annotated

import typer

import foreword
from foreword.cli.flags import AsJson, Device, HowMany, ModelPath, typed_text
from foreword.cli.printing import print_ranked
from foreword.errors import warn


def run(
    model: ModelPath,
    context: Annotated[str, typer.Argument(metavar="[CONTEXT]", help="The sentence so far, in quotes.")] = "",
    k: HowMany = 5,
    prefix: Annotated[str, typer.Option(metavar="TEXT", help="List only words that start with this.")] = "",
    as_json: AsJson = False,
    device: Device = None,
) -> None:
    """List the likeliest next words and their probabilities, best first."""
    predictions = foreword.load(model, device=device).predict(typed_text(context), k=k, prefix=typed_text(prefix))
    if not predictions:
        warn(f"no word that the model can predict here starts with {typed_text(prefix)!r}")
    print_ranked(predictions, "probability", as_json)
