"""`LogitsProcessor`: shallow fusion in transformers' `generate`, for Whisper and other autoregressive models."""

import re
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from foreword.api.language_model import LanguageModel
from foreword.api.load import load
from foreword.errors import ForewordError
from foreword.runtime.arrays import Doubles, Floats, Ints, Mask
from foreword.runtime.files import FilePath
from foreword.text.labels.marks import spellings
from foreword.uses.decode.hotwords import Hotwords, read_hotwords
from foreword.uses.decode.pieces.fusion import TextState
from foreword.uses.decode.pieces.hotword_finder import HotwordFinder, folded
from foreword.uses.decode.pieces.hotword_matcher import HotwordMatcher, Match
from foreword.uses.decode.pieces.prefix_scorer import Prefix, PrefixScorer
from foreword.uses.decode.pieces.repetition import followers
from foreword.uses.decode.settings import SearchSettings

if TYPE_CHECKING:
    from torch import Tensor

# These were chosen on the development sets of docs/benchmarks.md.
WEIGHT = 0.5
_MODEL_MARGIN = 4.0  # how far below the best logit a token may be, and still gain from the model
_HOTWORD_MARGIN = 8.0  # or from a hotword
_LOG10_UNEXPECTED = -2.0  # among less likely words than this, the recogniser knows better than the model
_WITHHELD = 3.0  # nats
_MIN_LIKENESS = 0.5  # of two tokens' letters

_TOP_K = 16
_NO_WORD = b" \0"  # it ends a word, and no hotword goes on with it
_NO_MATCH = b"\0"  # it spoils the word under way too
_TIMESTAMP = re.compile(r"<\|\d+\.\d+\|>")


class LogitsProcessor:
    """Pass it to `generate` as `logits_processor=[...]`, for greedy search, beam search or sampling.

    The likeliest tokens get `weight` times the model's log10 P of their text, or of 1% if that is more. Then all are
    shifted so that the top score stays the same. The end token, timestamps and any characters that the model lacks keep
    their scores. So the recogniser alone decides when to stop, and a beam search gains nothing by a stock phrase.
    A hotword's tokens share its weight.

    After one word that it did not hear, a recogniser may go on from its own idea of the language. So a token gains on
    the recogniser's choice only if it is spelt much like that, or goes on with a word; and never by repeating the text.
    With a `weight` above the default, any other may gain the difference.

    `lm` is a model of any kind, its path, or None. `tokenizer` is the recogniser's tokenizer or processor.
    `hotwords` are as in `Decoder`.
    """

    def __init__(
        self,
        lm: LanguageModel | FilePath | None,
        tokenizer: Any,
        hotwords: Hotwords | None = None,
        *,
        weight: float = WEIGHT,
    ) -> None:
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
        self._text_tokens = np.flatnonzero(list(map(bool, self._spellings)))
        weights = read_hotwords(hotwords)
        self._matcher = HotwordMatcher(weights) if weights else None
        self._finder = HotwordFinder(weights)
        self._scorer = None
        if lm is not None:
            model = lm if isinstance(lm, LanguageModel) else load(lm)
            favoured = [phrase for phrase, bonus in weights.items() if bonus > 0]
            self._scorer = PrefixScorer(model.backend, tokenizer, self._spellings, favoured)
            self._scored_tokens = np.flatnonzero(list(map(self._scorer.can_score, self._spellings)))
        self._start = TextState(
            self._scorer.start if self._scorer else None, self._matcher.start if self._matcher else None
        )
        self._last_step: dict[tuple[int, ...], TextState] = {}

    def __call__(self, input_ids: "Tensor", scores: "Tensor") -> "Tensor":
        """The new scores of the token after each row of ids. They depend on nothing but that row."""
        if scores.shape[1] < 0.9 * self._text_tokens[-1]:  # a tokenizer may have a few added tokens
            raise ForewordError(
                f"the recogniser has {scores.shape[1]:,} tokens, and the tokenizer {len(self._spellings):,}; "
                "pass the recogniser's own tokenizer"
            )
        rows = list(map(tuple, input_ids.tolist()))
        texts = self._last_step = {row: self._text(row) for row in set(rows)}
        all_own = scores.detach().float().cpu().numpy()
        fused = all_own.copy()
        for row, own, row_fused in zip(rows, all_own, fused, strict=True):
            prefix, match, _ = texts[row]
            if self._scorer and prefix and self.weight:
                row_fused += self._model_gains(self._scorer, prefix, row, own)
            if self._matcher and match:
                row_fused += self._hotword_gains(self._matcher, match, row, own)
        return scores.new_tensor(fused)

    def respell(self, text: str) -> str:
        """The text that `generate` gave, with its hotwords spelt as their list has them."""
        return self._finder.respell(text)

    def _text(self, row: tuple[int, ...]) -> TextState:
        """A special token starts the text anew: it ends padding, or Whisper's prompt at the start of each window."""
        before = self._last_step.get(row[:-1])
        prefix, match, _ = before or self._start
        for token in row[-1:] if before else row:
            if token < len(self._spellings) and (spelling := self._spellings[token]):
                prefix = self._scorer.extend(prefix, spelling) if self._scorer and prefix else None
                match = self._matcher.extend(match, spelling)[1] if self._matcher and match else None
            elif token not in self._timestamps:
                prefix, match, _ = self._start
        return TextState(prefix, match)

    def _model_gains(self, scorer: PrefixScorer, prefix: Prefix, row: Sequence[int], scores: Floats) -> Floats:
        all_gains = np.zeros_like(scores)
        scored = self._scored_tokens[: self._scored_tokens.searchsorted(len(scores))]
        top = _likeliest(scores, scored, _MODEL_MARGIN)
        if not len(top):  # all were suppressed
            return all_gains
        extended = (scorer.extend(prefix, self._spellings[token]) for token in top.tolist())
        log10_probs = np.array(list(map(scorer.log10_prob, extended))) - scorer.log10_prob(prefix)
        log10_probs = np.maximum(log10_probs, _LOG10_UNEXPECTED)
        gains = self._limited(self.weight * (log10_probs - log10_probs[0]), row, top, max(0.0, self.weight - WEIGHT))
        gains -= (scores[top] + gains).max() - scores[top[0]]
        all_gains[scored] = gains.min()
        all_gains[top] = gains
        return all_gains

    def _hotword_gains(self, matcher: HotwordMatcher, match: Match, row: Sequence[int], scores: Floats) -> Floats:
        """A partial match that fails gives back its share, so that a beam search can compare hypotheses."""
        tokens = self._text_tokens[: self._text_tokens.searchsorted(len(scores))]
        withheld = self._withheld(matcher, match, row[-1]) if row else 0.0
        all_gains = np.full_like(scores, matcher.extend(match, _NO_WORD)[0] + withheld)
        top = _likeliest(scores, tokens, _HOTWORD_MARGIN)
        if not len(top):
            return all_gains
        steps = ((token, *matcher.extend(match, self._spellings[token])) for token in top.tolist())
        gains = np.array([gain + withheld - self._withheld(matcher, longer, token) for token, gain, longer in steps])
        level = max(0.0, gains[0])
        gains = level + self._limited(gains - level, row, top, 0.0)
        if scores[top[0]] < scores.max():  # the recogniser would stop, and only a word under way may go on
            gains = np.minimum(gains, np.where(self._continue_word(top), np.inf, all_gains[0]))
        all_gains[tokens] = min(gains.min(), all_gains[0])
        all_gains[top] = gains
        return all_gains

    def _withheld(self, matcher: HotwordMatcher, match: Match, token: int) -> float:
        """The part of a match's share that is not yet paid after a token. Greedy search cannot take back a false start.

        A word of several tokens is paid with its last. A single token is a common word, or may start a longer one.
        """
        starts_word = token < len(self._spellings) and self._spellings[token].startswith(b" ")
        return min(_WITHHELD, max(0.0, -matcher.extend(match, _NO_MATCH if starts_word else _NO_WORD)[0]))

    def _limited(self, gains: Doubles, row: Sequence[int], top: Ints, max_of_unlike: float) -> Doubles:
        """What the likeliest tokens may keep of their gains on the first."""
        forms = [folded(self._spellings[token].decode(errors="ignore")).strip() for token in top.tolist()]
        is_cut = (gains > 0) & ~self._continue_word(top) & [not _are_alike(forms[0], form) for form in forms]
        gains[is_cut] *= min(1.0, max_of_unlike / gains[is_cut].max(initial=1e-9))
        gains[(gains > 0) & np.isin(top, list(followers(row)))] = 0  # it might start a loop
        return gains

    def _continue_word(self, tokens: Ints) -> Mask:
        return np.array([self._spellings[token][:1].isalnum() for token in tokens.tolist()])


def _are_alike(one: str, other: str) -> bool:
    from rapidfuzz.distance import Indel

    return bool(one and other) and (one[0] == other[0] or Indel.normalized_similarity(one, other) >= _MIN_LIKENESS)


def _likeliest(scores: Floats, tokens: Ints, margin: float) -> Ints:
    """The few of these tokens that are within the margin of their best, which comes first."""
    close = tokens[scores[tokens] > scores[tokens].max() - margin]
    return close[np.argsort(-scores[close], kind="stable")[:_TOP_K]]
