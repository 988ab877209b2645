"""The options of decoding."""

from collections.abc import Mapping
from typing import Any

from foreword.errors import ForewordError
from foreword.runtime.options import Settings, option, settings_class
from foreword.text.settings import InputSettings
from foreword.uses.comparison import ComparisonSettings
from foreword.uses.second_pass.settings import SecondPassSettings

MAX_BEAM = 10_000
SECOND_PASS_BEAM = 1000  # its lattice holds more of the right words, and costs little beside a slow model
WEIGHTS = ("weight", "penalty", "unk_penalty", "second_weights", "second_penalty")  # the options that `tune` fits


def has_weights(options: Mapping[str, Any]) -> bool:
    """Whether any of the `WEIGHTS` was given or tuned. If none was, a CTC search finds its own."""
    return any(options.get(name) is not None for name in WEIGHTS)


@settings_class
class SearchSettings(Settings):
    """The defaults are the CTC search's. They were chosen on the development sets of docs/benchmarks.md."""

    beam: int = option(
        100,
        "The beam width: how many hypotheses to keep. With --also the default is 1,000. Transducers and Whisper "
        "have defaults of their own, for this and the next three.",
        at_least=1,
        at_most=MAX_BEAM,
    )
    weight: float = option(
        2.25,
        "The weight of the model's log10 P. If no weight or penalty is given, a CTC search lowers it for each "
        "utterance that is clear, or that the model does not fit.",
        at_least=0,
        at_most=100,
    )
    penalty: float = option(-1.0, "The word insertion penalty.", at_least=-100, at_most=100)
    unk_penalty: float = option(
        2.0, "An unknown word's log10 penalty, beside that of its spelling.", at_least=-100, at_most=1000
    )

    @property
    def trust(self) -> float:
        """The share of their default weights that the models of a second pass get after this search."""
        return 1.0


@settings_class
class FittedSettings(SearchSettings):
    """Those that a search found by itself, and that the user neither gave nor tuned."""

    @property
    def trust(self) -> float:
        """Where the search found a weight below 1, the other models' shrink with it."""
        return min(1.0, self.weight)


@settings_class
class DecodingSettings(ComparisonSettings, SecondPassSettings, SearchSettings, InputSettings):
    labels: str | None = option(
        None, "The recogniser's labels: its toolkit's file of them, its folder, or hf:NAME.", metavar="LABELS"
    )
    recognizer: str | None = option(None, "Or run this Hugging Face recogniser on audio files.", metavar="hf:NAME")
    language: str | None = option(None, "The language that is spoken, for a recogniser of many.", metavar="CODE")
    hotwords: str | None = option(
        None, "Favour these phrases: one a line, each with or without a weight.", metavar="FILE"
    )
    references: str | None = option(
        None, "The references, as lines of `utterance words`, unless a manifest has them.", metavar="FILE"
    )
    tune: str | None = option(
        None, "Fit the weights and the penalties on these utterances, or this manifest.", metavar="DEV"
    )
    tune_references: str | None = option(None, "Their transcripts.", metavar="FILE")
    format: str | None = option(
        None, "The output's format, for a folder or standard output.", choices=("txt", "jsonl", "ctm", "srt", "vtt")
    )
    nbest: int | None = option(
        None, "Write n-best lists of this size, as `rescore` reads them.", at_least=1, at_most=1000
    )
    frame_rate: float | None = option(None, "Frames a second, for times (default: 50, or the recogniser's).", above=0)

    def __post_init__(self) -> None:
        super().__post_init__()
        if (self.labels is None) == (self.recognizer is None):
            raise ForewordError("give either --labels, for a recogniser's saved output, or --recognizer, for audio")
        if self.language is not None and self.recognizer is None:
            raise ForewordError("--language is for a recogniser of many languages; name it with --recognizer")
        if self.tune is None and self.tune_references is not None:
            raise ForewordError("--tune names utterances and --tune-references their transcripts; give both")
