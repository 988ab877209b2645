"""Find hotwords in a finished text."""

from collections.abc import Iterable, Iterator, Sequence


class PhraseFinder:
    def __init__(self, phrases: Iterable[Sequence[str]]) -> None:
        self._phrases = {tuple(words) for words in phrases if words}
        self._longest: dict[str, int] = {}  # by first word
        for words in self._phrases:
            self._longest[words[0]] = max(len(words), self._longest.get(words[0], 0))

    def __bool__(self) -> bool:
        return bool(self._phrases)

    def spans(self, words: Sequence[str]) -> Iterator[slice]:
        """The leftmost and longest matches, which do not overlap."""
        at = 0
        while at < len(words):
            ends = range(min(len(words), at + self._longest.get(words[at], 0)), at, -1)
            end = next((end for end in ends if tuple(words[at:end]) in self._phrases), None)
            if end:
                yield slice(at, end)
            at = end or at + 1
