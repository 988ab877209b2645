"""The kernel: a beam search over a row of slots, and then the posterior of each of their options.

A node is a model state after some slot, with two things that an n-gram model forgets: the length of the sentence, and
whether it opened as a question. An arc is an option that leads from one node to another. The forward pass sums the
paths into each node. The backward pass shares each node's posterior among its arcs. The path that is chosen has the
most slots right in expectation (minimum Bayes risk), which makes fewer errors than the likeliest one does.
"""

from typing import Any, NamedTuple

import numpy as np

from foreword.jit.instructions import signed
from foreword.jit.kernels import inline, kernel
from foreword.runtime.arrays import Array, Doubles, Ints
from foreword.text.wordtable import EOS
from foreword.uses.correct.search.steps import LN_10, step
from foreword.uses.decode.search.transitions import hash_combine

INSIDE, AT_START, SAME_PLACE = range(3)  # where in a sentence the next word is
JOINED = -1  # in place of an option, for a slot that a later one's covers

OPTION = np.dtype(
    [
        ("first_token", np.int32),
        ("tokens", np.int32),
        ("span", np.int32),  # the slots that it covers, of which its own is the last
        ("leads_to", np.int32),  # a place
        ("group", np.int32),  # the first option of its slot with the same text
        ("is_change", np.int32),
        ("mark", np.int32),  # its column of the gap costs
        ("asks", np.int32),  # whether a sentence that starts with it is likely to be a question
        ("cost", np.float32),
        ("cost_at_start", np.float32),
    ]
)
NODE = np.dtype(
    [
        ("key", np.int64),
        ("forward", np.float64),  # log10 of the sum over its paths
        ("posterior", np.float64),
        ("expected", np.float64),  # right slots, on the best path to it
        ("best_arc", np.int32),
        ("place", np.int8),
        ("length", np.int8),  # of the sentence so far, up to the last that has its own `sentence_costs`
        ("asks", np.int8),
        ("is_live", np.int8),
    ]
)
ARC = np.dtype(
    [("score", np.float64), ("source", np.int32), ("target", np.int32), ("slot", np.int32), ("option", np.int32)]
)
PROGRESS = np.dtype([("passage", np.int64), ("slot", np.int64), ("arcs", np.int64)])


class Options(NamedTuple):
    """The options of each kind of slot."""

    firsts: Ints  # where each kind's start, and where the last ones end
    options: Array
    tokens: Ints
    sentence_costs: Doubles  # [asks, length, mark]


class Lattice(NamedTuple):
    """Passages, one after another, as rows of slots."""

    bounds: Ints  # where each passage's slots start, and where the last ones end
    kinds: Ints  # of each slot
    gap_costs: Doubles  # [slot, mark]
    offsets: Ints  # where each slot's rows of `posteriors` start
    posteriors: Doubles  # [option of a slot, place]
    shares: Doubles  # the same for each text, in the row of its group
    chosen: Ints  # for each slot, the option, counted from the slot's first


class Beam(NamedTuple):
    width: int
    threshold: float  # in log10
    start: Ints  # the model's state
    progress: Array
    node_bounds: Ints  # the nodes after n slots of the passage start at [n]
    nodes: Array
    states: Ints  # of each node
    arcs: Array
    spare: Ints


@inline
def _read(model: Any, table: Options, beam: Beam, option: Any, source: int, target: int) -> float:
    """log10 P of an option's tokens after the node `source`. The state after them is left at `target`."""
    state = beam.states[target]
    for cell in range(len(state)):
        state[cell] = beam.states[source, cell]
    total = 0.0
    for at in range(option.first_token, option.first_token + option.tokens):
        total += step(model, state, table.tokens[at], beam.spare)
        if np.isnan(total):
            break
        if table.tokens[at] == EOS:
            for cell in range(len(state)):
                state[cell] = beam.start[cell]
    return total


@inline
def _follow(table: Options, option: Any, before: Any, node: Any) -> None:
    """Set where in a sentence a node is, which the option leads to from the node `before`."""
    if option.leads_to == SAME_PLACE:
        node.place, node.length, node.asks = before.place, before.length, before.asks
    elif option.leads_to == AT_START:
        node.place, node.length, node.asks = AT_START, 0, 0
    else:
        node.place = INSIDE
        node.length = min(before.length + 1, table.sentence_costs.shape[1] - 1)
        node.asks = option.asks if before.place == AT_START else before.asks


@inline
def _recombine(beam: Beam, first: int, new: int, forward: float) -> int:
    """Add paths to the node from `first` on that is like the one at `new`, or else keep that one. Returns the node."""
    node = beam.nodes[new]
    key = signed(node.length) << 2 | signed(node.asks) << 1 | signed(node.place)
    for cell in range(beam.states.shape[1]):
        key = hash_combine(key, beam.states[new, cell])
    for target in range(first, new):
        node = beam.nodes[target]
        if node.key == key:
            node.forward = max(node.forward, forward) + np.log1p(np.exp(-LN_10 * abs(node.forward - forward))) / LN_10
            return target
    node = beam.nodes[new]
    node.key = key
    node.forward = forward
    node.posterior = 0
    node.expected = -1
    node.is_live = 1
    return new


@inline
def _prune(beam: Beam, first: int, end: int, floor: float) -> None:
    for at in range(first, end):
        forward = beam.nodes[at].forward
        ahead = 0
        if end - first > beam.width and forward >= floor:
            for other in range(first, end):
                ahead += beam.nodes[other].forward > forward or (beam.nodes[other].forward == forward and other < at)
        beam.nodes[at].is_live = forward >= floor and ahead < beam.width


@inline
def _extend(model: Any, table: Options, lattice: Lattice, beam: Beam, slot: int, done: int) -> bool:
    """Make the nodes after a slot, of which its passage has `done` before it. False means: retry after the queries."""
    first = end = beam.node_bounds[done + 1]
    arcs = beam.progress[0].arcs
    first_option = table.firsts[lattice.kinds[slot]]
    floor = -np.inf
    is_answered = True
    for index in range(first_option, table.firsts[lattice.kinds[slot] + 1]):
        option = table.options[index]
        gap_cost = lattice.gap_costs[slot, option.mark]
        for source in range(beam.node_bounds[done + 1 - option.span], beam.node_bounds[done + 2 - option.span]):
            before = beam.nodes[source]
            score = -gap_cost - (option.cost_at_start if before.place == AT_START else option.cost)
            score -= table.sentence_costs[before.asks, before.length, option.mark]
            if not before.is_live or before.forward + score <= floor:
                continue
            score += _read(model, table, beam, option, source, end)
            is_answered &= not np.isnan(score)
            if before.forward + score > floor:
                floor = max(floor, before.forward + score - beam.threshold)
                _follow(table, option, before, beam.nodes[end])
                arc = beam.arcs[arcs]
                arc.score = score
                arc.source = source
                arc.target = _recombine(beam, first, end, before.forward + score)
                arc.slot = slot
                arc.option = index - first_option
                end += arc.target == end
                arcs += 1
    if is_answered:
        _prune(beam, first, end, floor)
        beam.node_bounds[done + 2] = end
        beam.progress[0].arcs = arcs
    return is_answered


@inline
def _share_posteriors(table: Options, lattice: Lattice, beam: Beam, first: int, end: int) -> None:
    """The backward pass, from the last nodes. Each arc's score becomes its posterior."""
    best = -np.inf
    for at in range(first, end):
        best = max(best, beam.nodes[at].forward)
    total = 0.0
    for at in range(first, end):
        total += np.exp(LN_10 * (beam.nodes[at].forward - best))
    for at in range(first, end):
        beam.nodes[at].posterior = np.exp(LN_10 * (beam.nodes[at].forward - best)) / total
    for at in range(beam.progress[0].arcs - 1, -1, -1):
        arc = beam.arcs[at]
        source, target = beam.nodes[arc.source], beam.nodes[arc.target]
        arc.score = target.posterior * np.exp(LN_10 * (source.forward + arc.score - target.forward))
        source.posterior += arc.score
        group = table.options[table.firsts[lattice.kinds[arc.slot]] + arc.option].group
        lattice.posteriors[lattice.offsets[arc.slot] + arc.option, source.place] += arc.score
        lattice.shares[lattice.offsets[arc.slot] + group, source.place] += arc.score


@inline
def _choose(table: Options, lattice: Lattice, beam: Beam, first: int, end: int) -> None:
    """Viterbi on the expected number of right slots. Of paths with one text, the likeliest options win.

    A text counts only in its own place, or a capital that is likely after a stop could be chosen without the stop.
    """
    for at in range(beam.progress[0].arcs):
        arc = beam.arcs[at]
        option = table.options[table.firsts[lattice.kinds[arc.slot]] + arc.option]
        share = lattice.shares[lattice.offsets[arc.slot] + option.group, beam.nodes[arc.source].place]
        gain = option.span * share + 1e-9 * arc.score
        target = beam.nodes[arc.target]
        if beam.nodes[arc.source].expected + gain > target.expected:
            target.expected = beam.nodes[arc.source].expected + gain
            target.best_arc = at
    node = first
    for at in range(first, end):
        node = at if beam.nodes[at].expected > beam.nodes[node].expected else node
    while node:
        arc = beam.arcs[beam.nodes[node].best_arc]
        lattice.chosen[arc.slot] = arc.option
        node = arc.source


@kernel
def search(model: Any, table: Options, lattice: Lattice, beam: Beam, last_passage: int) -> bool:
    """Go on from `beam.progress` up to `last_passage`. False means: call again after the model's queries."""
    progress = beam.progress[0]
    while progress.passage < last_passage:
        begin, end = lattice.bounds[progress.passage], lattice.bounds[progress.passage + 1]
        if progress.slot == begin:
            for cell in range(len(beam.start)):
                beam.states[0, cell] = beam.start[cell]
            root = beam.nodes[0]
            root.place, root.length, root.asks = AT_START, 0, 0
            _recombine(beam, 0, 0, 0.0)
            root.expected = 0
            beam.node_bounds[0] = 0
            beam.node_bounds[1] = 1
            progress.arcs = 0
        while progress.slot < end:
            if not _extend(model, table, lattice, beam, progress.slot, progress.slot - begin):
                return False
            progress.slot += 1
        first_node, end_node = beam.node_bounds[end - begin], beam.node_bounds[end - begin + 1]
        _share_posteriors(table, lattice, beam, first_node, end_node)
        _choose(table, lattice, beam, first_node, end_node)
        progress.passage += 1
    return True
