"""The weights for lists with no development set, from the lists alone.

A first pass's scores may have any scale, and a model of another domain only does harm. So each model's scores are
brought to the first pass's range, and then count by how well the model fits the first pass's own text.
"""

import numpy as np

from foreword.uses.second_pass.choice import Weights
from foreword.uses.second_pass.lists import Lists
from foreword.uses.second_pass.scoring import SecondPass, word_counts
from foreword.uses.second_pass.tuning import balanced_weight

_SAMPLED_LISTS = 64
_SAMPLED_TEXTS = 10  # of each

# These were chosen on the development lists of docs/benchmarks.md.
_MIN_FIT = 0.15  # n-gram models of other domains stayed below it
_SHARE_PER_FIT = 1.5  # of the balanced weight, above that


def default_weights(lists: Lists, second_pass: SecondPass) -> Weights:
    """The penalty gives each word back what a usual one costs, or a text that stops early would win."""
    sample = _sample(lists)
    scored = sample.score(second_pass)
    firsts = [sample.texts[at] for at in sample.bounds[:-1].tolist()]
    texts = [*firsts, *map(_backwards, firsts)]
    scores = np.array([second_pass.log10_probs(at, texts)[:, 1] for at in range(len(second_pass.models))])
    forwards, backwards = -scores.reshape(len(scores), 2, -1).sum(axis=2).T
    fits = 1 - forwards / backwards.clip(min=1e-9)  # the share of the surprisal that the words' order takes away
    shares = _SHARE_PER_FIT * (fits - _MIN_FIT).clip(min=0)
    if shares.any():
        shares *= shares / shares.sum()  # models know much the same, so together they count as one
    weights = shares * [balanced_weight(scored, row) for row in scored.log10_probs]
    penalty = 0 - weights @ forwards / (word_counts(firsts) + 1).sum()
    return Weights(tuple(float(f"{weight:.3g}") for weight in weights), float(f"{penalty:.3g}"))


def _sample(lists: Lists) -> Lists:
    """The heads of evenly spaced lists. One with a single text shows no range, and comes only if all are so."""
    sizes = np.diff(lists.bounds)
    wanted = np.flatnonzero(sizes >= min(2, sizes.max()))
    wanted = wanted[np.unique(np.linspace(0, len(wanted) - 1, _SAMPLED_LISTS).round().astype(int))]
    sizes = sizes[wanted].clip(max=_SAMPLED_TEXTS)
    rows = [start + at for start, size in zip(lists.bounds[wanted], sizes, strict=True) for at in range(size)]
    return Lists([lists.texts[row] for row in rows], lists.first_pass[rows], np.cumsum([0, *sizes]))


def _backwards(text: str) -> str:
    """The words in reverse order, or the characters if there are no spaces."""
    words = text.split()
    return " ".join(reversed(words)) if len(words) > 1 else text[::-1]
