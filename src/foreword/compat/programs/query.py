"""KenLM's `query`: score standard input."""

import math
import sys
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from foreword.api.loading import load
from foreword.compat import kenlm
from foreword.compat.programs.parsing import Parser
from foreword.model.contract import LanguageModel
from foreword.model.evaluation import perplexity_of
from foreword.ngram.kenlm.model import KenlmModel
from foreword.ngram.spelling import LOG10_ZERO
from foreword.runtime import files
from foreword.runtime.arrays import Array, Floats, Ints
from foreword.text.lines import read_blocks
from foreword.text.wordtable import BOS, EOS, MARKERS, UNK

_LEVELS = {"summary": {"summary"}, "sentence": {"sentence"}, "word": {"word"}}
_LEVELS |= {"0": {"summary"}, "1": {"summary", "sentence"}, "2": {"summary", "sentence", "word"}}


def _parser() -> Parser:
    parser = Parser("query", "[FLAGS] MODEL < TEXT", "Score each line, with the flags and output of KenLM's query.")
    parser.add_argument("model", metavar="MODEL", help="A .fw, ARPA or KenLM file.")
    parser.switch("-n", help="Do not put <s> and </s> around each line.")
    parser.flag("-v", action="append", choices=_LEVELS, metavar="summary|sentence|word", help="What to print.")
    parser.switch("-b", help="Answer each line at once, as is always done.")
    parser.flag("-l", choices=("lazy", "populate", "read", "parallel"), help="Not needed here: the file is mapped.")
    return parser


class _Scored(NamedTuple):
    """The words of some lines."""

    ids: Array
    log10_probs: Floats
    lengths: Array | None  # of the n-grams that matched
    bounds: Ints  # where each line starts, and where the last ends


def _in_a_batch(model: LanguageModel, block: str, with_lengths: bool) -> _Scored:
    ids = model.vocabulary.table.scan(block.encode(), keep_blank=True).ids
    starts, words = np.flatnonzero(np.append(ids, BOS) == BOS), ids != BOS
    lengths = model.ngram_lengths(ids) if with_lengths else None
    log10_probs = np.nan_to_num(model.score_ids(ids)[words], neginf=LOG10_ZERO)
    return _Scored(ids[words], log10_probs, None if lengths is None else lengths[words], starts - range(len(starts)))


def _word_by_word(model: LanguageModel, face: kenlm.Model, block: str, wraps: bool) -> _Scored:
    lines = block[:-1].split("\n")
    scores = [score for line in lines for score in face.full_scores(line, wraps, wraps)]
    words = [_words(line, wraps) for line in lines]
    return _Scored(
        np.array(model.vocabulary.ids_of(word for own in words for word in own), np.int64),
        np.array([score.log_prob for score in scores], np.float32),
        np.array([score.ngram_length for score in scores]),
        np.cumsum([0, *map(len, words)]),
    )


def _words(line: str, wraps: bool) -> list[str]:
    return [word.decode() for word in line.encode().split()] + [MARKERS[EOS]] * wraps


def _shown(values: Array) -> list[str]:
    """Each with the fewest digits that tell it from other 32-bit numbers."""
    distinct, which = np.unique(values.astype(np.float32), return_inverse=True)
    return np.array([np.format_float_positional(value, trim="-") for value in distinct], object)[which].tolist()


def _rows(model: LanguageModel, block: str, scored: _Scored, wraps: bool, levels: set[str]) -> str:
    rows, unknown = [], np.append(0, np.cumsum(scored.ids == UNK)).tolist()
    totals = np.append(0, np.cumsum(scored.log10_probs, dtype=np.float64))[scored.bounds]
    if "word" in levels:
        ids = (model.file.file_ids[scored.ids] if isinstance(model, KenlmModel) else scored.ids).tolist()
        lengths = None if scored.lengths is None else scored.lengths.tolist()
        shown = _shown(scored.log10_probs)
    lines = zip(block.split("\n"), pairwise(scored.bounds.tolist()), _shown(np.diff(totals)), strict=False)
    for line, (begin, end), total in lines:
        if "word" in levels:
            for at, word in enumerate(_words(line, wraps), begin):
                length = at - begin + 2 if lengths is None else lengths[at]
                rows.append(f"{word}={ids[at]} {length} {shown[at]}\t")
        if "sentence" in levels:
            rows.append(f"Total: {total} OOV: {unknown[end] - unknown[begin]}\n")
    return "".join(rows)


def _perplexity(log10_prob: float, tokens: int) -> float:
    return perplexity_of(log10_prob, tokens) if tokens else math.nan


def run(arguments: list[str]) -> None:
    flags = _parser().parse(arguments)
    levels, wraps = set().union(*(_LEVELS[level] for level in flags.v or "2")), not flags.n
    model, face = load(flags.model), None
    log10_all, log10_known, tokens, unknown = 0.0, 0.0, 0, 0
    for block in read_blocks(files.STANDARD_STREAM, flags.encoding, eager=True):
        if wraps and MARKERS[BOS] not in block and MARKERS[EOS] not in block:
            scored = _in_a_batch(model, block, "word" in levels)
        else:  # a batch has no place for a marker as a word
            scored = _word_by_word(model, face := face or kenlm.Model(model), block, wraps)
        if levels != {"summary"}:
            sys.stdout.write(_rows(model, block, scored, wraps, levels))
            sys.stdout.flush()
        log10_all += float(scored.log10_probs.sum(dtype=np.float64))
        log10_known += float(scored.log10_probs[scored.ids != UNK].sum(dtype=np.float64))
        tokens, unknown = tokens + len(scored.ids), unknown + int(np.count_nonzero(scored.ids == UNK))
    if "summary" in levels:
        print(f"Perplexity including OOVs:\t{_perplexity(log10_all, tokens)}")
        print(f"Perplexity excluding OOVs:\t{_perplexity(log10_known, tokens - unknown)}")
        print(f"OOVs:\t{unknown}\nTokens:\t{tokens}")
