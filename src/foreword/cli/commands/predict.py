import click

import foreword
from foreword.cli import flags, guard
from foreword.cli.output import print_ranked
from foreword.errors import warn


@click.command()
@flags.model_path
@click.argument("context", default="", metavar="[CONTEXT]", type=guard.NO_FILE, help="The sentence so far, in quotes.")
@flags.how_many(5)
@click.option("--prefix", default="", metavar="TEXT", type=guard.NO_FILE, help="List only words that start with this.")
@flags.json_switch
@flags.device_option
def run(model: str, context: str, k: int, prefix: str, as_json: bool, device: str | None) -> None:
    """List the likeliest next words and their probabilities, best first."""
    predictions = foreword.load(model, device=device).predict(
        flags.typed_text(context), k=k, prefix=flags.typed_text(prefix)
    )
    if not predictions:
        warn(f"no word that the model can predict here starts with {flags.typed_text(prefix)!r}")
    print_ranked(predictions, "probability", as_json)
