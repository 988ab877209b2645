"""Lines of tokens: a sentence a line, with ASCII white space between its tokens."""

import re
from collections.abc import Iterable, Mapping, Sequence, Set
from itertools import islice
from numbers import Integral
from typing import Any, NamedTuple, TypeAlias

from foreword.errors import ForewordError, warn
from foreword.records.blocks import strip_byte_order_marks

Tokens: TypeAlias = Sequence[str] | Sequence[int]

SPACE_MARK = "▁"  # a space as a token, as SentencePiece writes it
SPACES = re.compile(r"[ \t\n\r\f\v]+")
BYTE_PIECE = re.compile("<0x([0-9A-F]{2})>")  # SentencePiece's token for a byte of a character that it lacks

# GPT-2's code spells a printable byte as itself, and the others, in their order, as the characters from U+0100 on.
_UNPRINTABLE = [*range(0x21), *range(0x7F, 0xA1), 0xAD]
BYTE_OF_CODE_POINT = {byte: byte for byte in range(256) if byte not in _UNPRINTABLE}
BYTE_OF_CODE_POINT |= {0x100 + index: byte for index, byte in enumerate(_UNPRINTABLE)}

_CONTROL_PICTURES = 0x2400  # Unicode's symbols for the ASCII control characters, such as ␊ for a line feed
_VISIBLE = {code: chr(_CONTROL_PICTURES + code) for code in range(ord(" "))} | {ord(" "): SPACE_MARK}

_HIDDEN_SPACE = r"[\xa0\u2000-\u200a\u202f]"
_MARKERS = re.compile(r"^[ \t]*<s>(?![^ \t\n])|(?<![^ \t\n])</s>[ \t]*$", re.MULTILINE)


def split_on_spaces(text: str) -> list[str]:
    """Unlike `str.split`, this keeps U+0085, U+00A0 and their like inside a token."""
    if text.isprintable():  # so its only spaces are plain ones
        return text.split()
    return [token for token in SPACES.split(text) if token]


def visible(text: str) -> str:
    """A piece's text as it is shown: with `▁` for a space, as in SentencePiece, and a symbol for a tab or line end."""
    return text.translate(_VISIBLE)


def is_utf8(data: bytes) -> bool:
    try:
        return data.isascii() or bool(data.decode())
    except UnicodeDecodeError:
        return False


def as_one_line(text: str) -> str:
    return text.replace("\n", " ").replace("\r", " ")


def with_plain_spaces(text: str) -> str:
    """A no-break space or its like becomes a space. In a sentence that was pasted into a table, it divides words."""
    return re.sub(_HIDDEN_SPACE, " ", text)


def warn_of_hidden_spaces(texts: Iterable[str], name: str) -> None:
    """Warn if a text holds a no-break space or its like, where the text must stay as it is."""
    if found := next(filter(None, map(re.compile(_HIDDEN_SPACE).search, texts)), None):
        warn(f"{name} has the space U+{ord(found[0]):04X} in {found.string!r:.60}, and that does not divide words")


def strip_markers(text: str) -> str:
    """Remove a byte-order mark and a `<s>` that open a line, and a `</s>` that closes one."""
    text = strip_byte_order_marks(text)
    return _MARKERS.sub("", text) if "<" in text and "s>" in text else text


def check_collection(items: object, wanted: str) -> None:
    """Raise unless a loop over `items` gives its contents. Over a dict or a DataFrame, it would give only names."""
    if isinstance(items, Mapping):
        cause = f"a dict with the keys {list(islice(items, 5))!s:.60}; pass the value that holds the text"
    elif hasattr(items, "columns"):
        cause = f'a {type(items).__name__} of columns; pass the one that holds the text, as in table["text"]'
    elif isinstance(items, bytes | bytearray | memoryview):
        cause = f"the bytes {bytes(items[:60])!r:.60}; decode them first"
    elif isinstance(items, str):
        cause = "one string; put it in a list"
    elif not (isinstance(items, Iterable) or hasattr(items, "__len__")):
        cause = f"{items!r:.60}"
    else:
        return
    raise ForewordError(f"expected {wanted}, and got {cause}")


class TokenLine(NamedTuple):
    text: str
    of_ids: bool  # whether the tokens came as integers, which a subword tokenizer has its own spellings for


def join_tokens(tokens: Tokens) -> TokenLine:
    """A caller's list of tokens or of integer ids as one line."""
    if not isinstance(tokens, list | tuple):
        if isinstance(tokens, str | Set):
            fault = ", which has no order" if isinstance(tokens, Set) else ""
            raise ForewordError(f"expected a sentence as a list of tokens, and got {tokens!r:.60}{fault}")
        check_collection(tokens, "a sentence")
    listed: list[Any] = tokens.tolist() if hasattr(tokens, "tolist") else list(tokens)
    if (
        listed
        and not isinstance(listed[0], str)
        and all(isinstance(token, Integral) and not isinstance(token, bool) for token in listed)
    ):
        return TokenLine(" ".join(map(str, listed)), of_ids=True)
    for token in listed:
        if not isinstance(token, str) or not token or SPACES.search(token):
            raise ForewordError(
                f"{token!r:.60} cannot be a token: it must be a string with no white space, or one of a list of ids"
            )
    return TokenLine(" ".join(listed), of_ids=False)
