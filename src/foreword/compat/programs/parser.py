"""An argument parser for KenLM's and SRILM's flags: some take any number of values, and some are long with one dash."""

import argparse
import re
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any, NoReturn

from foreword.errors import ForewordError
from foreword.text.settings import InputSettings

_FLAG = re.compile(r"--?[A-Za-z][^= ]*")
_SIZE = re.compile(r"(\d+\.?\d*|\.\d+)([%bkmgt]?)", re.IGNORECASE)
_MIN_MEMORY = 1 << 30  # KenLM's -S leaves out the vocabulary and the program, and ours does not


class Parser(argparse.ArgumentParser):
    def __init__(self, name: str, usage: str, description: str) -> None:
        super().__init__(f"foreword {name}", f"%(prog)s {usage}", description, add_help=False, allow_abbrev=False)
        self._flags: set[str] = set()
        self.advice: dict[str, str] = {}  # what to use in place of some flags that are not supported
        self.flag("-h", "-help", "--help", action="help", help="Show this message.")
        self.flag("--encoding", default="utf-8", type=_encoding, metavar="NAME", help="That of the text.")

    def flag(self, *names: str, help: str = argparse.SUPPRESS, **details: Any) -> None:
        """Add a flag. Without `help`, it is left out of --help."""
        self._flags.update(names)
        self.add_argument(*names, help=help, **details)

    def switch(self, *names: str, help: str = argparse.SUPPRESS) -> None:
        self.flag(*names, action="store_true", help=help)

    def parse(self, arguments: Sequence[str]) -> argparse.Namespace:
        """Parse, refusing unknown flags. argparse alone would take one with a single dash for a known one's prefix."""
        for found in filter(None, map(_FLAG.match, arguments)):
            if found[0] in self.advice:
                raise ForewordError(f"{found[0]} is not supported: {self.advice[found[0]]}")
            if found[0] not in self._flags and (found[0][:2] == "-h" or found[0][:2] not in self._flags):
                self.error(f"{found[0]} is not supported")
        return self.parse_intermixed_args(arguments)

    def expand(self, argument: str) -> list[str]:
        """An argument as KenLM's programs read it: `--flag=value` is two, and a flag may be cut to a unique prefix."""
        if not argument.startswith("--"):
            return [argument]
        name, *value = argument.split("=", 1)
        matches = [flag for flag in self._flags if flag.startswith(name)]
        return [matches[0] if len(matches) == 1 else name, *value]

    def format_help(self) -> str:
        return super().format_help().replace("usage:", "Usage:", 1)

    def error(self, message: str) -> NoReturn:
        raise ForewordError(f"{message}; `{self.prog} --help` lists the flags")


def _encoding(name: str) -> str:
    try:
        return InputSettings(encoding=name).encoding
    except ForewordError:
        raise argparse.ArgumentTypeError(f"{name!r} is not a text encoding, such as utf-8 or cp1252") from None


def memory_size(text: str) -> str:
    """An argparse type that turns KenLM's -S into a value of --memory."""
    import psutil

    if not (found := _SIZE.fullmatch(text)):
        raise argparse.ArgumentTypeError(f"{text!r} is not a size, such as 4G or 50%")
    unit = psutil.virtual_memory().total / 100 if found[2] == "%" else 1024 ** "bkmgt".index(found[2].lower() or "k")
    return f"{max(_MIN_MEMORY, int(float(found[1]) * unit)) >> 10}K"


def temp_folder(prefix: str) -> str:
    """An argparse type that turns KenLM's -T, a folder or the start of a file's name, into a value of --temp."""
    return prefix if Path(prefix).is_dir() else str(Path(prefix).parent)


def between(kind: type[int] | type[float], minimum: float, maximum: float) -> Callable[[str], float]:
    """An argparse type for a number from `minimum` to `maximum`."""

    def number(text: str) -> float:
        value = kind(text)
        if not minimum <= value <= maximum:
            raise argparse.ArgumentTypeError(f"{text} is not between {minimum:,} and {maximum:,}")
        return value

    number.__name__ = kind.__name__  # argparse names it in the message for what is no number
    return number
