"""Settings are frozen dataclasses. The checks, the flags and the saved metadata all follow from the fields."""

import dataclasses
import functools
import inspect
import math
import numbers
import operator
import os
import typing
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from typing import Any, Self, TypeVar

from foreword.errors import ForewordError, warn

_Function = TypeVar("_Function", bound=Callable[..., Any])
_Settings = TypeVar("_Settings")


def option(
    default: Any,
    help: str,
    *,
    at_least: float | None = None,
    above: float | None = None,
    at_most: float | None = None,
    below: float | None = None,
    choices: Collection[str] = (),
    metavar: str | None = None,
) -> Any:
    """A field of a `Settings` class."""
    bounds = {"at least": at_least, "above": above, "at most": at_most, "below": below}
    stated = {relation: bound for relation, bound in bounds.items() if bound is not None}
    metadata = {"help": help, "bounds": stated, "choices": choices, "metavar": metavar}
    return dataclasses.field(default=default, metadata=metadata)


def flag(name: str) -> str:
    """An option's flag: `--top-k` for `top_k`, and `-k` for `k`."""
    return "-" * min(2, len(name)) + name.replace("_", "-")


_KEYWORD = inspect.Parameter.KEYWORD_ONLY
_RELATIONS: dict[str, Callable[[Any, Any], bool]] = {
    "at least": operator.ge,
    "above": operator.gt,
    "at most": operator.le,
    "below": operator.lt,
}
_ACCEPTED: dict[type, tuple[Any, str]] = {  # for a field's type: the class of its values, and their name in a message
    bool: (bool, "True or False"),
    int: (numbers.Integral, "a whole number"),
    float: (numbers.Real, "a number"),
    str: (str, "a string"),
}


def plain_type(field: dataclasses.Field[Any]) -> Any:
    """`int` for a field of `int`, `int | None` or `Sequence[int]`."""
    return next(iter(typing.get_args(field.type)), field.type)


def is_list(field: dataclasses.Field[Any]) -> bool:
    return typing.get_origin(field.type) is Sequence


def number_list(text: str, name: str, kind: Callable[[str], Any]) -> list[Any]:
    try:
        return [kind(part) for part in text.replace(",", " ").split()]
    except ValueError:
        wanted = "whole numbers" if kind is int else "numbers"
        raise ForewordError(f"{name} is {text!r}; it must be a list of {wanted}") from None


def _checked(field: dataclasses.Field[Any], value: Any) -> Any:
    """The value in the field's own type. Raises if it has another, or is outside the field's choices or bounds."""
    kind = plain_type(field)
    choices = field.metadata["choices"]
    bounds = field.metadata["bounds"]
    if value is None and field.default is None:
        return value
    if is_list(field):  # the command line gives a string
        if isinstance(value, str):
            return number_list(value, flag(field.name), kind)
        return list(value) if isinstance(value, Iterable) else [value]
    if isinstance(value, os.PathLike):
        value = os.fspath(value)
    if field.metadata["metavar"] == "LABELS" and isinstance(value, list | tuple | dict):  # in place of their file
        return value
    accepted, wanted = _ACCEPTED[kind]
    if field.metadata["metavar"] in ("FILE", "FOLDER", "MODEL", "LABELS"):
        wanted = "a path"
    if choices:
        value = value.lower() if isinstance(value, str) else value
        wanted = "one of " + ", ".join(choices)
        is_valid = isinstance(value, str) and value in choices
    else:
        is_valid = isinstance(value, accepted) and (kind is not float or abs(value) < math.inf)
    is_valid = is_valid and (kind is bool or not isinstance(value, bool))
    if is_valid and bounds:
        wanted = " and ".join(f"{relation} {bound:,}" for relation, bound in bounds.items())
        is_valid = all(_RELATIONS[relation](value, bound) for relation, bound in bounds.items())
    if not is_valid:
        raise ForewordError(f"{flag(field.name)} is {value!r:.100}; it must be {wanted}")
    return value if kind is str else kind(value)  # a `ModelPath` must stay one


@typing.dataclass_transform(kw_only_default=True, frozen_default=True)
def settings_class(cls: type[_Settings]) -> type[_Settings]:
    """Make a dataclass that inherits its methods from `Settings`, those that freeze it too.

    Generating them for each class, as `dataclass` does by default, would take a tenth of a short command's time.
    """
    cls.__doc__ = cls.__doc__ or cls.__name__  # or `dataclass` would work out a signature for it
    return dataclasses.dataclass(cls, kw_only=True, init=False, repr=False, eq=False)


@settings_class
class Settings:
    def __init__(self, **values: Any) -> None:
        defaults = {field.name: field.default for field in dataclasses.fields(self)}
        if unknown := values.keys() - defaults.keys():
            raise TypeError(f"{type(self).__name__} has no field {min(unknown)!r}")
        vars(self).update(defaults | values)
        self.__post_init__()

    def __post_init__(self) -> None:
        for field in dataclasses.fields(self):
            object.__setattr__(self, field.name, _checked(field, getattr(self, field.name)))

    @classmethod
    def names(cls) -> list[str]:
        return [field.name for field in dataclasses.fields(cls)]

    @classmethod
    def pick(cls, options: Mapping[str, Any]) -> Self:
        """Settings from those of `options` that are fields of this class. None means the default."""
        return cls(**{name: options[name] for name in cls.names() if options.get(name) is not None})

    def as_dict(self) -> dict[str, Any]:
        return {name: getattr(self, name) for name in self.names()}

    def __setattr__(self, name: str, value: object) -> None:
        raise dataclasses.FrozenInstanceError(f"cannot assign to field {name!r}")

    def __eq__(self, other: object) -> bool:
        return type(other) is type(self) and self.as_dict() == other.as_dict()

    def __hash__(self) -> int:
        return hash(tuple(self.as_dict().values()))

    def __repr__(self) -> str:
        return f"{type(self).__name__}({', '.join(f'{name}={value!r}' for name, value in self.as_dict().items())})"


def fields_by_name(classes: Iterable[type[Settings]]) -> dict[str, dataclasses.Field[Any]]:
    """The fields of all these classes. A name that several have gives the field of the first."""
    fields: dict[str, dataclasses.Field[Any]] = {}
    for settings in classes:
        for field in dataclasses.fields(settings):
            fields.setdefault(field.name, field)
    return fields


def takes_options(
    *classes: type[Settings], table: Callable[[], Iterable[type[Settings]]] = list
) -> Callable[[_Function], _Function]:
    """Refuse a key that a function's `**options: Unpack[...]` lacks, and make `help` describe each that it has.

    The types are those of the `TypedDict`, which editors read. The rest comes from the fields of `classes`,
    and of those that `table` lists at the time of a call.
    """
    fields = fields_by_name([*classes, *table()])

    def decorate(function: _Function) -> _Function:
        signature = inspect.signature(function)
        *parameters, options = signature.parameters.values()
        (keys,) = typing.get_args(options.annotation)
        lines = [inspect.getdoc(function) or "", "", "Options:"]
        for name, annotation in keys.__annotations__.items():
            field = fields[name]
            parameters.append(options.replace(name=name, kind=_KEYWORD, default=field.default, annotation=annotation))
            lines.append(f"    {name}: {field.metadata['help']}")
        names = dict.fromkeys(parameter.name for parameter in parameters if parameter.name != "self")

        @functools.wraps(function)
        def checked(*args: Any, **kwargs: Any) -> Any:
            _refuse_unknown(kwargs, {**names, **fields_by_name(table())})
            return function(*args, **kwargs)

        vars(checked)["__signature__"] = signature.replace(parameters=parameters)
        checked.__doc__ = "\n".join(lines)
        return typing.cast(_Function, checked)

    return decorate


def _refuse_unknown(options: Collection[str], known: Collection[str]) -> None:
    for name in options:
        if name not in known:
            import difflib

            guess = difflib.get_close_matches(name, known, n=1)
            advice = f"did you mean {guess[0]!r}?" if guess else "the options are " + ", ".join(known)
            raise ForewordError(f"there is no option {name!r}; {advice}")


def warn_unused_options(options: Mapping[str, Any], used: Collection[str], cause: str) -> None:
    """Warn of each option that was given and is not among the `used`. `cause` ends "it has no effect with"."""
    given = (name for name, value in options.items() if value is not None and value is not False)
    if unused := [flag(name) for name in given if name not in used]:
        warn(f"{', '.join(unused)} {'has' if len(unused) == 1 else 'have'} no effect with {cause}")
