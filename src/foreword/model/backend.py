"""`Backend`: what a kind of model supplies. Every use of a model is written once on this."""

import copy
from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import asdict
from functools import cached_property
from typing import Any, Self

import numpy as np

from foreword.errors import ForewordError, warn
from foreword.model.cache import Cache, UnigramCache, UnigramCacheStepper
from foreword.model.phrases import PhraseIndex
from foreword.model.settings import EvalSettings
from foreword.model.stepper import NO_CONTEXT, State, Stepper
from foreword.model.storage.stored_lexicon import pack_lexicon
from foreword.model.stream_scorer import BlockScorer, StreamScorer, cache_for
from foreword.model.sums import TOLERANCE, Sums, sampled_sums
from foreword.model.vectors import WordVectors
from foreword.runtime.arrays import LOG10_ZERO, Doubles, Floats, Ids, Ints, Mask
from foreword.store import Bundle
from foreword.text.lexicon import Lexicon, Sentence
from foreword.text.rules import TextRules
from foreword.text.vocabulary import Vocabulary
from foreword.text.wordtable import BOS, EOS, UNK


def outweighs_rarest_word(probs: Doubles) -> bool:
    """Whether a unigram distribution gives `<unk>` more than some word. It does not if training saw no `<unk>`."""
    words = probs[EOS + 1 :]
    return bool(probs[UNK] > words[words > 10 ** (LOG10_ZERO + 1)].min(initial=1))


class Backend(ABC):
    """A model that works on token ids. A kind writes the two abstract methods, and adds to `pack` and `info`."""

    kind: str  # the name of its row in `KINDS`
    cache: Cache | None = None  # one that was tuned with the model
    reopen: Callable[[], "Backend"] | None = None  # opens the file that it was loaded from, on a cluster's worker
    device: str | None = None  # where it runs, if it has a choice
    precision: str | None = None  # `exact` or `fast`, if it has that choice and the user has made it
    on_disk = False  # True if it lies in training's temporary files, and can be saved but not used
    saved = False  # True if training has written it to the output already
    ngram_advice = ""  # how to make an n-gram model of it; it ends the message of a job that needs one
    open_vocabulary = False  # True if it has every token of its tokenizer, so that no word is unknown
    corrects_spaces = False  # whether the scores of its words get the white-space correction by default
    reads_paragraphs = False  # True if it learnt from whole texts, in which a line may hold many sentences
    unk_penalty: float | None = None  # in log10; it replaces the cost of an unknown word's spelling

    def __init__(self, lexicon: Lexicon) -> None:
        self.lexicon = lexicon

    @abstractmethod
    def score_ids(self, ids: Ids) -> Floats:
        """log10 P of each id of `<s> ... </s> <s> ... </s>`, given its own sentence so far; 0 for `<s>`."""

    @abstractmethod
    def make_stepper(self) -> Stepper:
        """A new incremental scorer. Callers use `stepper`, which caches it."""

    def pack(self) -> Bundle:
        """What a .fw file holds of the model, and its kind's `unpack` takes."""
        return Bundle({"kind": self.kind, "cache": self.cache and asdict(self.cache)}) | pack_lexicon(self.lexicon)

    def info(self) -> dict[str, Any]:
        """What `foreword info --json` prints."""
        return {
            "kind": self.kind,
            "vocabulary_size": len(self.vocabulary),
            **self.lexicon.rules.info(),
            "context": self.context,
            **({"cache": asdict(self.cache)} if self.cache else {}),
        }

    # A kind overrides any of the following that it can do better.

    @property
    def max_order(self) -> int | None:
        """The most tokens that a score depends on, with the one that is scored. None if there is no limit."""
        return None

    @cached_property
    def unk_is_trained(self) -> bool:
        """Whether P(`<unk>`) is that of all unknown words together, and not the floor that smoothing gives any one."""
        return not self.open_vocabulary and outweighs_rarest_word(self.stepper.distribution(NO_CONTEXT))

    def default_contexts(self) -> set[str]:
        """The `--context` values that the model was trained with. Empty if it has no state across lines."""
        return set()

    def stream_scorer(self, settings: EvalSettings) -> StreamScorer:
        """A new scorer of running text, which may carry a state or a cache from line to line."""
        return self._with_unigram_cache(self.score_ids, settings)

    def make_document_stepper(self) -> Stepper:
        """A new stepper of running text, with the scores that `stream_scorer` gives for `--context document`."""
        return self._stepper_with_unigram_cache(self.stepper)

    def signature_parts(self) -> dict[str, str]:
        """What its perplexities depend on, beside the signature's usual fields."""
        return {}

    def score_with_subset(self, ids: Ids, subset: Mask) -> tuple[Floats, Floats]:
        """`score_ids`, and at each id in the mask `subset`, the log10 of the total probability of that subset."""
        positions = np.flatnonzero(ids != BOS)
        wanted = subset[ids[positions]]
        distributions = self.stepper.distributions(ids[positions].tolist(), wanted)
        shares = np.ones(len(ids))
        shares[positions[wanted]] = [probs @ subset for probs in distributions]
        with np.errstate(divide="ignore"):
            return self.score_ids(ids), np.log10(shares).astype(np.float32)

    def ngram_lengths(self, ids: Ids) -> Ints | None:
        """For each id, the length of the longest n-gram that ends with it. None if the model has no n-grams."""
        return None

    def score_with_lengths(self, ids: Ids) -> tuple[Floats, Ints | None]:
        """`score_ids` and `ngram_lengths`, which a kind may find in one pass."""
        return self.score_ids(ids), self.ngram_lengths(ids)

    def ids_in_file(self, ids: Ids) -> Ids:
        """The numbers that the model's file gives these tokens, which another tool's file may order its own way."""
        return ids

    def phrases(self) -> PhraseIndex:
        """The index of the training text. Raises if the model keeps none."""
        raise ForewordError(
            f"this {self.kind} model does not keep its training text; train one that does with --model unbounded"
        )

    def word_vectors(self) -> WordVectors | None:
        return None

    def hidden_states(self, ids: Ids) -> Floats | None:
        """[id, width]: a network's last layer once it has read each id, given its own sentence so far; or None."""
        return None

    def compacted(self) -> "Backend":
        """The model with its weights quantised, for --compact."""
        warn(f"--compact is for n-gram and neural models, and leaves the {self.kind} model as it is")
        return self

    def with_precision(self, precision: str | None) -> Self:
        """A copy that scores at `precision`. The model itself for None, or if it has only one way to score."""
        return self

    def without_cache(self) -> Self:
        """The model without any cache in `score_ids`, since a cache makes a text that repeats its words look likely."""
        return self

    def check_sums(self, tolerance: float | None) -> list[Sums]:
        """How close to 1 each context's probabilities sum: a result for the model, or one for each part."""
        return [sampled_sums(self.kind, self.stepper, self.vocabulary, tolerance or TOLERANCE)]

    # The rest is derived from those.

    @property
    def vocabulary(self) -> Vocabulary:
        return self.lexicon.vocabulary

    @property
    def context(self) -> str:
        return "+".join(sorted(self.default_contexts())) or "sentence"

    @cached_property
    def stepper(self) -> Stepper:
        return self.make_stepper()

    def word_ids(self, tokens: Sequence[str]) -> list[int]:
        """The ids of a sentence's tokens. A marker among them is an unknown word."""
        return [token if token > EOS else UNK for token in self.vocabulary.ids_of(tokens)]

    def state_after(self, tokens: Sequence[str]) -> State:
        """The stepper's state after the tokens that start a sentence."""
        return self.stepper.state_after_start(self.word_ids(tokens))

    def read_context(self, context: Sentence) -> tuple[State, list[str]]:
        """The stepper's state after a text, and the tokens of the sentence that is under way at its end."""
        tokens = self.lexicon.tokenize_context(context)
        return self.state_after(tokens), tokens

    def with_rules(self, rules: TextRules) -> Self:
        """A copy that reads text by other rules, and shares this model's arrays."""
        clone = copy.copy(self)
        clone.lexicon = Lexicon(rules, self.vocabulary)
        clone.reopen = None
        return clone

    def for_ranking(self) -> Self:
        """The model for a use in which only the order of scores matters: `fast`, unless the user has chosen."""
        return self.with_precision(self.precision or "fast")

    def with_unk_penalty(self, penalty: float | None) -> Self:
        """A copy whose scores of text charge `penalty` for each unknown word. With None, the model itself."""
        if penalty is None:
            return self
        return self._replaced(unk_penalty=penalty)

    def _with_unigram_cache(self, score: BlockScorer, settings: EvalSettings) -> StreamScorer:
        """A scorer that blends `score` with a cache of recent tokens, if `cache_for` gives one."""
        if (cache := cache_for(self.cache, settings)) is None:
            return StreamScorer(score)
        recent = UnigramCache(cache.size, len(self.vocabulary), skips_unk=not self.unk_is_trained)
        return StreamScorer(lambda ids: cache.blend(score(ids), recent.read(ids))).adapting(f"cache-{cache.size}")

    def _stepper_with_unigram_cache(self, stepper: Stepper) -> Stepper:
        return UnigramCacheStepper(stepper, self.cache, skips_unk=not self.unk_is_trained) if self.cache else stepper

    def _replaced(self, **attributes: Any) -> Self:
        """A copy with other attributes, which shares all else. `copy.copy` would open a pretrained model again."""
        clone = object.__new__(type(self))
        vars(clone).update(vars(self), reopen=None, **attributes)
        return clone

    def _with_own_stepper(self, **attributes: Any) -> Self:
        """`_replaced`, for attributes that the stepper depends on."""
        clone = self._replaced(**attributes)
        vars(clone).pop("stepper", None)
        return clone

    @property
    def spells_unknown(self) -> bool:
        """Whether its scores of text share P(`<unk>`) among unknown words by their spelling."""
        return self.unk_penalty is None and self.unk_is_trained

    def log10_shares_of_unk(self, unknown: bytes) -> Doubles | float:
        """What each of the `unknown` words, one to a line, scores on top of log10 P(`<unk>`)."""
        if self.unk_penalty is not None:
            return -self.unk_penalty
        return self.vocabulary.log10_spellings(unknown) if unknown and self.unk_is_trained else 0.0

    def opener(self) -> Callable[[], "Backend"]:
        """A function that gives a cluster's worker this model: from its file if it has one, and else as a copy."""
        return self.reopen or (lambda: self)

    def __getstate__(self) -> dict[str, Any]:
        """A copy makes its own stepper, since compiled code does not pickle."""
        return {name: value for name, value in vars(self).items() if name != "stepper"}
