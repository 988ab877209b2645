"""The ways in which unknown words mislead a comparison, of texts or of models."""

from collections.abc import Sequence

import numpy as np

from foreword.errors import warn
from foreword.model.backend import Backend
from foreword.model.stepper import NO_CONTEXT
from foreword.text.lexicon import Lexicon
from foreword.text.wordtable import EOS, UNK
from foreword.uses.joint_vocabulary import read_alike

_MOST_UNKNOWN = 0.3
_SAMPLED_SENTENCES = 5000


def warn_if_unknown_is_likely(model: Backend) -> None:
    """Warn if `<unk>` is likelier than the rarest word, which shows that it occurred in training."""
    if model.open_vocabulary:
        return
    probs = model.stepper.distribution(NO_CONTEXT)
    if probs[UNK] > probs[EOS + 1 :].min(initial=1):
        warn(
            "the model was trained with <unk> for its rare words, so it finds any unknown word likely, and favours "
            "gibberish; pass --unk-penalty 4 or so, or 0 to keep its scores"
        )


def warn_if_mostly_unknown(model: Backend, sentences: Sequence[str], name: str) -> None:
    ids, _ = model.lexicon.encode_lines(sentences[:_SAMPLED_SENTENCES])
    unknown = np.count_nonzero(ids == UNK)
    known = np.count_nonzero(ids > EOS)
    if unknown > _MOST_UNKNOWN * (unknown + known):
        warn(
            f"{unknown / (unknown + known):.0%} of the words of {name} are unknown to the model; "
            "check that their case and punctuation are those of its training text"
        )


def warn_unless_comparable(lexicons: Sequence[Lexicon]) -> None:
    """Warn if the models' own perplexities do not compare, and name the figure that does."""
    if not read_alike(lexicon.rules for lexicon in lexicons):
        advice = "across tokenizers compare bits per byte, if few tokens are unknown"
    elif len({lexicon.vocabulary.digest for lexicon in lexicons}) > 1:
        advice = (
            "compare those over their joint vocabulary (perplexity_joint), in which a model pays for words it lacks"
        )
    else:
        return
    warn(f"the models have different vocabularies or tokenizers, so their own perplexities do not compare; {advice}")
