"""The forms in which a text and its reference are compared. Each is a function from a text to its words."""

import unicodedata
from collections.abc import Callable, Sequence
from functools import lru_cache

from foreword.errors import ForewordError
from foreword.runtime.options import Settings, option, settings_class

Comparison = Callable[[str], list[str]]

_CACHED_TEXTS = 1 << 12  # tuning compares the same few texts again and again
_MAX_PUNCTUATED = 0.05  # as a share of the references' words


def exact(text: str) -> list[str]:
    """The words in NFC, with their case and punctuation. In a script without spaces, each character is one."""
    from foreword.uses.unspaced import with_word_ends

    return with_word_ends(unicodedata.normalize("NFC", text)).split()


def caseless(text: str) -> list[str]:
    return exact(text.casefold())


def spoken(language: str = "en") -> Comparison:
    """The words as they are said, so that `up 60%.` equals `UP SIXTY PERCENT`."""
    from foreword.text.normalize.spoken import SpokenForm

    form = lru_cache(_CACHED_TEXTS)(SpokenForm(language))
    return lambda text: exact(form(text))


def default_form(references: Sequence[str], alphabet: str) -> str:
    """`spoken` if the references have punctuation that the output's `alphabet` lacks, and so can never get right."""
    words = [word for text in references for word in caseless(text)]
    marks = {one for one in set("".join(words)) if unicodedata.category(one).startswith("P")} - set(alphabet)
    return "spoken" if sum(not marks.isdisjoint(word) for word in words) > _MAX_PUNCTUATED * len(words) else "caseless"


@settings_class
class ComparisonSettings(Settings):
    compare: str | None = option(
        None,
        "What a word error is. caseless ignores letter case; exact counts it; spoken also ignores punctuation and how "
        "numbers are written, and may name a language, as in spoken:de (default: caseless; spoken for audio, or if the "
        "references have marks that the output lacks).",
        metavar="FORM",
    )

    def __post_init__(self) -> None:
        super().__post_init__()
        name, _, language = (self.compare or "caseless").lower().partition(":")
        if name != "spoken" and (language or name not in ("caseless", "exact")):
            raise ForewordError(f"--compare is {self.compare!r:.60}; it must be caseless, exact, spoken or spoken:LANG")

    def comparison(self, references: Sequence[str], default: str = "caseless") -> Comparison:
        """`spoken` takes the language of the references, unless it names one."""
        name, _, language = (self.compare or default).lower().partition(":")
        if name != "spoken":
            return exact if name == "exact" else caseless
        from foreword.text.normalize.spoken import language_of

        return spoken(language or language_of(references))
