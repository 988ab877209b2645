"""The forward trie that holds a back-off model."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, fields
from itertools import pairwise
from typing import Any, NamedTuple, Self

import numpy as np

from foreword.errors import ForewordError
from foreword.jit.instructions import signed, unsigned
from foreword.jit.kernels import kernel
from foreword.ngram.settings import MAX_ORDER
from foreword.packed.columns import Column
from foreword.runtime import threads
from foreword.runtime.arrays import Array, Floats, Ids, Ints, Mask, read_only
from foreword.runtime.disk import DiskArray
from foreword.store import checked_array
from foreword.text.wordtable import MARKERS

MAX_NODES = (1 << 32) - 2
NO_NODE = (1 << 32) - 1
DAMAGED = "the model's n-grams are damaged; copy or train it again"

_MAX_PARENTS_AT_ONCE = 1 << 18


def offset_type(nodes: int) -> type:
    """The dtype of the child offsets of a trie with this many nodes."""
    return np.uint32 if nodes <= MAX_NODES else np.int64


@kernel
def _spread_parents(first_children: Ids, first_parent: int, first_node: int, parents: Ints) -> None:
    """Write each parent at its first child, and carry it on to the others. `parents` is zeros, with one to spare."""
    for index in range(len(first_children)):
        parents[max(0, min(signed(first_children[index]) - first_node, len(parents) - 1))] = first_parent + index
    parent = 0
    for node in range(len(parents)):
        parent = max(parent, parents[node])
        parents[node] = parent


@kernel
def _extend_rows(contexts: Ids, parents: Ints, words: Ids, rows: Ids) -> None:
    """Each row becomes its parent's words and its own. The `contexts` start with the first row's parent."""
    width = contexts.shape[1]
    for row in range(len(rows)):
        context = unsigned(parents[row] - parents[0])
        for column in range(width):
            rows[row, column] = contexts[context, column]
        rows[row, unsigned(width)] = words[row]


@dataclass(frozen=True, eq=False, repr=False)
class Levels:
    """Nodes are numbered level by level, and within a level in the order of their word ids."""

    level_starts: Ints  # the first node of each order, and then the number of nodes

    @classmethod
    def from_arrays(cls, arrays: Mapping[str, Array]) -> "Levels":
        levels = Levels(checked_array(arrays, "level_starts", np.int64, arrays["level_starts"].size))
        well_formed = 1 <= levels.order <= MAX_ORDER and levels.level_starts[0] == 0 and min(levels.sizes) >= 0
        if not (well_formed and levels.sizes[0] >= len(MARKERS)):
            raise ValueError("its table of levels is malformed")
        return levels

    @property
    def order(self) -> int:
        return len(self.level_starts) - 1

    @property
    def sizes(self) -> list[int]:
        """The number of n-grams of each order."""
        return [end - begin for begin, end in pairwise(self.level_starts.tolist())]

    @property
    def nodes(self) -> int:
        return int(self.level_starts[-1])

    @property
    def contexts(self) -> int:
        """How many nodes lie below the top order."""
        return int(self.level_starts[-2])

    def level(self, order: int) -> slice:
        """The nodes of the n-grams with `order` words."""
        return slice(int(self.level_starts[order - 1]), int(self.level_starts[order]))

    def spans(self, order: int) -> list[slice]:
        """The nodes of one order, cut into slices for threads."""
        level = self.level(order)
        return threads.spans(level.start, level.stop, 1 << 16)


@dataclass(frozen=True, eq=False, repr=False)
class Topology(Levels):
    """The n-grams of a trie, without their probabilities.

    A unigram's node is its word id. The children of a node, the n-grams that extend it by one word, are contiguous.
    The columns of a trie that is too large for memory are `DiskArray`s. It can be read by slices, and not searched.
    """

    words: Ids  # each node's last word
    children: Ids  # node's children are children[node] up to children[node + 1]; the top order has none

    def __post_init__(self) -> None:
        for name, array in self.arrays().items():
            if not isinstance(array, DiskArray):
                object.__setattr__(self, name, read_only(array))

    @property
    def on_disk(self) -> bool:
        return any(isinstance(array, DiskArray) for array in self.arrays().values())

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), tuple(self.arrays().values())

    def arrays(self) -> dict[str, Array]:
        return {field.name: getattr(self, field.name) for field in fields(self)}

    def parents(self, nodes: slice) -> Ints:
        """The parent (context) node of each of `nodes`, which must lie above the unigrams."""
        return self._parents_among(nodes, *self.parents_of([nodes.start, nodes.stop - 1]).tolist())

    def parents_of(self, nodes: Sequence[int]) -> Ints:
        """`parents` for a few scattered nodes, each of which takes a binary search."""
        return self.children.searchsorted(np.array(nodes, self.children.dtype), side="right") - 1

    def _parents_among(self, nodes: slice, first: int, last: int) -> Ints:
        parents = np.zeros(nodes.stop - nodes.start + 1, np.int64)
        _spread_parents(read_only(self.children[first : last + 1]), first, nodes.start, parents)
        return parents[:-1]

    def spans_with_parents(self, order: int) -> Iterator[tuple[slice, Ints]]:
        return ((nodes, self.parents(nodes)) for nodes in self.spans(order))

    def descent(self) -> Iterator[tuple[slice, Ints]]:
        """Yield slices of nodes with their parents, from the bigrams up."""
        for order in range(2, self.order + 1):
            yield from self.spans_with_parents(order)

    def narrow(self, kept: Mask) -> Mask:
        """Clear `kept`, in place, for each node whose context is not kept, and return it."""
        for nodes, parents in self.descent():
            kept[nodes] &= kept[parents]
        return kept

    def ngrams(self, order: int, nodes: slice) -> Ids:
        """The n-grams of `nodes`, which are all of this order, as rows of word ids."""
        if order == 1 or nodes.start == nodes.stop:
            return np.array(self.words[nodes]).reshape(-1, order)
        first, last = self.parents_of([nodes.start, nodes.stop - 1]).tolist()
        if last - first > _MAX_PARENTS_AT_ONCE:  # in a pruned model, a few nodes may have their parents far apart
            middle = (nodes.start + nodes.stop) // 2
            halves = slice(nodes.start, middle), slice(middle, nodes.stop)
            return np.concatenate([self.ngrams(order, half) for half in halves])
        rows = np.empty((nodes.stop - nodes.start, order), np.uint32)
        contexts = self.ngrams(order - 1, slice(first, last + 1))
        _extend_rows(contexts, self._parents_among(nodes, first, last), read_only(self.words[nodes]), rows)
        return rows

    def check_links(self) -> None:
        """Raise if the trie is too large or its links are damaged. Call it before trusting a file; scoring need not."""
        if self.on_disk:  # it was just made, and does not come from a user's file
            return
        if self.nodes > MAX_NODES:
            raise ForewordError(
                f"the model has {self.nodes:,} n-grams, and this work is limited to {MAX_NODES:,}; "
                "train a smaller one with --prune"
            )
        if not (
            np.array_equal(self.children[self.level_starts[:-1]], self.level_starts[1:])
            and np.all(self.children[:-1] <= self.children[1:])
            and np.array_equal(self.words[self.level(1)], np.arange(self.sizes[0]))
            and self.words.max() < self.sizes[0]
        ):
            raise ForewordError(DAMAGED)


@dataclass(frozen=True, eq=False, repr=False)
class Trie(Topology):
    """P(w | h) is that of node `h w` if there is one, and else backoff(h) P(w | h without its first word).

    With each n-gram a trie holds its suffix, the n-gram without its first word, as KenLM requires of a file.
    """

    log10_probs: Floats
    log10_backoffs: Floats  # none for the top order

    @classmethod
    def from_arrays(cls, arrays: Mapping[str, Array]) -> Self:
        """A trie from a file's arrays. Checks what scoring relies on; offsets and words are clamped as it reads."""
        levels = Levels.from_arrays(arrays)
        return cls(
            levels.level_starts,
            checked_array(arrays, "words", np.uint32, levels.nodes),
            checked_array(arrays, "children", offset_type(levels.nodes), levels.contexts + 1),
            checked_array(arrays, "log10_probs", np.float32, levels.nodes),
            checked_array(arrays, "log10_backoffs", np.float32, levels.contexts),
        )

    @classmethod
    def on(cls, topology: Topology, log10_probs: Floats, log10_backoffs: Floats) -> "Trie":
        """A trie with the n-grams of `topology` and these values."""
        return cls(topology.level_starts, topology.words, topology.children, log10_probs, log10_backoffs)

    def in_memory(self) -> "Trie":
        """The same trie, with any columns that are on disk read in."""
        return Trie(*(column[:] for column in self.arrays().values()))

    def truncated(self, order: int) -> "Trie":
        """The same trie without the n-grams longer than `order`."""
        contexts, nodes = self.level_starts[order - 1 : order + 1]
        return Trie(
            self.level_starts[: order + 1],
            self.words[:nodes],
            self.children[: contexts + 1],
            self.log10_probs[:nodes],
            self.log10_backoffs[:contexts],
        )

    def subset(self, kept: Mask) -> "Trie":
        """A trie of the `kept` nodes, which must include the context and the suffix of each. Words are renumbered."""
        new_nodes = np.zeros(len(kept) + 1, np.uint32)  # for a node that goes, the next that stays
        np.cumsum(kept, out=new_nodes[1:])
        contexts = kept[: self.contexts]
        return Trie(
            new_nodes[self.level_starts].astype(np.int64),
            new_nodes[self.words[kept]],
            new_nodes[self.children[np.append(contexts, True)]],
            self.log10_probs[kept],
            self.log10_backoffs[contexts],
        )


class TrieArrays(NamedTuple):
    """A trie's arrays, plain or packed, in the form that kernels take."""

    level_starts: Ints
    words: Column
    children: Column
    log10_probs: Column
    log10_backoffs: Column
    log10_start: float


def check_capacity(count: int, what: str) -> None:
    if count > MAX_NODES:
        raise ForewordError(
            f"{count:,} {what} are more than the limit of {MAX_NODES:,}; use less text or a lower order"
        )
