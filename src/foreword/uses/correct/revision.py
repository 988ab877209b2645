"""The second pass of correcting: the models of `--also` judge the close calls of the search."""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from foreword.model.backend import Backend
from foreword.runtime.arrays import Doubles
from foreword.text.tokenizers import WordTokenizer
from foreword.text.wordtable import UNK
from foreword.uses.correct.paths import Call, Path
from foreword.uses.second_pass.candidates import Candidates, Edit
from foreword.uses.second_pass.choice import ScoredEdits
from foreword.uses.second_pass.scoring import SecondPass

_WEIGHT = 0.7
_COST_RELIEF = 0.4  # the costs of respelling guard against a weak model's mistakes, and this share of them is for that
_NGRAM_WEIGHT = 0.25  # a short context adds little to the first model but its own domain


class Judged(NamedTuple):
    """Paths, their close calls, and the scores of those."""

    paths: Sequence[Path]
    calls: Sequence[Sequence[Call]]
    scored: ScoredEdits

    def gains(self, weights: Sequence[float]) -> Doubles:
        """Each call's log10 odds, with each model's view in place of that share of the first model's.

        A model that reads both texts alike, as one without capitals may, has no say.
        """
        odds = self.scored.first_pass
        calls = [call for own in self.calls for call in own]
        of_first = odds + np.array([call.cost * (1 if call.slot % 2 else 1 - _COST_RELIEF) for call in calls])
        views = self.scored.log10_probs
        gains: Doubles = odds + np.array(weights) @ ((views - of_first) * (views != 0))
        return gains

    def apply(self, weights: Sequence[float]) -> None:
        """Put the calls that win into the paths."""
        gains = self.gains(weights)
        rest = zip(gains.clip(-30, 30).tolist(), self.scored.best_mask(gains).tolist(), strict=True)
        for path, calls in zip(self.paths, self.calls, strict=True):
            judged = [(call, 10**gain, wins) for call, (gain, wins) in zip(calls, rest, strict=False)]
            totals: dict[int, float] = {}
            for call, odds, _ in judged:
                totals[call.slot] = totals.get(call.slot, 1.0) + odds
            path.confidences = {slot: 1 / total for slot, total in totals.items()}
            for call, odds, wins in judged:
                for slot, option in call.options.items() if wins else ():
                    path.chosen[slot] = option
                    path.confidences[slot] = odds / totals[call.slot]


class Reviser:
    """Threads may share it."""

    def __init__(self, also: Sequence[Backend]) -> None:
        self._second_pass = SecondPass([_reading_prose(model.for_ranking()) for model in also])
        self._usual_weights = [(_NGRAM_WEIGHT if model.max_order else _WEIGHT) / len(also) for model in also]

    @property
    def usual_weight(self) -> float:
        return sum(self._usual_weights)

    def weights(self, total: float | None) -> list[float]:
        """Each model's share of the `total`, or of the usual one."""
        return [weight * (1 if total is None else total / self.usual_weight) for weight in self._usual_weights]

    def judge(self, paths: Sequence[Path]) -> Judged:
        calls = [list(path.close_calls()) for path in paths]
        return Judged(paths, calls, self._second_pass.score(list(map(_candidates, paths, calls))))


def _reading_prose(model: Backend) -> Backend:
    """A model that learnt a sentence a line, or tokenized text, would else misread the marks of a passage."""
    rules = model.lexicon.rules
    if model.open_vocabulary:
        return model
    if rules.tokenizer.pretokenized and UNK not in model.vocabulary.table.word_ids(b",\n.\n"):
        rules = replace(rules, tokenizer=WordTokenizer())
    return model.with_rules(replace(rules, split="sentences") if rules.keeps_lines else rules)


def _candidates(path: Path, calls: Sequence[Call]) -> Candidates:
    words = [f" {path.chunk(at, {})}" for at in range(len(path.chosen) // 2 if calls else 0)]
    edits = []
    for call in calls:
        start, end = min(call.options) // 2, max(call.options) // 2 + 1
        edits.append(
            Edit(start, end, tuple(f" {path.chunk(at, call.options)}" for at in range(start, end)), call.log10_odds)
        )
    return Candidates(words, edits)
