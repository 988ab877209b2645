"""CCNet's normalisation (Wenzek et al. 2020), under which its published models were trained."""

import unicodedata

from foreword.text.normalize.character_map import CharacterMap

_LOOKALIKES = {
    '"': "„”“«»」「《》", "'": "´’", ",": "，、", ".": "。", ". ": "．", "...": "…",
    ":": "∶：", ";": "；", "?": "？", "!": "！", "(": "（", ")": "）", "<": "\u3008", ">": "\u3009",
    "[": "【", "]": "】", "-": "–━►", " - ": "—", "~": "～", "%": "％",
}  # fmt: skip
_ASCII = {mark: plain for plain, marks in _LOOKALIKES.items() for mark in marks}


def _plain(character: str) -> str:
    category = unicodedata.category(character)
    if category in ("Mn", "Cc"):  # accents and control characters
        return ""
    return "0" if category == "Nd" else _ASCII.get(character, character)


@CharacterMap
def _plain_characters(character: str) -> str:
    return character if character == "\n" else "".join(map(_plain, unicodedata.normalize("NFD", character)))


def normalize_lines(text: str) -> str:
    """Lower-case `text`, make digits 0 and punctuation ASCII, and drop accents and control characters."""
    return _plain_characters(text.lower())


def normalize_document(text: str) -> str:
    """`normalize_lines`, which also drops the line ends and puts no space in their place."""
    return normalize_lines(text.strip()).replace("\n", "")
