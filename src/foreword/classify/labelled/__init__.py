"""Labelled text: from a file, a folder, or pairs of a label and a text."""

import os
import re
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path
from typing import Any, NamedTuple, TypeAlias

from foreword.classify.labelled.example import Example, label_of
from foreword.classify.labelled.folders import from_folder
from foreword.classify.labelled.lines import FORMATS_HELP, from_lines
from foreword.classify.settings import DataSettings
from foreword.errors import ForewordError, warn
from foreword.records.columns import looks_like_json, read_table_lines
from foreword.runtime import files
from foreword.runtime.files import FilePath

Data: TypeAlias = FilePath | Iterable[tuple[Any, str]]

_MIN_KEPT_CHARACTERS = 12  # a shorter line, such as a menu's, may be in the article by chance
_NO_WORD = re.compile(r"\W+")


class LabelledTexts(NamedTuple):
    name: str
    labels: list[str]
    texts: list[str]
    is_tabular: bool  # so that a header may have been taken for an example, or two columns swapped


def read_labelled(data: Data, settings: DataSettings) -> LabelledTexts:
    """Read the labels and the texts. Empty texts are left out, with a warning."""
    name = "the data"
    is_tabular = True
    if not isinstance(data, str | os.PathLike):
        examples = list(_from_pairs(data))
    elif data != files.STANDARD_STREAM and os.path.isdir(data):  # noqa: PTH112 (to Path, "" is a folder)
        name = os.fspath(data)
        is_tabular = False
        examples = list(from_folder(Path(data), settings))
    else:
        name = files.display_name(data)
        lines = read_table_lines(data, settings.encoding)
        is_tabular = not looks_like_json(lines, name)
        examples = list(from_lines(lines, name, settings))
    if settings.lines:
        is_tabular = False
        examples = [line for page in examples for line in _labelled_lines(page)]
        if not any(line.label == "keep" for line in examples):
            raise ForewordError(f"no line of {name} is in its label; --label-column names the text that --lines keeps")
    if unlabelled := [example.location for example in examples if not example.label]:
        raise ForewordError(f"{unlabelled[0]}: the row has no label; give it one, or remove it")
    if not (kept := [example for example in examples if example.text]):
        raise ForewordError(f"{name} holds no labelled text" + (f"; {FORMATS_HELP}" if is_tabular else ""))
    if empty := [example.location for example in examples if not example.text]:
        warn(f"{empty[0]}: the text is empty; such texts, {len(empty):,} in all, are left out")
    return LabelledTexts(name, [example.label for example in kept], [example.text for example in kept], is_tabular)


def _labelled_lines(page: Example) -> Iterator[Example]:
    """The page's label is the part of its text that is worth keeping. Case, punctuation and spacing are ignored."""
    article = _NO_WORD.sub("", page.label.casefold())
    for line in filter(None, map(str.strip, page.text.splitlines())):
        letters = _NO_WORD.sub("", line.casefold())
        is_kept = len(letters) >= _MIN_KEPT_CHARACTERS and letters in article
        yield Example(page.location, "keep" if is_kept else "drop", line)


def _from_pairs(pairs: Any) -> Iterator[Example]:
    if isinstance(pairs, Mapping) or hasattr(pairs, "columns"):
        raise ForewordError(
            f"expected a path, or pairs of a label and a text, and got a {type(pairs).__name__}; "
            'pass its columns, as in zip(data["label"], data["text"])'
        )
    for number, pair in enumerate(pairs if isinstance(pairs, Iterable) else [pairs], 1):
        if not (isinstance(pair, tuple | list) and len(pair) == 2 and isinstance(pair[1], str)):
            raise ForewordError(f"expected a path, or pairs of a label and a text, and got {pair!r:.60}")
        location = f"the data:{number}"
        yield Example(location, label_of(pair[0], location), pair[1].strip())
