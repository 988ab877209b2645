"""Choose each utterance's best hypothesis by: first pass + weight * log10 P - penalty * words."""

from functools import cached_property
from typing import NamedTuple

import numpy as np

from foreword.errors import ForewordError
from foreword.jit.kernels import kernel
from foreword.model.backend import Backend
from foreword.model.scores import score_sentences
from foreword.runtime import threads
from foreword.runtime.arrays import Array, Doubles, Ints
from foreword.text.tokens import split_on_spaces
from foreword.text.wordtable import UNK
from foreword.uses.rescore.nbest import Lists
from foreword.uses.unknown_words import warn_if_mostly_unknown

_LOG10_IMPOSSIBLE = -1e4  # in the place of minus infinity, which no weight could scale
_WEIGHTS = np.logspace(-2.5, 2.5, 41)  # times the weight at which the model counts as much as the first pass
_PENALTIES = np.linspace(-6, 6, 49)  # in units of the weight, or of that even weight if it is larger


class Weights(NamedTuple):
    weight: float
    penalty: float


@kernel
def _choose(features: Doubles, bounds: Ints, weight: float, penalty: float, chosen: Ints) -> None:
    """For each utterance, the index of the hypothesis with the best total. Of equal totals the earlier wins."""
    for utterance in range(len(chosen)):
        best = -np.inf
        chosen[utterance] = bounds[utterance]
        for at in range(bounds[utterance], bounds[utterance + 1]):
            total = features[at, 0] + weight * features[at, 1] - penalty * features[at, 2]
            if total > best:
                best = total
                chosen[utterance] = at


class Reranker:
    def __init__(self, model: Backend, lists: Lists, unk_penalty: float | None) -> None:
        different = list(dict.fromkeys(lists.texts))
        warn_if_mostly_unknown(model, different, lists.name)
        scores = score_sentences(model, different)
        if unk_penalty:
            ids, starts = model.lexicon.encode_lines(different)
            scores -= unk_penalty * np.add.reduceat(ids == UNK, starts)
        score_of = dict(zip(different, scores.tolist(), strict=True))
        self.lists = lists
        self.log10_probs = np.maximum([score_of[text] for text in lists.texts], _LOG10_IMPOSSIBLE)
        words = [len(split_on_spaces(text)) for text in lists.texts]
        self._features = np.column_stack([lists.first_pass, self.log10_probs, words])

    def choose(self, weights: Weights) -> Ints:
        """For each utterance, an index into `lists.texts`."""
        chosen = np.empty(len(self.lists.hypotheses), np.int64)
        _choose(self._features, self.lists.bounds, float(weights.weight), float(weights.penalty), chosen)
        return chosen

    @cached_property
    def errors(self) -> Ints:
        """Each hypothesis's substitutions, deletions and insertions."""
        import jiwer

        lists = self.lists
        words = jiwer.ReduceToListOfListOfWords()
        pairs = [(lists.references[name], one.text) for name, listed in lists.hypotheses.items() for one in listed]
        aligned = ((pair, jiwer.process_words(*pair, words, words)) for pair in set(pairs))
        counts = {pair: found.substitutions + found.deletions + found.insertions for pair, found in aligned}
        return np.array([counts[pair] for pair in pairs])

    def error_rates(self, chosen: Ints) -> dict[str, float]:
        """The word error rate in percent: of the first pass, of the `chosen` hypotheses, and of the best possible."""
        if not (words := sum(len(split_on_spaces(reference)) for reference in self.lists.references.values())):
            raise ForewordError(f"the references of {self.lists.name} hold no words, so there is no error rate")
        starts = self.lists.bounds[:-1]
        counts = self.errors[starts], self.errors[chosen], np.minimum.reduceat(self.errors, starts)
        return {
            f"wer_{name}": 100 * int(each.sum()) / words
            for name, each in zip(("before", "after", "oracle"), counts, strict=True)
        }

    def tune(self) -> Weights:
        """The point of a grid with the fewest errors on and around it, since a lone dip is luck."""
        even = self._even_weight()
        errors = self.errors
        grid = [
            Weights(even * weight, even * max(1, weight) * penalty) for weight in _WEIGHTS for penalty in _PENALTIES
        ]
        totals = np.array(threads.each(lambda weights: errors[self.choose(weights)].sum(), grid))
        surface = totals.reshape(len(_WEIGHTS), -1)
        best = int((_blurred(surface) + 1e-6 * np.abs(_PENALTIES)).argmin())
        if totals[best] >= errors[self.choose(Weights(0, 0))].sum():
            return Weights(0.0, 0.0)
        return Weights(*(float(f"{value:.6g}") for value in grid[best]))

    def _even_weight(self) -> float:
        """The weight at which the model's scores spread as widely within a list as the first pass's do."""
        bounds = self.lists.bounds[:-1]
        scores = self._features[:, :2]
        spreads = np.maximum.reduceat(scores, bounds) - np.minimum.reduceat(scores, bounds)
        first_pass, model = (np.median(spread[spread > 0]) if spread.any() else 1 for spread in spreads.T)
        return float(first_pass / model)


def _blurred(surface: Array) -> Doubles:
    """Each point as the mean of itself and of the square of nine around it."""
    squares = np.lib.stride_tricks.sliding_window_view(np.pad(surface, 1, mode="edge"), (3, 3))
    return (surface + squares.mean(axis=(2, 3))) / 2
