"""Flags that are generated from settings classes, and arguments that several commands share."""

import dataclasses
import re
from collections.abc import Callable, Collection
from functools import partial, wraps
from typing import Any

import click

from foreword.cli import guard
from foreword.model.settings import DEVICE_HELP, PRECISION_HELP
from foreword.runtime import threads
from foreword.runtime.options import Settings, fields_by_name, flag, is_list, plain_type

Decorator = Callable[[Callable[..., None]], Callable[..., None]]

SOURCES_HELP = "Text, JSON Lines, Parquet, CSV or TSV: files, folders, globs or URLs; - is standard input."

_variadic = partial(click.argument, nargs=-1, required=True)
_output = partial(click.option, "-o", "--output", metavar="FILE")

model_path = click.argument("model", type=guard.MODEL, help="A .fw, ARPA or KenLM file, or hf:NAME.")
model_paths = _variadic("models", metavar="MODEL...", type=guard.MODEL, help=".fw, ARPA or KenLM files, or hf:NAME.")
text_paths = _variadic("text", type=guard.TEXT, help=SOURCES_HELP)
lines_path = click.argument("text", default="-", type=guard.TEXT, help="A file; by default, standard input.")
model_output = _output(
    required=True, type=guard.MODEL_OUTPUT, help="The suffix picks the format: .fw, .arpa, .arpa.gz."
)
text_output = partial(_output, type=guard.OUTPUT, help="A file, compressed as its suffix says.")
json_option = click.option("--json", "as_json", is_flag=True, help="Print JSON, one object a line.")
scheduler_option = click.option("--scheduler", metavar="ADDRESS", help="Do the work on this Dask cluster.")
device_option = click.option("--device", metavar="NAME", type=guard.NO_FILE, help=DEVICE_HELP)
precision_option = click.option("--precision", metavar="exact|fast", type=guard.NO_FILE, help=PRECISION_HELP)

# The roles of settings that are strings. Any that neither table has is a text.
_ROLES_BY_NAME = {
    "tokenizer": guard.TOKENIZER,
    "checkpoint": guard.CHECKPOINT,
    "recognizer": guard.NO_FILE,
    "compare": guard.NO_FILE,
    "rejects": guard.OUTPUT,
    "report": guard.OUTPUT,
    "temp": guard.NO_FILE,
    "host": guard.NO_FILE,
    "token": guard.NO_FILE,
}
_ROLES_BY_METAVAR = {"MODEL": guard.MODEL, "NAME": guard.NO_FILE, "SIZE": guard.NO_FILE}

_NUMBER_LISTS = ("--prune", "--weights", "--second-weights", "--hidden")
_NUMBER = r"-?(\d+\.?\d*|\.\d+)(e-?\d+)?,?"


def top_k_option(default: int) -> Decorator:
    return click.option("-k", default=default, metavar="N", help="How many words to list.")


def _click_type(field: dataclasses.Field[Any]) -> Any:
    if is_list(field) or field.metadata["choices"]:
        return guard.NO_FILE
    if plain_type(field) is not str:
        return plain_type(field)
    return _ROLES_BY_NAME.get(field.name) or _ROLES_BY_METAVAR.get(field.metadata["metavar"], guard.TEXT)


def _option(field: dataclasses.Field[Any]) -> Decorator:
    """The flag for a field. Its default is None, which leaves the choice to the settings class."""
    metadata = field.metadata
    kind = plain_type(field)
    shown = " ".join(map(str, field.default)) if isinstance(field.default, tuple) else field.default
    default = "" if shown is None or shown is False or shown == "" else f"  [default: {shown}]"
    return click.option(
        flag(field.name),
        default=None,
        type=_click_type(field),
        is_flag=kind is bool,
        metavar=metadata["metavar"] or "|".join(metadata["choices"]) or {int: "N", float: "X"}.get(kind),
        help=metadata["help"] + default,
    )


def of(*classes: type[Settings], without: Collection[str] = ()) -> Decorator:
    """A flag for each field of these classes. If --threads is among them, the whole command runs under that limit."""
    fields = [field for name, field in fields_by_name(classes).items() if name not in without]

    def decorate(command: Callable[..., None]) -> Callable[..., None]:
        @wraps(command)
        def limited(*args: Any, **options: Any) -> None:
            with threads.limit(options.get("threads")):
                command(*args, **options)

        for field in reversed(fields):
            _option(field)(limited)  # Click notes the option on the function
        return limited

    return decorate


def join_number_lists(arguments: list[str]) -> list[str]:
    """`--weights 0.7 0.3` becomes `--weights 0.7,0.3`, since a Click option takes a fixed number of values."""
    joined: list[str] = []
    for argument in arguments:
        if len(joined) >= 2 and joined[-2] in _NUMBER_LISTS and re.fullmatch(_NUMBER, argument):
            joined[-1] += f",{argument}"
        else:
            joined.append(argument)
    return joined


def utf8_argument(argument: str) -> str:
    """An argument that is text rather than a path is UTF-8, whatever the locale."""
    return argument.encode(errors="surrogateescape").decode(errors="replace")
