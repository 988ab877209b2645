from typing import Any

import click

from foreword.cli import flags
from foreword.text.settings import InputSettings


@click.command()
@click.argument("source", metavar="IN", help="A .fw, ARPA or KenLM file.")
@click.argument("target", metavar="OUT", help="The suffix picks the format; - writes ARPA.")
@click.option("--compact", is_flag=True, help="Quantise n-grams to a third of the size.")
@flags.of(InputSettings)
def run(source: str, target: str, compact: bool, **options: Any) -> None:
    """Write a model in another format: .fw, .arpa, or .arpa with .gz, .bz2, .xz or .zst."""
    from foreword.api.load import model_of
    from foreword.model.stored_lexicon import output_format
    from foreword.runtime import threads

    settings = InputSettings.pick(options)
    output_format(target, ngram=True, compact=compact)
    with threads.limit(settings.threads):
        model_of(source, settings.encoding, "cpu").save(target, compact=compact)
