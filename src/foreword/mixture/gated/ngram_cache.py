"""A cache of bigrams and trigrams (Jelinek et al. 1991), which reaches much further back than the continuous cache.

For each order, P(w | context) = (c(context, w) + P_base(w)) / (c(context) + 1), counted over the last `size` tokens.
The base model and the two orders are interpolated, and online EM fits their weights to the text as it is read. So the
cache gains weight in a new book, whose names and phrases recur, and loses it in text that the model knows well.
"""

from typing import NamedTuple

import numpy as np

from foreword.jit.kernels import kernel
from foreword.model.settings import MAX_CACHE_TOKENS
from foreword.runtime.arrays import Doubles, Ints, Mask
from foreword.text.wordtable import UNK

# Stored models are scored with these values, which were chosen on validation text.
_FIRST_WEIGHTS = np.array([0.9, 0.05, 0.05])  # of the base model, the bigrams and the trigrams
_PULL = 0.005  # of each update towards those, so that no weight dies out
_PRIOR_TOKENS = 50  # the first weights count as that many tokens
_MIN_RATE = 0.001

_NO_WORDS = np.array([-2, -1])  # the context of a text's first token
_BLOCK = 256  # states share their older tokens, and copy up to this many


class NgramMemory(NamedTuple):
    """What the cache keeps of a text. No array ever changes."""

    older: Ints = _NO_WORDS  # tokens that many states share
    newer: Ints = _NO_WORDS[:0]  # the tokens after those, which each step copies
    weights: Doubles = _FIRST_WEIGHTS  # as EM has fitted them so far
    seen: int = 0  # the number of tokens read, which sets EM's step size


@kernel
def _interpolate(probs: Doubles, weights: Doubles, prior: Doubles, seen: int, out: Doubles) -> None:
    """Fill `out` with the weighted sums of [token, component] `probs`. After each, move `weights` to the posteriors."""
    for token in range(len(probs)):
        total = 0.0
        for component in range(len(weights)):
            total += weights[component] * probs[token, component]
        out[token] = total
        if total > 0:
            rate = max(_MIN_RATE, 1 / (seen + token + 1 + _PRIOR_TOKENS))
            for component in range(len(weights)):
                posterior = weights[component] * probs[token, component] / total
                target = (1 - _PULL) * posterior + _PULL * prior[component]
                weights[component] += rate * (target - weights[component])


def _extended(ngrams: Ints, words: Ints) -> Ints:
    """A number for each n-gram with the word after it. Equal n-grams get equal numbers."""
    return np.unique(ngrams << 32 | words & 0xFFFFFFFF, return_inverse=True)[1]


def _earlier_occurrences(ngrams: Ints, counted: Mask, window: int, last: int) -> Ints:
    """For each of the `last` n-grams, how often it occurs at the `counted` places among the `window` before it."""
    positions = np.arange(len(ngrams))
    keys = ngrams << 32 | positions
    ordered = np.sort(keys[counted])
    window_starts = keys[-last:] - np.minimum(positions[-last:], window)
    return ordered.searchsorted(keys[-last:]) - ordered.searchsorted(window_starts)


class Followers(NamedTuple):
    """The tokens that came after the current context, each time that it occurred."""

    of_word: Ints
    of_pair: Ints


class NgramCache:
    def __init__(self, size: int, skips_unk: bool = False) -> None:
        """With `skips_unk`, an n-gram that ends in `<unk>` is not counted."""
        if size not in range(MAX_CACHE_TOKENS + 1):
            raise ValueError("its cache is out of range")
        self.size = int(size)
        self._skips_unk = skips_unk

    def read(self, memory: NgramMemory, tokens: Ints, base_probs: Doubles) -> tuple[Doubles, NgramMemory]:
        """The probability of each token, given the base model's; and the memory after them."""
        text = np.concatenate([self._window(memory), tokens])
        last_words = text[1:-1]
        counted = self._is_counted(text[2:])
        components = [base_probs]
        for contexts in last_words, _extended(text[:-2], last_words):
            matches = _earlier_occurrences(_extended(contexts, text[2:]), counted, self.size, len(tokens))
            totals = _earlier_occurrences(contexts, counted, self.size, len(tokens))
            components.append((matches + base_probs) / (totals + 1))
        return self._after(memory, tokens, np.column_stack(components))

    def followers(self, memory: NgramMemory) -> Followers:
        text = self._window(memory)
        after_word = np.flatnonzero(text[1:-1] == text[-1]) + 2
        after_word = after_word[self._is_counted(text[after_word])]
        after_pair = after_word[text[after_word - 2] == text[-2]]
        return Followers(text[after_word], text[after_pair])

    def advance(
        self, memory: NgramMemory, followers: Followers, token: int, base_prob: float
    ) -> tuple[float, NgramMemory]:
        """`read` for one token, without sorting the memory."""
        cached = [(np.count_nonzero(words == token) + base_prob) / (len(words) + 1) for words in followers]
        probs, after = self._after(memory, np.array([token]), np.array([[base_prob, *cached]]))
        return float(probs[0]), after

    def distribution(self, memory: NgramMemory, followers: Followers, base_probs: Doubles) -> Doubles:
        shares = memory.weights[1:] / [len(words) + 1 for words in followers]
        probs: Doubles = (memory.weights[0] + shares.sum()) * base_probs
        for words, share in zip(followers, shares, strict=True):
            np.add.at(probs, words, share)
        return probs

    def _is_counted(self, words: Ints) -> Mask:
        return (words != UNK) | (not self._skips_unk)

    def _window(self, memory: NgramMemory) -> Ints:
        """The last `size` tokens, after the two that are the context of the first."""
        return np.concatenate([memory.older, memory.newer])[-self.size - 2 :]

    def _after(self, memory: NgramMemory, tokens: Ints, components: Doubles) -> tuple[Doubles, NgramMemory]:
        probs = np.empty(len(tokens))
        weights = memory.weights.copy()
        _interpolate(components, weights, _FIRST_WEIGHTS, memory.seen, probs)
        after = NgramMemory(memory.older, np.append(memory.newer, tokens), weights, memory.seen + len(tokens))
        if len(after.newer) > _BLOCK:
            after = after._replace(older=self._window(after), newer=_NO_WORDS[:0])
        return probs, after
