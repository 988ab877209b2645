"""The passages of a test set, in which those of other documents are looked up."""

from collections.abc import Sequence

import numpy as np

from foreword.errors import ForewordError
from foreword.jit.kernels import kernel
from foreword.model.phrases import Match, Overlap
from foreword.records.batch import Faults
from foreword.runtime.arrays import Ints, Mask
from foreword.runtime.files.short_names import short_names
from foreword.text.corpus import Corpus
from foreword.text.training.layout import is_wrapped
from foreword.uses.repeats.passages import Passages, add_passage, documents_in, run_hash
from foreword.uses.repeats.words import WORD, Sums, Words, count_chosen, words_of

SHORTEST_ITEM = 5
"""A test item of this many words is found inside longer documents. Shorter ones are often there by chance."""

_FILTER_BITS = 20


@kernel
def _find_items(firsts: Ints, sums: Sums, items: Ints, may_be_item: Mask, reach: int, found: Ints) -> int:
    """Fill the columns of `Passages` with the longest item that starts at each word, and return their number."""
    prefixes, lengths = sums
    count = 0
    for document in range(len(firsts) - 1):
        for first in range(firsts[document], firsts[document + 1]):
            longest = first
            for end in range(first + 1, firsts[document + 1] + 1):
                if lengths[end, 0] - lengths[first, 0] > reach:
                    break
                value = run_hash(prefixes, first, end)
                if may_be_item[value >> (64 - _FILTER_BITS)] and items[np.searchsorted(items[:-1], value)] == value:
                    longest = end
            if longest > first:
                count = add_passage(found, count, prefixes, document, first, longest)
    return count


class PassageTable:
    def __init__(self, corpus: Corpus, length: int) -> None:
        self._length = length
        self._places: list[tuple[str, int]] = []  # the source and the row of each document
        found: list[Ints] = []
        short_items: list[Ints] = []
        self._reach = 0  # the greatest length of a copy of one, which may have more punctuation
        faults = Faults()
        parts = corpus.parts()
        for part, source in zip(parts, short_names(part.name for part in parts), strict=True):
            for rows in documents_in(part, whole=False):
                documents = rows.documents()
                faults.note(documents.faults, corpus.settings.skip_bad)
                passages = Passages.of(documents.texts, length)
                found.append(np.stack([passages.hashes, passages.documents + len(self._places)]))
                by_marks, by_spaces = passages.words.lengths.T
                is_short = (by_marks >= WORD * SHORTEST_ITEM) & (by_spaces < WORD * length)
                short_items.append(passages.hashes[passages.wholes[is_short]])
                self._reach = max(self._reach, 2 * int(by_spaces[is_short].max(initial=0)))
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
        self._short_items = np.unique(np.concatenate(short_items))
        self._may_be_item = np.zeros(1 << _FILTER_BITS, np.bool_)  # by a hash's top bits; it spares most searches
        self._may_be_item[self._short_items >> (64 - _FILTER_BITS)] = True

    def _candidates(self, words: Words, sums: Sums) -> Passages:
        """The passages, and the copies of items that are shorter than a passage."""
        passages = Passages.among(words, sums, self._length)
        if not len(self._short_items):
            return passages
        found = np.empty((4, len(words.spans)), np.int64)
        count = _find_items(words.firsts, sums, self._short_items, self._may_be_item, self._reach, found)
        places = passages.firsts.searchsorted(found[2, :count])
        return Passages(words, *np.insert(passages[1:], places, found[:, :count], axis=1)) if count else passages

    def overlaps(self, texts: Sequence[str]) -> list[Overlap]:
        """A text's longest match is its longest run of covered words, found in the document that has most of that."""
        passages = self._candidates(*words_of(texts))
        words = passages.words
        slots = self._hashes.searchsorted(passages.hashes) % len(self._hashes)
        is_found = self._hashes[slots] == passages.hashes
        covered = passages.covered(is_found)
        covered_counts = count_chosen(covered, words.firsts)
        found_firsts = passages.firsts[is_found]
        found_in = self._documents[slots[is_found]]
        results = [Overlap(count, 0, 0, None) for count in words.counts.tolist()]
        for at in np.flatnonzero(covered_counts).tolist():
            runs = words.runs(at, covered)
            first, end = runs[np.diff(runs).argmax()].tolist()
            numbers, votes = np.unique(found_in[slice(*found_firsts.searchsorted([first, end]))], return_counts=True)
            text = " ".join(words.joined[words.spans[first, 0] : words.spans[end - 1, 1]].split())
            match = Match(*self._places[int(numbers[votes.argmax()])], "", text, "")
            results[at] = Overlap(results[at].tokens, int(covered_counts[at]), end - first, match)
        return results
