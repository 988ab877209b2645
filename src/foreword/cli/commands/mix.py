from typing import Annotated, Any

import typer

import foreword
from foreword.cli.flags import ModelPaths, Output, numbers, with_flags
from foreword.cli.process import tell
from foreword.text.settings import ReadSettings


@with_flags(ReadSettings)
def run(
    models: ModelPaths,
    output: Output,
    valid: Annotated[str | None, typer.Option(metavar="TEXT", help="Fit the weights on this text.")] = None,
    weights: Annotated[str | None, typer.Option(metavar="X...", help="Or give one for each model.")] = None,
    **options: Any,
) -> None:
    """Combine models of any kinds and vocabularies into their weighted average."""
    from foreword.model.saving import output_format

    output_format(output, ngram=False)
    given = None if weights is None else numbers(weights, "--weights", float)
    mixed = foreword.mix(models, valid=valid, weights=given, **options)
    mixed.save(output)
    shares = zip(models, mixed.info()["weights"], strict=True)
    tell(f"wrote {output}: " + " + ".join(f"{weight:.4f} {name}" for name, weight in shares))
