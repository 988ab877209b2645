"""The perplexity of each record, and with a second model its cross-entropy difference."""

import unicodedata
from collections.abc import Callable, Sequence

import numpy as np

from foreword.errors import ForewordError, warn
from foreword.model.backend import Backend
from foreword.model.scores import score_encoded
from foreword.records.writer import Annotations
from foreword.runtime.arrays import Doubles, Mask
from foreword.text.lexicon import EncodedTexts, Lexicon
from foreword.text.normalize.ccnet import normalize_document, normalize_lines
from foreword.text.rules import TextRules
from foreword.text.tokenizers.subwords import SubwordTokenizer
from foreword.text.training.choice import named_tokenizer
from foreword.uses.filter.difference import JointDifference, OovSpellingDifference
from foreword.uses.filter.settings import FilterSettings

FIELDS = ("perplexity", "cross_entropy_difference")

_SAMPLED_TOKENS = 2000
_MAX_UNNORMALISED = 0.01  # of a vocabulary; SentencePiece's own normalisation brings a few capitals and digits back


class PerplexityScorer:
    higher_is_better = False

    def __init__(self, models: Sequence[Backend], settings: FilterSettings) -> None:
        """The first model is the in-domain one, and any second the general one."""
        models = [model.without_cache() for model in models]
        if settings.tokenizer is not None:
            models = _with_tokenizer(models, settings.tokenizer)
        self.columns = len(models)
        self.measure: str | None = "perplexity" if len(models) == 1 else "cross-entropy difference"
        self._settings = settings
        self._encode = _encode_as_ccnet if settings.ccnet else Lexicon.encode_documents
        # CCNet's figures give an unknown word all of P(<unk>).
        penalty = (settings.unk_penalty or 0) if settings.ccnet else settings.unk_penalty
        self._model = models[0].with_unk_penalty(penalty)
        self._difference: JointDifference | OovSpellingDifference | None = None
        if len(models) > 1 and penalty is None:
            self._difference = OovSpellingDifference(models)
        elif len(models) > 1:
            self._difference = JointDifference(models, self._encode, settings.unk_penalty, settings.ccnet)
        if settings.ccnet:
            for name, model in zip(("the model", "the --against model"), models, strict=False):
                _warn_unless_trained_as_ccnet(model.lexicon, name)

    def __call__(self, texts: Sequence[str]) -> Doubles:
        """A row for each text, with a column for each of `FIELDS` that the models give."""
        values = np.empty((len(texts), self.columns))
        if not texts:
            return values
        if self._difference is None:
            encoded = self._encode(self._model.lexicon, texts)
            in_domain = score_encoded(self._model, encoded.ids, encoded.starts).sharing_unk(self._model, encoded)
        else:
            in_domain, values[:, 1] = self._difference(texts)
        if self._settings.ccnet:
            values[:, 0] = np.round(in_domain.perplexities, 1)
        else:
            values[:, 0] = in_domain.without_empty().perplexities
        return values

    def averaged(self, values: Doubles, average: Callable[[Doubles], Doubles]) -> Doubles:
        return np.column_stack([np.exp(average(np.log(values[:, 0]))), *map(average, values.T[1:])])

    def within_limits(self, values: Doubles) -> Mask:
        maxima = (self._settings.max_perplexity, self._settings.max_difference)
        limits = [np.inf if limit is None else limit for limit in maxima[: self.columns]]
        return np.logical_and.reduce(values <= limits, axis=1) & (values[:, 0] >= (self._settings.min_perplexity or 0))

    def annotations(self, values: Doubles) -> Annotations:
        return dict(zip(FIELDS, values.T, strict=False))


def _with_tokenizer(models: Sequence[Backend], name: str) -> list[Backend]:
    """The models, with the tokenizer of that name for each that has none of its own."""
    if not any(model.lexicon.rules.is_plain for model in models):
        raise ForewordError(
            f"the model has its own tokenizer, {models[0].lexicon.rules.signature}; leave out --tokenizer"
        )
    tokenizer = named_tokenizer(name)
    if tokenizer.must_learn:
        raise ForewordError(
            f"--tokenizer {name} learns new subwords, which only `train` can do, and the model would not know them; "
            "name the file of the tokenizer that it was trained with, or use its .fw file, which holds that"
        )
    return [model.with_rules(TextRules(tokenizer)) if model.lexicon.rules.is_plain else model for model in models]


def _encode_as_ccnet(lexicon: Lexicon, texts: Sequence[str]) -> EncodedTexts:
    """Each text as one normalised line. SentencePiece gets that untouched, as it does in CCNet.

    A model that has that normalisation among its own rules reads sentences, as it did in training.
    """
    if "ccnet" in lexicon.rules.normalize.steps:
        return lexicon.encode_documents(texts)
    lines = list(map(normalize_document, texts))
    tokenizer = lexicon.rules.tokenizer
    if type(tokenizer) is SubwordTokenizer and lexicon.rules.normalize == lexicon.rules.normalize.case_only:
        return lexicon.encode_texts([tokenizer.pieces(line) + "\n" for line in lines])
    return lexicon.encode_documents(lines)


def _warn_unless_trained_as_ccnet(lexicon: Lexicon, name: str) -> None:
    """Warn if the model has tokens that CCNet's normalisation would have changed. An ARPA file shows that too."""
    vocabulary = lexicon.vocabulary
    if "ccnet" in lexicon.rules.normalize.steps or not vocabulary.has_spellings:
        return
    sample = vocabulary.spellings.split()[:: len(vocabulary) // _SAMPLED_TOKENS + 1]
    tokens = [token.decode(errors="replace") for token in sample if not token.startswith(b"<")]  # as <0xE9> does
    if not lexicon.rules.tokenizer.tokens_are_text:
        tokens = [lexicon.rules.tokenizer.word_of([token]) for token in tokens]
    changed = [token for token in tokens if _composed(normalize_lines(token)) != _composed(token)]
    if len(changed) > _MAX_UNNORMALISED * len(tokens):
        warn(
            f"{name} was not trained on text that --ccnet has normalised: {len(changed) / len(tokens):.0%} of its "
            f"tokens, such as {changed[0]!r:.40}, have capitals, digits or accents, so its perplexities will be too "
            "high; leave out --ccnet, or train it with `train --normalize ccnet`"
        )


def _composed(token: str) -> str:
    """CCNet takes Hangul syllables apart, and SentencePiece joins them again."""
    return unicodedata.normalize("NFC", token)
