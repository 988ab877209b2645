"""Read n-best lists and their references, in the forms that docs/rescoring.md shows."""

import math
import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from foreword.errors import ForewordError
from foreword.runtime import files
from foreword.runtime.arrays import Doubles, Ints
from foreword.text.readers.jsonlines import json_records, looks_like_json
from foreword.text.readers.lines import read_lines
from foreword.text.tokens import split_on_spaces, strip_markers, warn_of_hidden_spaces

_NUMBER = r"[-+]?(?:\d+\.?\d*|\.\d+)(?:[eE][-+]?\d+)?"
_SRILM = re.compile(rf"\s*(?P<score>{_NUMBER})\s+{_NUMBER}\s+\d+(?P<text>\s.*|)", re.ASCII)
_KALDI = re.compile(r"\s*(?P<utterance>\S+)-(?P<rank>[1-9]\d{0,8}|0)(?P<text>\s.*|)", re.ASCII)
_MOSES = re.compile(
    rf"\s*(?P<utterance>\d{{1,9}})\s*\|\|\|(?P<text>[^|]*(?:\|(?!\|\|)[^|]*)*+)\|\|\|[^|]*\|\|\|\s*(?P<score>{_NUMBER})\s*(?:\|\|\|.*)?"
)
_LINE_FORMS = {
    "Moses": (_MOSES, "id ||| words ||| features ||| total"),
    "SRILM": (_SRILM, "acoustic lm word_count words"),
    "Kaldi": (_KALDI, "utterance-N words"),
}


class Hypothesis(NamedTuple):
    rank: int  # from 1, or Kaldi's own number
    text: str
    score: float | None  # of the first pass; higher is better


@dataclass(frozen=True)
class Lists:
    """The n-best lists of a set of utterances, with their references if there are any."""

    name: str
    form: str
    hypotheses: dict[str, list[Hypothesis]]  # of each utterance, the first pass's choice first
    references: dict[str, str]  # for all utterances or none

    @cached_property
    def texts(self) -> list[str]:
        return [hypothesis.text for listed in self.hypotheses.values() for hypothesis in listed]

    @cached_property
    def bounds(self) -> Ints:
        """Where each utterance's hypotheses start in `texts`, and where the last ones end."""
        return np.cumsum([0, *map(len, self.hypotheses.values())])

    @cached_property
    def scored(self) -> bool:
        return all(hypothesis.score is not None for listed in self.hypotheses.values() for hypothesis in listed)

    @cached_property
    def first_pass(self) -> Doubles:
        """The first-pass score of each of `texts`; for lists without scores, 0, -1, -2 and so on down each list."""
        listed = self.hypotheses.values()
        return np.array([one.score if self.scored else -at for own in listed for at, one in enumerate(own)], float)


def _clean(text: str) -> str:
    return " ".join(split_on_spaces(strip_markers(text)))


def read_lists(path: str, references: str | None, encoding: str) -> Lists:
    """Read n-best lists from a file, or from a folder of files, as SRILM keeps one for each utterance."""
    parts = [_read_file(str(member), encoding) for member in files.files_of(path)]
    name = files.display_name(path)
    forms = sorted({part.form for part in parts})
    if len(forms) != 1:
        raise ForewordError(f"{name} must hold n-best lists of one form, and holds {' and '.join(forms) or 'none'}")
    lists = Lists(name, forms[0], {}, {})
    for part in parts:
        if repeated := lists.hypotheses.keys() & part.hypotheses.keys():
            raise ForewordError(f"{part.name}: the utterance {min(repeated)!r} is in another file of {name} too")
        lists.hypotheses.update(part.hypotheses)
        lists.references.update(part.references)
    if lists.form == "Moses" and list(lists.hypotheses) != list(map(str, range(len(lists.hypotheses)))):
        raise ForewordError(f"the ids of {name} must run from 0 in order, since they stand for the lines of the output")
    warn_of_hidden_spaces(lists.texts, name)
    if references is not None:
        lists.references.update(_read_references(references, lists, encoding))
    if (lists.references or references) and (missing := lists.hypotheses.keys() - lists.references.keys()):
        raise ForewordError(
            f"{references or name} has no reference for {len(missing):,} of {len(lists.hypotheses):,} utterances, "
            f"such as {min(missing)!r}"
        )
    return lists


def _read_file(path: str, encoding: str) -> Lists:
    name = files.display_name(path)
    lines = list(read_lines(path, encoding))
    lists = _from_json(lines, name) if looks_like_json(lines) else _from_lines(lines, name)
    if not lists.hypotheses:
        raise ForewordError(f"{name} holds no hypotheses")
    return lists


def _from_lines(lines: list[str], name: str) -> Lists:
    numbered = [(number, line) for number, line in enumerate(lines, 1) if line.strip()]
    forms = (form for form, (pattern, _) in _LINE_FORMS.items() if not numbered or pattern.fullmatch(numbered[0][1]))
    if (form := next(forms, None)) is None:
        shapes = "; ".join(f"{form}'s `{shape}`" for form, (_, shape) in _LINE_FORMS.items())
        raise ForewordError(
            f"{name}:{numbered[0][0]}: {numbered[0][1]!r:.60} starts no n-best list; the forms are {shapes}; "
            "and HyPoradise's JSON"
        )
    pattern, shape = _LINE_FORMS[form]
    own_name = Path(name).stem if Path(name).suffix in files.COMPRESSED_SUFFIXES else Path(name).name
    ranked: dict[str, dict[int, Hypothesis]] = {}
    for number, line in numbered:
        found = pattern.fullmatch(line)
        fields = found.groupdict() if found else {}
        if not found or not math.isfinite(float(fields.get("score", 0))):
            raise ForewordError(f"{name}:{number}: {line!r:.60} is not in {form}'s form, `{shape}`")
        listed = ranked.setdefault(fields.get("utterance", re.sub(r"\.(score|nbest|txt)$", "", own_name)), {})
        rank = int(fields.get("rank", len(listed) + 1))
        if rank in listed:
            raise ForewordError(f"{name}:{number}: {line.split()[0]!r} comes twice")
        listed[rank] = Hypothesis(rank, _clean(fields["text"]), float(fields["score"]) if "score" in fields else None)
    return Lists(name, form, {utterance: sorted(listed.values()) for utterance, listed in ranked.items()}, {})


def _is_list_of(value: Any, test: Callable[[Any], bool]) -> bool:
    return isinstance(value, list) and all(map(test, value))


def _is_score(value: Any) -> bool:
    return type(value) in (int, float) and abs(value) < 1e300


def _from_json(lines: list[str], name: str) -> Lists:
    lists = Lists(name, "HyPoradise", {}, {})
    for index, (place, record) in enumerate(json_records(lines, name)):
        texts = record.get("input") if isinstance(record, dict) else None
        if not (texts and _is_list_of(texts, lambda text: isinstance(text, str))):
            raise ForewordError(f'{place}: expected an object whose "input" is a list of hypotheses')
        scores = record.get("am_score") or record.get("score")
        reference = record.get("output")
        if scores is not None and not (_is_list_of(scores, _is_score) and len(scores) == len(texts)):
            raise ForewordError(f"{place}: its scores must be {len(texts)} numbers, one for each hypothesis")
        if not isinstance(reference, str | None):
            raise ForewordError(f'{place}: its "output", the reference, must be a string')
        if index and (scores is None) != (next(iter(lists.hypotheses.values()))[0].score is None):
            raise ForewordError(f"{place}: some lists have scores and some have none; give them for all or for none")
        utterance = "_".join(str(record.get("id", index)).split())
        if utterance in lists.hypotheses:
            raise ForewordError(f"{place}: the id {utterance!r} comes twice")
        lists.hypotheses[utterance] = [
            Hypothesis(at + 1, _clean(text), scores[at] if scores else None) for at, text in enumerate(texts)
        ]
        if reference is not None:
            lists.references[utterance] = _clean(reference)
    return lists


def _read_references(path: str, lists: Lists, encoding: str) -> Iterator[tuple[str, str]]:
    """Yield (utterance, reference) from `utterance words` lines. Moses has only words, a line for each id from 0."""
    seen = set()
    for number, line in enumerate(read_lines(path, encoding), 1):
        utterance, _, words = (str(number - 1), "", line) if lists.form == "Moses" else _clean(line).partition(" ")
        if lists.form == "Moses" and line.strip() and utterance not in lists.hypotheses:
            raise ForewordError(f"{path}:{number}: there are more references than the {len(lists.hypotheses):,} lists")
        if utterance in seen:
            raise ForewordError(f"{path}:{number}: {utterance!r} comes twice")
        if utterance in lists.hypotheses:
            seen.add(utterance)
            yield utterance, _clean(words)
