"""The `PhraseIndex` of an unbounded model: from text to the kernels of `matching`, and from positions back to text."""

import re
from collections.abc import Iterable, Sequence
from functools import cached_property
from itertools import islice

import numpy as np

from foreword.model.phrases import Match, Overlap
from foreword.packed.columns import read
from foreword.runtime import threads
from foreword.runtime.arrays import Ids, Ints, Mask
from foreword.store import Bundle, checked_array
from foreword.text.lexicon import Lexicon, Sentence
from foreword.text.pieces import in_context
from foreword.text.tokenizers.words import WordTokenizer
from foreword.text.tokens import split_on_spaces
from foreword.text.wordtable import BOS
from foreword.unbounded import matching
from foreword.unbounded.first_words import alternative_tokenizations, depends_on_space
from foreword.unbounded.index import Index, packed_column
from foreword.unbounded.search import Search, searching
from foreword.unbounded.subword_search import SubwordSearch

_PHRASES_PER_BATCH = 1 << 13
_WORDS_AROUND = 8
_PIECES_AROUND = 30  # of a tokenizer that splits words
_QUOTATION_REACH = 4096  # how many tokens from a match a quotation may open or close
_STRAY_MARKER = re.compile(r"(?<!\S)</?s>(?!\S)")  # at either end of a list of tokens, it would be dropped


class Phrases:
    def __init__(self, lexicon: Lexicon, index: Index, stored: Bundle) -> None:
        metadata = stored.metadata
        self._lexicon = lexicon
        self._index = index
        self._has_subwords = lexicon.rules.tokenizer.has_subwords
        self._documents = metadata["documents"]
        self._has_breaks = bool(metadata["sentences"] > self._documents)
        self._rows = packed_column(stored, "rows", self._documents, metadata["last_row"])
        self._sources = metadata["sources"]
        self._source_ends = checked_array(stored.arrays, "source_ends", np.int64, max(1, len(self._sources)))

    def counts(self, phrases: Iterable[Sentence]) -> Ints:
        count = self._count_in_subwords if self._has_subwords else self._count_tokens
        rest = iter(phrases)
        batches = iter(lambda: list(islice(rest, _PHRASES_PER_BATCH)), [])
        return np.concatenate([np.zeros(0, np.int64), *threads.stream(count, batches)])

    def _count_tokens(self, phrases: list[Sentence]) -> Ints:
        queries = self._lexicon.encode_words(phrases)
        counts = np.empty(len(phrases), np.int64)
        searching(self._index, self._has_breaks, lambda search: matching.count(self._index, search, *queries, counts))
        return counts

    def _count_in_subwords(self, phrases: list[Sentence]) -> Ints:
        """A caller's own tokens are taken as they are."""
        counts = self._count_tokens(phrases)
        for at, phrase in enumerate(phrases):
            if isinstance(phrase, str):
                counts[at] = sum(len(positions) for _, positions in self._subwords.occurrences(phrase))
        return counts

    @cached_property
    def _subwords(self) -> SubwordSearch:
        return SubwordSearch(self._lexicon, self._index)

    def find(self, phrase: Sentence, k: int) -> list[Match]:
        if self._has_subwords and isinstance(phrase, str):
            return self._find_in_subwords(phrase, k)
        ids, starts = self._lexicon.encode_words([phrase])

        def ranges(search: Search) -> Ints:
            return search.ranges[: matching.count(self._index, search, ids, starts, np.empty(1, np.int64))]

        positions = np.zeros(0, np.uint32)
        for low, high, _ in searching(self._index, self._has_breaks, ranges).tolist() if len(ids) else ():
            for span in threads.spans(low, high, max(k, 1 << 20)):
                positions = np.sort(np.append(positions, read(self._index.suffixes, span.start, span.stop)))[:k]
        return [self._match_at(min(position, self._index.size - 1), len(ids)) for position in positions.tolist()]

    def _find_in_subwords(self, phrase: str, k: int) -> list[Match]:
        found = sorted(
            (min(position, self._index.size - 1), len(found_range.head), len(found_range.tail), found_range.length)
            for found_range, positions in self._subwords.occurrences(phrase)
            for position in np.sort(positions)[:k].tolist()
        )
        return [self._match_at(position, length, head, tail) for position, head, tail, length in found[:k]]

    def overlaps(self, texts: Sequence[str], length: int) -> list[Overlap]:
        if not texts:
            return []
        ids, starts, alternatives = self._queries(texts)
        index = self._index

        def compare(search: Search) -> tuple[Mask, Ints]:
            covered = np.zeros(len(ids), bool)
            longest = np.empty((len(texts), 3), np.int64)
            matching.overlaps(index, search, ids, starts, length, covered, longest)
            if alternatives:
                matching.variant_overlaps(index, search, ids, starts, alternatives, length, covered, longest)
            return covered, longest

        covered, longest = searching(index, self._has_breaks, compare)
        covered_counts = np.diff(np.append(0, covered.cumsum())[starts]).tolist()
        rows = zip(np.diff(starts).tolist(), covered_counts, longest.tolist(), strict=True)
        return [
            Overlap(tokens, count, in_text, self._match_at(position, in_index) if in_text else None)
            for tokens, count, (in_text, in_index, position) in rows
        ]

    def _queries(self, texts: Sequence[str]) -> tuple[Ids, Ints, matching.Variants | None]:
        """The texts' ids, where each starts among them, and any alternative tokenizations of their words."""
        rules = self._lexicon.rules
        if not depends_on_space(rules.tokenizer):
            return *self._lexicon.encode_words(texts), None
        tokenized, firsts = rules.tokenize_documents(texts)
        sentences = list(map(split_on_spaces, _STRAY_MARKER.sub("<unk>", tokenized).split("\n")[:-1]))
        ids, starts = self._lexicon.encode_words(sentences)
        return ids, np.append(starts[firsts], len(ids)), alternative_tokenizations(self._lexicon, sentences)

    def _match_at(self, position: int, length: int, head: int = 0, tail: int = 0) -> Match:
        """The `length` tokens from `position` on, without the first `head` bytes and last `tail` of their text."""
        document, begin, end = matching.locate(self._index, position)
        document = min(document, self._documents - 1)  # a damaged file may give any number
        source = self._sources[min(int(self._source_ends.searchsorted(document, "right")), len(self._sources) - 1)]
        row = int(read(self._rows, document, document + 1)[0])
        if self._has_subwords:
            return Match(source, row, *self._text_of_subwords(begin, position, end, length, head, tail))
        return Match(source, row, *self._text_of_tokens(begin, position, end, length))

    def _text_of_tokens(self, begin: int, position: int, end: int, length: int) -> tuple[str, str, str]:
        tokenizer = self._lexicon.rules.tokenizer
        around = _PIECES_AROUND if tokenizer.splits_words else _WORDS_AROUND
        before = self._tokens(self._words_between(begin, position, -around))
        rest = self._tokens(self._words_between(position, end, length + around))
        matched = rest[:length]
        if isinstance(tokenizer, WordTokenizer):
            # Whether a straight quote opens or closes depends on the document's other quotes.
            earlier = self._quotes(self._words_between(begin, position, -_QUOTATION_REACH)[:-around])
            later = self._quotes(self._words_between(position, end, length + _QUOTATION_REACH)[len(rest) :])
            _, shown, text, after, _ = tokenizer.detokenize_parts([earlier, before, matched, rest[length:], later])
            return shown.lstrip(" "), text, after
        after = tokenizer.continuation([*before, *matched], rest[length:])
        return tokenizer.detokenize(before), tokenizer.continuation(before, matched), after

    def _quotes(self, ids: Ids) -> list[str]:
        return self._tokens(ids[np.isin(ids, self._quote_ids)])

    @cached_property
    def _quote_ids(self) -> list[int]:
        from foreword.text.prose.spacing import QUOTATION_MARKS

        vocabulary = self._lexicon.vocabulary
        return [vocabulary.index(mark) for mark in QUOTATION_MARKS if mark in vocabulary]

    def _text_of_subwords(
        self, begin: int, position: int, end: int, length: int, head: int, tail: int
    ) -> tuple[str, str, str]:
        def to_bytes(ids: Ids) -> bytes:
            return b"".join(
                self._subwords.spellings[piece] for piece in np.minimum(ids, self._index.words - 1).tolist()
            )

        before = to_bytes(read(self._index.text, max(begin, position - _PIECES_AROUND), position))
        rest = read(self._index.text, position, min(end, position + 2 * length + _PIECES_AROUND))
        depth = int(np.cumsum(rest != BOS).searchsorted(length)) + 1
        matched, after = to_bytes(rest[:depth]), to_bytes(rest[depth : depth + _PIECES_AROUND])
        return in_context(before + matched + after, len(before) + head, len(before) + len(matched) - tail)

    def _words_between(self, begin: int, end: int, limit: int) -> Ids:
        """The first `limit` words in a stretch of the text or, if that is negative, the last."""
        reach = 2 * abs(limit)  # no sentence is shorter than its `<s>` and a word, but for kept blank lines
        stretch = (begin, min(end, begin + reach)) if limit > 0 else (max(begin, end - reach), end)
        ids = read(self._index.text, *stretch)
        return ids[ids != BOS][:limit] if limit > 0 else ids[ids != BOS][limit:]

    def _tokens(self, ids: Ids) -> list[str]:
        return [self._lexicon.vocabulary[word] for word in np.minimum(ids, self._index.words - 1).tolist()]
