"""Redact the credentials in a URL: its user and password, and its query, which may hold a signature."""

import re

_USER = r"""(?x)
    (?<=\w\w:/)(/?)  # one slash is enough, since `Path` drops the other
    (?:
        [^/:?\[]*:(?!:|\d*(?:[/?\#]|$))[^@]*@  # a user and a password, which unlike a port may hold a slash
        (?:[^/?@]*@|[^/.:@?]*/[^@?]*@(?=[^?]*/))*  # the password goes on if no host with a dot or a port follows
    |
        [^/?]*@
    )
"""
# In the URL of any other store, a `?` without a `=` is a wildcard.
_QUERY = re.compile(r"^((?i:https?|webdavs?):[^?#]*)[?#].*|\?[^/=]*=.*", re.DOTALL)
_CHAIN = re.compile(r"(::(?=[a-zA-Z][\w+.-]+:(?:/|:)))")  # as in zip://a.txt::https://host/texts.zip
_URL_IN_TEXT = re.compile(
    r"""
    (?<![\w+.-])[a-zA-Z][\w+.-]+:/
    (?:/?[^\s/:\[]*:(?![\s:]|\d+[/?\#:'"),;])(?:(?!:/)[^\n@])*@)?  # a password may hold spaces
    \S*[^\s'"()<>,;:.]
    """,
    re.VERBOSE,
)
_MIN_SECRET_LENGTH = 4  # of the parts of a password or a query; a shorter one could be any word or number of a message


def redact_url(url: str) -> str:
    """`ftp://host/a.txt` for `ftp://user:password@host/a.txt?signature=1234`."""
    return "".join(_QUERY.sub(r"\1", re.sub(_USER, r"\1", link, count=1)) for link in _CHAIN.split(url))


def redact_text(text: str) -> str:
    """A message with `redact_url` for each URL in it. The line number in `URL:41:` stays."""

    def redact(found: re.Match[str]) -> str:
        url, colon, line = found[0].rpartition(":")
        return redact_url(url) + colon + line if line.isdigit() else redact_url(found[0])

    return _URL_IN_TEXT.sub(redact, text)


def redact_secrets_of(url: str, text: str) -> str:
    """Redact a library's message about `url`. It may quote a part of the password or query alone, or decoded."""
    from urllib.parse import unquote

    secrets = set()
    for link in _CHAIN.split(url):
        if user := re.search(_USER, link):
            secrets.add(user[0].strip("/@").partition(":")[2])
            secrets.update(_long_parts(user[0]))
        if query := _QUERY.search(re.sub(_USER, r"\1", link, count=1)):
            secrets.update(_long_parts(query[0].removeprefix(query[1] or "")))
    text = redact_text(text.replace(url, redact_url(url)))
    for secret in sorted({*secrets, *map(unquote, secrets)} - {""}, key=len, reverse=True):
        text = re.sub(rf"(?<![^\W_]){re.escape(secret)}(?![^\W_])", "***", text)
    return text


def _long_parts(secret: str) -> list[str]:
    return [part for part in re.split(r"[/:@?#&=]", secret) if len(part) >= _MIN_SECRET_LENGTH]
