"""The scores of sentences: whole, or word by word."""

import math
from collections.abc import Callable, Iterable, Sequence
from itertools import islice, repeat
from typing import NamedTuple, Self

import numpy as np

from foreword.model.backend import Backend
from foreword.model.token_rows import TokenScore, shown_rows
from foreword.model.word_probability import corrected_scores, needs_space_correction
from foreword.runtime import threads
from foreword.runtime.arrays import Array, Doubles, Ids, Ints
from foreword.text.lexicon import EncodedTexts, Sentence
from foreword.text.tokens import split_on_spaces
from foreword.text.vocabulary import encode_utf8
from foreword.text.wordtable import BOS, EOS, MARKERS, UNK

_LINES_PER_BATCH = 1 << 11  # few enough that one block of a file keeps several threads busy


def _sharing_unk(model: Backend, texts: EncodedTexts, log10_probs: Array) -> Array:
    """The scores of the ids, in which each unknown word now has only its own share of P(`<unk>`)."""
    shares = model.log10_shares_of_unk(texts.unknown)
    if np.any(shares):
        log10_probs = log10_probs.astype(np.float64)
        log10_probs[texts.ids == UNK] += shares
    return log10_probs


def score_sentences(model: Backend, sentences: Iterable[Sentence]) -> Doubles:
    """log10 P of each sentence, given `<s>` and with `</s>`. Batches of them are scored on all threads."""

    def score(batch: list[Sentence]) -> Doubles:
        texts = model.lexicon.encode_sentences(batch)
        totals = np.add.reduceat(model.score_ids(texts.ids), texts.starts, dtype=np.float64)
        shares = model.log10_shares_of_unk(texts.unknown)
        return totals + texts.sum_over_oov(shares) if np.any(shares) else totals

    rest = iter(sentences)
    batches = iter(lambda: list(islice(rest, _LINES_PER_BATCH)), [])
    return np.concatenate([np.zeros(0), *threads.stream(score, batches)])


def quick_scorer(model: Backend) -> Callable[[str], float]:
    """`score_sentences` for one sentence, without a batch's fixed costs. It gives NaN where only a batch will do."""
    score = _compiled_scorer(model)
    if score is None:
        return lambda sentence: math.nan
    rules = model.lexicon.rules

    def score_plain_text(sentence: str) -> float:
        return score(sentence.encode()) if sentence.isascii() else score_any_text(sentence)

    def score_any_text(sentence: str) -> float:
        return sum(map(score, encode_utf8(rules.tokenize_line(sentence)).split(b"\n")[:-1]))

    return score_plain_text if rules.is_plain else score_any_text


def _compiled_scorer(model: Backend) -> Callable[[bytes], float] | None:
    compiled = model.stepper.compiled if model.max_order else None
    score_tokens = compiled.sentence_scorer() if compiled else None
    if score_tokens is None or not model.spells_unknown:
        return score_tokens
    score_spellings = model.vocabulary.spelling_model.sentence_scorer(model.vocabulary.table.slots)
    return lambda tokens: score_tokens(tokens) + score_spellings(tokens)


def score_sorted(model: Backend, sentences: Sequence[str]) -> Doubles:
    """`score_sentences` for similar sentences: each is scored once, and sorting batches shared prefixes."""
    distinct = sorted(set(sentences))
    score_of = dict(zip(distinct, score_sentences(model, distinct).tolist(), strict=True))
    return np.array([score_of[sentence] for sentence in sentences])


class DocumentScores(NamedTuple):
    log10_probs: Doubles
    tokens: Ints  # with one `</s>` per sentence
    oov: Ints

    @property
    def log10_perplexities(self) -> Doubles:
        return -self.log10_probs / self.tokens

    @property
    def perplexities(self) -> Doubles:
        with np.errstate(over="ignore"):
            return 10**self.log10_perplexities

    def adding(self, log10_factors: Array) -> Self:
        return self._replace(log10_probs=self.log10_probs + log10_factors)

    def adding_to_unknown(self, log10_factor: float) -> Self:
        """The scores with `log10_factor` added to that of each unknown token."""
        return self.adding(log10_factor * self.oov)

    def sharing_unk(self, model: Backend, texts: EncodedTexts) -> Self:
        """The scores in which each unknown word has only its own share of P(`<unk>`)."""
        shares = model.log10_shares_of_unk(texts.unknown)
        return self.adding(texts.sum_over_oov(shares)) if np.any(shares) else self

    def without_empty(self) -> Self:
        """The scores in which a document with no words is impossible. Its lone `</s>` may cost less than any text."""
        return self._replace(log10_probs=np.where(self.tokens > 1, self.log10_probs, -np.inf))


def score_documents(model: Backend, texts: Sequence[str]) -> DocumentScores:
    """The scores of texts that are each read as a file would be. A blank text is one empty sentence."""
    encoded = model.lexicon.encode_documents(texts)
    return score_encoded(model, encoded.ids, encoded.starts).sharing_unk(model, encoded)


def score_encoded(model: Backend, ids: Ids, starts: Ints) -> DocumentScores:
    """The scores of documents by their ids, and where each starts. An unknown word has all of P(`<unk>`)."""
    return DocumentScores(
        log10_probs=np.add.reduceat(model.score_ids(ids), starts, dtype=np.float64),
        tokens=np.add.reduceat(ids != BOS, starts, dtype=np.int64),
        oov=np.add.reduceat(ids == UNK, starts, dtype=np.int64),
    )


def score_words(
    model: Backend, sentences: Sequence[Sentence], *, entropy: bool, pieces: bool, space_correction: bool | None = None
) -> list[list[TokenScore]]:
    """For each sentence, a row for each word and for `</s>`. With `pieces`, subwords or characters stay apart."""
    scored = score_each_token(model, sentences, entropy=entropy, space_correction=False if pieces else space_correction)
    return [shown_rows(model.lexicon.rules.tokenizer, rows, pieces=pieces) for rows in scored]


def score_each_token(
    model: Backend,
    sentences: Sequence[Sentence],
    *,
    entropy: bool,
    space_correction: bool | None = None,
) -> list[list[TokenScore]]:
    """For each sentence, a row for each token as the vocabulary spells it, and for `</s>`.

    `space_correction` is by default the model's own choice.
    """
    tokenized = [model.lexicon.tokenize_line(sentence) for sentence in sentences]
    texts = model.lexicon.encode_texts(tokenized)
    ids = texts.ids
    predicted = ids != BOS
    log10_probs: Array
    if needs_space_correction(model, space_correction):
        log10_probs = corrected_scores(model, ids)
        lengths = model.ngram_lengths(ids)
    else:
        log10_probs, lengths = model.score_with_lengths(ids)
    columns = zip(
        _sharing_unk(model, texts, log10_probs)[predicted].tolist(),
        (ids[predicted] == UNK).tolist(),
        repeat(None) if lengths is None else lengths[predicted].tolist(),
        map(_entropy_bits, model.stepper.distributions(ids[predicted].tolist())) if entropy else repeat(None),
        strict=False,
    )
    lines = (split_on_spaces(text.replace("\n", f" {MARKERS[EOS]} ")) for text in tokenized)
    return [[TokenScore(token, *next(columns)) for token in tokens] for tokens in lines]


def _entropy_bits(probs: Doubles) -> float:
    return 0.0 - float(probs @ np.log2(np.maximum(probs, 1e-300)))
