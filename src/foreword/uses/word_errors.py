"""The word error rate, for every use that reports or tunes it."""

from collections.abc import Sequence

from rapidfuzz.distance import Levenshtein

from foreword.errors import ForewordError
from foreword.uses.comparison import Comparison, caseless
from foreword.uses.unspaced import with_word_ends


def edit_distance(one: Sequence[str], other: Sequence[str]) -> int:
    return Levenshtein.distance(one, other)


def word_errors(references: Sequence[str], hypotheses: Sequence[str], compared: Comparison = caseless) -> int:
    """The substitutions, deletions and insertions in all the hypotheses."""
    pairs = zip(references, hypotheses, strict=True)
    return sum(edit_distance(compared(reference), compared(hypothesis)) for reference, hypothesis in pairs)


def word_distance(one: str, other: str) -> int:
    """The edit distance of two texts, in words as they are written."""
    return edit_distance(with_word_ends(one).split(), with_word_ends(other).split())


def aligned_positions(reference: Sequence[str], hypothesis: Sequence[str]) -> list[int]:
    """For each of the hypothesis's words, and for its end: how many of the reference's come before it."""
    positions = []
    for chunk in Levenshtein.opcodes(reference, hypothesis):
        positions += [min(chunk.src_start + at, chunk.src_end) for at in range(chunk.dest_end - chunk.dest_start)]
    return [*positions, len(reference)]


def reference_length(references: Sequence[str], compared: Comparison = caseless) -> int:
    """The number of words in the references. Raises if there are none."""
    if not (words := sum(len(compared(text)) for text in references)):
        raise ForewordError("the references hold no words, so there is no error rate")
    return words


def word_error_rate(references: Sequence[str], hypotheses: Sequence[str], compared: Comparison = caseless) -> float:
    """In percent."""
    return 100 * word_errors(references, hypotheses, compared) / reference_length(references, compared)
