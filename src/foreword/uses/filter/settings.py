"""The options of filtering."""

from dataclasses import dataclass

from foreword.errors import ForewordError
from foreword.model.settings import PenaltySettings
from foreword.runtime.options import option
from foreword.text.settings import SourceSettings, TempSettings


@dataclass(frozen=True, kw_only=True)
class FilterSettings(TempSettings, PenaltySettings, SourceSettings):
    max_perplexity: float | None = option(None, "Keep the records with at most this perplexity.", above=0)
    keep: float | None = option(None, "Or keep this share of the records, the best.", at_least=0, at_most=1)
    against: str | None = option(None, "Rank by cross-entropy less that of this general model.", metavar="MODEL")
    max_difference: float | None = option(None, "Keep records with at most this difference, in bits a token.")
    annotate: bool = option(False, "Add the scores to each record; the default when all are kept.")
    ccnet: bool = option(False, "Normalise and score each document as CCNet does.")
    tokenizer: str | None = option(None, "For a model that records none: words, chars or FILE.model.", metavar="NAME")

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.keep is not None and (self.max_perplexity, self.max_difference) != (None, None):
            raise ForewordError("--keep takes the place of --max-perplexity and --max-difference; give it or them")
        if self.max_difference is not None and self.against is None:
            raise ForewordError("--max-difference compares two models; name the general one with --against")

    @property
    def annotates(self) -> bool:
        return self.annotate or (self.keep, self.max_perplexity, self.max_difference) == (None, None, None)
