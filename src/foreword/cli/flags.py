"""Flags that follow from settings classes, and arguments that several commands share."""

import dataclasses
import inspect
import re
from collections.abc import Callable, Collection
from typing import Annotated, Any

import typer

from foreword.model.settings import DEVICE_HELP
from foreword.runtime.options import Settings, flag, is_list, plain_type

Command = Callable[..., None]

ModelPath = Annotated[str, typer.Argument(metavar="MODEL", help="A .fw, ARPA or KenLM file.")]
ModelPaths = Annotated[list[str], typer.Argument(metavar="MODEL...", help=".fw, ARPA or KenLM files.")]
TextPaths = Annotated[
    list[str], typer.Argument(metavar="TEXT...", help="Files, compressed or not; - is standard input.")
]
Output = Annotated[
    str,
    typer.Option("-o", "--output", metavar="FILE", help="The suffix picks the format: .fw, .arpa, .arpa.gz."),
]
TextOutput = Annotated[
    str, typer.Option("-o", "--output", metavar="FILE", help="A file, compressed as its suffix says.")
]
LinesPath = Annotated[str, typer.Argument(metavar="[TEXT]", help="A file; by default, standard input.")]
HowMany = Annotated[int, typer.Option("-k", metavar="N", help="How many words to list.")]
AsJson = Annotated[bool, typer.Option("--json", help="Print JSON, one object a line.")]
Scheduler = Annotated[str | None, typer.Option(metavar="ADDRESS", help="Do the work on this Dask cluster.")]
Device = Annotated[str | None, typer.Option(metavar="NAME", help=DEVICE_HELP)]

_NUMBER_LISTS = ("--prune", "--weights", "--hidden")
_NUMBER = re.compile(r"-?(\d+\.?\d*|\.\d+)(e-?\d+)?,?")


def _parameter(field: dataclasses.Field[Any]) -> inspect.Parameter:
    """The flag's default is None, which leaves the choice to the settings class."""
    about, kind = field.metadata, plain_type(field)
    shown = " ".join(map(str, field.default)) if isinstance(field.default, tuple) else field.default
    default = "" if shown is None or shown is False or shown == "" else f"  [default: {shown}]"
    metavar = about["metavar"] or "|".join(about["choices"]) or {int: "N", float: "X"}.get(kind)
    option = typer.Option(None, flag(field.name), help=about["help"] + default, metavar=metavar, show_default=False)
    annotation = (str if is_list(field) else kind) | None
    return inspect.Parameter(field.name, inspect.Parameter.KEYWORD_ONLY, default=option, annotation=annotation)


def with_flags(*classes: type[Settings], without: Collection[str] = ()) -> Callable[[Command], Command]:
    """Give a command's `**options` a flag for each field of these classes."""

    def decorate(command: Command) -> Command:
        *own, _ = inspect.signature(command).parameters.values()
        by_name = {field.name: field for settings in classes for field in dataclasses.fields(settings)}
        fields = [field for name, field in by_name.items() if name not in without]
        command.__signature__ = inspect.Signature([*own, *map(_parameter, fields)])  # type: ignore[attr-defined]
        return command

    return decorate


def join_number_lists(arguments: list[str]) -> list[str]:
    """`--weights 0.7 0.3` becomes `--weights 0.7,0.3`, since a Typer option takes a fixed number of values."""
    joined: list[str] = []
    for argument in arguments:
        if len(joined) >= 2 and joined[-2] in _NUMBER_LISTS and _NUMBER.fullmatch(argument):
            joined[-1] += f",{argument}"
        else:
            joined.append(argument)
    return joined


def typed_text(argument: str) -> str:
    """An argument that is text rather than a path is UTF-8, whatever the locale."""
    return argument.encode(errors="surrogateescape").decode(errors="replace")
