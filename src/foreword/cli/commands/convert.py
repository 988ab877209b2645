from typing import Annotated, Any

import typer

from foreword.cli.flags import with_flags
from foreword.text.settings import InputSettings


@with_flags(InputSettings)
def run(
    source: Annotated[str, typer.Argument(metavar="IN", help="A .fw, ARPA or KenLM file.")],
    target: Annotated[str, typer.Argument(metavar="OUT", help="The suffix picks the format; - writes ARPA.")],
    compact: Annotated[bool, typer.Option("--compact", help="Quantise n-grams to a third of the size.")] = False,
    **options: Any,
) -> None:
    """Write a model in another format: .fw, .arpa, or .arpa with .gz, .bz2, .xz or .zst."""
    from foreword.api.loading import model_of
    from foreword.model.saving import output_format
    from foreword.runtime import threads

    settings = InputSettings.pick(options)
    output_format(target, ngram=True, compact=compact)
    with threads.limit(settings.threads):
        model_of(source, settings.encoding, "cpu").save(target, compact=compact)
