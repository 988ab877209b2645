"""Rescoring from start to end: read the n-best lists, tune, rerank, and measure."""

import math
import os
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import cached_property, partial
from pathlib import Path
from typing import Any

import numpy as np

from foreword.errors import ForewordError, warn
from foreword.model.backend import Backend
from foreword.runtime.arrays import Doubles, Ints
from foreword.uses.comparison import Comparison, default_form
from foreword.uses.rescore.default_weights import default_weights
from foreword.uses.rescore.nbest import Nbest, NbestLists, References, read_nbest
from foreword.uses.rescore.settings import RescoringSettings
from foreword.uses.second_pass import tuning
from foreword.uses.second_pass.choice import Weights
from foreword.uses.second_pass.lists import Lists
from foreword.uses.second_pass.scoring import SecondPass
from foreword.uses.second_pass.text_form import TextForm
from foreword.uses.word_errors import reference_length, word_errors

_SUSPICIOUS_WER = 80


@dataclass(frozen=True, kw_only=True)
class Rescored:
    """The hypotheses that rescoring chose, and what it gained."""

    wer_before: float | None = None  # these three are in percent, and need references
    wer_after: float | None = None
    wer_oracle: float | None = None
    utterances: int
    hypotheses: int
    changed: int  # utterances
    weight: float  # the first model's
    weights: tuple[float, ...] = ()  # each model's
    penalty: float
    best: dict[Any, str] = field(repr=False)  # by utterance, in the order of the lists
    _form: str = field(repr=False)
    _costs: Callable[[], dict[str, float]] = field(repr=False, compare=False)

    @cached_property
    def costs(self) -> dict[str, float]:
        """The first model's -ln P of every hypothesis, by `utterance-N`.

        These are scores, so a model that was fast only by default gives them exactly, when they are first asked for.
        """
        return self._costs()

    def as_dict(self) -> dict[str, Any]:
        """What `foreword rescore --json` prints."""
        numbers = {name: value for name, value in vars(self).items() if isinstance(value, int | float)}
        return numbers | {"weights": list(self.weights or [self.weight])}

    def lines(self, *, costs: bool = False) -> Iterator[str]:
        """The lines of an output file: the choices in the references' format, or the costs as Kaldi takes them."""
        if costs:
            return (f"{key} {cost:.6f}\n" for key, cost in self.costs.items())
        if self._form == "Moses":
            return (f"{text}\n" for text in self.best.values())
        return (f"{utterance} {text}".strip() + "\n" for utterance, text in self.best.items())


def rescore_lists(
    models: Sequence[Backend],
    nbest: Nbest,
    settings: RescoringSettings,
    *,
    kept_forms: Sequence[dict[str | None, TextForm]] = (),
    for_costs: bool = False,
    references: References | None = None,
    tune: Nbest | None = None,
    tune_references: References | None = None,
) -> Rescored:
    """`kept_forms` has each model's text forms by precision, for a caller who rescores one utterance at a time."""
    given = settings.given_weights(len(models))
    models = [model.with_unk_penalty(settings.unk_penalty) for model in models]
    if tune is not None and (given, settings.penalty) != (None, None):
        raise ForewordError("--tune fits --weight and --penalty; give it or them")
    if tune is None and tune_references is not None:
        raise ForewordError("--tune-references are those of the lists that --tune names; give that too")
    lists = read_nbest(nbest, references, settings.encoding)
    for_writing = [model.without_cache() for model in models]
    scorers = for_writing if for_costs else [model.for_ranking() for model in models]
    forms = [kept.setdefault(one.precision, TextForm(one)) for one, kept in zip(scorers, kept_forms, strict=False)]
    second_pass = SecondPass(scorers, forms=forms)
    if tune is None:
        weights = Weights(given, 0.0) if given else default_weights(_candidates(lists), second_pass)
        if settings.penalty is not None:
            weights = weights._replace(penalty=settings.penalty)
    else:
        if _are_the_same(tune, nbest):
            warn("--tune names the lists that are being rescored, so wer_after is too good; tune on others")
        development = read_nbest(tune, tune_references, settings.encoding, "tune")
        _check_development(development, lists)
        second_pass.warn_if_high_oov_rate(development.texts, development.name)
        scored = _candidates(development).score(second_pass)
        right = _references(development)
        changes = _candidates(development).error_changes(right, _comparison(development, settings))
        weights = tuning.tune(scored, changes, fallback=Weights((0.0,) * len(models), 0.0))
    second_pass.warn_if_high_oov_rate(lists.texts, lists.name)
    chosen, log10_probs = _candidates(lists).choose(second_pass, weights)
    rates = _error_rates(lists, chosen, _comparison(lists, settings)) if lists.references else {}
    if second_pass.models[0] is for_writing[0]:
        return _result(lists, chosen, weights, rates, partial(_costs, lists, log10_probs))
    return _result(lists, chosen, weights, rates, partial(_costs_by, for_writing[0], lists))


def _candidates(lists: NbestLists) -> Lists:
    return Lists(lists.texts, lists.first_pass, lists.bounds)


def _costs(lists: NbestLists, log10_probs: Doubles) -> dict[str, float]:
    keys = (f"{utterance}-{one.rank}" for utterance, listed in lists.hypotheses.items() for one in listed)
    return dict(zip(keys, (-log10_probs * math.log(10)).tolist(), strict=True))


def _costs_by(model: Backend, lists: NbestLists) -> dict[str, float]:
    return _costs(lists, SecondPass([model]).log10_probs(0, lists.texts)[:, 1])


def _references(lists: NbestLists) -> list[str]:
    return [lists.references[utterance] for utterance in lists.hypotheses]


def _comparison(lists: NbestLists, settings: RescoringSettings) -> Comparison:
    references = _references(lists)
    return settings.comparison(references, default_form(references, "".join(lists.texts)))


def _result(
    lists: NbestLists, chosen: Ints, weights: Weights, rates: dict[str, float], costs: Callable[[], dict[str, float]]
) -> Rescored:
    firsts = lists.bounds[:-1]
    if rates.get("wer_oracle", 0) > _SUSPICIOUS_WER:
        warn("even the best hypotheses are nearly all wrong; check the references' order, or try --compare spoken")
    return Rescored(
        **rates,
        utterances=len(lists.hypotheses),
        hypotheses=len(lists.texts),
        changed=sum(lists.texts[at] != lists.texts[first] for at, first in zip(chosen, firsts, strict=True)),
        weight=weights.lm_weights[0],
        weights=weights.lm_weights,
        penalty=weights.penalty,
        best={name: lists.texts[at] for name, at in zip(lists.hypotheses, chosen.tolist(), strict=True)},
        _costs=costs,
        _form=lists.form,
    )


def _error_rates(lists: NbestLists, chosen: Ints, compared: Comparison) -> dict[str, float]:
    """The word error rate in percent: of the first pass, of the `chosen` hypotheses, and of the oracle."""
    references = _references(lists)
    words = reference_length(references, compared)
    firsts = lists.bounds[:-1]
    before = word_errors(references, [lists.texts[at] for at in firsts], compared)
    changes = _candidates(lists).error_changes(references, compared)
    return {
        "wer_before": 100 * before / words,
        "wer_after": 100 * (before + int(changes[chosen].sum())) / words,
        "wer_oracle": 100 * (before + int(np.minimum.reduceat(changes, firsts).sum())) / words,
    }


def _are_the_same(one: Nbest, other: Nbest) -> bool:
    if isinstance(one, str | os.PathLike) and isinstance(other, str | os.PathLike):
        return Path(one).resolve() == Path(other).resolve()
    return one is other


def _check_development(development: NbestLists, lists: NbestLists) -> None:
    if not development.references:
        raise ForewordError(f"tuning needs the references of {development.name}; name them with --tune-references")
    if development.scored != lists.scored:
        scored, ranked = (development, lists) if development.scored else (lists, development)
        raise ForewordError(
            f"{scored.name} has first-pass scores and {ranked.name} has only ranks, so no weight suits both; "
            "give both in one format"
        )
