"""Perplexity, and the signature that says which perplexities compare."""

import math
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Any

import numpy as np

from foreword.errors import warn
from foreword.runtime.arrays import Floats, Ids
from foreword.text.encoding import Encoded, Lexicon
from foreword.text.wordtable import BOS, UNK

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


def evaluate(read: Reader, blocks: Iterable[Encoded], signature: str) -> Evaluation:
    log10_known = log10_unknown = 0.0
    size = words = text_bytes = sentences = oov = impossible = 0
    for block in blocks:
        log10_probs, unknown = read(block.ids), np.flatnonzero(block.ids == UNK)
        impossible += int(np.count_nonzero(log10_probs == -np.inf))
        log10_unknown += float(log10_probs[unknown].sum(dtype=np.float64))
        log10_probs[unknown] = 0
        log10_known += float(log10_probs.sum(dtype=np.float64))
        size, oov = size + len(block.ids), oov + len(unknown)
        words, text_bytes = words + block.words, text_bytes + block.bytes
        sentences += int(np.count_nonzero(block.ids == BOS))
    tokens, log10_prob = size - sentences, log10_known + log10_unknown
    if impossible:
        warn(
            f"the perplexity is infinite because the model gives {impossible:,} of {tokens:,} tokens no "
            "probability, as an unsmoothed model does to whatever it has not seen; train a smoothed one"
        )
    return Evaluation(
        perplexity=perplexity_of(log10_prob, tokens),
        perplexity_known=perplexity_of(log10_known, tokens - oov),
        log10_prob=log10_prob,
        tokens=tokens,
        sentences=sentences,
        oov=oov,
        perplexity_per_word=perplexity_of(log10_prob, words),
        bits_per_byte=-log10_prob / math.log10(2) / text_bytes,
        signature=signature,
    )
