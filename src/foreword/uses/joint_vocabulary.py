"""Compare models with different vocabularies over their joint vocabulary.

`<unk>` stands for all the words that a model lacks, so the fewer words it has, the less it has to predict. In a
comparison each model is therefore extended to the union of the vocabularies, as in a mixture: its probability of
`<unk>` is shared equally between `<unk>` and the words that only the others know.
"""

from collections.abc import Callable, Iterable, Sequence
from itertools import compress
from typing import NamedTuple, Self

import numpy as np

from foreword.errors import ForewordError
from foreword.mixture.union import Widening
from foreword.model.backend import Backend
from foreword.model.evaluation import Evaluation, perplexity_of
from foreword.model.scores import DocumentScores, score_encoded
from foreword.model.stepper import NO_CONTEXT
from foreword.runtime.arrays import LOG10_ZERO, Doubles
from foreword.text.lexicon import EncodedTexts, Lexicon
from foreword.text.rules import TextRules
from foreword.text.vocabulary import Vocabulary
from foreword.text.wordtable import BOS, EOS, UNK, WordTable

Encoder = Callable[[Lexicon, Sequence[str]], EncodedTexts]


class Coverage(NamedTuple):
    """What the rule needs to know of a model, so that the model need not stay in memory."""

    lexicon: Lexicon
    log10_unk_correction: float  # if its file lists no `<unk>`, what makes that as likely as its rarest word; else 0

    @classmethod
    def of(cls, model: Backend) -> Self:
        log10_unknown = model.score_ids(np.array([BOS, UNK, EOS], np.uint32))[1]
        if not -np.inf < log10_unknown <= LOG10_ZERO:
            return cls(model.lexicon, 0.0)
        probs = model.stepper.distribution(NO_CONTEXT)
        rarest = probs[probs > 10 ** (LOG10_ZERO + 1)].min(initial=1)
        return cls(model.lexicon, float(np.log10(rarest / probs[UNK])) if probs[UNK] else 0.0)


def same_tokenization(rules: Iterable[TextRules]) -> bool:
    """Whether the same options gave all these rules, so that their tokens are comparable."""
    first, *others = rules
    return all(other.same_options_as(first) for other in others)


def with_same_tokenization(models: Sequence[Backend]) -> list[Backend]:
    """The models, all finding sentences as the first does. Raises if their text rules differ in any other way."""
    first = models[0].lexicon.rules
    models = [_with_split_of(model, first) for model in models]
    if not same_tokenization(model.lexicon.rules for model in models):
        signatures = dict.fromkeys(model.lexicon.rules.signature for model in models)
        advice = "train them with the same --tokenizer, --normalize and --lowercase"
        if any(model.lexicon.rules.tokenizer.is_learnt for model in models):
            advice += "; bpe:N learns other subwords from each text, so train the others with --tokenizer FIRST.fw"
        raise ForewordError(
            f"the models have different tokenizers ({' and '.join(signatures)}), so their cross-entropies do not "
            f"compare; {advice}"
        )
    return models


def _with_split_of(model: Backend, other: TextRules) -> Backend:
    rules = model.lexicon.rules.with_split_of(other)
    return model if rules == model.lexicon.rules else model.with_rules(rules)


def log10_shares(models: Sequence[Coverage]) -> list[float]:
    """For each model, what to add to its log10 P of an OOV token. Only models with one tokenization are joined."""
    shares = [0.0] * len(models)
    remaining = list(range(len(models)))
    while remaining:
        group = [at for at in remaining if same_tokenization(models[each].lexicon.rules for each in (remaining[0], at))]
        remaining = [at for at in remaining if at not in group]
        if len(group) > 1:
            joint = _union([models[at].lexicon.vocabulary for at in group])
            for at in group:
                shares[at] = _log10_share(models[at], joint)
    return shares


def joint_perplexity(result: Evaluation, log10_share: float) -> float:
    """A model's perplexity over the joint vocabulary, given its entry of `log10_shares`."""
    return perplexity_of(result.log10_prob + log10_share * result.oov, result.tokens)


class JointScorer:
    """Scores the same documents with two or more models, over their joint vocabulary."""

    def __init__(self, models: Sequence[Backend]) -> None:
        models = with_same_tokenization(models)
        joint = _union([model.vocabulary for model in models])
        self._models = models
        self.log10_shares = [_log10_share(Coverage.of(model), joint) for model in models]
        # Text is read once, into the joint vocabulary, by all that have the same rules and can spell their words.
        self._lexicons = [
            Lexicon(model.lexicon.rules, joint) if model.vocabulary.has_spellings else model.lexicon for model in models
        ]
        self._own_ids = [
            joint.ids_in(model.vocabulary) if model.vocabulary.has_spellings else np.arange(len(joint), dtype=np.uint32)
            for model in models
        ]

    def scores(self, texts: Sequence[str], encode: Encoder = Lexicon.encode_documents) -> list[DocumentScores]:
        """Each model's own scores of the texts, before its share is applied."""
        encoded = {lexicon: encode(lexicon, texts) for lexicon in set(self._lexicons)}
        scores = []
        for model, lexicon, own_ids in zip(self._models, self._lexicons, self._own_ids, strict=True):
            ids, starts, _ = encoded[lexicon]
            scores.append(score_encoded(model, own_ids[ids], starts))
        return scores

    def perplexities(self, texts: Sequence[str]) -> Doubles:
        """The [text, model] perplexities over the joint vocabulary. Those of an empty text are infinite."""
        shared = zip(map(DocumentScores.without_empty, self.scores(texts)), self.log10_shares, strict=True)
        return np.column_stack([scores.adding_to_unknown(share).perplexities for scores, share in shared])


def _log10_share(model: Coverage, joint: Vocabulary) -> float:
    return model.log10_unk_correction + float(Widening(model.lexicon.vocabulary, joint).log10_share)


def _union(vocabularies: Sequence[Vocabulary]) -> Vocabulary:
    """The union of the vocabularies. A word that a KenLM binary knows only by its hash is spelt as that number."""
    table = WordTable()
    for vocabulary in vocabularies:
        if vocabulary.has_spellings:
            table.scan(vocabulary.spellings, grow=True)
    spelt = Vocabulary(table.spellings)
    for vocabulary in vocabularies:
        if not vocabulary.has_spellings:
            is_new = np.ones(len(vocabulary), bool)
            is_new[spelt.ids_in(vocabulary)] = False
            table.scan(b"".join(compress(vocabulary.spellings.splitlines(keepends=True), is_new.tolist())), grow=True)
    return Vocabulary(table.spellings)
