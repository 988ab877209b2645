"""Rescoring from start to end: read, tune, choose, and measure."""

import math
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from foreword.errors import ForewordError, warn
from foreword.model.backend import Backend
from foreword.uses.rescore.nbest import Lists, read_lists
from foreword.uses.rescore.reranker import Reranker, Weights
from foreword.uses.rescore.settings import RescoringSettings
from foreword.uses.unknown_words import warn_if_unknown_is_likely

_SUSPICIOUS_WER = 80


class Rescoring:
    def __init__(self, model: Backend, path: str, settings: RescoringSettings) -> None:
        self.lists = read_lists(path, settings.references, settings.encoding)
        if settings.tune is None:
            self.weights = Weights(1.0 if settings.weight is None else settings.weight, settings.penalty or 0.0)
        else:
            if Path(settings.tune).resolve() == Path(path).resolve():
                warn("--tune names the lists that are being rescored, so wer_after is too good; tune on others")
            development = read_lists(settings.tune, settings.tune_references, settings.encoding)
            _check_development(development, self.lists)
            self.weights = Reranker(model, development, settings.unk_penalty).tune()
        if settings.unk_penalty is None:
            warn_if_unknown_is_likely(model)
        self._reranker = Reranker(model, self.lists, settings.unk_penalty)
        self._chosen = self._reranker.choose(self.weights)

    def summary(self) -> dict[str, Any]:
        lists = self.lists
        changed = sum(lists.texts[a] != lists.texts[b] for a, b in zip(self._chosen, lists.bounds, strict=False))
        rates = self._reranker.error_rates(self._chosen) if lists.references else {}
        if rates.get("wer_oracle", 0) > _SUSPICIOUS_WER:
            warn("even the best hypotheses are nearly all wrong; check the references' case, punctuation and order")
        counts = {"utterances": len(lists.hypotheses), "hypotheses": len(lists.texts), "changed": changed}
        return rates | counts | self.weights._asdict()

    def best_lines(self) -> Iterator[str]:
        """Each utterance's chosen hypothesis, in the form of the references."""
        for utterance, at in zip(self.lists.hypotheses, self._chosen.tolist(), strict=True):
            yield self.lists.texts[at] if self.lists.form == "Moses" else f"{utterance} {self.lists.texts[at]}".strip()

    def cost_lines(self) -> Iterator[str]:
        """`utterance-N cost` for every hypothesis, with cost = -ln P, as Kaldi takes them."""
        keys = (f"{utterance}-{one.rank}" for utterance, listed in self.lists.hypotheses.items() for one in listed)
        for key, log10_prob in zip(keys, self._reranker.log10_probs.tolist(), strict=True):
            yield f"{key} {-log10_prob * math.log(10):.6f}"


def _check_development(development: Lists, lists: Lists) -> None:
    if not development.references:
        raise ForewordError(f"tuning needs the references of {development.name}; name them with --tune-references")
    if development.scored != lists.scored:
        scored, ranked = (development, lists) if development.scored else (lists, development)
        raise ForewordError(
            f"{scored.name} has first-pass scores and {ranked.name} has only ranks, so no weight suits both; "
            "give both in one form"
        )
