"""KenLM's `query`: score standard input."""

import math
import os
import stat
import sys
from collections.abc import Iterable
from functools import cached_property
from itertools import chain

import numpy as np

from foreword.api.language_model import LanguageModel
from foreword.api.load import load
from foreword.compat import kenlm
from foreword.compat.programs.parser import Parser
from foreword.compat.programs.query_lines import Scored, lines_of
from foreword.compat.tokenized import TokenDetector
from foreword.model.backend import Backend
from foreword.model.evaluation import Totals, perplexity_of
from foreword.records.blocks import read_blocks
from foreword.runtime import files, threads
from foreword.runtime.arrays import LOG10_ZERO, Ids
from foreword.runtime.tallies import add_up
from foreword.text.tokens import split_on_spaces
from foreword.text.wordtable import BOS, EOS, MARKERS, UNK

_LEVELS = {  # what each value of -v prints
    "summary": {"summary"},
    "sentence": {"sentence"},
    "word": {"word"},
    "0": {"summary"},
    "1": {"summary", "sentence"},
    "2": {"summary", "sentence", "word"},
}


def _parser() -> Parser:
    parser = Parser("query", "[FLAGS] MODEL < TEXT", "Score each line, with the flags and output of KenLM's query.")
    parser.add_argument("model", metavar="MODEL", help="A .fw, ARPA or KenLM file.")
    parser.switch("-n", help="Do not put <s> and </s> around each line.")
    parser.flag("-v", action="append", choices=_LEVELS, metavar="summary|sentence|word", help="What to print.")
    parser.switch("-b", help="Answer each line at once, as is always done.")
    parser.flag("-l", choices=("lazy", "populate", "read", "parallel"), help="Not needed here: a large file is mapped.")
    return parser


def _has_marker(block: str) -> bool:
    return "<" in block and (MARKERS[BOS] in block or MARKERS[EOS] in block)  # the first search is the quickest


def _score_batch(model: Backend, ids: Ids) -> Scored:
    """Score the ids of whole sentences, each of which is a line."""
    starts = np.flatnonzero(np.append(ids, BOS) == BOS)
    log10_probs, lengths = model.score_with_lengths(ids)
    if lengths is None:  # a network reads all of the line so far
        lengths = np.arange(1, len(ids) + 1) - np.repeat(starts[:-1], np.diff(starts))
    log10_probs[log10_probs == -np.inf] = LOG10_ZERO
    return Scored(ids, log10_probs, lengths, starts[:-1] + 1, starts[1:])


class _TokenModel(kenlm.Model):
    """It is given only tokens."""

    def __init__(self, model: LanguageModel) -> None:
        super().__init__(model)
        self._rules = None


class _Scorer:
    """Scores a block of lines, each between `<s>` and `</s>` if `sentence_context`."""

    def __init__(self, loaded: LanguageModel, sentence_context: bool) -> None:
        self._loaded = loaded
        self._model = loaded.backend
        self.detector = TokenDetector(self._model.lexicon)
        self._sentence_context = sentence_context

    @cached_property
    def _kenlm_model(self) -> kenlm.Model:
        return _TokenModel(self._loaded)

    def __call__(self, block: str, after_plain: bool | None) -> tuple[bytes, Scored]:
        """The lines as tokens, with `</s>` between the sentences of one line; and their scores."""
        vocabulary = self._model.vocabulary
        context = self._sentence_context
        fits_batch = context and not _has_marker(block)  # a batch cannot hold `<s>` or `</s>` as a word
        if fits_batch:
            scanned = vocabulary.table.scan(utf8 := block.encode(), keep_blank=True)
            if self.detector.is_tokenized(block, scanned, after_plain):
                return utf8, _score_batch(self._model, scanned.ids)
        token_lists = self.detector.sentences(block[:-1].split("\n"), after_plain)
        sentences = [list(map(" ".join, of_line)) for of_line in token_lists]
        tokenized = [f" {MARKERS[EOS]} ".join(of_line) for of_line in sentences]
        words = [split_on_spaces(line) + [MARKERS[EOS]] * context for line in tokenized]
        if fits_batch:
            batch = _score_batch(self._model, self._model.lexicon.encode_texts(_as_lines(chain(*sentences))).ids)
            ids, log10_probs, lengths = (column[batch.ids != BOS] for column in batch[:3])
        else:
            scores = [
                score
                for of_line in sentences
                for at, sentence in enumerate(of_line, 1)
                for score in self._kenlm_model.full_scores(sentence, context or at > 1, context or at < len(of_line))
            ]
            ids = np.array(vocabulary.ids_of(chain(*words)), np.uint32)
            log10_probs = np.array([score.log_prob for score in scores], np.float32)
            lengths = np.array([score.ngram_length for score in scores], np.int64)
        bounds = np.cumsum([0, *map(len, words)])
        return "".join(_as_lines(tokenized)).encode(), Scored(ids, log10_probs, lengths, bounds[:-1], bounds[1:])


def _as_lines(texts: Iterable[str]) -> list[str]:
    return [f"{text}\n" for text in texts]


def _perplexity(log10_prob: float, tokens: int) -> float:
    return perplexity_of(log10_prob, tokens) if tokens else math.nan


def run(arguments: list[str]) -> None:
    flags = _parser().parse(arguments)
    levels = set().union(*(_LEVELS[level] for level in flags.v or ["2"]))
    files.refuse_unsafe_output(files.STANDARD_STREAM, [files.STANDARD_STREAM, flags.model])
    loaded = load(flags.model)
    model = loaded.backend
    score = _Scorer(loaded, sentence_context=not flags.n)

    def answer(block: tuple[str, bool | None]) -> tuple[bytes | memoryview, Totals]:
        utf8, scored = score(*block)
        unknown = scored.log10_probs[scored.ids == UNK]
        log10_unknown = float(unknown.sum(dtype=np.float64))
        log10_known = float(scored.log10_probs.sum(dtype=np.float64)) - log10_unknown
        totals = Totals(log10_known, log10_unknown, int((scored.ends - scored.begins).sum()), oov=len(unknown))
        if levels == {"summary"}:
            return b"", totals
        scored = scored._replace(ids=model.ids_in_file(scored.ids))
        return lines_of(utf8, scored, words="word" in levels, totals="sentence" in levels), totals

    total = Totals()
    blocks = score.detector.in_order(read_blocks(files.STANDARD_STREAM, flags.encoding, eager=True))
    reads_ahead = stat.S_ISREG(os.fstat(0).st_mode)  # whoever writes to a pipe may be waiting for an answer
    for lines, totals in threads.stream(answer, blocks) if reads_ahead else map(answer, blocks):
        sys.stdout.buffer.write(lines)
        sys.stdout.flush()
        total = add_up(total, [totals])
    if "summary" in levels:
        print(f"Perplexity including OOVs:\t{_perplexity(total.log10_known + total.log10_unknown, total.tokens)}")
        print(f"Perplexity excluding OOVs:\t{_perplexity(total.log10_known, total.tokens - total.oov)}")
        print(f"OOVs:\t{total.oov}\nTokens:\t{total.tokens}")
