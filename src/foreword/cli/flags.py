"""Flags that follow from settings classes, and arguments that several commands share."""

import dataclasses
import re
from collections.abc import Callable, Collection
from functools import partial, reduce
from typing import Any

import click

from foreword.model.settings import DEVICE_HELP
from foreword.runtime.options import Settings, flag, is_list, plain_type

Decorator = Callable[[Callable[..., None]], Callable[..., None]]

_several = partial(click.argument, nargs=-1, required=True)
_output = partial(click.option, "-o", "--output", metavar="FILE")

model_path = click.argument("model", help="A .fw, ARPA or KenLM file.")
model_paths = _several("models", metavar="MODEL...", help=".fw, ARPA or KenLM files.")
text_paths = _several("text", help="Files, compressed or not; - is standard input.")
lines_path = click.argument("text", default="-", help="A file; by default, standard input.")
model_output = _output(required=True, help="The suffix picks the format: .fw, .arpa, .arpa.gz.")
text_output = partial(_output, help="A file, compressed as its suffix says.")
json_switch = click.option("--json", "as_json", is_flag=True, help="Print JSON, one object a line.")
scheduler_option = click.option("--scheduler", metavar="ADDRESS", help="Do the work on this Dask cluster.")
device_option = click.option("--device", metavar="NAME", help=DEVICE_HELP)

_NUMBER_LISTS = ("--prune", "--weights", "--hidden")
_NUMBER = re.compile(r"-?(\d+\.?\d*|\.\d+)(e-?\d+)?,?")


def how_many(default: int) -> Decorator:
    return click.option("-k", default=default, metavar="N", help="How many words to list.")


def _option(field: dataclasses.Field[Any]) -> Decorator:
    """The flag for a field. Its default is None, which leaves the choice to the settings class."""
    about = field.metadata
    kind = plain_type(field)
    shown = " ".join(map(str, field.default)) if isinstance(field.default, tuple) else field.default
    default = "" if shown is None or shown is False or shown == "" else f"  [default: {shown}]"
    return click.option(
        flag(field.name),
        default=None,
        type=str if is_list(field) else kind,
        is_flag=kind is bool,
        metavar=about["metavar"] or "|".join(about["choices"]) or {int: "N", float: "X"}.get(kind),
        help=about["help"] + default,
    )


def of(*classes: type[Settings], without: Collection[str] = ()) -> Decorator:
    """A flag for each field of these classes."""
    by_name = {field.name: field for settings in classes for field in dataclasses.fields(settings)}
    options = [_option(field) for name, field in by_name.items() if name not in without]
    return partial(reduce, lambda command, option: option(command), options[::-1])


def join_number_lists(arguments: list[str]) -> list[str]:
    """`--weights 0.7 0.3` becomes `--weights 0.7,0.3`, since a Click option takes a fixed number of values."""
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
