"""The cross-entropy difference of a record under an in-domain model and a general one (Moore and Lewis 2010)."""

import math
from collections.abc import Sequence

import numpy as np

from foreword.model.backend import Backend
from foreword.model.scores import DocumentScores, score_encoded
from foreword.runtime.arrays import Doubles
from foreword.text.lexicon import EncodedTexts
from foreword.text.wordtable import MARKERS
from foreword.uses.joint_vocabulary import Encoder, JointScorer, with_same_tokenization
from foreword.uses.oov import log10_oov_correction


class JointDifference:
    """With a fixed penalty for each OOV word, or for --ccnet over the two models' joint vocabulary."""

    def __init__(self, models: Sequence[Backend], encode: Encoder, unk_penalty: float | None, ccnet: bool) -> None:
        self._ccnet = ccnet
        self._joint = JointScorer(models)
        self._encode = encode
        self._penalty = unk_penalty or 0.0
        self._log10_shares = self._joint.log10_shares if unk_penalty is None else [-unk_penalty] * 2

    def __call__(self, texts: Sequence[str]) -> tuple[DocumentScores, Doubles]:
        """The in-domain model's scores of the texts, and the differences in bits a token."""
        in_domain, general = self._joint.scores(texts, self._encode)
        in_domain_share, general_share = self._log10_shares
        compared = in_domain if self._ccnet else in_domain.without_empty()
        differences = _difference_in_bits(
            compared.adding_to_unknown(in_domain_share).log10_perplexities,
            general.adding_to_unknown(general_share).log10_perplexities,
        )
        return in_domain.adding_to_unknown(-self._penalty), differences


class OovSpellingDifference:
    """The default. One character model scores the spellings of both models' OOV words.

    That alone would leave gibberish near 0, since both models find it equally bad. So the in-domain model must also
    beat spelling out every word, which it does not on gibberish or on another language. Over the joint vocabulary,
    such text would be decided by the two models' P(`<unk>`) alone, and all of it could pass.
    """

    def __init__(self, models: Sequence[Backend]) -> None:
        self._models = with_same_tokenization(models)
        vocabularies = (model.vocabulary for model in models)
        self._spelling = max(vocabularies, key=lambda words: (words.has_spellings, len(words))).spelling_model
        self._log10_corrections = [log10_oov_correction(model) for model in models]
        self._known_spellings = self._spelling.log10_probs(models[0].vocabulary.spellings)
        self._known_spellings[: len(MARKERS)] = 0

    def __call__(self, texts: Sequence[str]) -> tuple[DocumentScores, Doubles]:
        """The in-domain model's scores of the texts, and the differences in bits a token."""
        domain = self._models[0]
        lexicons = [model.lexicon for model in self._models]
        tokenized = {rules: rules.tokenize_documents(texts) for rules in {lexicon.rules for lexicon in lexicons}}
        in_domain_texts, general_texts = (lexicon.encode_tokenized(*tokenized[lexicon.rules]) for lexicon in lexicons)
        scores = score_encoded(domain, in_domain_texts.ids, in_domain_texts.starts)
        general = score_encoded(self._models[1], general_texts.ids, general_texts.starts)
        in_domain_correction, general_correction = self._log10_corrections

        log10_oov_spellings = self._log10_oov_spellings(in_domain_texts)
        log10_all_spellings = log10_oov_spellings + np.add.reduceat(
            self._known_spellings[in_domain_texts.ids], in_domain_texts.starts
        )
        in_domain = scores.adding_to_unknown(in_domain_correction).adding(log10_oov_spellings)
        general = general.adding_to_unknown(general_correction).adding(self._log10_oov_spellings(general_texts))
        baseline = np.minimum(general.log10_perplexities, -log10_all_spellings / in_domain.tokens)
        differences = _difference_in_bits(in_domain.without_empty().log10_perplexities, baseline)
        return scores.sharing_unk(domain, in_domain_texts), differences

    def _log10_oov_spellings(self, texts: EncodedTexts) -> Doubles:
        return texts.sum_over_oov(self._spelling.log10_probs(texts.unknown))


@np.errstate(invalid="ignore")
def _difference_in_bits(in_domain: Doubles, general: Doubles) -> Doubles:
    """From two models' log10 perplexities. A record that neither allows is the worst."""
    return np.where(np.isinf(in_domain), np.inf, (in_domain - general) / math.log10(2))
