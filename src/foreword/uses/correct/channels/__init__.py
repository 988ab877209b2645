"""The table of channels. A new one is a module here, and a row."""

from collections.abc import Iterable

from foreword.errors import ForewordError
from foreword.uses.correct.channels.accents import Accents
from foreword.uses.correct.channels.base import Channel
from foreword.uses.correct.channels.case import Case
from foreword.uses.correct.channels.punctuation import Punctuation
from foreword.uses.correct.channels.spelling import Spelling

CHANNELS: dict[str, type[Channel]] = {
    "spelling": Spelling,
    "case": Case,
    "punctuation": Punctuation,
    "accents": Accents,
}


def channel_names(fix: str | Iterable[str]) -> list[str]:
    """Those that a list or a string such as `case,punctuation` names, in the table's order."""
    given = list(fix) if isinstance(fix, Iterable) and not isinstance(fix, str) else [fix]
    names = " ".join(map(str, given)).lower().replace(",", " ").split()
    if not names or not CHANNELS.keys() >= set(names):
        raise ForewordError(f"--fix is {','.join(names)!r:.60}; it must be one or more of {', '.join(CHANNELS)}")
    return [name for name in CHANNELS if name in names]
