"""Merge the sorted runs of all hubs and parts into the levels of one trie, with no comparisons.

Each run has its contexts in the trie's order. So a walk along one level finds the children of each node at the front of
the run that the node's route names. That walk can start anywhere, given how much of each run lies before, so tasks take
stretches of a level. A first round copies their back-offs and counts their children, and a second copies those.
"""

from collections.abc import Callable, Iterable
from itertools import pairwise
from pathlib import Path
from typing import Any, NamedTuple, cast

import numpy as np
import xxhash

from foreword.errors import ForewordError
from foreword.jit.instructions import unsigned
from foreword.jit.kernels import kernel
from foreword.ngram.train.partitioned.part_probs import Run
from foreword.ngram.train.partitioned.router import ROOT
from foreword.ngram.train.partitioned.splitter import TaskConfig
from foreword.ngram.trie.plain import Levels, Trie, offset_type
from foreword.runtime import threads
from foreword.runtime.arrays import Array, Floats, Ids, Ints
from foreword.runtime.disk import DiskArray
from foreword.runtime.threads import Mapper

_EDGE_ITEMS = 1024

Deleter = Callable[[Iterable[str]], None]


def blank_trie(sizes: list[int]) -> Trie:
    """A trie with this many n-grams of each order, whose columns have only a type and a size."""
    levels = Levels(np.cumsum([0, *sizes]))

    def column(dtype: type, size: int) -> Any:
        return DiskArray("", np.dtype(dtype), 0, size)

    return Trie(
        levels.level_starts,
        column(np.uint32, levels.nodes),
        column(offset_type(levels.nodes), levels.contexts + 1),
        column(np.float32, levels.nodes),
        column(np.float32, levels.contexts),
    )


@kernel
def _source_indices(routes: Ids, sizes: Ids, cursors: Ints, indices: Ints) -> None:
    """Fill `indices` with `sizes[i]` consecutive indices from the cursor of `routes[i]`, for each i in turn."""
    at = 0
    for index in range(len(routes)):
        first = cursors[routes[index]]
        indices[unsigned(at)] = first  # most contexts have one child, and this spares them the loop
        for offset in range(1, sizes[index]):
            indices[unsigned(at + offset)] = first + offset
        at += sizes[index]
        cursors[routes[index]] = first + sizes[index]


class _Stretch(NamedTuple):
    """Consecutive nodes of one level."""

    first: int
    routes: DiskArray
    before: Ints  # for each route, how many of its run's contexts are earlier nodes


class _Parents(NamedTuple):
    """Consecutive nodes whose children one task copies."""

    first: int
    routes: DiskArray
    sizes: DiskArray  # how many children each has


class _Receipt(NamedTuple):
    """Where a task wrote in the model's file, and a hash of what it wrote at both ends."""

    place: DiskArray
    edges: int


def _hash_of_edges(items: Array | DiskArray) -> int:
    return xxhash.xxh3_64_intdigest(items[:_EDGE_ITEMS].tobytes() + items[-_EDGE_ITEMS:].tobytes())


def _check_receipts(receipts: list[_Receipt]) -> None:
    """A file system that writes back whole blocks or files would lose the ends of stretches, and without an error."""
    for place, edges in receipts:
        if _hash_of_edges(place) != edges:
            raise ForewordError(
                f"the disk of {Path(place.path).parent} lost data when several workers wrote to one file; "
                "write to a file system that allows that, such as NFS or Lustre"
            )


class _Joiner(NamedTuple):
    """The tasks that join the runs of one order."""

    folder: Path
    columns: dict[str, DiskArray]  # the trie's, by name
    runs: dict[int, Run]
    route_count: int
    max_nodes: int  # that one task copies, but for the children of one context
    is_top_order: bool

    def put(self, name: str, first: int, items: Array) -> _Receipt:
        place = self.columns[name].part(first, first + len(items))
        items = items.astype(place.dtype, copy=False)
        place[0:] = items
        return _Receipt(place, _hash_of_edges(items))

    def totals(self, routes: Ids, sizes: Ids | None = None) -> Ints:
        """For each route, the sum of its `sizes`, or else how often it occurs."""
        return np.bincount(routes, sizes, self.route_count).astype(np.int64)

    def _reader(self, routes: Ids, sizes: Ids, totals: Ints, before: Ints) -> Callable[[str, type], Array]:
        """A function that reads a column: the next `sizes[i]` items of the run `routes[i]`, for each i in turn.

        `before` items of each run are skipped. The route `NOWHERE` gives zeros.
        """
        starts = np.cumsum(totals) - totals
        indices = np.empty(totals.sum() + 1, np.int64)
        _source_indices(routes, sizes, starts.copy(), indices)

        def read(name: str, dtype: type) -> Array:
            items: Array = np.zeros(len(indices), dtype)
            for route in (np.flatnonzero(totals[1:]) + 1).tolist():
                getattr(self.runs[route], name).read_into(items[starts[route] :][: totals[route]], int(before[route]))
            return items.take(indices[:-1], mode="wrap")

        return read

    def join_contexts(self, stretch: _Stretch) -> tuple[list[tuple[_Parents, Ints]], _Receipt]:
        """Write a stretch's back-offs, and cut it evenly by its children. Each cut has their number in each run."""
        routes = stretch.routes[:]
        read = self._reader(routes, np.ones_like(routes), self.totals(routes), stretch.before)
        receipt = self.put("log10_backoffs", stretch.first, read("log10_backoffs", np.float32))
        sizes = read("sizes", np.uint32)
        stored_sizes = DiskArray.of(self.folder, sizes)
        ends = np.cumsum(sizes, dtype=np.int64)
        count = max(1, -(-int(ends[-1]) // self.max_nodes))
        cuts = sorted({0, *ends.searchsorted(np.arange(1, count) * ends[-1] // count).tolist(), len(routes)})
        found = []
        for begin, end in pairwise(cuts):
            parents = _Parents(stretch.first + begin, stretch.routes.part(begin, end), stored_sizes.part(begin, end))
            found.append((parents, self.totals(routes[begin:end], sizes[begin:end])))
        return found, receipt

    def join_children(self, task: tuple[_Parents, int, Ints, Ints]) -> tuple[DiskArray, Ints, list[_Receipt]]:
        """Write some nodes' children, and the offsets of those. Returns the children's routes, and their `totals`.

        The task has the nodes, their first child, and how many of each run's n-grams are these and earlier nodes'.
        """
        parents, first, totals, before = task
        sizes = parents.sizes[:]
        read = self._reader(parents.routes[:], sizes, totals, before)
        ends = np.cumsum(sizes, dtype=self.columns["children"].dtype)
        ends += first
        receipts = [
            self.put("children", parents.first + 1, ends),
            self.put("words", first, read("words", np.uint32)),
            self.put("log10_probs", first, read("log10_probs", np.float32)),
        ]
        routes = sizes[:0] if self.is_top_order else read("routes", np.uint32)
        return DiskArray.of(self.folder, routes), self.totals(routes), receipts


def join_runs(
    job: TaskConfig,
    trie: Trie,
    log10_probs: Floats,
    routes: Ids,
    runs: dict[int, dict[int, Run]],
    stream: Mapper,
    report: Callable[[float], None],
    delete: Deleter,
) -> None:
    """Fill in the trie's columns from `runs[order][route]`, deleting each order's runs once they are copied.

    `log10_probs` and `routes` are those of the unigrams.
    """
    route_count = 1 + max([ROOT, *(route for own in runs.values() for route in own)])
    columns = cast(dict[str, DiskArray], trie.arrays())
    joiner = _Joiner(job.folder, columns, {}, route_count, job.max_rows, is_top_order=False)
    receipts = [
        joiner.put("words", 0, np.arange(len(routes))),
        joiner.put("log10_probs", 0, log10_probs),
        joiner.put("children", 0, trie.level_starts[1:2]),
    ]
    stretches = [_Stretch(0, DiskArray.of(job.folder, routes), np.zeros(route_count, np.int64))]
    for order, order_runs in runs.items():
        joiner = joiner._replace(runs=order_runs, is_top_order=order == job.order)
        tasks = []
        first = trie.level(order).start
        before = np.zeros(route_count, np.int64)
        for cuts, receipt in stream(joiner.join_contexts, stretches):
            receipts.append(receipt)
            for parents, totals in cuts:
                tasks.append((parents, first, totals, before))
                first += int(totals.sum())
                before = before + totals
        stretches = []
        before = np.zeros(route_count, np.int64)
        results = stream(joiner.join_children, tasks)
        for (_, first, _, _), (child_routes, totals, written) in zip(tasks, results, strict=True):
            receipts += written
            if len(child_routes):
                stretches.append(_Stretch(first, child_routes, before))
                before = before + totals
            report(first / trie.nodes)
        used = [*order_runs.values(), *((parents.routes, parents.sizes) for parents, *_ in tasks)]
        delete({column.path for own in used for column in own})
    list(stream(_check_receipts, (receipts[span] for span in threads.spans(0, len(receipts), 256))))
