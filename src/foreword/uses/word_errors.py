"""The word error rate, for every use that reports or tunes it."""

import unicodedata
from collections.abc import Callable, Sequence
from typing import Any

from foreword.errors import ForewordError
from foreword.uses.unspaced import with_word_ends


def scored_words(text: str) -> list[str]:
    """The words as they are compared: case-folded and in NFC. In a script without spaces, each character is one."""
    return with_word_ends(unicodedata.normalize("NFC", text.casefold())).split()


def _aligned(
    references: Sequence[str], hypotheses: Sequence[str], words: Callable[[str], list[str]] = scored_words
) -> Any:
    import jiwer

    right, found = ([" ".join(words(text)) for text in side] for side in (references, hypotheses))
    split = jiwer.ReduceToListOfListOfWords()
    return jiwer.process_words(right, found, split, split)


def word_errors(references: Sequence[str], hypotheses: Sequence[str]) -> int:
    """The substitutions, deletions and insertions in all the hypotheses."""
    aligned = _aligned(references, hypotheses)
    return aligned.substitutions + aligned.deletions + aligned.insertions


def exact_word_errors(references: Sequence[str], hypotheses: Sequence[str]) -> int:
    """`word_errors`, in which another letter case is an error too."""
    aligned = _aligned(references, hypotheses, lambda text: with_word_ends(unicodedata.normalize("NFC", text)).split())
    return aligned.substitutions + aligned.deletions + aligned.insertions


def word_distance(one: str, other: str) -> int:
    """The edit distance of two texts, in words as they are written."""
    from rapidfuzz.distance import Levenshtein

    return Levenshtein.distance(with_word_ends(one).split(), with_word_ends(other).split())


def aligned_positions(reference: str, hypothesis: str) -> list[int]:
    """For each of the hypothesis's `scored_words`, and for its end: how many of the reference's come before it."""
    positions = []
    for chunk in _aligned([reference], [hypothesis]).alignments[0]:
        size = chunk.hyp_end_idx - chunk.hyp_start_idx
        positions += [min(chunk.ref_start_idx + at, chunk.ref_end_idx) for at in range(size)]
    return [*positions, len(scored_words(reference))]


def reference_length(references: Sequence[str]) -> int:
    """The number of words in the references. Raises if there are none."""
    if not (words := sum(len(scored_words(text)) for text in references)):
        raise ForewordError("the references hold no words, so there is no error rate")
    return words


def word_error_rate(references: Sequence[str], hypotheses: Sequence[str]) -> float:
    """In percent."""
    return 100 * word_errors(references, hypotheses) / reference_length(references)
