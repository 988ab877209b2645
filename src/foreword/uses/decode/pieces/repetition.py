"""Find the repetition loops into which a recogniser that generates its text may fall."""

from collections.abc import Sequence

_CONTEXT = 2  # tokens


def followers(text: Sequence[int]) -> set[int]:
    """The tokens that came after each earlier occurrence of the text's last two."""
    return {text[at] for at in range(_CONTEXT, len(text)) if text[at - _CONTEXT : at] == text[-_CONTEXT:]}


def second_turn(text: Sequence[int], min_turns: int = 3, min_tokens: int = 8) -> range | None:
    """If the text ends in a repetition of this size, the places of its second turn."""
    for period in range(1, len(text) // min_turns + 1):
        start = len(text)
        while start > period and text[start - 1] == text[start - 1 - period]:
            start -= 1
        if len(text) - start + period >= max(min_tokens, min_turns * period):
            return range(start, start + period)
    return None
