"""Perplexity, and the signature that says which perplexities compare."""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from foreword.errors import ForewordError, warn
from foreword.model.backend import Backend
from foreword.model.settings import EvalSettings
from foreword.model.stream_scorer import BlockScorer, StreamScorer
from foreword.records.batch import Faults
from foreword.runtime import cluster, threads
from foreword.runtime.arrays import Doubles, Floats
from foreword.runtime.tallies import add_up
from foreword.text.corpus import Corpus
from foreword.text.lexicon import Encoded, check_sentences, text_blocks
from foreword.text.vocabulary import Vocabulary
from foreword.text.wordtable import BOS, UNK


def perplexity_of(log10_prob: float, tokens: int) -> float:
    exponent = -log10_prob / tokens
    return 10**exponent if exponent < 308 else math.inf


@dataclass(frozen=True, kw_only=True)
class Evaluation:
    """How well a model predicts a text."""

    perplexity: float
    perplexity_known: float  # with unknown words left out
    log10_prob: float
    tokens: int  # with one </s> per sentence
    sentences: int
    oov: int  # unknown words
    perplexity_per_word: float
    bits_per_byte: float  # with the spelling of unknown words, so that any two models compare
    signature: str
    perplexity_joint: float | None = None  # over the words of all the models that are compared, if there are several
    top1_accuracy: float | None = None  # these three come with --shannon
    top5_accuracy: float | None = None
    keystroke_savings: float | None = None

    @property
    def oov_rate(self) -> float:
        return self.oov / self.tokens

    def as_dict(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if value is not None} | {"oov_rate": self.oov_rate}


def signature(model: Backend, scorer: StreamScorer, settings: EvalSettings) -> str:
    """Everything that a perplexity depends on, apart from the model's probabilities and the text."""
    if settings.dynamic and "dynamic" not in scorer.adaptations:
        warn(f"--dynamic has no effect on this {model.kind} model, which has no neural part that Foreword trained")
    parts = {
        "tokenizer": model.lexicon.rules.signature,
        "vocab": f"{len(model.vocabulary)}-{model.vocabulary.digest}",
        "unk": "scored",
        **model.signature_parts(),
        "blank": "kept" if settings.keep_blank_lines else "skipped",
        "context": settings.context or model.context,
        "adapts": "+".join(sorted(scorer.adaptations)) or "no",
    }
    return "|".join(f"{name}:{value}" for name, value in parts.items())


class Totals(NamedTuple):
    """The counts and log-probabilities that an evaluation sums over the parts of a text."""

    log10_known: float = 0.0
    log10_unknown: float = 0.0
    tokens: int = 0
    sentences: int = 0
    oov: int = 0
    impossible: int = 0
    words: int = 0
    bytes: int = 0
    stray_markers: int = 0
    log10_spellings: float = 0.0  # of the unknown words
    guesses: int = 0  # this and the rest are the counts of --shannon
    top1: int = 0
    top5: int = 0
    characters: int = 0
    keystrokes: int = 0

    @classmethod
    def of(cls, score: BlockScorer, vocabulary: Vocabulary, block: Encoded) -> "Totals":
        if not len(block.ids):
            return cls()
        return cls.of_scores(block, score(block.ids), vocabulary.log10_spellings(block.unknown))

    @classmethod
    def of_scores(cls, block: Encoded, log10_probs: Floats, log10_spellings: Doubles) -> "Totals":
        """From the scores of a block's ids, which are overwritten, and those of its unknown words' spellings."""
        unknown = np.flatnonzero(block.ids == UNK)
        sentences = int(np.count_nonzero(block.ids == BOS))
        impossible = int(np.count_nonzero(log10_probs == -np.inf))
        log10_unknown = float(log10_probs[unknown].sum(dtype=np.float64))
        log10_probs[unknown] = 0
        log10_known = float(log10_probs.sum(dtype=np.float64))
        return cls(
            log10_known=log10_known,
            log10_unknown=log10_unknown,
            tokens=len(block.ids) - sentences,
            sentences=sentences,
            oov=len(unknown),
            impossible=impossible,
            words=block.words,
            bytes=block.bytes,
            stray_markers=block.stray_markers,
            log10_spellings=float(log10_spellings.sum()),
        )


Game = Callable[[Backend, Corpus], Totals]
"""Plays the Shannon game on a text. It needs `complete`, which is on a higher floor."""


def evaluate(
    model: Backend, corpus: Corpus, settings: EvalSettings, *, shannon: Game | None, scheduler: Any
) -> Evaluation:
    """Measure a model on a text: on this machine's threads, or with a `scheduler`, a file for each worker."""
    scorer = model.stream_scorer(settings)
    signature_text = signature(model, scorer, settings)
    if scheduler is not None and (scorer.adaptations or "document" in (settings.context or model.context)):
        raise ForewordError(
            "workers read the files independently, and cannot carry a context or a cache from one to the next; "
            "pass --context sentence, or leave out --scheduler"
        )
    if shannon and scheduler is None:
        corpus = corpus.rereadable()
    with threads.limit(settings.threads), cluster.connect(scheduler) as workers:
        if workers is None:
            parts = [_totals(model, scorer, settings, shannon, corpus)]
        else:
            corpora = (Corpus.of_files([path], corpus.settings) for path in workers.shared_files(corpus.paths))
            parts = []
            skipped = Faults()
            for part, faults in workers.stream(partial(_totals_on_worker, model.opener(), settings, shannon), corpora):
                parts.append(part)
                skipped.add(faults)
            skipped.report()
    totals = add_up(Totals(), parts)
    result = evaluation_from_totals(totals, corpus, signature_text)
    if not shannon:
        return result
    return replace(
        result,
        top1_accuracy=totals.top1 / max(totals.guesses, 1),
        top5_accuracy=totals.top5 / max(totals.guesses, 1),
        keystroke_savings=(totals.characters - totals.keystrokes) / max(totals.characters, 1),
    )


def _totals(
    model: Backend, scorer: StreamScorer, settings: EvalSettings, shannon: Game | None, corpus: Corpus
) -> Totals:
    corpus = scorer.preview(corpus)
    blocks = text_blocks(corpus, model.lexicon.rules)
    encode = partial(model.lexicon.encode_block, corpus, settings.keep_blank_lines)
    totals_of = partial(Totals.of, scorer.score, model.vocabulary)
    if model.default_contexts() or scorer.adaptations:  # a stateful scorer needs the blocks in order
        totals = add_up(Totals(), map(totals_of, threads.stream(encode, blocks)))
    else:
        totals = add_up(Totals(), threads.stream(lambda block: totals_of(encode(block)), blocks))
    return add_up(totals, [shannon(model, corpus)]) if shannon else totals


def _totals_on_worker(
    open_model: Callable[[], Backend], settings: EvalSettings, shannon: Game | None, corpus: Corpus
) -> tuple[Totals, Faults]:
    model = open_model()
    corpus.skipped = Faults()
    return _totals(model, model.stream_scorer(settings), settings, shannon, corpus), corpus.skipped


def evaluation_from_totals(totals: Totals, corpus: Corpus, signature: str) -> Evaluation:
    """The evaluation that a whole text's totals give."""
    check_sentences(corpus, totals.tokens, totals.stray_markers)
    log10_prob = totals.log10_known + totals.log10_unknown
    if totals.impossible:
        warn(
            f"the perplexity is infinite because the model gives {totals.impossible:,} of {totals.tokens:,} tokens no "
            "probability, as an unsmoothed model does to whatever it has not seen; train a smoothed one"
        )
    return Evaluation(
        perplexity=perplexity_of(log10_prob, totals.tokens),
        perplexity_known=perplexity_of(totals.log10_known, totals.tokens - totals.oov),
        log10_prob=log10_prob,
        tokens=totals.tokens,
        sentences=totals.sentences,
        oov=totals.oov,
        perplexity_per_word=perplexity_of(log10_prob, totals.words),
        bits_per_byte=-(log10_prob + totals.log10_spellings) / math.log10(2) / totals.bytes,
        signature=signature,
    )
