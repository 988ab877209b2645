"""Plainer forms of single characters."""

import re
import unicodedata
from contextlib import suppress

_SINGLE_QUOTES = "‘’‚‛‹›′´`＇\u02bc"
_DOUBLE_QUOTES = "“”„‟«»″＂〝〞"
# Unicode's blocks of diacritics, and Hebrew's and Arabic's vowel points. Other scripts' marks are letters of a word.
_ACCENT = "[\u0300-\u036f\u1ab0-\u1aff\u1dc0-\u1dff\u0591-\u05bd\u05bf\u05c1\u05c2\u05c7\u064b-\u0652]"


def lower(text: str) -> str:
    """Unlike `str.lower`, this makes the Turkish İ a plain i."""
    return text.lower().replace("i\u0307", "i")


def plain_quote(character: str) -> str:
    if character in _SINGLE_QUOTES:
        return "'"
    return '"' if character in _DOUBLE_QUOTES else character


def without_accents(character: str) -> str:
    """`é` becomes `e`, and a lone accent nothing. So does `ø` become `o`, though Unicode does not decompose it."""
    bare = unicodedata.normalize("NFC", re.sub(_ACCENT, "", unicodedata.normalize("NFD", character)))
    name = unicodedata.name(bare, "") if len(bare) == 1 else ""
    if name.startswith("LATIN"):
        with suppress(KeyError):
            return unicodedata.lookup(name.partition(" WITH ")[0].replace("DOTLESS ", ""))
    return bare
