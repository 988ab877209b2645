"""The passages of a test set, in which those of other documents are looked up."""

from collections.abc import Sequence

import numpy as np

from foreword.errors import ForewordError
from foreword.model.phrases import Match, Overlap
from foreword.records.batch import Faults
from foreword.runtime.arrays import Ints
from foreword.runtime.files.short_names import short_names
from foreword.text.corpus import Corpus
from foreword.text.training.layout import is_wrapped
from foreword.uses.repeats.passages import Passages, documents_in


class PassageTable:
    def __init__(self, corpus: Corpus, length: int) -> None:
        self._length = length
        self._places: list[tuple[str, int]] = []  # the source and the row of each document
        found: list[Ints] = []
        faults = Faults()
        parts = corpus.parts()
        for part, source in zip(parts, short_names(part.name for part in parts), strict=True):
            for rows in documents_in(part, whole=False):
                documents = rows.documents()
                faults.note(documents.faults, corpus.settings.skip_bad)
                passages = Passages.of(documents.texts, length)
                found.append(np.stack([passages.hashes, passages.documents + len(self._places)]))
                if (
                    rows.batch.is_running_text
                    and not rows.in_paragraphs
                    and is_wrapped([joined := "\n".join(documents.texts)])
                ):
                    across = Passages.of([joined], length)  # it may be one long paragraph
                    lines = passages.words.firsts.searchsorted(across.firsts, side="right") - 1
                    found.append(np.stack([across.hashes, lines + len(self._places)]))
                self._places += [(source, rows.first + row) for row in documents.firsts]
        faults.report()
        if not self._places:
            raise ForewordError(f"{corpus.name} holds no documents: it is empty, or all its rows are blank or bad")
        hashes, numbers = np.concatenate(found, axis=1)
        self._hashes, firsts = np.unique(hashes, return_index=True)
        self._documents = numbers[firsts]  # the first that has each hash

    def overlaps(self, texts: Sequence[str]) -> list[Overlap]:
        """A text's longest match is its longest run of covered words, found in the document that has most of that."""
        passages = Passages.of(texts, self._length)
        words = passages.words
        slots = self._hashes.searchsorted(passages.hashes) % len(self._hashes)
        is_found = self._hashes[slots] == passages.hashes
        covered, covered_counts = passages.covered(is_found)
        found_firsts = passages.firsts[is_found]
        found_in = self._documents[slots[is_found]]
        results = [Overlap(count, 0, 0, None) for count in words.counts.tolist()]
        for at in np.flatnonzero(covered_counts).tolist():
            own = covered[words.firsts[at] : words.firsts[at + 1]]
            runs = words.firsts[at] + np.flatnonzero(np.diff(own, prepend=False, append=False)).reshape(-1, 2)
            first, end = runs[np.diff(runs).argmax()].tolist()
            numbers, votes = np.unique(found_in[slice(*found_firsts.searchsorted([first, end]))], return_counts=True)
            text = " ".join(words.joined[words.spans[first, 0] : words.spans[end - 1, 1]].split())
            match = Match(*self._places[int(numbers[votes.argmax()])], "", text, "")
            results[at] = Overlap(len(own), int(covered_counts[at]), end - first, match)
        return results
