"""Smooth the n-grams of the hubs and the parts, with the kernel and the rules of `train/estimator.py`."""

from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import NamedTuple

import numpy as np

from foreword.jit.logarithms import to_log10
from foreword.ngram.train.estimator import Estimator, NodeCounts, OrderParams, smooth
from foreword.ngram.train.partitioned.part_counts import LevelCounts
from foreword.ngram.train.partitioned.router import ROOT
from foreword.ngram.train.partitioned.splitter import Partition, TaskConfig, hubs_by_depth
from foreword.ngram.train.smoothings import MAX_COUNT_OF_COUNTS
from foreword.runtime.arrays import Array
from foreword.runtime.disk import DiskArray
from foreword.runtime.threads import Mapper


class Run(NamedTuple):
    """The finished n-grams of one order that a hub or a part holds, after the count cut-offs."""

    sizes: DiskArray  # of each context: how many n-grams it has
    log10_backoffs: DiskArray  # of each context
    words: DiskArray
    routes: DiskArray
    log10_probs: DiskArray


def _smooth_level(folder: Path, rules: dict[int, OrderParams], level: LevelCounts, lower: Array) -> tuple[Run, Array]:
    """Smooth one order on the `lower` order's probabilities. Returns its run, and its probabilities for the next."""
    rule = rules[level.order]
    store = partial(DiskArray.of, folder)
    children = level.children[:]
    nodes = NodeCounts(level.counts[:], level.occurrences[:], level.suffixes[:])
    probs = np.empty(len(level.words), lower.dtype)
    backoffs = np.empty(len(children) - 1, lower.dtype)
    smooth(children, nodes, rule, lower, probs, backoffs)
    log10_probs = to_log10(probs.copy())
    log10_backoffs = to_log10(backoffs)
    if not (rule.cut_off and len(probs)):
        run = Run(store(np.diff(children)), store(log10_backoffs), level.words, level.routes, store(log10_probs))
        return run, probs
    kept = nodes.occurrences > rule.cut_off
    # A context occurs as often as all of its n-grams together, and the order below has cut it off by that count.
    totals = np.add.reduceat(nodes.occurrences, children[:-1], dtype=np.int64)
    contexts = totals > (rules[level.order - 1].cut_off if level.order > 2 else 0)
    sizes = np.add.reduceat(kept, children[:-1], dtype=np.uint32)
    columns = (
        sizes[contexts],
        log10_backoffs[contexts],
        level.words[:][kept],
        level.routes[:][kept[: len(level.routes)]],
        log10_probs[kept],
    )
    return Run(*map(store, columns)), probs


def _smooth_part(
    folder: Path, rules: dict[int, OrderParams], part: tuple[DiskArray, list[LevelCounts]]
) -> dict[int, Run]:
    hub_probs, levels = part
    lower = hub_probs[:]
    runs = {}
    for level in levels:
        runs[level.order], lower = _smooth_level(folder, rules, level, lower)
    return runs


def _smooth_hub(
    folder: Path, rules: dict[int, OrderParams], hub: tuple[DiskArray, list[LevelCounts]]
) -> tuple[Run, DiskArray]:
    """Returns its run, and each word's probability after its context."""
    shorter_hub_probs, (level,) = hub
    probs = shorter_hub_probs[:]
    run, probs[level.words[:]] = _smooth_level(folder, rules, level, probs)
    return run, DiskArray.of(folder, probs)


def smooth_all(
    job: TaskConfig,
    estimator: Estimator,
    unigram_probs: Array,
    partitions: list[Partition],
    counted: dict[int, list[LevelCounts]],
    stream: Mapper,
    report: Callable[[float], None],
) -> dict[int, dict[int, Run]]:
    """Smooth the hubs and then the parts. Returns `runs[order][route]`, for the orders from 2 on."""
    rules = {}
    runs = {order: dict[int, Run]() for order in range(2, job.order + 1)}
    for order in runs:
        levels = [level for levels in counted.values() for level in levels if level.order == order]
        n = sum((level.counts_of_counts for level in levels), np.zeros(MAX_COUNT_OF_COUNTS + 1, np.int64))
        rules[order] = estimator.rule(order, n, sum(len(level.words) for level in levels))
    hub_probs_of = {ROOT: DiskArray.of(job.folder, unigram_probs)}  # each word's probability after each hub's context
    parts: dict[int, tuple[DiskArray, list[LevelCounts]]] = {}
    for depth, hubs in enumerate(hubs_by_depth(partitions)):
        longer_hubs: dict[int, tuple[DiskArray, list[LevelCounts]]] = {}
        for hub in hubs:
            for member in hub.members:
                (longer_hubs if member.is_hub else parts)[member.route] = hub_probs_of[hub.route], counted[member.route]
        smoothed = stream(partial(_smooth_hub, job.folder, rules), longer_hubs.values())
        for route, (run, probs) in zip(longer_hubs, smoothed, strict=True):
            runs[depth + 2][route] = run
            hub_probs_of[route] = probs
    results = stream(partial(_smooth_part, job.folder, rules), parts.values())
    for done, (route, part_runs) in enumerate(zip(parts, results, strict=True)):
        for order, run in part_runs.items():
            runs[order][route] = run
        report(done / len(parts))
    return runs
