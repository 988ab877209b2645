"""The perplexity of each record, and its cross-entropy difference (Moore and Lewis 2010)."""

import math
from collections.abc import Sequence

import numpy as np

from foreword.errors import ForewordError
from foreword.model.backend import Backend
from foreword.runtime.arrays import Doubles
from foreword.text.normalize.ccnet import normalize_document
from foreword.text.rules import TextRules
from foreword.text.tokenizers import choose_tokenizer
from foreword.text.tokenizers.subwords import SubwordTokenizer
from foreword.text.wordtable import BOS, UNK
from foreword.uses.filter.settings import FilterSettings
from foreword.uses.unknown_words import warn_if_unknown_is_likely, warn_unless_comparable

FIELDS = ("perplexity", "cross_entropy_difference")


class Scorer:
    def __init__(self, models: Sequence[Backend], settings: FilterSettings) -> None:
        """The first model is the domain's, and a second is the general one."""
        self._models = models
        self.settings = settings
        rules = [model.lexicon.rules for model in models]
        if settings.tokenizer is not None:
            if not any(own.is_plain for own in rules):
                raise ForewordError(f"the model has its own tokenizer, {rules[0].signature}; leave out --tokenizer")
            given = TextRules(choose_tokenizer(settings.tokenizer))
            rules = [given if own.is_plain else own for own in rules]
        if len(set(rules)) > 1:
            raise ForewordError(
                f"the models have different tokenizers ({' and '.join(own.signature for own in rules)}), "
                "so their cross-entropies do not compare; train them with the same --tokenizer and --lowercase"
            )
        self._rules = rules[0]
        if len(models) > 1:
            warn_unless_comparable(model.lexicon for model in models)
        elif settings.unk_penalty is None:
            warn_if_unknown_is_likely(models[0])

    def __call__(self, texts: Sequence[str]) -> Doubles:
        """A row for each text, with a column for each of `FIELDS` that the models give."""
        tokenized = list(map(self._tokenize, texts))
        values = np.empty((len(texts), len(self._models)))
        if tokenized:
            own, *general = (_log10_perplexities(model, tokenized, self.settings.unk_penalty) for model in self._models)
            with np.errstate(over="ignore", invalid="ignore"):
                values[:, 0] = np.round(10**own, 1) if self.settings.ccnet else 10**own
                for other in general:  # a record that neither model allows is the worst
                    values[:, 1] = np.where(np.isinf(own), np.inf, (own - other) / math.log10(2))
        return values

    def _tokenize(self, text: str) -> str:
        if not self.settings.ccnet:
            return self._rules.tokenize(text.replace("\r\n", "\n").replace("\r", "\n") + "\n") or "\n"
        text = normalize_document(text)
        tokenizer = self._rules.tokenizer
        return (
            tokenizer.pieces(text) + "\n"
            if isinstance(tokenizer, SubwordTokenizer)
            else self._rules.tokenize_line(text)
        )


def _log10_perplexities(model: Backend, tokenized: list[str], unk_penalty: float | None) -> Doubles:
    """Each text's, as `eval` would give it alone: blank lines do not count, unless there is nothing else."""
    ids, starts = model.lexicon.encode_texts(tokenized)
    sentences = np.flatnonzero(ids == BOS)
    log10_probs = model.score_ids(ids)
    if unk_penalty:
        log10_probs[ids == UNK] -= unk_penalty
    scores = np.add.reduceat(log10_probs, sentences, dtype=np.float64)
    tokens = np.diff(sentences, append=len(ids)) - 1
    firsts = sentences.searchsorted(starts)
    counted = tokens > 1
    counted[firsts] |= ~np.logical_or.reduceat(counted, firsts)
    return -np.add.reduceat(np.where(counted, scores, 0), firsts) / np.add.reduceat(tokens * counted, firsts)
