from typing import Annotated, Any

import typer

import foreword
from foreword.cli.flags import Device, ModelPaths, Output, with_flags
from foreword.cli.process import tell
from foreword.runtime.options import number_list
from foreword.text.settings import ReadSettings


@with_flags(ReadSettings)
def run(
    models: ModelPaths,
    output: Output,
    valid: Annotated[str | None, typer.Option(metavar="TEXT", help="Fit the weights on this text.")] = None,
    weights: Annotated[str | None, typer.Option(metavar="X...", help="Or give one for each model.")] = None,
    merge: Annotated[bool, typer.Option("--merge", help="Make one static n-gram model, as for ARPA.")] = False,
    device: Device = None,
    **options: Any,
) -> None:
    """Combine models of any kinds and vocabularies into their weighted average."""
    from foreword.model.saving import output_format
    from foreword.runtime import threads

    merge |= output_format(output, ngram=True) == "arpa"
    given = None if weights is None else number_list(weights, "--weights", float)
    mixed = foreword.mix(models, valid=valid, weights=given, merge=merge, device=device, **options)
    with threads.limit(options["threads"]):
        mixed.save(output)
    weighed = mixed.info()["weights"]
    shares = zip(models, weighed if len(models) > 1 else [1], strict=True)
    tell(f"wrote {output}: " + " + ".join(f"{weight:.4f} {name}" for name, weight in shares))
