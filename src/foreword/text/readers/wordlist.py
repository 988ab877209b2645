"""Read a user's list of words."""

import re

from foreword.errors import ForewordError
from foreword.runtime.files import FilePath
from foreword.text.readers.lines import read_lines
from foreword.text.tokens import split_on_spaces

_WORD_AND_NUMBER = re.compile(r'(?:"(?P<quoted>\S+)"|(?P<bare>\S+?)) ?[ ,;|] ?-?[\d.]+', re.ASCII)


def read_word_list(path: FilePath, encoding: str = "utf-8") -> list[str]:
    """The words of a list, in order.

    It has a word a line; or a word and its count or id a line, under an optional header; or all words on one line.
    """
    numbered = enumerate(map(split_on_spaces, read_lines(path, encoding)), start=1)
    rows = {number: fields for number, fields in numbered if fields}
    if not rows:
        raise ForewordError(f"{path} holds no words; a word list has one word on each line")
    lines = [" ".join(fields) for fields in rows.values()]
    first, *rest = map(_WORD_AND_NUMBER.fullmatch, lines)
    if rest and all(rest) and (first or (len(rest) > 1 and re.search(r".[ ,;|].", lines[0]))):
        return [row["bare"] or row["quoted"].replace('""', '"') for row in (first, *rest) if row]
    for number, fields in rows.items():
        if rest and len(fields) > 1:
            raise ForewordError(
                f"{path}:{number}: {' '.join(fields)!r:.60} is more than one word; a word list has one word "
                "on each line, or a word and a number on each"
            )
    return [word for fields in rows.values() for word in fields]
