"""A lattice's close calls, as edits of its best text for a second pass."""

from bisect import bisect_right
from collections.abc import Iterable
from itertools import accumulate, pairwise

from foreword.uses.decode.pieces.hotword_finder import HotwordFinder
from foreword.uses.decode.transcript import Sidetrack, Transcript
from foreword.uses.second_pass.candidates import Candidates, Edit, joined

_MAX_DEFICIT = 12.0  # nats. A second pass seldom makes up more
_EDITS_PER_WORD = 16  # so that one unclear stretch cannot take all the time
_SIDETRACKS_PER_EDIT = 20  # to try, since many spell the same text


class CloseCalls:
    """A word here is a run of whole labels, with any space that they spell. So edits of words are edits of paths."""

    def __init__(self, transcript: Transcript, hotwords: HotwordFinder) -> None:
        """A hotword that the search found stays, since the other models do not expect it."""
        self._transcript = transcript
        self._path = transcript.best_path()
        words, nodes = self._divide(self._path)
        self._starts = list(accumulate(map(len, nodes), initial=0))  # of each word on the path
        self._words = words
        self._room = [_EDITS_PER_WORD] * (len(words) + 1)  # for edits of each word, and for those after the last
        for span, _ in hotwords.in_words(words, separator=""):
            self._room[span] = [0] * len(words[span])
        self._edits: dict[tuple[int, int, tuple[str, ...]], Edit] = {}
        self.edit_nodes: list[list[int]] = []  # those of each edit's words
        transcript.visit_sidetracks(self._add, _MAX_DEFICIT, _SIDETRACKS_PER_EDIT * sum(self._room))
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

    def _add(self, sidetrack: Sidetrack) -> bool:
        """Make an edit of the sidetrack if it is a new one. Returns False if its words have no room for more."""
        words = self._words
        begin, rejoin, own_nodes, deficit = sidetrack
        earlier, later = sorted([begin, rejoin])  # one that repeats a word rejoins before it begins
        start = max(0, min(bisect_right(self._starts, earlier - 1), len(words)) - 1)
        end = min(bisect_right(self._starts, later), len(words))
        until = self._starts[end] if end < len(words) else len(self._path)
        path = self._path[self._starts[start] : begin] + own_nodes + self._path[rejoin:until]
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
        self._edits[key] = Edit(*key, -deficit)
        self.edit_nodes.append([node for of_word in nodes for node in of_word])
        return True
