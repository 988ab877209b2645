"""Steps of the word kernel that keep a URL or a mail address whole."""

from foreword.jit.kernels import inline
from foreword.text.prose.properties import DIGIT, EXTEND, LETTER, Prose, has

LONGEST_MAILBOX = 64  # RFC 5321

_COLON, _SLASH, _DOT, _AT, _OPEN, _CLOSE = map(ord, ":/.@()")
_IN_MAILBOX = tuple(map(ord, "._%+-"))
_IN_DOMAIN = tuple(map(ord, ".-"))
_IN_URL = tuple(map(ord, "-._~:/?#@!$&'(*+,;=%"))
_ENDS_URL = tuple(map(ord, "/=#"))


@inline
def _is_one_of(text: Prose, at: int, codes: tuple[int, ...]) -> bool:
    found = False
    for code in codes:
        found |= text.codes[at] == code
    return found


@inline
def _starts_url(text: Prose, begin: int, end: int) -> bool:
    """Whether the word is a scheme before `://`, or a host name before a path."""
    if text.codes[end] == _COLON:
        return text.codes[end + 1] == _SLASH and text.codes[end + 2] == _SLASH
    if text.codes[end] != _SLASH or not has(text, end - 1, LETTER):
        return False
    dotted = False
    for at in range(begin, end - 2):
        dotted |= text.codes[at] == _DOT
    return dotted


@inline
def _url_end(text: Prose, at: int) -> int:
    """The end of a URL, without the punctuation after it or a bracket that it did not open."""
    end = at
    depth = 0
    while True:
        closes = text.codes[at] == _CLOSE and depth > 0
        depth += (text.codes[at] == _OPEN) - closes
        if closes or has(text, at, LETTER | DIGIT | EXTEND) or _is_one_of(text, at, _ENDS_URL):
            end = at + 1
        elif not _is_one_of(text, at, _IN_URL):
            return end
        at += 1


@inline
def _mail_end(text: Prose, begin: int, end: int) -> int:
    """The end of the mail address that starts with the word `text[begin:end]`; or `end`, if it starts none."""
    at = end
    while at - begin < LONGEST_MAILBOX and (has(text, at, LETTER | DIGIT) or _is_one_of(text, at, _IN_MAILBOX)):
        at += 1
    if text.codes[at] != _AT or not has(text, at + 1, LETTER | DIGIT):
        return end
    at += 1
    while has(text, at, LETTER | DIGIT) or (_is_one_of(text, at, _IN_DOMAIN) and has(text, at + 1, LETTER | DIGIT)):
        at += 1
    return at


@inline
def address_end(text: Prose, begin: int, end: int) -> int:
    """The end of the URL or mail address that starts with the word `text[begin:end]`; or `end`, if it starts none."""
    return _url_end(text, end) if _starts_url(text, begin, end) else _mail_end(text, begin, end)
