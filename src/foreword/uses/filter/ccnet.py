"""CCNet's normalisation (Wenzek et al. 2020), under which its published models were trained."""

import re
import unicodedata

_LOOKALIKES = {
    '"': "„”“«»」「《》", "'": "´’", ",": "，、", ".": "。", ". ": "．", "...": "…",
    ":": "∶：", ";": "；", "?": "？", "!": "！", "(": "（", ")": "）", "<": "\u3008", ">": "\u3009",
    "[": "【", "]": "】", "-": "–━►", " - ": "—", "~": "～", "%": "％",
}  # fmt: skip
_ASCII = {mark: plain for plain, marks in _LOOKALIKES.items() for mark in marks}
_UNUSUAL = re.compile(r"[^ -/:-~]")  # all but printable ASCII that is not a digit


def _replacement(found: re.Match[str]) -> str:
    category = unicodedata.category(found[0])
    return "" if category in ("Mn", "Cc") else "0" if category == "Nd" else _ASCII.get(found[0], found[0])


def normalise(text: str) -> str:
    """Lower-case `text`, make digits 0 and punctuation ASCII, and drop accents, control characters and line ends."""
    return _UNUSUAL.sub(_replacement, unicodedata.normalize("NFD", text.strip().lower()))
