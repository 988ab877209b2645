"""Hotwords: phrases for contextual biasing, such as the names in a user's address book."""

import math
import os
import re
from collections.abc import Collection, Iterable, Mapping
from numbers import Real
from typing import Any, TypeAlias, cast

from foreword.errors import ForewordError, warn
from foreword.model.backend import Backend
from foreword.records.columns import Column, read_columns
from foreword.records.tables.entries import json_entries, read_list_lines, without_lone_header
from foreword.records.tables.lists import find_separator
from foreword.records.tables.reader import SEPARATORS, find_header, split_line, unquoted
from foreword.runtime import files
from foreword.runtime.files import FilePath
from foreword.text.normalize import NUMBERS_VERSION, Normalizer
from foreword.text.normalize.base import NUMBERS, lacks_digits
from foreword.text.tokens import as_one_line

Hotwords: TypeAlias = FilePath | Iterable[str] | Iterable[tuple[str, float]] | Mapping[str, float]

MAX_HOTWORDS = 1_000_000
MAX_PHRASE_LENGTH = 1000  # characters
MAX_WEIGHT = 1000.0

_NUMBER = r"[-+\N{MINUS SIGN}]?(?:\d++[.,]?\d*+|\.\d+)(?:[eE][-+]?\d+)?"
_AFTER_COLON = re.compile(rf"(?P<phrase>.*?\S) +: *(?P<weight>{_NUMBER})")
_AFTER_SPACE = re.compile(rf"(?P<phrase>.*[^\s,;|:=])[^\S\t]+(?P<weight>{_NUMBER})")
_AFTER_SIGN = re.compile(rf"(?P<phrase>.*?\S) *[,:=] *(?P<weight>{_NUMBER})")
_PHRASE_NAMES = ("hotword", "hot word", "word", "phrase", "term", "keyword")
_PHRASE = Column([name + end for name in _PHRASE_NAMES for end in ("", "s")], "it has the hotword", is_text=True)
_WEIGHT = Column(("weight", "boost", "score"), "it has the weight")
_COMMENT = re.compile(r"#+( |$)|//")  # a hashtag is a phrase
_LOOSE_HEADER = re.compile(rf"(?:{'|'.join(_PHRASE.names)})[ :=]+(?:{'|'.join(_WEIGHT.names)})", re.IGNORECASE)


def default_weight(hotwords: int) -> float:
    """The longer the list, the less likely each phrase is: 9 for one, and 2 for ten thousand."""
    return max(1.0, 9 - 0.75 * math.log(hotwords))


def read_hotwords(source: Hotwords | None, encoding: str = "utf-8") -> dict[str, float]:
    """The weight of each phrase: from a file, a list of phrases or of pairs, or a dict."""
    if isinstance(source, str | os.PathLike):
        files.check_readable(source, advice="; hotwords in memory go in a list")
        lines = ["" if _COMMENT.match(line) else line for line in read_list_lines(source, encoding)]
        entries: list[Any] = _entries(lines, files.display_name(source))
    else:
        entries = list(source.items() if isinstance(source, Mapping) else () if source is None else source)
    weights: dict[str, float] = {}
    for entry in entries:
        pair = (entry, default_weight(len(entries))) if isinstance(entry, str) else entry
        is_pair = isinstance(pair, tuple | list) and len(pair) == 2
        if not (is_pair and isinstance(pair[0], str) and isinstance(pair[1], Real)):
            raise ForewordError(f"a hotword is a string, or a string and its weight, and not {entry!r:.60}")
        weight = cast(float, pair[1])  # `float` would overflow on a huge integer
        if len(pair[0]) > MAX_PHRASE_LENGTH or not -MAX_WEIGHT <= weight <= MAX_WEIGHT or len(weights) == MAX_HOTWORDS:
            raise ForewordError(
                f"the hotword {entry!r:.60} is past a limit: {MAX_PHRASE_LENGTH:,} characters, a weight of "
                f"{MAX_WEIGHT:,.0f} either way, and {MAX_HOTWORDS:,} hotwords"
            )
        weights[pair[0]] = float(weight)
    return weights


def _entries(lines: list[str], name: str) -> list[str | tuple[str, float]]:
    """A last number with no separator before it is a weight only if every line has one."""
    records = json_entries(lines, name, _PHRASE, _WEIGHT)
    if records is None and (table := read_columns(lines, name, _PHRASE, _WEIGHT)) is not None:
        records = [(phrase, weight) for _, (phrase, weight) in table]
    if records is not None:
        return [phrase if weight in ("", None) else _pair(phrase, str(weight)) for phrase, weight in records]
    if _is_unweighted_table(lines, name):
        return [phrase for _, (phrase,) in read_columns(lines, name, _PHRASE) or () if phrase]
    lines = without_lone_header(lines, _PHRASE.names)
    lines = list(filter(None, (line.strip(SEPARATORS + " ") for line in lines)))
    entries = list(map(_entry, lines))
    if any(isinstance(entry, str) for entry in entries):
        rows = lines[1:] if len(lines) > 1 and _LOOSE_HEADER.fullmatch(lines[0]) else lines
        if pairs := _all_weighted(rows, _AFTER_SPACE):
            _check_are_weights(pairs)
            return [*pairs]
        pairs = _all_weighted(rows, _AFTER_SIGN)
        if any(not phrase[-1:].isdigit() for phrase, _ in pairs):  # else they are such as John 3:16
            return [*pairs]
    return entries


def _is_unweighted_table(lines: list[str], name: str) -> bool:
    """A column's name, such as `term`, may be a hotword too. So it must head one of several columns."""
    header = find_header(lines, name, _PHRASE.names)
    if header is None or find_separator(lines, lambda cells: re.fullmatch(_NUMBER, cells[-1])):
        return False
    return header.width > 1 and bool(find_separator(lines, bool, header.separator))


def _all_weighted(lines: list[str], pattern: re.Pattern[str]) -> list[tuple[str, float]]:
    """Each line's phrase and weight, or none unless all lines match."""
    matches = [pattern.fullmatch(line) if len(line) <= 2 * MAX_PHRASE_LENGTH else None for line in lines]
    return [_pair(unquoted(found[1]), found[2]) for found in matches if found] if all(matches) else []


def _check_are_weights(pairs: list[tuple[str, float]]) -> None:
    for phrase, weight in pairs:
        if abs(weight) > MAX_WEIGHT:
            raise ForewordError(
                f"every hotword ends in a number, so that is its weight, and the {weight:g} after {phrase!r:.60} is "
                f"past the limit of {MAX_WEIGHT:,.0f}; if it is part of the phrase, put the line in double quotes"
            )


def _pair(phrase: str, weight: str) -> tuple[str, float]:
    if not (phrase and re.fullmatch(_NUMBER, weight)):
        raise ForewordError(f"the hotword {phrase!r:.60} has the weight {weight!r:.60}; give a phrase and a number")
    return phrase, float(weight.replace(",", ".").replace("\N{MINUS SIGN}", "-"))


def _entry(line: str) -> str | tuple[str, float]:
    """A phrase, with its weight if a separator or a spaced colon comes before that."""
    if separator := find_separator([line], lambda cells: re.fullmatch(_NUMBER, cells[-1])):
        cells = split_line(line, separator)
        has_decimal_comma = len(cells) > 2 and re.fullmatch(_NUMBER, separator.join(cells[-2:]))
        at = -2 if has_decimal_comma else -1
        return _pair(f"{separator} ".join(cells[:at]), separator.join(cells[at:]))
    if found := _AFTER_COLON.fullmatch(line):
        return _pair(unquoted(found["phrase"]), found["weight"])
    if "\t" in line:
        raise ForewordError(f"the hotword {line!r:.60} has a tab, and no weight after it")
    return unquoted(line)


def spell_hotwords(phrases: Collection[str], alphabet: str, model: Backend | None) -> dict[str, str]:
    """Each phrase in a recogniser's alphabet. If that has no digits, numbers are spelt out in the model's language.

    A phrase with a letter that the alphabet lacks is left out, with a warning.
    """
    steps = model.lexicon.rules.normalize.steps if model and lacks_digits(alphabet) else ()
    normalize = Normalizer(tuple(step for step in steps if step.startswith(NUMBERS)), alphabet, NUMBERS_VERSION)
    fitted = normalize("\n".join(map(as_one_line, phrases))).split("\n") if phrases else []
    spelt = {}
    lost = []
    for phrase, spelling in zip(phrases, fitted, strict=True):
        if sum(map(str.isalnum, spelling)) < max(1, sum(map(str.isalpha, phrase))):
            lost.append(phrase)
        else:
            spelt[phrase] = " ".join(spelling.split())
    if lost:
        warn(f"the labels cannot spell the hotword {lost[0]!r:.60}; such ones, {len(lost):,} in all, are left out")
    return spelt
