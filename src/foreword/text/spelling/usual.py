"""Truecasing: the capitals and accents that a normaliser removes, as in `Elizabeth` for `elizabeth`."""

import re
from collections import Counter
from collections.abc import Callable

import numpy as np

from foreword.text.normalize import Normalizer
from foreword.text.vocabulary import encode_utf8
from foreword.text.wordtable import BOS, MARKERS, WordTable

SENTENCE_INITIAL_WEIGHT = 0.01  # of a capital where a sentence may start, which says little about the word

_FULLY_SAMPLED = 1 << 20  # characters; after these, the sample takes a share of each block
_SAMPLING_INTERVAL = 32
_MAX_CHARACTERS = 1 << 22
_WORD = re.compile(r"[^\W_]+(?:['-][^\W_]+)*")
_TITLE = re.compile(r"\b[A-Z][a-z]{1,2}\.$")  # as Mr. or Dr., after which a capital is the name's own
_BEFORE_CAPITAL = tuple(".!?:\"'“”‘«»_-—")


def loses_case(normalize: Normalizer) -> bool:
    own_copy = normalize.fresh_copy()
    return all(own_copy(letter) == own_copy(letter.upper()) for letter in "aя")


class SpellingSample:
    """A bounded sample of the raw training text. It stays empty if the normaliser keeps case and accents."""

    def __init__(self, normalize: Normalizer) -> None:
        self._normalize = normalize.fresh_copy()
        self._wanted = bool(normalize) and (loses_case(normalize) or self._normalize("é") == "e")
        self._parts: list[str] = []
        self._size = 0
        self._offered = 0  # characters

    @property
    def wants_more(self) -> bool:
        """Whether it has room. Text without spaces would never fill it, so it looks only so far."""
        return self._wanted and self._size < _MAX_CHARACTERS and self._offered < _MAX_CHARACTERS * _SAMPLING_INTERVAL

    def take(self, block: str) -> None:
        """Keep the start of a block, if there is room for it."""
        if self.wants_more:
            self._offered += len(block)
            end = max(_FULLY_SAMPLED - self._size, len(block) // _SAMPLING_INTERVAL)
            self._parts.append(block if end >= len(block) else block[:end].rpartition(" ")[0])
            self._size += len(self._parts[-1])

    def spellings(self, is_known: Callable[[str], bool]) -> bytes:
        """A `pack`ed table of the known words whose usual spelling is not their token in lower case."""
        if not self._size:
            return b""
        forms = [form for form, _ in self._weighted_counts().most_common()]
        tokens = self._normalize("\n".join(forms)).split("\n")
        usual: dict[str, str] = {}
        for token, form in zip(tokens, forms, strict=True):
            if token and " " not in token and is_known(token) and not form[0].isdigit():
                usual.setdefault(token.lower(), form)
        return pack({word: form for word, form in usual.items() if word != form})

    def _weighted_counts(self) -> "Counter[str]":
        """The count of each spelling. A capital where a sentence may start has `SENTENCE_INITIAL_WEIGHT`."""
        table = WordTable()
        ids = table.scan(encode_utf8("\n".join([*self._parts, ""]).replace("’", "'")), grow=True).ids
        chunks = table.spellings.decode().split("\n")[:-1]
        precedes_capital = np.array([chunk.endswith(_BEFORE_CAPITAL) and not _TITLE.search(chunk) for chunk in chunks])
        precedes_capital[BOS] = True
        counts = np.bincount(ids, minlength=len(chunks))
        inside = np.bincount(ids[1:][~precedes_capital[ids[:-1]]], minlength=len(chunks))
        weights = Counter[str]()
        for chunk, count, within in list(zip(chunks, counts.tolist(), inside.tolist(), strict=True))[len(MARKERS) :]:
            for word in [chunk] if chunk.isalpha() else _WORD.findall(chunk):
                reliable = count if word.islower() else within * chunk.startswith(word)
                weights[word] += reliable + SENTENCE_INITIAL_WEIGHT * (count - reliable)
        return weights


def pack(spellings: dict[str, str]) -> bytes:
    return encode_utf8("".join(f"{word}\t{form}\n" for word, form in spellings.items()))


def unpack(lines: bytes) -> dict[str, str]:
    rows = (line.partition("\t") for line in lines.decode(errors="replace").split("\n"))
    return {word: form for word, _, form in rows if form}
