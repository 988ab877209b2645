"""A model's unigram distribution, which gives the lookahead and shows how the model's text was written."""

from collections.abc import Callable, Sequence
from typing import NamedTuple, Self

import numpy as np

from foreword.model.backend import Backend
from foreword.model.stepper import NO_CONTEXT
from foreword.runtime.arrays import Doubles
from foreword.text.tokenizers import Tokenizer
from foreword.text.tokens import SPACE_MARK
from foreword.text.wordtable import EOS, MARKERS

_SAMPLED_CONTEXTS = 64
_STRAY_CAPITALS = 0.005  # the share of tokens with a capital that a lower-case model may have


def unigram_probs(model: Backend) -> Doubles:
    """Each token's probability with no context: an n-gram model's own, or else the mean over sampled text."""
    if model.stepper.compiled:
        return _clipped(model.stepper.distribution(NO_CONTEXT))
    return mean_distribution(model, _SAMPLED_CONTEXTS)


def mean_distribution(model: Backend, contexts: int) -> Doubles:
    """Each token's expected frequency: its mean probability over that many contexts of sampled text."""
    stepper = model.stepper
    random = np.random.default_rng(0)
    total = np.zeros(len(model.vocabulary))
    state = stepper.start
    for _ in range(contexts):
        probs = _clipped(stepper.distribution(state))
        total += probs
        token = min(int(np.cumsum(probs).searchsorted(random.random() * probs.sum())), len(probs) - 1)
        state = stepper.start if token == EOS else stepper.state_after(state, token)
    return total / contexts


def _clipped(probs: Doubles) -> Doubles:
    """A damaged model may give NaN or infinity, and the kernel takes a NaN to mean a pending query."""
    return np.clip(np.nan_to_num(probs), 0, 1)


class Unigrams(NamedTuple):
    """A model's tokens without its markers, and each one's share of the model's text."""

    words: list[str]
    shares: Doubles

    @classmethod
    def of(cls, model: Backend, probs: Doubles) -> Self:
        shares = probs[len(MARKERS) :]
        return cls(list(model.vocabulary[len(MARKERS) :]), shares / max(shares.sum(), 1e-300))

    def as_text(self, tokenizer: Tokenizer) -> Self:
        """With each subword as the text that it stands for, without spaces."""
        if not tokenizer.has_subwords:
            return self
        texts = (tokenizer.word_of([piece]) for piece in self.words)
        return self._replace(words=["".join(text.split()).strip(SPACE_MARK) for text in texts])

    def share(self, test: Callable[[str], object]) -> float:
        """The share of the model's text in the tokens that pass a test."""
        return float(self.shares @ np.fromiter(map(bool, map(test, self.words)), bool, len(self.words)))

    def commonest(self, indices: Sequence[int]) -> str:
        """The three commonest of these tokens, for a message."""
        return ", ".join(repr(self.words[at]) for at in sorted(indices, key=lambda at: -self.shares[at])[:3])

    def letter_case(self) -> Callable[[str], str]:
        """The function that puts a recogniser's word into the model's letter case: `str`, if the model has both."""
        if self.share(str.isupper) > 3 * self.share(lambda word: word != word.upper()):
            return str.upper
        capitals = self.share(lambda word: word != word.lower())
        if capitals < _STRAY_CAPITALS:
            return str.lower
        return str.capitalize if capitals > 0.75 else str
