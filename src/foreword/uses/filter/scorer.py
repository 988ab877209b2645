"""The perplexity of each record, and its cross-entropy difference (Moore and Lewis 2010)."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from foreword.errors import ForewordError
from foreword.model.backend import LanguageModel
from foreword.runtime.arrays import Doubles
from foreword.text.subwords import SubwordTokenizer
from foreword.text.tokenizers import Tokenizer
from foreword.text.training_text import choose_tokenizer
from foreword.text.wordtable import BOS, UNK
from foreword.uses.filter import ccnet
from foreword.uses.filter.records import Batch
from foreword.uses.filter.settings import FilterSettings

FIELDS = ("perplexity", "cross_entropy_difference")


class Scores(NamedTuple):
    values: Doubles  # a row for each line, and a column for each model; NaN for a blank or bad line
    faults: list[str]  # one for each bad line


class Scorer:
    def __init__(self, models: Sequence[LanguageModel], settings: FilterSettings) -> None:
        """The first model is the domain's, and a second is the general one."""
        self._models, self.settings = models, settings
        self._tokenizers = [model.lexicon.tokenizer for model in models]
        if settings.tokenizer is not None:
            if Tokenizer() not in self._tokenizers:
                raise ForewordError(
                    f"the model has its own tokenizer, {self._tokenizers[0].signature}; leave out --tokenizer"
                )
            given = choose_tokenizer(settings.tokenizer, lowercase=False)
            self._tokenizers = [given if own == Tokenizer() else own for own in self._tokenizers]
        if len(set(self._tokenizers)) > 1:
            raise ForewordError(
                f"the models have different tokenizers ({' and '.join(own.signature for own in self._tokenizers)}), "
                "so their cross-entropies do not compare; train them with the same --tokenizer and --lowercase"
            )

    def __call__(self, batch: Batch) -> Scores:
        tokenized, places, faults = [], [], []
        for index in range(len(batch.lines)):
            try:
                if (text := batch.text_of(index)) is not None:
                    tokenized.append(self._tokenize(text))
                    places.append(index)
            except ForewordError as error:
                if not self.settings.skip_bad:
                    raise ForewordError(f"{error} (--skip-bad leaves such records out)") from None
                faults.append(str(error))
        values = np.full((len(batch.lines), len(self._models)), np.nan)
        if tokenized:
            own, *general = (_log10_perplexities(model, tokenized, self.settings.unk_penalty) for model in self._models)
            with np.errstate(over="ignore", invalid="ignore"):
                values[places, 0] = np.round(10**own, 1) if self.settings.ccnet else 10**own
                for other in general:  # a record that neither model allows is the worst
                    values[places, 1] = np.where(np.isinf(own), np.inf, (own - other) / math.log10(2))
        return Scores(values, faults)

    def _tokenize(self, text: str) -> str:
        tokenizer = self._tokenizers[0]
        if self.settings.ccnet:
            text = ccnet.normalise(text)
            return (
                tokenizer.pieces(text) + "\n"
                if isinstance(tokenizer, SubwordTokenizer)
                else tokenizer.tokenize_line(text)
            )
        return tokenizer.tokenize(text.replace("\r\n", "\n").replace("\r", "\n") + "\n") or "\n"


def _log10_perplexities(model: LanguageModel, tokenized: list[str], unk_penalty: float | None) -> Doubles:
    """As `eval` would give for each text alone: blank lines do not count, unless there is nothing else."""
    ids, starts = model.lexicon.encode_texts(tokenized)
    sentences, log10_probs = np.flatnonzero(ids == BOS), model.score_ids(ids)
    if unk_penalty:
        log10_probs[ids == UNK] -= unk_penalty
    scores, tokens = (
        np.add.reduceat(log10_probs, sentences, dtype=np.float64),
        np.diff(sentences, append=len(ids)) - 1,
    )
    firsts, counted = sentences.searchsorted(starts), tokens > 1
    counted[firsts] |= ~np.logical_or.reduceat(counted, firsts)
    return -np.add.reduceat(np.where(counted, scores, 0), firsts) / np.add.reduceat(tokens * counted, firsts)
