"""Contexts as prefix trees, so that a network reads a shared prefix once.

A tree goes through the network as one row of tokens. Each has its depth as its position, and attends only to its
ancestors. Unlike a batch of sentences, that needs no padding.
"""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from os.path import commonprefix

import numpy as np

from foreword.pretrained.windows import Context
from foreword.runtime.arrays import Mask

NO_PARENT = -1


@dataclass
class Tree:
    """The first three lists have an item for each node. A parent comes before its children."""

    tokens: list[int] = field(default_factory=list)
    parents: list[int] = field(default_factory=list)
    depths: list[int] = field(default_factory=list)
    paths: dict[Context, list[int]] = field(default_factory=dict)  # the nodes of each context

    def __len__(self) -> int:
        return len(self.tokens)

    @property
    def is_chain(self) -> bool:
        return self.depths[-1] == len(self) - 1

    def add(self, context: Context, shared: list[int]) -> list[int]:
        """Add a context whose first tokens are the nodes `shared`, and return its path."""
        path = [*shared]
        for token in context[len(shared) :]:
            self.parents.append(path[-1] if path else NO_PARENT)
            self.depths.append(len(path))
            path.append(len(self))
            self.tokens.append(token)
        self.paths[context] = path
        return path

    def ancestry(self) -> Mask:
        """[node, other]: whether the other is the node itself or one of its ancestors."""
        sees = np.eye(len(self), dtype=bool)
        for node, parent in enumerate(self.parents):
            if parent != NO_PARENT:
                sees[node, :node] = sees[parent, :node]
        return sees


def prefix_trees(contexts: Iterable[Context], usual: int, most: int) -> Iterator[Tree]:
    """Trees that hold all the contexts. One that is longer than `most` has a tree to itself.

    A tree has up to `usual` nodes, or up to `most` rather than leave out a context of which it holds the greater part.
    """
    tree = Tree()
    before: Context = ()
    path: list[int] = []
    for context in sorted(set(contexts)):  # so a context shares the most with the one before it
        shared = len(commonprefix([before, context]))  # noqa: RUF071
        limit = most if 2 * shared > len(context) else min(usual, most)
        if tree and shared < len(tree) and len(tree) + len(context) - shared > limit:
            yield tree
            tree = Tree()
            shared = 0
        path = tree.add(context, path[:shared])
        before = context
    if tree:
        yield tree
