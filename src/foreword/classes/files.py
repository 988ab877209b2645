"""Files of word classes: a row of `word<TAB>class` for each word."""

import csv
import re
from collections.abc import Mapping

import numpy as np

from foreword.errors import ForewordError, warn
from foreword.runtime import files
from foreword.runtime.arrays import Ints
from foreword.runtime.files import FilePath
from foreword.text.lexicon import Lexicon
from foreword.text.readers.lines import read_utf8_lines
from foreword.text.readers.tables import quoted_if_needed, unquoted
from foreword.text.rules import TextRules
from foreword.text.tokens import split_on_spaces
from foreword.text.wordtable import MARKERS

_HEADER = re.compile(r"(word|token)s?\W+(class|cluster)\w*", re.IGNORECASE)


def _fields(line: str) -> list[str]:
    """The cells of a row. White space separates them or, in a row with none, a spreadsheet's separator."""
    fields = split_on_spaces(line)
    if len(fields) == 1 and (separator := re.search(r'([,;|])"?[^,;|"]*"?$', fields[0])):
        fields = [field for field in next(csv.reader(fields, delimiter=separator[1])) if field]
    return list(map(unquoted, fields))


def read_labels(path: FilePath, rules: TextRules) -> dict[str, str]:
    """The name of each word's class. A word is there as written, and as the rules normalise it."""
    labels: dict[str, str] = {}
    for number, line in enumerate(read_utf8_lines(path, "save a class file as UTF-8"), start=1):
        fields = _fields(line)
        if not fields or (not labels and _HEADER.fullmatch(" ".join(fields))):
            continue
        if len(fields) != 2:
            raise ForewordError(f"{path}:{number}: expected a word, a tab and its class, not {line!r:.60}")
        if labels.setdefault(fields[0], fields[1]) != fields[1]:
            raise ForewordError(
                f"{path}:{number}: {fields[0]!r} is already in class {labels[fields[0]]}; give each word one class"
            )
    if len(labels) > 1 and {word[-1:] for word in labels} in ({","}, {";"}, {"|"}):  # typed as "cat, animal"
        labels = {unquoted(word[:-1]): label for word, label in labels.items()}
    if not labels:
        raise ForewordError(f"{path} holds no classes; each row is a word, a tab and its class")
    return {rules.normalize(word): label for word, label in reversed(labels.items())} | labels


def read_classes(path: FilePath, lexicon: Lexicon) -> Ints:
    """The class of each word of the vocabulary. The markers have 0 to 2, and unlisted words share one more."""
    labels = read_labels(path, lexicon.rules)
    words = lexicon.vocabulary[len(MARKERS) :]
    unlisted = sum(word not in labels for word in words)
    if unlisted == len(words):
        raise ForewordError(f"no word of the vocabulary is in {path}; each row is a word, a tab and its class")
    if unlisted:
        warn(f"{path} leaves out {unlisted:,} of the {len(words):,} words, which share one more class")
    numbers: dict[str | None, int] = {}
    classes = [numbers.setdefault(labels.get(word), len(MARKERS) + len(numbers)) for word in words]
    return np.array([*range(len(MARKERS)), *classes], np.int64)


def write_classes(path: FilePath, labels: Mapping[str, str]) -> None:
    with files.writing(path) as stream:
        stream.write("".join(f"{quoted_if_needed(word)}\t{label}\n" for word, label in labels.items()).encode())
