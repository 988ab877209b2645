"""Lines of tokens: a sentence a line, with ASCII white space between its tokens."""

import re
from collections.abc import Iterable, Sequence

from foreword.errors import ForewordError, warn

SPACE_MARK = "▁"  # a space as a token, as SentencePiece writes it
SPACES = re.compile(r"[ \t\n\r\f\v]+")

_HIDDEN_SPACE = re.compile(r"[\xa0\u2000-\u200a\u202f]")
_MARKERS = re.compile(r"^[ \t]*<s>(?![^ \t\n])|(?<![^ \t\n])</s>[ \t]*$", re.MULTILINE)


def split_on_spaces(text: str) -> list[str]:
    """Unlike `str.split`, this keeps U+0085, U+00A0 and their like inside a token."""
    return [token for token in SPACES.split(text) if token]


def warn_of_hidden_spaces(texts: Iterable[str], name: str) -> None:
    """Warn if a text holds a no-break space or its like. In sentences pasted into a table, that is a slip."""
    if found := next(filter(None, map(_HIDDEN_SPACE.search, texts)), None):
        warn(f"{name} has the space U+{ord(found[0]):04X} in {found.string!r:.60}, and that does not divide words")


def strip_markers(text: str) -> str:
    """Remove a `<s>` that opens a line and a `</s>` that closes one."""
    return _MARKERS.sub("", text) if "<" in text and "s>" in text else text


def join_tokens(tokens: Sequence[str]) -> str:
    """A caller's list of tokens as one line."""
    if isinstance(tokens, str | bytes) or not isinstance(tokens, Iterable):
        raise ForewordError(f"expected a sentence as a list of tokens, and got {tokens!r:.60}")
    listed = list(tokens)
    for token in listed:
        if not isinstance(token, str) or not token or SPACES.search(token):
            raise ForewordError(f"{token!r:.60} cannot be a token: it must be a string with no white space")
    return " ".join(listed)
