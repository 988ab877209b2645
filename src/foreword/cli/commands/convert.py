from typing import Any

import click

from foreword.cli import flags, guard
from foreword.text.settings import InputSettings


@click.command()
@click.argument("source", metavar="IN", type=guard.MODEL, help="A .fw, ARPA or KenLM file.")
@click.argument("target", metavar="OUT", type=guard.MODEL_OUTPUT, help="The suffix picks the format; - writes ARPA.")
@click.option("--compact", is_flag=True, help="Quantise n-grams to a third of the size.")
@flags.of(InputSettings)
def run(source: str, target: str, compact: bool, **options: Any) -> None:
    """Write a model in another format: .fw, .arpa, or .arpa with .gz, .bz2, .xz or .zst."""
    from foreword.api.formats import output_format
    from foreword.api.language_model import LanguageModel
    from foreword.api.load import verified_backend
    from foreword.runtime import threads

    settings = InputSettings.pick(options)
    output_format(target, compact=compact)
    with threads.limit(settings.threads):
        LanguageModel(verified_backend(source, settings.encoding, "cpu")).save(target, compact=compact)
