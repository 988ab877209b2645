"""The options of filtering."""

import math

from foreword.errors import ForewordError
from foreword.model.settings import PenaltySettings
from foreword.runtime.options import flag, option, settings_class
from foreword.text.settings import SourceSettings, TempSettings

_OF_PERPLEXITY = ("max_perplexity", "min_perplexity", "against", "unk_penalty", "tokenizer")


@settings_class
class FilterSettings(TempSettings, PenaltySettings, SourceSettings):
    max_perplexity: float | None = option(None, "Keep the records with at most this perplexity.", above=0)
    min_perplexity: float | None = option(None, "Drop those with less than this, as repeated spam has.", above=0)
    keep: float | None = option(None, "Keep this fraction of the records, the best.", at_least=0, at_most=1)
    buckets: bool = option(False, "Sort the records into head, middle and tail: 30%, 30% and 40%.")
    label: str | None = option(None, "With a classifier as the model, keep the records of this label.", metavar="NAME")
    min_probability: float | None = option(None, "Keep those with at least this of --label.", at_least=0, at_most=1)
    against: str | None = option(None, "Rank by the cross-entropy difference from this general model.", metavar="MODEL")
    max_difference: float | None = option(None, "Keep records with at most this difference, in bits a token.")
    lines: bool = option(False, "Judge each line of a text, with its neighbours, and drop the lines that fail.")
    rejects: str | None = option(None, "Write what is dropped to this file.", metavar="FILE")
    report: str | None = option(None, "Write an HTML page with a histogram, the cut and samples.", metavar="FILE")
    annotate: bool = option(False, "Add the scores to each record; the default when all are kept.")
    ccnet: bool = option(False, "Normalise and score each document as CCNet does.")
    tokenizer: str | None = option(None, "For a model that records none: words, chars or FILE.model.", metavar="NAME")

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.keep is not None and (self.max_perplexity, self.max_difference) != (None, None):
            raise ForewordError("--keep takes the place of --max-perplexity and --max-difference; give it or them")
        if self.max_difference is not None and self.against is None:
            raise ForewordError("--max-difference compares two models; name the general one with --against")
        if self.buckets and self.keep is not None:
            raise ForewordError("--buckets has its own shares; give it or --keep")
        if (self.min_perplexity or 0) > (self.max_perplexity or math.inf):
            raise ForewordError("--min-perplexity is above --max-perplexity, so no record could stay; swap them")
        given = [name for name in _OF_PERPLEXITY if getattr(self, name) is not None] + ["ccnet"] * self.ccnet
        if self.label is not None and given:
            raise ForewordError(
                f"{flag(given[0])} is for a language model, and --label for a classifier; run each apart"
            )
        if self.min_probability is not None and self.label is None:
            raise ForewordError("--min-probability is that of a classifier's label; name it with --label")
        if self.lines and (self.buckets or self.annotate):
            raise ForewordError("--buckets and --annotate are for whole records; leave them out, or --lines")
        if self.lines and self.annotates:
            raise ForewordError("--lines needs --label, --keep or a limit; --keep 1 shows the deciles to choose from")

    @property
    def ranks(self) -> bool:
        """Whether records are ranked against each other, which takes two passes."""
        return self.buckets or self.keep is not None

    @property
    def annotates(self) -> bool:
        limits = (self.max_perplexity, self.min_perplexity, self.max_difference, self.label)
        return self.annotate or not (self.ranks or any(limit is not None for limit in limits))
