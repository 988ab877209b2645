"""A sentence's score, word by word."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from foreword.runtime.arrays import Doubles
from foreword.text.tokens import SPACE_MARK
from foreword.text.wordtable import EOS, MARKERS, UNK


class TokenScore(NamedTuple):
    token: str
    log10_prob: float
    oov: bool
    ngram_length: int | None  # of the longest n-gram that an n-gram model has for it
    entropy_bits: float | None  # of the distribution from which it was predicted, if that was asked for

    @property
    def surprisal_bits(self) -> float:
        return 0.0 - self.log10_prob / math.log10(2)


def entropy_bits(probs: Doubles) -> float:
    return 0.0 - float(probs @ np.log2(np.maximum(probs, 1e-300)))


def _starts_word(piece: str, before: str) -> bool:
    return (
        piece.startswith(SPACE_MARK)
        or MARKERS[EOS] in (piece, before)
        or (piece == MARKERS[UNK] and before != SPACE_MARK)
    )


def whole_words(pieces: Sequence[TokenScore]) -> list[TokenScore]:
    """Add subwords or characters up. A word has the n-gram length and the entropy of its first piece."""
    starts = [at for at, piece in enumerate(pieces) if not at or _starts_word(piece.token, pieces[at - 1].token)]
    return [
        word[0]._replace(
            token="".join(piece.token for piece in word).removeprefix(SPACE_MARK) or SPACE_MARK,
            log10_prob=sum(piece.log10_prob for piece in word),
            oov=any(piece.oov for piece in word),
        )
        for word in map(pieces.__getitem__, map(slice, starts, [*starts[1:], None]))
    ]
