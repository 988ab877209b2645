"""Rewrite each character of a text on its own, at the speed of a table."""

from collections import Counter
from collections.abc import Callable

import numpy as np

from foreword.jit.instructions import unsigned
from foreword.jit.kernels import kernel
from foreword.runtime.arrays import Ids, Ints
from foreword.text.code_points import from_codes, to_codes
from foreword.text.training.ids import count_ids

SHORT_TEXT = 2000  # characters; below this, `str.translate` is quicker than building a table


@kernel
def _rewrite(codes: Ids, offsets: Ints, replacements: Ids, out: Ids) -> None:
    """Write `replacements[offsets[code] : offsets[code + 1]]` for each code."""
    written = 0
    for code in codes:
        for at in range(offsets[code], offsets[code + 1]):
            out[unsigned(written)] = replacements[unsigned(at)]
            written += 1


class CharacterMap(dict[int, str]):
    """A function from one character to its replacement, made into one from text to text. It is asked once for each."""

    def __init__(self, replace: Callable[[str], str]) -> None:
        self._replace = replace

    def __missing__(self, code: int) -> str:
        self[code] = self._replace(chr(code))
        return self[code]

    def __call__(self, text: str) -> str:
        return text.translate(self) if len(text) < SHORT_TEXT else self.with_counts(text)[0]

    def with_counts(self, text: str) -> tuple[str, dict[str, int]]:
        """The rewritten text, and how often each character occurs in `text`."""
        if len(text) < SHORT_TEXT:
            return text.translate(self), Counter(text)
        codes = to_codes(text)
        counts = count_ids(codes, int(codes.max()) + 1)
        present = np.flatnonzero(counts)
        occurrences = dict(zip(map(chr, present.tolist()), counts[present].tolist(), strict=True))
        replacements = [self[code] for code in present.tolist()]
        if replacements == list(occurrences):
            return text, occurrences
        lengths = np.zeros_like(counts)
        lengths[present] = list(map(len, replacements))
        out = np.empty(counts @ lengths, np.uint32)
        _rewrite(codes, np.append(0, np.cumsum(lengths)), to_codes("".join(replacements)), out)
        return from_codes(out), occurrences
