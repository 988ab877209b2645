"""The forward trie that holds a back-off model."""

from dataclasses import dataclass, fields
from itertools import pairwise
from typing import Any

import numpy as np

from foreword.errors import ForewordError
from foreword.ngram.settings import MAX_ORDER
from foreword.runtime import threads
from foreword.runtime.arrays import Floats, Ids, Ints, Mask, read_only

MAX_NODES = (1 << 32) - 2
NO_NODE = (1 << 32) - 1


@dataclass(frozen=True)
class Shape:
    """Which n-grams there are.

    Nodes are numbered level by level, and within a level in the order of their word ids. A unigram's node
    is its word id. The children of a node, the n-grams that extend it by one word, are thus contiguous.
    """

    level_starts: Ints  # the first node of each order, and then the number of nodes
    words: Ids  # each node's last word
    children: Ids  # node's children are children[node] up to children[node + 1]; the top order has none

    def __post_init__(self) -> None:
        for field in fields(self):
            object.__setattr__(self, field.name, read_only(getattr(self, field.name)))

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), tuple(getattr(self, field.name) for field in fields(self))

    @property
    def order(self) -> int:
        return len(self.level_starts) - 1

    @property
    def sizes(self) -> list[int]:
        return [end - begin for begin, end in pairwise(self.level_starts.tolist())]

    def level(self, order: int) -> slice:
        """The nodes of the n-grams with `order` words."""
        return slice(int(self.level_starts[order - 1]), int(self.level_starts[order]))

    def spans(self, order: int) -> list[slice]:
        """That level in pieces for threads."""
        level = self.level(order)
        return threads.spans(level.start, level.stop, 1 << 16)

    def parents(self, nodes: slice) -> Ints:
        """The context of each of a run of nodes above the unigrams."""
        ends = np.array([nodes.start, nodes.stop - 1], self.children.dtype)
        first, last = self.children.searchsorted(ends, side="right") - 1
        bounds = np.clip(self.children[first : last + 2], nodes.start, nodes.stop)
        return np.repeat(np.arange(first, last + 1), np.diff(bounds))

    def ngrams(self, order: int, nodes: slice) -> Ids:
        """A row of word ids for each of a run of nodes of one order."""
        rows = np.empty((nodes.stop - nodes.start, order), np.uint32)
        if order > 1 and len(rows):
            parents = self.parents(nodes)
            contexts = self.ngrams(order - 1, slice(int(parents[0]), int(parents[-1]) + 1))
            rows[:, :-1] = contexts.take(parents - parents[0], axis=0)
        rows[:, -1] = self.words[nodes]
        return rows

    def check_links(self) -> None:
        """Read all the links of a trie from a file, before work that trusts them. Scoring does not."""
        if not (
            np.array_equal(self.children[self.level_starts[:-1]], self.level_starts[1:])
            and np.all(self.children[:-1] <= self.children[1:])
            and self.words.max() < self.sizes[0]
        ):
            raise ForewordError("the model's n-grams are damaged; copy or train it again")


@dataclass(frozen=True)
class Trie(Shape):
    """P(w | h) is that of node `h w` if there is one, and else backoff(h) P(w | h less its first word).

    With each n-gram a trie holds its suffix, the n-gram less its first word, as KenLM requires of a file.
    """

    log10_probs: Floats
    log10_backoffs: Floats  # none for the top order

    def __post_init__(self) -> None:
        """Check all that scoring takes on trust. It clamps the offsets and words that it reads."""
        super().__post_init__()
        starts = self.level_starts
        if starts.dtype != np.int64 or starts.ndim != 1 or not 1 <= self.order <= MAX_ORDER:
            raise ValueError("its table of levels is malformed")
        if starts[0] != 0 or min(self.sizes) < 0:
            raise ValueError("its levels overlap")
        nodes, contexts = starts[-1], starts[-2]
        for name, dtype, size in [
            ("words", np.uint32, nodes),
            ("children", np.uint32, contexts + 1),
            ("log10_probs", np.float32, nodes),
            ("log10_backoffs", np.float32, contexts),
        ]:
            array = getattr(self, name)
            if array.dtype != dtype or array.shape != (size,):
                raise ValueError(f"its array of {name} has the wrong type or size")

    def truncated(self, order: int) -> "Trie":
        contexts, nodes = self.level_starts[order - 1 : order + 1]
        return Trie(
            self.level_starts[: order + 1],
            self.words[:nodes],
            self.children[: contexts + 1],
            self.log10_probs[:nodes],
            self.log10_backoffs[:contexts],
        )

    def subset(self, kept: Mask) -> "Trie":
        """Only the `kept` nodes, which must include the context and the suffix of each. Words are renumbered."""
        new_nodes = np.zeros(len(kept) + 1, np.uint32)  # for a node that goes, the next that stays
        np.cumsum(kept, out=new_nodes[1:])
        contexts = kept[: len(self.log10_backoffs)]
        return Trie(
            new_nodes[self.level_starts].astype(np.int64),
            new_nodes[self.words[kept]],
            new_nodes[self.children[np.append(contexts, True)]],
            self.log10_probs[kept],
            self.log10_backoffs[contexts],
        )


def check_capacity(count: int, what: str) -> None:
    if count > MAX_NODES:
        raise ForewordError(
            f"{count:,} {what} are more than the limit of {MAX_NODES:,}; use less text or a lower order"
        )
