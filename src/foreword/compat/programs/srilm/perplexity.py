"""The lines that `ngram -ppl` prints."""

from collections.abc import Iterator
from itertools import islice, pairwise
from typing import NamedTuple

import numpy as np

from foreword.compat.programs.srilm.common import LOG10_ZEROPROB
from foreword.compat.tokenized import TokenDetector
from foreword.credentials import redact_url
from foreword.model.backend import Backend
from foreword.model.evaluation import perplexity_of
from foreword.runtime.arrays import Floats, Ids, Mask
from foreword.runtime.tallies import add_up
from foreword.text.corpus import Corpus
from foreword.text.lexicon import Lexicon, text_blocks
from foreword.text.rules import PLAIN
from foreword.text.tokens import split_on_spaces
from foreword.text.wordtable import BOS, EOS, MARKERS, UNK

_LINES_AT_ONCE = 20_000


class _Totals(NamedTuple):
    sentences: int = 0
    words: int = 0
    oovs: int = 0
    zeroprobs: int = 0
    log10_prob: float = 0.0

    @classmethod
    def of(cls, ids: Ids, log10_probs: Floats, oov: Mask) -> "_Totals":
        sentences = int(np.count_nonzero(ids == BOS))
        oovs = int(oov.sum())
        zero = np.isinf(log10_probs)
        total = float(log10_probs[~zero].sum(dtype=np.float64))
        return cls(sentences, len(ids) - 2 * sentences, oovs, int(zero.sum()) - oovs, total)

    def __str__(self) -> str:
        scored = self.words - self.oovs - self.zeroprobs
        ppl, ppl1 = (
            f"{perplexity_of(self.log10_prob, tokens):.7g}" if tokens > 0 else "undefined"
            for tokens in (scored + self.sentences, scored)
        )
        return (
            f"{self.sentences} sentences, {self.words} words, {self.oovs} OOVs\n"
            f"{self.zeroprobs} zeroprobs, logprob= {self.log10_prob:.7g} ppl= {ppl} ppl1= {ppl1}"
        )


def _word_rows(words: list[str], log10_probs: list[float], tags: list[str]) -> Iterator[str]:
    """The row that -debug 2 prints for each word. Each list starts with an item for `<s>`."""
    for at in range(1, len(words)):
        event = f"p( {words[at]} | {words[at - 1]} {'...' * (at > 1)})"
        yield f"\t{event} \t= {tags[at]} {10 ** log10_probs[at]:.7g} [ {log10_probs[at]:.7g} ]"


def _without(skipped: set[str], line: str) -> str:
    if not any(word in line for word in skipped):
        return line
    return " ".join(word for word in split_on_spaces(line) if word not in skipped)


def _token_lines(lexicon: Lexicon, text: Corpus) -> Iterator[str]:
    """The sentences of a text as the model's rules find them, or its lines if it is all tokenized already."""
    if not lexicon.rules.is_plain:
        text = text.rereadable()
        detector = TokenDetector(lexicon)
        if all(
            detector.is_tokenized(block, lexicon.vocabulary.table.scan(block.encode(), keep_blank=True), after_plain)
            for block, after_plain in detector.in_order(text_blocks(text, PLAIN))
        ):
            lexicon = Lexicon(PLAIN, lexicon.vocabulary)
    return lexicon.token_lines(text)


def print_perplexity(model: Backend, text: Corpus, debug: int, unknown: str, skipped: set[str]) -> None:
    """Print what `ngram -ppl` does. `unknown` is the spelling of the unknown word; `skipped` words do not count.

    A word with no probability is an OOV if it is the unknown word, and else a zeroprob.
    """
    totals = _Totals()
    remaining = (line for line in _token_lines(model.lexicon, text) if line.strip(" \t\f\v"))
    (unknown_id,) = model.vocabulary.ids_of([unknown])
    while lines := list(islice(remaining, _LINES_AT_ONCE)):
        filtered = [_without(skipped, line) for line in lines]
        ids, starts, _ = model.lexicon.encode_texts([f"{line}\n" for line in filtered])
        ids[ids == UNK] = unknown_id
        log10_probs = model.score_ids(ids)
        log10_probs[log10_probs < LOG10_ZEROPROB] = -np.inf
        oov = (ids == unknown_id) & np.isinf(log10_probs)
        totals = add_up(totals, [_Totals.of(ids, log10_probs, oov)])
        if debug > 1:
            lengths = model.ngram_lengths(ids)
            tags = [""] * len(ids) if lengths is None else [f"[{length}gram]" for length in lengths.tolist()]
            tags = np.where(oov, "[OOV]", tags).tolist()
        for at, (begin, end) in enumerate(pairwise([*starts.tolist(), len(ids)]) if debug else ()):
            print(" ".join(split_on_spaces(lines[at])))
            if debug > 1:
                words = split_on_spaces(filtered[at])
                marked = zip([MARKERS[BOS], *words, MARKERS[EOS]], ids[begin:end].tolist(), strict=True)
                words = [unknown if token == unknown_id else word for word, token in marked]
                print(*_word_rows(words, log10_probs[begin:end].tolist(), tags[begin:end]), sep="\n")
            print(_Totals.of(ids[begin:end], log10_probs[begin:end], oov[begin:end]), end="\n\n")
    print(f"file {redact_url(str(text.paths[0]))}: {totals}")
