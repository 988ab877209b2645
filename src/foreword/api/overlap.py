"""Find the documents that share passages with a test set, or with the text of an unbounded model."""

import os
from collections.abc import Callable
from contextlib import nullcontext
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path
from typing import Any, Unpack

from foreword.api.curating import Curation, Kept, corpus_of
from foreword.api.language_model import LanguageModel
from foreword.api.load import loaded
from foreword.errors import ForewordError
from foreword.records.documents import rows_in
from foreword.registry.options import OverlapOptions
from foreword.runtime import files, threads
from foreword.runtime.files import FilePath
from foreword.runtime.files.file_types import starts_a_model
from foreword.runtime.options import takes_options
from foreword.text.corpus import Text
from foreword.uses.overlap import OverlapSearch, OverlapTotals
from foreword.uses.repeats.lookup import PassageTable
from foreword.uses.repeats.passages import documents_in
from foreword.uses.repeats.settings import OverlapSettings


@dataclass(frozen=True, kw_only=True)
class Overlapped(Kept):
    """What `foreword.overlap` found."""

    overlapping: int
    matches: list[dict[str, Any]] = field(repr=False)  # the command's row for each document that overlaps


@takes_options(OverlapSettings)
def overlap(
    model_or_text: "LanguageModel | Text",
    sources: Text,
    output: FilePath | None = None,
    **options: Unpack[OverlapOptions],
) -> Overlapped:
    """Keep the documents that share no passage with a test set, whatever its case, punctuation and spacing.

    An unbounded model in the test set's place matches by its own text rules. `sources` and `output` are as in `filter`.
    """
    matches = []

    def note(row: dict[str, Any], overlaps: bool) -> None:
        if overlaps:
            matches.append(row)

    totals, records = search(model_or_text, sources, output, OverlapSettings.pick(options), note, collects=True)
    return Overlapped(
        read=totals.documents,
        kept=totals.documents - totals.overlapping,
        skipped=totals.faults.count,
        records=records,
        overlapping=totals.overlapping,
        matches=matches,
    )


def search(
    model_or_text: Any,
    sources: Text,
    output: FilePath | None,
    settings: OverlapSettings,
    note: Callable[[dict[str, Any], bool], None],
    *,
    collects: bool = False,
) -> tuple[OverlapTotals, Any]:
    """`note` gets each document's row, and whether it overlaps. With `collects` and no output, the others come back."""
    corpus = corpus_of(sources, settings, "overlap")
    with threads.limit(settings.threads):
        if _is_model(model_or_text):
            if settings.test_field is not None:
                raise ForewordError("--test-field is for a test set, and a model has no fields; leave it out")
            model = loaded(model_or_text, "cpu", None).backend
            others = [] if isinstance(model_or_text, LanguageModel) else [model_or_text]
            overlaps = partial(model.phrases().overlaps, length=settings.length)
            read = partial(rows_in, joins_lines=not model.lexicon.rules.keeps_lines)
            job = OverlapSearch(overlaps, read, settings.length, corpus, note)
        else:
            own_field = settings.field if settings.test_field is None else settings.test_field
            test_set = corpus_of(model_or_text, replace(settings, field=own_field), "overlap")
            others = list(test_set.paths)
            job = OverlapSearch(
                PassageTable(test_set, settings.length).overlaps, documents_in, settings.length, corpus, note
            )
        curation = Curation(sources, corpus, output, others)
        parts = curation.parts(None, prints=not collects)
        if output is None and not collects:
            return job.run((part, nullcontext(None)) for part in parts), None
        with curation.scratch(None) as scratch, curation.targets(parts, scratch) as targets:
            totals = job.run((target.part, target.open()) for target in targets)
    return totals, curation.records


def _is_model(source: Any) -> bool:
    if not isinstance(source, str | os.PathLike):
        return isinstance(source, LanguageModel)
    if os.fspath(source).startswith("hf:") and not files.is_url(source):
        return True
    return files.plain_suffix(source) in (".fw", ".arpa") or (
        Path(source).is_file() and starts_a_model(files.head_of(source))
    )
