"""The rows that make up each word's vector: its own, and those of its character n-grams (Bojanowski et al. 2017)."""

from collections import Counter
from collections.abc import Sequence

import numpy as np

from foreword.runtime.arrays import Ints

_LENGTHS = range(3, 7)
_LONGEST_WORD = 40  # a longer token is no word, and has only its own row


def _ngrams(word: str) -> list[str]:
    marked = f"<{word}>" if len(word) <= _LONGEST_WORD else ""
    return [marked[at : at + length] for length in _LENGTHS for at in range(len(marked) - length + 1)]


def rows_with_subwords(words: Sequence[str]) -> tuple[Ints, Ints]:
    """Where each word's rows start, and the rows. An n-gram that occurs only once would add nothing, and gets none."""
    counts = Counter(ngram for word in words for ngram in _ngrams(word))
    shared = (ngram for ngram, count in counts.items() if count > 1)
    row_of = {ngram: row for row, ngram in enumerate(shared, start=len(words))}
    rows: list[int] = []
    starts = [0]
    for own_row, word in enumerate(words):
        rows += [own_row, *(row_of[ngram] for ngram in _ngrams(word) if ngram in row_of)]
        starts.append(len(rows))
    return np.array(starts), np.array(rows)
