"""Cache language models: a recent word is likely to recur (Kuhn and De Mori 1990)."""

import math
from dataclasses import dataclass

import numpy as np

from foreword.jit.kernels import kernel
from foreword.model.settings import MAX_CACHE_TOKENS
from foreword.model.stepper import SingleStepper, State, Stepper
from foreword.runtime.arrays import Doubles, Floats, Ids, Ints, exp10
from foreword.text.wordtable import BOS, EOS, UNK


@dataclass(frozen=True, kw_only=True)
class Cache:
    """The settings of a model's cache, whether unigram or continuous."""

    size: int = 500  # tokens
    weight: float = 0.1
    sharpness: float = 11.0  # of the continuous cache's attention

    def __post_init__(self) -> None:
        if not (self.size in range(1, MAX_CACHE_TOKENS + 1) and 0 <= self.weight < 1):
            raise ValueError("its cache is out of range")

    def blend(self, log10_probs: Floats, cache_probs: Floats) -> Floats:
        """log10 of (1 - weight) P(model) + weight P(cache). Where P(cache) is NaN, the model's score is kept."""
        with np.errstate(divide="ignore"):
            mixed = np.log10((1 - self.weight) * exp10(log10_probs) + self.weight * cache_probs)
        return np.where(np.isnan(cache_probs), log10_probs, mixed).astype(np.float32)

    def blend_one(self, log10_prob: float, cache_prob: float) -> float:
        """`blend` for one token."""
        return float(self.blend(np.array([log10_prob], np.float32), np.array([cache_prob], np.float32))[0])


@kernel
def _cache_probs(ids: Ids, seen: int, skips_unk: bool, ring: Ids, counts: Ints, probs: Floats) -> int:
    """Fill `probs` with each id's relative frequency in the ring buffer of recent tokens, and then add it.

    `counts` has each word's count in `ring`. `seen` is the number of tokens added so far; its new value is returned.
    """
    for at in range(len(ids)):
        probs[at] = np.nan
        if ids[at] != BOS and seen:
            probs[at] = counts[ids[at]] / min(seen, len(ring))
        if ids[at] != BOS and not (skips_unk and ids[at] == UNK):
            counts[ring[seen % len(ring)]] -= seen >= len(ring)
            ring[seen % len(ring)] = ids[at]
            counts[ids[at]] += 1
            seen += 1
    return seen


class UnigramCache:
    """P(w) is the relative frequency of w in the last `size` tokens."""

    def __init__(self, size: int, vocabulary_size: int, *, skips_unk: bool) -> None:
        """Where `<unk>` stands for any one unknown word, having seen another says nothing of it: hence `skips_unk`."""
        self._skips_unk = skips_unk
        self._ring = np.zeros(size, np.uint32)
        self._counts = np.zeros(vocabulary_size, np.int64)
        self._seen = 0

    def read(self, ids: Ids) -> Floats:
        """The cache probability of each id, which then joins the cache. NaN for `<s>`, and while the cache is empty."""
        probs = np.empty(len(ids), np.float32)
        self._seen = _cache_probs(ids, self._seen, self._skips_unk, self._ring, self._counts, probs)
        return probs


class UnigramCacheStepper(SingleStepper):
    """A document stepper with a unigram cache. Its state is the model's own, and the recent tokens as bytes."""

    def __init__(self, inner: Stepper, cache: Cache, *, skips_unk: bool) -> None:
        self._skips_unk = skips_unk
        self._inner = inner
        self._cache = cache
        self.cache_size = cache.size
        self.start = inner.start, b""

    def advance(self, state: State, token: int) -> tuple[float, State]:
        if token == BOS:
            return -math.inf, self.start
        own, recent = state or self.start
        log10_prob, after = self._inner.advance(own, token)
        if recent:
            log10_prob = self._cache.blend_one(log10_prob, float(np.mean(np.frombuffer(recent, np.uint32) == token)))
        return log10_prob, (after, self._with_token(recent, token))

    def next_sentence(self, state: State) -> State:
        own, recent = state or self.start
        return self._inner.next_sentence(own), self._with_token(recent, EOS)

    def starts_sentence(self, state: State) -> bool:
        return self._inner.starts_sentence((state or self.start)[0])

    def distribution(self, state: State) -> Doubles:
        own, recent = state or self.start
        probs = self._inner.distribution(own)
        if not recent:
            return probs
        tokens = np.frombuffer(recent, np.uint32)
        weight = self._cache.weight
        return (1 - weight) * probs + weight * np.bincount(tokens, minlength=len(probs)) / len(tokens)

    def _with_token(self, recent: bytes, token: int) -> bytes:
        if self._skips_unk and token == UNK:
            return recent
        added = np.uint32(token).tobytes()
        return (recent + added)[-self.cache_size * len(added) :]
