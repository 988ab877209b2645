"""Read n-best lists and their references, in the formats that docs/rescoring.md shows."""

import math
import os
import re
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from foreword.errors import ForewordError
from foreword.records.blocks import read_lines
from foreword.records.columns import json_records, looks_like_json, read_transcripts
from foreword.records.in_memory import as_records
from foreword.runtime import files
from foreword.runtime.arrays import Doubles, Ints
from foreword.runtime.files import FilePath
from foreword.text.tokens import check_collection, split_on_spaces, strip_markers, warn_of_hidden_spaces

_Listed: TypeAlias = Sequence[str] | Sequence[tuple[str, float]] | Mapping[str, Any]  # the last is HyPoradise's
Nbest: TypeAlias = FilePath | Mapping[Any, _Listed] | Iterable[_Listed]
References: TypeAlias = FilePath | Mapping[Any, str] | Iterable[str]

_NUMBER = r"[-+]?(?:\d++\.?\d*+|\.\d+)(?:[eE][-+]?\d+)?"
_SRILM = re.compile(rf"\s*(?P<score>{_NUMBER})\s+{_NUMBER}\s+\d+(?P<text>\s.*|)", re.ASCII)
_KALDI = re.compile(r"\s*(?P<utterance>\S+)-(?P<rank>[1-9]\d{0,8}|0)(?P<text>\s.*|)", re.ASCII)
_MOSES = re.compile(
    rf"\s*(?P<utterance>\d{{1,9}})\s*\|\|\|(?P<text>[^|]*(?:\|(?!\|\|)[^|]*)*+)\|\|\|[^|]*\|\|\|\s*(?P<score>{_NUMBER})\s*(?:\|\|\|.*)?"
)
_LINE_FORMATS = {
    "Moses": (_MOSES, "id ||| words ||| features ||| total"),
    "SRILM": (_SRILM, "acoustic lm word_count words"),
    "Kaldi": (_KALDI, "utterance-N words"),
}


class Hypothesis(NamedTuple):
    rank: int  # from 1, or Kaldi's own number
    text: str
    score: float | None  # of the first pass; higher is better


@dataclass(frozen=True)
class NbestLists:
    """The n-best lists of a set of utterances, with their references if there are any."""

    name: str
    form: str
    hypotheses: dict[Any, list[Hypothesis]]  # of each utterance, the first pass's choice first
    references: dict[Any, str]  # for all utterances or none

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


def read_nbest(nbest: Nbest, references: References | None, encoding: str, name: str = "nbest") -> NbestLists:
    """N-best lists and their references, from files or from memory. Messages call lists in memory by `name`."""
    lists = _read_files(nbest, encoding) if isinstance(nbest, str | os.PathLike) else _from_memory(nbest, name)
    warn_of_hidden_spaces(lists.texts, lists.name)
    source = lists.name
    if isinstance(references, str | os.PathLike):
        source = os.fspath(references)
        lists.references.update(_read_references(source, lists, encoding))
    elif references is not None:
        source = f"the dict of references for {lists.name}"
        lists.references.update(_references_from_memory(references, lists))
    missing = lists.hypotheses.keys() - lists.references.keys()
    if missing and (lists.references or references is not None):
        raise ForewordError(
            f"{source} has no reference for {len(missing):,} of {len(lists.hypotheses):,} utterances, "
            f"such as {min(missing, key=str)!r}"
        )
    return lists


def _read_files(path: FilePath, encoding: str) -> NbestLists:
    """Read n-best lists from a file, or from a folder of files, as SRILM keeps one for each utterance."""
    parts = [_read_file(str(member), encoding) for member in files.files_of(path)]
    name = files.display_name(path)
    forms = sorted({part.form for part in parts})
    if len(forms) != 1:
        raise ForewordError(f"{name} must hold n-best lists of one format, and holds {' and '.join(forms) or 'none'}")
    lists = NbestLists(name, forms[0], {}, {})
    for part in parts:
        if repeated := lists.hypotheses.keys() & part.hypotheses.keys():
            raise ForewordError(f"{part.name}: the utterance {min(repeated)!r} is in another file of {name} too")
        lists.hypotheses.update(part.hypotheses)
        lists.references.update(part.references)
    if lists.form == "Moses" and list(lists.hypotheses) != list(map(str, range(len(lists.hypotheses)))):
        raise ForewordError(f"the ids of {name} must run from 0 in order, since they stand for the lines of the output")
    return lists


def _read_file(path: str, encoding: str) -> NbestLists:
    name = files.display_name(path)
    lines = list(read_lines(path, encoding))
    lists = _from_records(json_records(lines, name), name) if looks_like_json(lines) else _from_lines(lines, name)
    if not lists.hypotheses:
        raise ForewordError(f"{name} holds no hypotheses")
    return lists


def _from_lines(lines: list[str], name: str) -> NbestLists:
    numbered = [(number, line) for number, line in enumerate(lines, 1) if line.strip()]
    forms = (form for form, (pattern, _) in _LINE_FORMATS.items() if not numbered or pattern.fullmatch(numbered[0][1]))
    if (form := next(forms, None)) is None:
        shapes = "; ".join(f"{form}'s `{shape}`" for form, (_, shape) in _LINE_FORMATS.items())
        raise ForewordError(
            f"{name}:{numbered[0][0]}: {numbered[0][1]!r:.60} starts no n-best list; the formats are {shapes}; "
            "and HyPoradise's JSON"
        )
    pattern, shape = _LINE_FORMATS[form]
    own_name = Path(name).stem if Path(name).suffix in files.COMPRESSED_SUFFIXES else Path(name).name
    ranked: dict[str, dict[int, Hypothesis]] = {}
    for number, line in numbered:
        found = pattern.fullmatch(line)
        fields = found.groupdict() if found else {}
        if not found or not math.isfinite(float(fields.get("score", 0))):
            raise ForewordError(f"{name}:{number}: {line!r:.60} is not in {form}'s format, `{shape}`")
        listed = ranked.setdefault(fields.get("utterance", re.sub(r"\.(score|nbest|txt)$", "", own_name)), {})
        rank = int(fields.get("rank", len(listed) + 1))
        if rank in listed:
            raise ForewordError(f"{name}:{number}: {line.split()[0]!r} comes twice")
        listed[rank] = Hypothesis(rank, _clean(fields["text"]), float(fields["score"]) if "score" in fields else None)
    return NbestLists(name, form, {utterance: sorted(listed.values()) for utterance, listed in ranked.items()}, {})


def _is_list_of(value: Any, test: Callable[[Any], bool]) -> bool:
    return isinstance(value, list) and all(map(test, value))


def _is_score(value: Any) -> bool:
    return type(value) in (int, float) and abs(value) < 1e300


def _from_memory(nbest: Mapping[Any, _Listed] | Iterable[_Listed], name: str) -> NbestLists:
    """The lists of a dict keep its keys as their utterances. Others have their `id`, or else their index."""
    nbest = as_records(nbest)
    if not isinstance(nbest, Mapping):
        check_collection(nbest, "n-best lists")
    keyed = list(nbest.items() if isinstance(nbest, Mapping) else enumerate(nbest))
    if not keyed:
        raise ForewordError(f"{name} holds no hypotheses")
    records = [(f"{name}[{key!r}]", _as_record(listed, f"{name}[{key!r}]")) for key, listed in keyed]
    if not isinstance(nbest, Mapping) and any("id" in record for _, record in records):
        return _from_records(records, name)
    return _from_records(records, name, [key for key, _ in keyed])


def _as_record(listed: Any, place: str) -> dict[str, Any]:
    """One utterance's hypotheses in memory, as HyPoradise's JSON would have them."""
    if isinstance(listed, Mapping):
        return {key: _plain(value) for key, value in listed.items()}
    listed = _plain(listed)
    if listed and _is_list_of(listed, lambda one: isinstance(one, str)):
        return {"input": listed}
    if listed and _is_list_of(listed, _is_text_and_score):
        return {"input": [text for text, _ in listed], "score": [score for _, score in listed]}
    raise ForewordError(
        f"{place} is {listed!r:.60}; each utterance needs a list of hypotheses, as texts or as (text, score)"
    )


def _is_text_and_score(value: Any) -> bool:
    return isinstance(value, list) and len(value) == 2 and isinstance(value[0], str)


def _plain(value: Any) -> Any:
    """A tuple, or an array or a number of NumPy or PyTorch, as a list or a number."""
    if isinstance(value, tuple | list):
        return list(map(_plain, value))
    return value.tolist() if hasattr(value, "tolist") else value


def _from_records(records: list[tuple[str, Any]], name: str, utterances: Sequence[Any] = ()) -> NbestLists:
    """From HyPoradise's records, each with its place for messages. Without `utterances`, they name their own."""
    lists = NbestLists(name, "HyPoradise", {}, {})
    for index, (place, record) in enumerate(records):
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
        utterance = utterances[index] if utterances else "_".join(str(record.get("id", index)).split())
        if utterance in lists.hypotheses:
            raise ForewordError(f"{place}: the id {utterance!r} comes twice")
        lists.hypotheses[utterance] = [
            Hypothesis(at + 1, _clean(text), scores[at] if scores else None) for at, text in enumerate(texts)
        ]
        if reference is not None:
            lists.references[utterance] = _clean(reference)
    return lists


def _references_from_memory(
    references: Mapping[Any, str] | Iterable[str], lists: NbestLists
) -> Iterator[tuple[Any, str]]:
    """Yield (utterance, reference) from a dict, or from a list in the order of the n-best lists."""
    if not isinstance(references, Mapping):
        check_collection(references, "references")
        listed = list(references)
        if len(listed) != len(lists.hypotheses):
            raise ForewordError(
                f"there are {len(listed):,} references for the {len(lists.hypotheses):,} utterances of {lists.name}; "
                "give one for each, in the same order"
            )
        references = dict(zip(lists.hypotheses, listed, strict=True))
    by_name = {str(utterance): text for utterance, text in references.items()}
    for utterance in lists.hypotheses:
        if (text := by_name.get(str(utterance))) is not None:
            if not isinstance(text, str):
                raise ForewordError(f"the reference of {utterance!r} is {text!r:.60}; it must be a string")
            yield utterance, _clean(text)


def _read_references(path: str, lists: NbestLists, encoding: str) -> dict[Any, str]:
    """From `utterance words` lines. Moses has only words, a line for each id from 0."""
    lines = list(read_lines(path, encoding))
    count = len(lists.hypotheses)
    if lists.form != "Moses":
        return dict(_references_from_memory(read_transcripts(lines, path, set(map(str, lists.hypotheses))), lists))
    if any(map(str.strip, lines[count:])):
        raise ForewordError(f"{path}:{count + 1}: there are more references than the {count:,} lists")
    return dict(zip(lists.hypotheses, map(_clean, lines), strict=False))
