"""A lattice's close calls, as edits of its best text for a second pass."""

from bisect import bisect_right
from collections.abc import Collection, Iterable, Iterator, Sequence
from itertools import accumulate, pairwise

from foreword.uses.decode.pieces.hotword_matcher import folded
from foreword.uses.decode.transcript import Detour, Transcript
from foreword.uses.second_pass.candidates import Candidates, Edit, joined

_MAX_DEFICIT = 12.0  # nats. A second pass seldom makes up more
_EDITS_PER_WORD = 16  # so that one unclear stretch cannot take all the time
_DETOURS_PER_EDIT = 20  # to try, since many spell the same text


class CloseCalls:
    """A word here is a run of whole labels, with any space that they spell. So edits of words are edits of paths."""

    def __init__(self, transcript: Transcript, hotwords: Collection[str]) -> None:
        """The `hotwords` are `folded`. One that the search found stays, since the other models do not expect it."""
        self._transcript = transcript
        self._path = transcript.best_path()
        words, nodes = self._divide(self._path)
        self._starts = list(accumulate(map(len, nodes), initial=0))  # of each word on the path
        self._words = words
        self._room = [_EDITS_PER_WORD] * (len(words) + 1)  # for edits of each word, and for those after the last
        for at in _within_phrases(words, hotwords):
            self._room[at] = 0
        self._edits: dict[tuple[int, int, tuple[str, ...]], Edit] = {}
        self.edit_nodes: list[list[int]] = []  # those of each edit's words
        transcript.visit_detours(self._add, _MAX_DEFICIT, _DETOURS_PER_EDIT * sum(self._room))
        self.candidates = Candidates(words, list(self._edits.values()))

    def path(self, chosen: Iterable[int]) -> list[int]:
        """The nodes of the text with these edits, which come from left to right."""
        path: list[int] = []
        done = 0
        for index in chosen:
            edit = self.candidates.edits[index]
            path += self._path[done : self._starts[edit.start]] + self.edit_nodes[index]
            done = self._starts[edit.end]
        return path + self._path[done : self._starts[-1]]

    def _divide(self, path: list[int]) -> tuple[list[str], list[list[int]]]:
        """The words of a path, and the nodes of each."""
        plain, divided = self._transcript.spellings_of(path)
        starts = [0]
        has_text = False
        for at, (spelling, following) in enumerate(pairwise([*divided, b" "]), 1):
            has_text = has_text or bool(spelling.strip())
            if has_text and (spelling.endswith(b" ") or following.startswith(b" ")):
                starts.append(at)
                has_text = False
        spans = list(map(slice, starts, starts[1:]))
        return [b"".join(plain[span]).decode(errors="replace") for span in spans], [path[span] for span in spans]

    def _add(self, detour: Detour) -> bool:
        """Make an edit of the detour if it is a new one. Returns False if its words have no room for more."""
        words = self._words
        earlier, later = sorted([detour.begin, detour.rejoin])  # a detour that repeats a word rejoins before it begins
        start = max(0, min(bisect_right(self._starts, earlier - 1), len(words)) - 1)
        end = min(bisect_right(self._starts, later), len(words))
        until = self._starts[end] if end < len(words) else len(self._path)
        path = self._path[self._starts[start] : detour.begin] + detour.nodes + self._path[detour.rejoin : until]
        new, nodes = self._divide(path)
        while new and start < end and new[0] == words[start]:
            del new[0], nodes[0]
            start += 1
        while new and start < end and new[-1] == words[end - 1]:
            del new[-1], nodes[-1]
            end -= 1
        key = start, end, tuple(new)
        if key in self._edits or joined(new) == joined(words[start:end]):
            return True
        covered = range(start, max(end, start + 1))
        if not all(self._room[at] for at in covered):
            return False
        for at in covered:
            self._room[at] -= 1
        self._edits[key] = Edit(*key, -detour.deficit)
        self.edit_nodes.append([node for of_word in nodes for node in of_word])
        return True


def _within_phrases(words: Sequence[str], phrases: Collection[str]) -> Iterator[int]:
    """The indices of the words that are part of one of the phrases."""
    longest = max(map(len, phrases), default=0)
    for start in range(len(words)):
        for end in range(start + 1, len(words) + 1):
            if len(text := folded(joined(words[start:end])).strip().removesuffix("'s")) > longest:
                break
            if text in phrases or f"{text}'s" in phrases:
                yield from range(start, end)
