"""The options of `dedup` and `overlap`."""

from foreword.model.settings import MemorySettings
from foreword.runtime.options import option, settings_class
from foreword.text.settings import SourceSettings, TempSettings


@settings_class
class MatchSettings(SourceSettings):
    length: int = option(13, "How many words in a row make a match.", at_least=1, at_most=1 << 32)


@settings_class
class OverlapSettings(MatchSettings):
    test_field: str | None = option(None, "The test set's field or column, if it is not --field.", metavar="NAME")


@settings_class
class DedupSettings(MemorySettings, TempSettings, MatchSettings):
    passages: bool = option(False, "Cut out each repeated passage, and keep the rest of its document.")
