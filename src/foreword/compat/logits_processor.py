"""`LogitsProcessor`: shallow fusion in transformers' `generate`, for Whisper and other autoregressive models."""

import re
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from foreword.api.language_model import LanguageModel
from foreword.api.load import load
from foreword.errors import ForewordError
from foreword.runtime.arrays import Doubles, Floats, Ints
from foreword.runtime.files import FilePath
from foreword.text.labels.marks import spellings
from foreword.uses.decode.pieces.prefix_scorer import Prefix, PrefixScorer
from foreword.uses.decode.settings import SearchSettings

if TYPE_CHECKING:
    from torch import Tensor

WEIGHT = 0.5  # chosen on the development sentences of docs/benchmarks.md

_TOP_K = 16
_CANDIDATE_MARGIN = 4.0  # how far below the best logit a candidate may be, so that the text follows the audio
_LOG10_USUAL_WORD = -2.25  # a word that the model finds this likely neither gains nor loses in a beam
_LOOP_CONTEXT = 2  # tokens
_TIMESTAMP = re.compile(r"<\|\d+\.\d+\|>")


class LogitsProcessor:
    """Pass it to `generate` as `logits_processor=[...]`, for greedy search, beam search or sampling.

    The likeliest tokens get `weight` times the model's log10 P of their text, minus the token's log10 prior.
    Then all are shifted so that the top score stays the same. The end token, timestamps and any characters that
    the model lacks keep their scores. So the model chooses among words, and the recogniser alone decides when to stop.

    Last, the whole row is shifted by how much likelier than usual its best word is, so that a beam search can compare
    hypotheses and favours no length.

    `lm` is a model of any kind, or its path. `tokenizer` is the recogniser's tokenizer or processor.
    """

    def __init__(self, lm: LanguageModel | FilePath, tokenizer: Any, *, weight: float = WEIGHT) -> None:
        self.weight = SearchSettings(weight=weight).weight
        tokenizer = getattr(tokenizer, "tokenizer", tokenizer)
        if not hasattr(tokenizer, "all_special_ids"):
            raise ForewordError(
                f"expected a tokenizer of transformers, and got {tokenizer!r:.60}; load one with AutoTokenizer"
            )
        by_id = {number: token for token, number in tokenizer.get_vocab().items()}
        tokens = [by_id.get(number, "") for number in range(max(by_id) + 1)]
        self._spellings = spellings(tokens)
        for number in tokenizer.all_special_ids:
            self._spellings[number] = b""
        self._timestamps = {number for number, token in by_id.items() if _TIMESTAMP.fullmatch(token)}
        model = lm if isinstance(lm, LanguageModel) else load(lm)
        self._scorer = PrefixScorer(model.backend, tokenizer, self._spellings)
        self._scored_tokens = np.flatnonzero(list(map(self._scorer.can_score, self._spellings)))
        self._last_step: dict[tuple[int, ...], Prefix] = {}

    def __call__(self, input_ids: "Tensor", scores: "Tensor") -> "Tensor":
        """The new scores of the token after each row of ids. They depend on nothing but that row."""
        if scores.shape[1] < 0.9 * self._scored_tokens[-1]:  # a tokenizer may have a few added tokens
            raise ForewordError(
                f"the recogniser has {scores.shape[1]:,} tokens, and the tokenizer {len(self._spellings):,}; "
                "pass the recogniser's own tokenizer"
            )
        if not self.weight:
            return scores
        rows = list(map(tuple, input_ids.tolist()))
        prefixes = {row: self._prefix(row) for row in set(rows)}
        self._last_step = prefixes
        fused = scores.detach().float().cpu().numpy().copy()
        for row, row_scores in zip(rows, fused, strict=True):
            self._fuse(row, prefixes[row], row_scores)
        return scores.new_tensor(fused)

    def _prefix(self, row: tuple[int, ...]) -> Prefix:
        """A special token starts the text anew: it ends padding, or Whisper's prompt at the start of each window."""
        before = self._last_step.get(row[:-1])
        prefix = before or self._scorer.start
        for token in row[-1:] if before else row:
            if token < len(self._spellings) and self._spellings[token]:
                prefix = self._scorer.extend(prefix, self._spellings[token])
            elif token not in self._timestamps:
                prefix = self._scorer.start
        return prefix

    def _fuse(self, row: Sequence[int], prefix: Prefix, scores: Floats) -> None:
        """Change one row's scores in place."""
        scored = self._scored_tokens[: self._scored_tokens.searchsorted(len(scores))]
        own = scores[scored]
        top = scored[np.argpartition(own, -min(_TOP_K, len(own)))[-_TOP_K:]]
        top = top[scores[top] > own.max() - _CANDIDATE_MARGIN]
        if not len(top):  # all were suppressed
            return
        top_scores = scores[top]
        word_is_best = top_scores.max() == scores.max()
        extended = (self._scorer.extend(prefix, self._spellings[token]) for token in top.tolist())
        log10_probs = np.array(list(map(self._scorer.log10_prob, extended))) - self._scorer.log10_prob(prefix)
        repeats = np.isin(top, _repeats(row))
        ratios = log10_probs - log10_token_prior(top)
        gains = self.weight * (ratios - ratios[top_scores.argmax()])
        gains[repeats & (gains > 0)] = 0  # an n-gram model would repeat its likeliest loop
        best = (top_scores + gains).argmax()
        gains -= top_scores[best] + gains[best] - top_scores.max()
        scores[scored] = own + gains.min()
        scores[top] = top_scores + gains
        if word_is_best:  # the whole row is shifted, which only a beam search sees
            starts_word = self._spellings[top[best]][:1].isspace() or not prefix.word
            fit = log10_probs[best] - _LOG10_USUAL_WORD * starts_word
            scores += self.weight * (min(fit, 0) if repeats[best] else fit) - gains[best]


def log10_token_prior(tokens: Ints) -> Doubles:
    """Zipf's law, up to a constant: subword tokenizers number their tokens commonest first, after about 250 bytes.

    The recogniser already favours common tokens. With this prior left in, it would write "all over" for "Oliver".
    """
    return -np.log10(np.maximum(tokens - 250, 10))


def _repeats(row: Sequence[int]) -> list[int]:
    """The tokens that followed each earlier occurrence of the row's last `_LOOP_CONTEXT` tokens."""
    last = row[-_LOOP_CONTEXT:]
    return [row[at] for at in range(_LOOP_CONTEXT, len(row)) if row[at - _LOOP_CONTEXT : at] == last]
