"""The `PhraseIndex` of an unbounded model: from text to the kernels of `matching`, and from places back to text."""

from collections.abc import Iterable, Sequence
from itertools import islice

import numpy as np

from foreword.model.phrases import Match, Overlap
from foreword.packed.columns import read
from foreword.runtime import threads
from foreword.runtime.arrays import Ids, Ints
from foreword.store import Bundle, checked_array
from foreword.text.lexicon import Lexicon, Sentence
from foreword.text.wordtable import BOS
from foreword.unbounded import matching
from foreword.unbounded.index import Index, packed_column
from foreword.unbounded.search import Search, searching

_PHRASES_A_BATCH = 1 << 13
_WORDS_AROUND = 8
_PIECES_AROUND = 30  # of a tokenizer that splits words


class Phrases:
    def __init__(self, lexicon: Lexicon, index: Index, stored: Bundle) -> None:
        about = stored.metadata
        self._lexicon = lexicon
        self._index = index
        self._documents = about["documents"]
        self._has_breaks = bool(about["sentences"] > self._documents)
        self._rows = packed_column(stored, "rows", self._documents, about["last_row"])
        self._sources = about["sources"]
        self._source_ends = checked_array(stored.arrays, "source_ends", np.int64, max(1, len(self._sources)))

    def counts(self, phrases: Iterable[Sentence]) -> Ints:
        def count(batch: list[Sentence]) -> Ints:
            queries = self._lexicon.encode_words(batch)
            counts = np.empty(len(batch), np.int64)
            searching(self._index, self._has_breaks, lambda own: matching.count(self._index, own, *queries, counts))
            return counts

        rest = iter(phrases)
        batches = iter(lambda: list(islice(rest, _PHRASES_A_BATCH)), [])
        return np.concatenate([np.zeros(0, np.int64), *threads.stream(count, batches)])

    def find(self, phrase: Sentence, k: int) -> list[Match]:
        ids, starts = self._lexicon.encode_words([phrase])

        def ranges(search: Search) -> Ints:
            return search.ranges[: matching.count(self._index, search, ids, starts, np.empty(1, np.int64))]

        places = np.zeros(0, np.uint32)
        for low, high, _ in searching(self._index, self._has_breaks, ranges).tolist() if len(ids) else ():
            for span in threads.spans(low, high, max(k, 1 << 20)):
                places = np.sort(np.append(places, read(self._index.suffixes, span.start, span.stop)))[:k]
        return [self._match_at(min(place, self._index.size - 1), len(ids)) for place in places.tolist()]

    def overlaps(self, texts: Sequence[str], length: int) -> list[Overlap]:
        if not texts:
            return []
        ids, starts = self._lexicon.encode_words(texts)
        results = np.empty((len(texts), 3), np.int64)
        index = self._index
        searching(
            index, self._has_breaks, lambda search: matching.overlaps(index, search, ids, starts, length, results)
        )
        return [
            Overlap(tokens, covered, longest, self._match_at(place, longest) if longest else None)
            for tokens, (covered, longest, place) in zip(np.diff(starts).tolist(), results.tolist(), strict=True)
        ]

    def _match_at(self, place: int, length: int) -> Match:
        document, begin, end = matching.locate(self._index, place)
        document = min(document, self._documents - 1)  # a damaged file may give any number
        tokenizer = self._lexicon.rules.tokenizer
        around = _PIECES_AROUND if tokenizer.splits_words else _WORDS_AROUND
        before = self._tokens(self._words_between(begin, place, -around))
        rest = self._tokens(self._words_between(place, end, length + around))
        own = rest[:length]
        return Match(
            source=self._sources[min(int(self._source_ends.searchsorted(document, "right")), len(self._sources) - 1)],
            row=int(read(self._rows, document, document + 1)[0]),
            before=tokenizer.detokenize(before),
            text=tokenizer.continuation(before, own),
            after=tokenizer.continuation([*before, *own], rest[length:]),
        )

    def _words_between(self, begin: int, end: int, most: int) -> Ids:
        """The first `most` words in a stretch of the text or, if that is negative, the last."""
        reach = 2 * abs(most)  # no sentence is shorter than its `<s>` and a word, but for kept blank lines
        stretch = (begin, min(end, begin + reach)) if most > 0 else (max(begin, end - reach), end)
        ids = read(self._index.text, *stretch)
        return ids[ids != BOS][:most] if most > 0 else ids[ids != BOS][most:]

    def _tokens(self, ids: Ids) -> list[str]:
        return [self._lexicon.vocabulary[word] for word in np.minimum(ids, self._index.words - 1).tolist()]
