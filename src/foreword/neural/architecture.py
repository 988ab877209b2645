"""The shape of a network. Training, which needs PyTorch, and scoring, which does not, both build on it."""

from dataclasses import dataclass

import numpy as np

from foreword.runtime.arrays import Ints


@dataclass(frozen=True, kw_only=True)
class Architecture:
    cell: str
    width: int
    layers: int
    window: int  # only some cells read these two
    direct: bool


class WordClasses:
    """The classes of a class softmax. One of a single word uses that word's row of the table.

    Each larger one, a group, has a row after the words'. Groups come first among the classes.
    """

    def __init__(self, classes: Ints) -> None:
        ranked = np.argsort(classes, kind="stable")
        members = np.split(ranked, np.flatnonzero(np.diff(classes[ranked])) + 1)
        self.groups = [group for group in members if len(group) > 1]
        self.table_rows = len(classes) + len(self.groups)
        alone = np.array([group[0] for group in members if len(group) == 1], np.int64)
        self.class_rows = np.concatenate([np.arange(len(classes), self.table_rows), alone])
        self.class_of = np.zeros(len(classes), np.int64)
        self.rank_of = np.zeros(len(classes), np.int64)  # each word's place in its group
        self.class_of[alone] = np.arange(len(self.groups), len(members))
        for index, group in enumerate(self.groups):
            self.class_of[group] = index
            self.rank_of[group] = np.arange(len(group))

    def by_group(self, words: Ints) -> list[tuple[int, Ints]]:
        """For each group that has some of these words, its index and their places among them."""
        classes = self.class_of[words]
        ranked = np.argsort(classes, kind="stable")
        bounds = classes[ranked].searchsorted(np.arange(len(self.groups) + 1))
        return [
            (index, ranked[bounds[index] : bounds[index + 1]]) for index in np.flatnonzero(np.diff(bounds)).tolist()
        ]
