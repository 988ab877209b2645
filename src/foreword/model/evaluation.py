"""Perplexity, and the signature that says which perplexities compare."""

import math
import operator
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import reduce
from typing import Any, NamedTuple, TypeVar

import numpy as np

from foreword.errors import warn
from foreword.runtime.arrays import Floats, Ids
from foreword.text.corpus import Corpus
from foreword.text.lexicon import Encoded, Lexicon, check_sentences
from foreword.text.wordtable import BOS, UNK

_Tally = TypeVar("_Tally", bound=tuple[Any, ...])

Reader = Callable[[Ids], Floats]
"""Takes a text's blocks of sentences in order, and gives log10 P for each id: 0 for `<s>`."""


def perplexity_of(log10_prob: float, tokens: int) -> float:
    exponent = -log10_prob / tokens
    return 10**exponent if exponent < 308 else math.inf


@dataclass(frozen=True, kw_only=True)
class Evaluation:
    """How well a model predicts a text."""

    perplexity: float
    perplexity_known: float  # with unknown words left out
    log10_prob: float
    tokens: int  # with one </s> a sentence
    sentences: int
    oov: int  # unknown words
    perplexity_per_word: float  # these two compare across tokenizers
    bits_per_byte: float
    signature: str
    top1_accuracy: float | None = None  # these three come with --shannon
    top5_accuracy: float | None = None
    keystroke_savings: float | None = None

    @property
    def oov_rate(self) -> float:
        return self.oov / self.tokens

    def as_dict(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if value is not None} | {"oov_rate": self.oov_rate}


def signature(lexicon: Lexicon, keep_blank_lines: bool, context: str, adaptations: Iterable[str]) -> str:
    vocabulary = lexicon.vocabulary
    parts = {
        "tokenizer": lexicon.tokenizer.signature,
        "vocab": f"{len(vocabulary)}-{vocabulary.digest}",
        "unk": "scored",
        "blank": "kept" if keep_blank_lines else "skipped",
        "context": context,
        "adapts": "+".join(sorted(adaptations)) or "no",
    }
    return "|".join(f"{name}:{value}" for name, value in parts.items())


class Totals(NamedTuple):
    """What an evaluation adds up over the parts of a text."""

    log10_known: float = 0.0
    log10_unknown: float = 0.0
    tokens: int = 0
    sentences: int = 0
    oov: int = 0
    impossible: int = 0
    words: int = 0
    bytes: int = 0
    stray_markers: int = 0

    @classmethod
    def of(cls, read: Reader, block: Encoded) -> "Totals":
        if not len(block.ids):
            return cls()
        log10_probs, unknown = read(block.ids), np.flatnonzero(block.ids == UNK)
        impossible, sentences = int(np.count_nonzero(log10_probs == -np.inf)), int(np.count_nonzero(block.ids == BOS))
        log10_unknown = float(log10_probs[unknown].sum(dtype=np.float64))
        log10_probs[unknown] = 0
        log10_known, tokens = float(log10_probs.sum(dtype=np.float64)), len(block.ids) - sentences
        return cls(log10_known, log10_unknown, tokens, sentences, len(unknown), impossible, *block[1:])


def add_up(start: _Tally, parts: Iterable[_Tally]) -> _Tally:
    """The sum of named tuples, field by field."""
    return reduce(lambda total, part: type(start)(*map(operator.add, total, part)), parts, start)


def conclude(totals: Totals, corpus: Corpus, signature: str) -> Evaluation:
    check_sentences(corpus, totals.tokens, totals.stray_markers)
    log10_prob = totals.log10_known + totals.log10_unknown
    if totals.impossible:
        warn(
            f"the perplexity is infinite because the model gives {totals.impossible:,} of {totals.tokens:,} tokens no "
            "probability, as an unsmoothed model does to whatever it has not seen; train a smoothed one"
        )
    return Evaluation(
        perplexity=perplexity_of(log10_prob, totals.tokens),
        perplexity_known=perplexity_of(totals.log10_known, totals.tokens - totals.oov),
        log10_prob=log10_prob,
        tokens=totals.tokens,
        sentences=totals.sentences,
        oov=totals.oov,
        perplexity_per_word=perplexity_of(log10_prob, totals.words),
        bits_per_byte=-log10_prob / math.log10(2) / totals.bytes,
        signature=signature,
    )
