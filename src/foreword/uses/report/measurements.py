"""One model on one text: its evaluation, each sentence's score, and its speed."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import chain
from pathlib import Path
from typing import NamedTuple

import numpy as np

from foreword.model import evaluation
from foreword.model.backend import Backend
from foreword.model.evaluation import Evaluation, Totals
from foreword.model.stream_scorer import BlockScorer
from foreword.runtime.arrays import Array, Doubles
from foreword.runtime.tallies import add_up
from foreword.text.corpus import Corpus
from foreword.text.lexicon import Encoded, EncodedTexts, Lexicon
from foreword.text.wordtable import BOS, EOS, UNK
from foreword.uses.joint_vocabulary import Coverage, joint_perplexity, log10_shares
from foreword.uses.report.bootstrap import Estimate, resampled_passages
from foreword.uses.report.contents import Contents
from foreword.uses.report.settings import ReportSettings
from foreword.uses.report.stopwatch import Stopwatch


class SentenceTotals(NamedTuple):
    log10_probs: Doubles  # with all of P(`<unk>`) for each unknown word
    log10_spellings: Doubles  # of the unknown words
    tokens: Array
    oov: Array

    @property
    def log10_probs_with_spellings(self) -> Doubles:
        """What bits per byte count."""
        return self.log10_probs + self.log10_spellings


@dataclass(frozen=True, kw_only=True, eq=False)
class Measurement:
    """What the report shows of one model. It does not hold the model, so that one model at a time is in memory."""

    name: str
    contents: Contents
    coverage: Coverage
    file_bytes: int | None  # None for a pipe
    tokens_per_second: float
    evaluation: Evaluation
    spells_unknown: bool  # whether its own scores pay for the spelling of unknown words
    sentences: SentenceTotals  # of each sentence
    resamples: SentenceTotals  # of each resample of the passages
    log10_share: float = 0.0  # what an unknown token pays on top, over the joint vocabulary of the models compared

    @property
    def lexicon(self) -> Lexicon:
        return self.coverage.lexicon

    @property
    def scores(self) -> Doubles:
        """Each sentence's, as `score` gives it."""
        return self.sentences.log10_probs_with_spellings if self.spells_unknown else self.sentences.log10_probs

    @property
    def resampled_perplexities(self) -> Doubles:
        log10_probs = self.resamples.log10_probs + self.log10_share * self.resamples.oov
        with np.errstate(over="ignore"):
            return 10 ** (-log10_probs / self.resamples.tokens)

    @property
    def perplexity(self) -> Estimate:
        """Over the joint vocabulary."""
        return Estimate.of(joint_perplexity(self.evaluation, self.log10_share), self.resampled_perplexities)

    @property
    def bits_per_byte(self) -> Estimate:
        """Its interval takes the bytes of a resample to be in proportion to the tokens."""
        result = self.evaluation
        with np.errstate(all="ignore"):
            per_token = self.sentences.log10_probs_with_spellings.sum() / result.tokens
            relative = self.resamples.log10_probs_with_spellings / self.resamples.tokens / per_token
            return Estimate.of(result.bits_per_byte, result.bits_per_byte * relative)


def over_joint_vocabulary(models: Sequence[Measurement]) -> list[Measurement]:
    """The measurements, made comparable whatever the models' vocabularies."""
    shares = log10_shares([model.coverage for model in models])
    return [replace(model, log10_share=share) for model, share in zip(models, shares, strict=True)]


def measure(name: str, path: str, model: Backend, corpus: Corpus, settings: ReportSettings) -> Measurement:
    scorer = model.stream_scorer(settings)
    corpus = scorer.preview(corpus)
    stopwatch = Stopwatch(scorer.score)
    by_block = []

    def score_block(block: Encoded) -> Totals:
        scores = stopwatch.score(block.ids)
        texts = EncodedTexts(block.ids, np.flatnonzero(block.ids == BOS), block.unknown)
        log10_spellings = model.vocabulary.log10_spellings(block.unknown)
        sums = SentenceTotals(
            log10_probs=np.add.reduceat(scores, texts.starts, dtype=np.float64),
            log10_spellings=texts.sum_over_oov(log10_spellings),
            tokens=np.diff(texts.starts, append=len(block.ids)) - 1,
            oov=np.add.reduceat(block.ids == UNK, texts.starts),
        )
        by_block.append(sums)
        return Totals.of_scores(block, scores, log10_spellings)

    def new_scorer() -> BlockScorer:
        another = model.stream_scorer(settings)
        another.preview(corpus)
        return another.score

    blocks = model.lexicon.encode(corpus, settings.keep_blank_lines)
    first = next(blocks)
    model.score_ids(first.ids[: int(np.argmax(first.ids == EOS)) + 1])  # loads the kernels, untimed
    totals = add_up(Totals(), map(score_block, chain([first], blocks)))
    totals = totals._replace(stray_markers=0)  # `encode` has warned of them
    result = evaluation.evaluation_from_totals(totals, corpus, evaluation.signature(model, scorer, settings))
    sentences = SentenceTotals(*map(np.concatenate, zip(*by_block, strict=True)))
    return Measurement(
        name=name,
        contents=Contents.of(model.info()),
        coverage=Coverage.of(model),
        file_bytes=Path(path).stat().st_size if Path(path).is_file() else None,
        tokens_per_second=stopwatch.tokens_per_second(new_scorer),
        evaluation=result,
        spells_unknown=bool(result.oov) and model.spells_unknown,
        sentences=sentences,
        resamples=SentenceTotals(*resampled_passages(sentences, settings.seed)),
    )
