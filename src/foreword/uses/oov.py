"""Corrections and warnings for OOV words, which can mislead a comparison of texts or of models."""

import math
from collections.abc import Sequence

import numpy as np

from foreword.errors import warn
from foreword.model.backend import Backend
from foreword.text.lexicon import Lexicon
from foreword.text.wordtable import EOS, UNK
from foreword.uses.joint_vocabulary import Coverage, same_tokenization

_MAX_OOV_RATE = 0.3
SAMPLED_SENTENCES = 5000


def log10_oov_correction(model: Backend) -> float:
    """What turns P(`<unk>`) into the probability of any unknown word, which their spellings then share.

    An untrained `<unk>` has only one word's part of the mass that smoothing spreads evenly over the vocabulary.
    """
    return 0.0 if model.unk_is_trained else Coverage.of(model).log10_unk_correction + math.log10(len(model.vocabulary))


def warn_if_high_oov_rate(model: Backend, sentences: Sequence[str], name: str) -> None:
    ids, _ = model.lexicon.encode_lines(sentences[:SAMPLED_SENTENCES])
    oov = np.count_nonzero(ids == UNK)
    known = np.count_nonzero(ids > EOS)
    if oov > _MAX_OOV_RATE * (oov + known):
        warn(
            f"{oov / (oov + known):.0%} of the words of {name} are unknown to the model; "
            "check that their language and spelling are those of its training text"
        )


def warn_unless_comparable(lexicons: Sequence[Lexicon]) -> None:
    """Warn if the models' own perplexities do not compare, and name the figure that does."""
    if not same_tokenization(lexicon.rules for lexicon in lexicons):
        advice = "across tokenizers compare bits per byte"
    elif len({lexicon.vocabulary.digest for lexicon in lexicons}) > 1:
        advice = (
            "compare those over their joint vocabulary (perplexity_joint), in which a model pays for words it lacks"
        )
    else:
        return
    warn(f"the models have different vocabularies or tokenizers, so their own perplexities do not compare; {advice}")
