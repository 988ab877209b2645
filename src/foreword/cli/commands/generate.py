from typing import Annotated, Any

import typer

import foreword
from foreword.cli.flags import Device, ModelPath, typed_text, with_flags
from foreword.model.settings import SamplingSettings


@with_flags(SamplingSettings)
def run(
    model: ModelPath,
    prompt: Annotated[str, typer.Argument(metavar="[PROMPT]", help="How each sentence starts, in quotes.")] = "",
    count: Annotated[int, typer.Option("-n", min=1, metavar="N", help="How many sentences to print.")] = 1,
    device: Device = None,
    **options: Any,
) -> None:
    """Sample sentences from a model, one a line."""
    seed = SamplingSettings.pick(options).seed
    sampler = foreword.load(model, device=device)
    for index in range(count):
        print(
            sampler.generate(typed_text(prompt), **options | {"seed": None if seed is None else seed + (index << 64)})
        )
