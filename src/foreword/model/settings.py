"""The options that several kinds or uses share."""

from numbers import Integral

from foreword.errors import ForewordError
from foreword.runtime.memory import parse_size
from foreword.runtime.options import Settings, option, settings_class
from foreword.text.settings import ReadSettings

CONTEXTS = ("sentence", "document")
MAX_CACHE_TOKENS = 100_000
DEVICE_HELP = "cpu, cuda or cuda:N, for neural models (default: any GPU, for training and large jobs)."
PRECISION_HELP = (
    "fast runs pretrained networks in bfloat16 or 8 bits, and auto without its gate for sentences (default: fast for "
    "recognisers, decoding, rescoring, correction and completion, and else exact)."
)


@settings_class
class _PrecisionSettings(Settings):
    precision: str | None = option(None, PRECISION_HELP, choices=("exact", "fast"))


def checked_precision(precision: str | None) -> str | None:
    return _PrecisionSettings(precision=precision).precision


@settings_class
class EvalSettings(ReadSettings):
    context: str | None = option(
        None, "Start each line afresh, or carry state across lines (default: as trained).", choices=CONTEXTS
    )
    cache: int | None = option(
        None,
        "Favour the last N tokens read; 0 turns a model's own cache off.",
        at_least=0,
        at_most=MAX_CACHE_TOKENS,
    )
    dynamic: bool = option(False, "Let a neural model go on learning from what it has scored.")

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.context == "sentence" and (self.cache or self.dynamic):
            raise ForewordError(
                "--cache and --dynamic carry what they learn from line to line, which --context sentence forbids; "
                "leave that out"
            )


@settings_class
class MemorySettings(Settings):
    memory: str | None = option(
        None,
        "Work in at most this memory, such as 2G, in powers of 1,024 (default: most of what is free).",
        metavar="SIZE",
    )

    def __post_init__(self) -> None:
        if isinstance(self.memory, Integral):
            object.__setattr__(self, "memory", f"{self.memory}B")
        super().__post_init__()
        if self.memory is not None:
            parse_size(self.memory)


@settings_class
class PenaltySettings(Settings):
    unk_penalty: float | None = option(
        None,
        "Take this off each unknown word's log10 P, in place of the cost of its spelling.",
        at_least=0,
        at_most=100,
    )


@settings_class
class SamplingSettings(Settings):
    max_tokens: int = option(100, "Stop a sentence after this many new tokens.", at_least=0)
    temperature: float = option(1.0, "Below 1 is safer, above 1 wilder; 0 takes the likeliest.", at_least=0)
    top_k: int | None = option(None, "Draw from only this many of the likeliest tokens.", at_least=1)
    top_p: float = option(1.0, "Draw from the likeliest tokens that hold this share.", above=0, at_most=1)
    seed: int | None = option(None, "The same seed gives the same text.", at_least=0)
