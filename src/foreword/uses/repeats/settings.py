"""The options of `dedup` and `overlap`."""

from dataclasses import dataclass

from foreword.model.settings import MemorySettings
from foreword.runtime.options import option
from foreword.text.settings import SourceSettings, TempSettings


@dataclass(frozen=True, kw_only=True)
class MatchSettings(SourceSettings):
    length: int = option(13, "How many words in a row make a match.", at_least=1, at_most=1 << 32)


@dataclass(frozen=True, kw_only=True)
class OverlapSettings(MatchSettings):
    test_field: str | None = option(None, "The test set's field or column, if it is not --field.", metavar="NAME")


@dataclass(frozen=True, kw_only=True)
class DedupSettings(MemorySettings, TempSettings, MatchSettings):
    passages: bool = option(False, "Cut out each repeated passage, and keep the rest of its document.")
