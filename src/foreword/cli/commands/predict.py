import click

import foreword
from foreword.cli import flags, guard
from foreword.cli.output import print_json, print_ranked
from foreword.errors import ForewordError, warn


@click.command()
@flags.model_path
@click.argument("context", default="", metavar="[CONTEXT]", type=guard.NO_FILE, help="The sentence so far, in quotes.")
@flags.top_k_option(5)
@click.option("--prefix", default="", metavar="TEXT", type=guard.NO_FILE, help="List only words that start with this.")
@click.option("--complete", is_flag=True, help="Take CONTEXT as typed so far, and list what to insert and replace.")
@click.option("--blocked", metavar="FILE", type=guard.TEXT, help="With --complete, never offer the words of this list.")
@flags.json_option
@flags.device_option
@flags.precision_option
def run(
    model: str,
    context: str,
    k: int,
    prefix: str,
    complete: bool,
    blocked: str | None,
    as_json: bool,
    device: str | None,
    precision: str | None,
) -> None:
    """List the likeliest next words and their probabilities, best first."""
    if complete and prefix:
        raise ForewordError("--complete finds the half-typed word itself; put the --prefix at the end of CONTEXT")
    if blocked and not complete:
        raise ForewordError("--blocked is for suggestions; add --complete")
    lm = foreword.load(model, device=device, precision=precision)
    if complete:
        _print_suggestions(lm, flags.utf8_argument(context), k, blocked, as_json)
        return
    predictions = lm.predict(flags.utf8_argument(context), k=k, prefix=flags.utf8_argument(prefix))
    if not predictions:
        warn(f"no word that the model can predict here starts with {flags.utf8_argument(prefix)!r}")
    print_ranked(predictions, "probability", as_json)


def _print_suggestions(lm: "foreword.LanguageModel", text: str, k: int, blocked: str | None, as_json: bool) -> None:
    from foreword.text.word_lists import read_word_list

    suggestions = lm.complete(text, k=k, blocked=read_word_list(blocked) if blocked else None)
    if not suggestions:
        warn(f"no word that the model can predict fits the end of {text[-60:]!r}")
    for suggestion in suggestions:
        if as_json:
            print_json(suggestion._asdict())
        else:
            print(f"{suggestion.text}\t{suggestion.replaces}\t{suggestion.probability:.6g}")
