"""Scripts without spaces, such as Chinese, in which each character counts as a word."""

from foreword.text.prose.properties import UNSPACED, properties_of

_IDEOGRAPH_STARTS = "\udce4\udce5\udce6\udce7\udce8\udce9"  # their first bytes in UTF-8, where a label holds no more


def is_unspaced(character: str) -> bool:
    return not character.isascii() and bool(properties_of(character) & UNSPACED)


def with_word_ends(text: str) -> str:
    """The text with spaces around each such character."""
    return text if text.isascii() else "".join(map(_as_word, text))


def _as_word(character: str) -> str:
    if character in _IDEOGRAPH_STARTS:
        return f" {character}"
    return f" {character} " if is_unspaced(character) else character
