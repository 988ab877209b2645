"""What a first pass hands on: its best text, and the close calls.

The errors in a text are mostly independent, so an n-best list spends its entries on their combinations. Here each
alternative is an edit of a few words. It is scored once, and is then combined with any others that are far enough away.
"""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

from foreword.text.tokens import split_on_spaces

MIN_GAP = 2  # unchanged words between two edits of one text. The scores of closer ones do not add up

_RIGHT_CONTEXT = 3  # words that are scored after an edit
_LEFT_CONTEXT = 32  # words before it, and up to twice as many, so that neighbouring edits share a prefix


def joined(words: Iterable[str]) -> str:
    text = "".join(words).strip(" ")
    return " ".join(split_on_spaces(text)) if "  " in text else text


class Edit(NamedTuple):
    """Puts `words` in place of the best text's words from `start` up to `end`."""

    start: int
    end: int
    words: tuple[str, ...]
    score: float  # the first pass's score with the edit, less that without it


class Candidates(NamedTuple):
    """The texts for one utterance. With no edits it has a clear winner, and no model reads it."""

    words: Sequence[str]  # of the best text. Each holds any space that parts it from its neighbour
    edits: Sequence[Edit]  # of equally good ones, the earlier is chosen

    def text(self, chosen: Iterable[int] = ()) -> str:
        """The text after the edits with these indices, which come from left to right."""
        words: list[str] = []
        done = 0
        for edit in map(self.edits.__getitem__, chosen):
            words += [*self.words[done : edit.start], *edit.words]
            done = edit.end
        return joined([*words, *self.words[done:]])

    def edited(self, edit: Edit, begin: int, end: int) -> str:
        """The text of the words from `begin` up to `end`, with one edit among them."""
        return joined([*self.words[begin : edit.start], *edit.words, *self.words[edit.end : end]])

    def excerpts(self, edit: Edit) -> tuple[str, str, bool]:
        """What a model reads to judge an edit: the text around it, before and after; and whether `</s>` follows."""
        begin = max(0, edit.start // _LEFT_CONTEXT - 1) * _LEFT_CONTEXT
        end = edit.end + _RIGHT_CONTEXT
        return joined(self.words[begin:end]), self.edited(edit, begin, end), end > len(self.words)
