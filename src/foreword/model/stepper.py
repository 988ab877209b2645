"""`Stepper`: scores one token at a time from a state, as a keyboard or a decoder needs."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import reduce
from itertools import compress, islice, repeat
from typing import Any, NamedTuple, Protocol

import numpy as np

from foreword.model.prediction import sampler
from foreword.model.settings import SamplingSettings
from foreword.runtime.arrays import Doubles, Ids
from foreword.text.wordtable import EOS, UNK

_STATES_PER_BATCH = 256

State = Any
"""What a model keeps of a context. It never changes, and can be hashed, ordered and pickled.

Equal states give equal scores to whatever follows, so a search may recombine them.
"""

NO_CONTEXT = b""
"""The null context, without `<s>`, which every stepper takes. A model that has none treats it as `start`."""


class CompiledSteps(Protocol):
    """An n-gram model's kernels, for callers that cannot afford a Python frame for each word.

    Those that take text look its words up themselves, and are None if the model cannot do that. Each `kenlm_` kernel
    reports as KenLM does, with -99 for a probability of 0.
    """

    tables: Any  # the model's arrays, which the decoder's kernel steps through
    cells_in_state: int  # the largest size of a state, in cells of eight bytes

    def word_step(self) -> Callable[[State, str], tuple[float, State]] | None:
        """`Stepper.advance` for a word. It returns NaN for a marker or an unknown word."""

    def sentence_scorer(self) -> Callable[[bytes], float] | None:
        """log10 P of one sentence's UTF-8 tokens. It returns NaN where only `score_ids` will do."""

    def kenlm_step(self) -> Callable[[State, int], tuple[float, State, int]]:
        """`Stepper.advance`, with the length of the n-gram that matched."""

    def kenlm_word_step(self) -> Callable[[State, str], tuple[float, State]] | None:
        """`Stepper.advance` for any word."""

    def kenlm_text_scorer(self) -> Callable[[bytes, State, bool], float] | None:
        """log10 P of UTF-8 words, given the state before them and whether `</s>` follows."""


class NgramPart(NamedTuple):
    """A term of a sum of n-gram models: `weights[token]` times the probability that it gives `own_ids[token]`."""

    stepper: "Stepper"  # it has `compiled`
    own_ids: Ids
    weights: Doubles


class Stepper(ABC):
    """Tokens are ids of the model's vocabulary. A kind sets `start`, and writes the two abstract methods.

    Any state that it is given may be `NO_CONTEXT`. Any token may be `<s>`, which leads to `start`.
    """

    start: State  # after `<s>`
    compiled: CompiledSteps | None = None
    cache_size = 0  # the tokens of earlier sentences that a state holds in a cache

    @abstractmethod
    def advance_many(self, states: Sequence[State], tokens: Sequence[int]) -> tuple[Doubles, list[State]]:
        """log10 P of each token in its own state, and the state after each."""

    @abstractmethod
    def distribution(self, state: State) -> Doubles:
        """A new array with the probability of each id; 0 for `<s>`."""

    def advance(self, state: State, token: int) -> tuple[float, State]:
        """`advance_many` for one token. A kind overrides this if it has a faster single step."""
        log10_probs, (after,) = self.advance_many([state], [token])
        return float(log10_probs[0]), after

    def state_after(self, state: State, token: int) -> State:
        """`advance` without the score. A kind overrides this if the score is the costly part."""
        return self.advance(state, token)[1]

    def state_after_start(self, tokens: Sequence[int]) -> State:
        """The state after the first tokens of a sentence."""
        return reduce(self.state_after, tokens, self.start)

    def next_sentence(self, state: State) -> State:
        """The state in which a sentence starts, if `</s>` comes in `state`. A document stepper keeps its context."""
        return self.start

    def starts_sentence(self, state: State) -> bool:
        """Whether the next token is the first of its sentence."""
        return bool(state == self.start)

    def state_after_text(self, state: State, tokens: Sequence[int]) -> State:
        """The state after running text, in which `</s>` ends each sentence. A kind may read it as one batch."""
        return reduce(self._read_token, tokens, state)

    def _read_token(self, state: State, token: int) -> State:
        return self.next_sentence(state) if token == EOS else self.state_after(state, token)

    def best(self, state: State, k: int) -> list[tuple[int, float]]:
        """The `k` likeliest tokens but `<unk>`, best first, each with its probability."""
        probs = self.distribution(state)
        probs[UNK] = 0
        return [(token, float(probs[token])) for token in sampler.best(probs, k).tolist()]

    def draw(self, state: State, settings: SamplingSettings, random: "np.random.Generator") -> int:
        """A token other than `<unk>` at random, or `</s>` if no other can follow."""
        probs = self.distribution(state)
        probs[UNK] = 0
        return sampler.draw(probs, settings, random) if probs.any() else EOS

    def ngram_parts(self, size: int) -> list[NgramPart]:
        """The model, whose vocabulary has this size, as a sum that a kernel can compute. Empty if it is none."""
        return [NgramPart(self, np.arange(size, dtype=np.uint32), np.ones(size))] if self.compiled else []

    def prepare(self, states: Sequence[State]) -> None:  # noqa: B027
        """A hint that these states will be queried, for a kind that computes a batch faster than one at a time."""

    def distributions(self, tokens: Iterable[int], wanted: Iterable[bool] = repeat(True)) -> Iterator[Doubles]:
        """The distribution before each `wanted` token of whole sentences, which come without their `<s>`."""
        rest = compress(self._states_before(tokens), wanted)
        while states := list(islice(rest, _STATES_PER_BATCH)):
            self.prepare(states)
            yield from map(self.distribution, states)

    def _states_before(self, tokens: Iterable[int]) -> Iterator[State]:
        state = self.start
        for token in tokens:
            yield state
            state = self._read_token(state, token)


class SingleStepper(Stepper):
    """A stepper that gains nothing from a batch. A kind writes `advance` in the place of `advance_many`."""

    @abstractmethod
    def advance(self, state: State, token: int) -> tuple[float, State]: ...

    def advance_many(self, states: Sequence[State], tokens: Sequence[int]) -> tuple[Doubles, list[State]]:
        steps = [self.advance(state, token) for state, token in zip(states, tokens, strict=True)]
        return np.array([log10_prob for log10_prob, _ in steps]), [after for _, after in steps]
