"""One model on one text: its evaluation, each sentence's score, and its speed."""

import time
from dataclasses import dataclass
from itertools import chain
from pathlib import Path
from typing import Any

import numpy as np

from foreword.model import evaluation
from foreword.model.backend import Backend
from foreword.model.evaluation import Evaluation, Totals
from foreword.runtime import files
from foreword.runtime.arrays import Doubles, Floats, Ids, Ints
from foreword.runtime.tallies import add_up
from foreword.text.corpus import Corpus
from foreword.text.lexicon import Lexicon
from foreword.text.wordtable import BOS, EOS, UNK
from foreword.uses.report.bootstrap import Estimate, resampled_totals
from foreword.uses.report.settings import ReportSettings

_TIMED_SENTENCES = [16 * 4**step for step in range(8)]
_ENOUGH_SECONDS = 0.2


@dataclass(frozen=True, kw_only=True, eq=False)
class Measurement:
    """What the report shows of one model. It does not hold the model, so that one model at a time is in memory."""

    name: str
    info: dict[str, Any]
    lexicon: Lexicon
    file_bytes: int | None  # None for a pipe
    tokens_per_second: float
    evaluation: Evaluation
    log10_probs: Doubles  # of each sentence
    oov: Ints  # in each sentence
    resampled_log10_probs: Doubles
    resampled_perplexities: Doubles

    @property
    def perplexity(self) -> Estimate:
        return Estimate.of(self.evaluation.perplexity, self.resampled_perplexities)


def measure(path: str, model: Backend, corpus: Corpus, settings: ReportSettings) -> Measurement:
    reader = model.reader(settings)
    by_block = []

    def read_and_record(ids: Ids) -> Floats:
        scores = reader.score(ids)
        starts = np.flatnonzero(ids == BOS)
        totals = np.add.reduceat(scores, starts, dtype=np.float64)
        by_block.append((totals, np.diff(starts, append=len(ids)) - 1, np.add.reduceat(ids == UNK, starts)))
        return scores

    blocks = model.lexicon.encode(corpus, settings.keep_blank_lines)
    first = next(blocks)
    totals = add_up(Totals(), (Totals.of(read_and_record, block) for block in chain([first], blocks)))
    totals = totals._replace(stray_markers=0)  # `encode` has warned of them
    result = evaluation.conclude(totals, corpus, evaluation.signature(model, reader, settings))
    log10_probs, tokens, oov = map(np.concatenate, zip(*by_block, strict=True))
    resampled_log10_probs, resampled_tokens = resampled_totals([log10_probs, tokens], settings.seed)
    with np.errstate(over="ignore"):
        resampled_perplexities = 10 ** (-resampled_log10_probs / resampled_tokens)
    return Measurement(
        name=files.display_name(path),
        info=model.info(),
        lexicon=model.lexicon,
        file_bytes=Path(path).stat().st_size if Path(path).is_file() else None,
        tokens_per_second=_tokens_per_second(model, first.ids, settings),
        evaluation=result,
        log10_probs=log10_probs,
        oov=oov,
        resampled_log10_probs=resampled_log10_probs,
        resampled_perplexities=resampled_perplexities,
    )


def _tokens_per_second(model: Backend, ids: Ids, settings: ReportSettings) -> float:
    """The best rate on ever longer openings of `ids`. The model has scored them before, so it is warm."""
    ends = np.flatnonzero(ids == EOS) + 1
    best = 0.0
    for sentences in np.minimum(_TIMED_SENTENCES, len(ends)):
        score = model.reader(settings).score
        opening = ids[: ends[sentences - 1]]
        began = time.perf_counter()
        score(opening)
        seconds = time.perf_counter() - began
        best = max(best, float(len(opening) - sentences) / seconds)
        if seconds > _ENOUGH_SECONDS:
            break
    return best
