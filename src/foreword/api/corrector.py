"""`Corrector`: mends typos, capitals, punctuation and accents in context."""

import os
from collections.abc import Iterable
from typing import Any, Unpack

from foreword.api.language_model import LanguageModel
from foreword.api.load import listed_models, loaded
from foreword.errors import ForewordError
from foreword.registry.options import CorrectingOptions
from foreword.runtime.files import FilePath
from foreword.runtime.options import takes_options
from foreword.text.vocabulary import encode_utf8
from foreword.text.word_lists import read_word_list
from foreword.uses.correct import tuning
from foreword.uses.correct.channels import channel_names
from foreword.uses.correct.correction import Corrected, Correction, GapCosts
from foreword.uses.correct.settings import Costs


class Corrector:
    """A noisy-channel corrector. Threads may share one."""

    @takes_options(Costs)
    def __init__(
        self,
        lm: LanguageModel | FilePath,
        *,
        fix: str | Iterable[str] = ("spelling",),
        also: LanguageModel | FilePath | Iterable[LanguageModel | FilePath] | None = None,
        keep: FilePath | Iterable[str] | None = None,
        device: str | None = None,
        precision: str | None = None,
        **options: Unpack[CorrectingOptions],
    ) -> None:
        """`fix` names one or more of spelling, case, punctuation and accents.

        `lm` is a model of any kind, or its path. `also` is one or more slower models, which judge the close calls.
        `keep` is a list of words that are never changed, or a file of them.
        """
        self.fix = channel_names(fix)
        self.costs = Costs.pick(options)
        if isinstance(keep, str | os.PathLike):
            keep = read_word_list(keep)
        self._keep = [] if keep is None else " ".join(_strings(keep, "keep")).split()
        others = listed_models(also)
        if self.costs.also_weight is not None and not others:
            raise ForewordError("--also-weight is for a second pass; name its model with --also")
        self._lm, *self._also = (loaded(model, device, precision) for model in (lm, *others))
        self._correction = Correction(self._lm.backend, self.fix, [one.backend for one in self._also], self._keep)

    def correct(self, text: str, *, gap_costs: GapCosts | None = None) -> Corrected:
        """The corrected `text`, and its `changes`, each with `start`, `end`, `text` and `confidence`.

        `gap_costs` is outside evidence for punctuation, such as pauses. For each word of `text.split()` it has what a
        comma, a full stop and a question mark after that word cost on top, in log10. A bonus is negative.
        """
        if not isinstance(text, str):
            raise ForewordError(f"correct takes one string, and got {text!r:.60}; for a list, call correct_many")
        return self._correction.correct(_strings([text], ""), self.costs, () if gap_costs is None else [gap_costs])[0]

    def correct_many(self, texts: Iterable[str]) -> list[Corrected]:
        """`correct` for each text, which is quicker than one at a time."""
        return self._correction.correct(_strings(texts, "correct_many"), self.costs)

    def tune(self, typed: Iterable[str], right: Iterable[str]) -> dict[str, float]:
        """Set the costs to those with the fewest word errors on these pairs of texts, and return them."""
        texts, references = _strings(typed, "tune"), _strings(right, "tune")
        if not texts or len(texts) != len(references):
            raise ForewordError(f"got {len(texts):,} typed texts and {len(references):,} right ones; tune takes pairs")
        self.costs = tuning.tune(self._correction, texts, references)
        names = [name for channel in self._correction.channels for name in channel.tuned]
        return {name: getattr(self.costs, name) for name in [*names, *["also_weight"][: len(self._also)]]}

    def __reduce__(self) -> tuple[Any, ...]:
        return unpickle, (self._lm, self.costs.as_dict() | {"fix": self.fix, "also": self._also, "keep": self._keep})


def _strings(items: Iterable[str], taker: str) -> list[str]:
    listed = list(items) if isinstance(items, Iterable) and not isinstance(items, str) else None
    if listed is None or not all(isinstance(item, str) for item in listed):
        raise ForewordError(f"{taker} takes a list of strings, and got {listed or items!r:.60}")
    for item in listed:
        encode_utf8(item)
    return listed


def unpickle(lm: LanguageModel, options: dict[str, Any]) -> Corrector:
    """Users' pickles name this function, so it keeps its name, its module and its arguments."""
    return Corrector(lm, **options)
