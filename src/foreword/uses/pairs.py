"""Minimal pairs: how often a model gives the good sentence a higher probability than the bad one."""

import os
import re
import warnings
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from foreword.errors import ForewordError, warn
from foreword.model.backend import Backend
from foreword.model.scores import score_sorted
from foreword.records.columns import Column, read_columns, read_table_lines
from foreword.records.in_memory import as_records
from foreword.records.tables.reader import Header, find_column, opening, read_table, split_line
from foreword.runtime import files
from foreword.runtime.arrays import Doubles
from foreword.runtime.files import FilePath
from foreword.text.tokens import check_collection, with_plain_spaces
from foreword.uses.oov import warn_if_high_oov_rate

_GOOD = ("sentence_good", "good", "good_sentence", "grammatical", "acceptable", "correct")
_BAD = ("sentence_bad", "bad", "bad_sentence", "ungrammatical", "unacceptable", "incorrect")
_GROUP = ("UID", "group", "phenomenon")
_COLUMNS = Column(_GOOD, "BLiMP's form has it", True), Column(_BAD, "BLiMP's form has it", True), Column(_GROUP)
_LAYOUT = "a row is the good sentence, a tab and the bad one, or stands under a header with the columns good and bad"
_TIE_TOLERANCE = 1e-5  # in log10; sums of the same terms in another order differ by less


class MinimalPair(NamedTuple):
    good: str
    bad: str
    group: str = ""


Pairs: TypeAlias = FilePath | Iterable[FilePath] | Iterable[Sequence[str]] | Iterable[Mapping[str, Any]]


@dataclass(frozen=True)
class PairEvaluation:
    """How often a model prefers the good sentence of a pair."""

    accuracy: float
    pairs: int
    ties: int  # they count as misses
    groups: dict[str, "PairEvaluation"] = field(default_factory=dict)  # if there are several

    def as_dict(self) -> dict[str, Any]:
        """What `foreword eval --pairs --json` prints."""
        own = {"accuracy": self.accuracy, "pairs": self.pairs, "ties": self.ties}
        groups = {name: group.as_dict() for name, group in self.groups.items()}
        return {**own, "groups": groups} if groups else own


def pairs_of(source: Pairs, encoding: str) -> list[MinimalPair]:
    """The pairs that a caller meant: by paths, by (good, bad) with perhaps a group, or by records or a DataFrame."""
    if isinstance(source, str | os.PathLike):
        return read_all_pairs([source], encoding)
    table = as_records(source)
    check_collection(table, "a list of pairs")
    items = list(table)
    if not items:
        raise ForewordError("the list of pairs is empty")
    if all(isinstance(item, str | os.PathLike) for item in items):
        return read_all_pairs(items, encoding, "; a list of strings is a list of paths, and one pair is [(good, bad)]")
    return [_plainly_spaced(_pair_in_memory(item, index)) for index, item in enumerate(items)]


def _plainly_spaced(pair: MinimalPair) -> MinimalPair:
    return pair._replace(good=with_plain_spaces(pair.good), bad=with_plain_spaces(pair.bad))


def _pair_in_memory(item: Any, index: int) -> MinimalPair:
    cells: list[Any] = []
    if isinstance(item, Mapping):
        header = list(map(str, item))
        values = list(item.values())
        columns = (find_column(header, names) for names in (_GOOD, _BAD, _GROUP))
        cells = [None if column is None else values[column] for column in columns]
    elif isinstance(item, tuple | list | np.ndarray):
        cells = list(item)
    if len(cells) not in (2, 3) or not all(isinstance(cell, str) and cell.strip() for cell in cells[:2]):
        raise ForewordError(
            f"the pair at index {index} is {item!r:.100}; it must be two sentences, the good one first, and perhaps "
            "a group; or a dict with the keys good and bad"
        )
    good, bad, *group = cells
    return MinimalPair(good, bad, *(str(name) for name in group if name is not None))


def read_all_pairs(arguments: Iterable[FilePath], encoding: str, advice: str = "") -> list[MinimalPair]:
    """The pairs of files, folders and globs. `advice` ends the message for a missing one."""
    paths = [path for argument in arguments for path in files.texts_of(argument, advice)]
    return [pair for path in paths for pair in read_pairs(path, encoding)]


def read_pairs(path: FilePath, encoding: str) -> list[MinimalPair]:
    name = files.display_name(path)
    lines = read_table_lines(path, encoding)
    records = read_columns(lines, name, *_COLUMNS)
    pairs = []
    for place, (good, bad, group) in _without_header(lines, name) if records is None else records:
        if not (good and good.strip() and bad and bad.strip()):
            raise ForewordError(f"{place}: a sentence of the pair is missing; {_LAYOUT}")
        pairs.append(_plainly_spaced(MinimalPair(good, bad, str(group or ""))))
    if not pairs:
        raise ForewordError(f"{name} holds no pairs; {_LAYOUT}")
    return pairs


def _without_header(lines: list[str], name: str) -> list[tuple[str, list[str]]]:
    """Only a tab divides such rows, since sentences have commas."""
    for number, line in opening(lines)[:1]:
        if "\t" not in line or find_column(split_line(line, "\t"), _GOOD + _BAD + _GROUP) is not None:
            raise ForewordError(f"{name}:{number}: cannot tell the good sentence from the bad one; {_LAYOUT}")
    rows = read_table(lines, Header.numbered("\t", 2), name)
    has_spaces = [bool(re.search(r"\s", "".join(row.cells))) for row in rows]
    if rows and not has_spaces[0]:
        place = f"{name}:{rows[0].line}"
        if 2 * sum(has_spaces) >= len(rows):
            raise ForewordError(f"{place}: the row has single words, as a header does; name the columns good and bad")
        warn(f"{place}: the row is scored as a pair; if it is a header, name the columns good and bad")
    return [(f"{name}:{row.line}", [*row.cells, ""]) for row in rows]


def holds_pairs(path: FilePath, encoding: str) -> bool:
    """Whether `path` is a file that `read_pairs` accepts."""
    with suppress(ForewordError), warnings.catch_warnings(action="ignore"):
        return Path(path).is_file() and bool(read_pairs(path, encoding))
    return False


def _summary(margins: Doubles) -> PairEvaluation:
    correct = int(np.count_nonzero(margins > _TIE_TOLERANCE))
    wrong = int(np.count_nonzero(margins < -_TIE_TOLERANCE))
    return PairEvaluation(accuracy=correct / len(margins), pairs=len(margins), ties=len(margins) - correct - wrong)


def evaluate_minimal_pairs(model: Backend, pairs: list[MinimalPair]) -> PairEvaluation:
    """The accuracy on all pairs, and on each group. A tie, as when only unknown words differ, counts as a miss."""
    good, bad, groups = zip(*pairs, strict=True)
    warn_if_high_oov_rate(model, good, "the pairs")
    good_scores, bad_scores = np.split(score_sorted(model.without_cache(), good + bad), 2)
    with np.errstate(invalid="ignore"):  # two impossible sentences tie
        margins = good_scores - bad_scores
    members: dict[str, list[int]] = {}
    for index, group in enumerate(groups):
        members.setdefault(group, []).append(index)
    by_group = {group: _summary(margins[indices]) for group, indices in members.items()}
    return replace(_summary(margins), groups=by_group if len(by_group) > 1 else {})
