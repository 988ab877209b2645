"""The expected frequency of each n-gram under a model's own distribution, and a smaller model fitted to those.

A back-off model is a Markov chain whose states are its contexts (Roark, Allauzen and Riley 2013). Its stationary
distribution gives what Kneser-Ney's lower orders do not: the true marginal of a history, and of a word after a short
one. The fit minimises the KL divergence, as in Suresh, Roark, Riley and Schogol (2021).

`states` has for each context the probability that it is the longest to match the history. A node's flow is the
probability that it is the longest to match the history and the word. At the top order that is its context's state
times its probability, so those flows are never stored. The others are stored in float32, and summed in float64 an
order at a time. The chain must be of order 2 or more.
"""

from collections.abc import Iterator
from functools import partial
from typing import NamedTuple

import numpy as np

from foreword.jit.instructions import prefetch, signed, unsigned
from foreword.jit.kernels import AHEAD, inline, kernel
from foreword.ngram.edit.chain import MarkovChain
from foreword.ngram.edit.context_sums import linear, normalise
from foreword.runtime import threads
from foreword.runtime.arrays import Doubles, Floats, Ids, Mask, exp10
from foreword.text.wordtable import BOS, EOS

_EXTRA_ITERATIONS = 2  # power iterations beyond those that reach the top order
_FIT_ITERATIONS = 4


class Flows(NamedTuple):
    """What a pruned model must carry to match the whole one."""

    states: Floats
    ngrams: Floats  # of the nodes below the top order
    backing_off: Floats  # for each inner context, the flow of the words that it does not list


@inline
def _add_to_suffix(suffixes: Ids, node: int, amount: float, first: int, sums: Doubles) -> None:
    """`sums` has the nodes of one order, from the node `first` on."""
    prefetch(sums, signed(suffixes[unsigned(min(node + AHEAD, len(suffixes) - 1))]) - first)
    sums[unsigned(signed(suffixes[unsigned(node)]) - first)] += amount


@kernel
def _back_off(
    children: Ids, suffixes: Ids, log10_backoffs: Floats, states: Floats, arrivals: Doubles, first: int, rates: Doubles
) -> float:
    """Pass on what arrives at the contexts of one order, from `first` on. Returns what reaches the empty context.

    What backs off from h arrives at its suffix, but uses no n-gram there whose word h lists. So it is taken off
    the `rates` of those n-grams, which are of the same order as h.
    """
    at_root = 0.0
    for context in range(first, first + len(rates)):
        arrived = arrivals[context] if context < len(arrivals) else np.float64(states[context])
        if arrived > 0:  # in the first iterations, nothing has reached the higher orders
            passed_on = arrived * linear(log10_backoffs[context])
            for node in range(signed(children[context]), signed(children[context + 1])):
                _add_to_suffix(suffixes, node, -passed_on, first, rates)
            if first == 0:
                at_root += passed_on
            else:
                _add_to_suffix(suffixes, context, passed_on, 0, arrivals)
    return at_root


@kernel
def _add_arrivals(children: Ids, arrivals: Doubles, first: int, rates: Doubles, begin: int, end: int) -> None:
    for context in range(begin, end):
        for node in range(signed(children[context]), signed(children[context + 1])):
            rates[unsigned(node - first)] = max(0.0, rates[unsigned(node - first)] + arrivals[context])


class _Lookups:
    """How often each context and each n-gram is consulted, given the `states`."""

    def __init__(self, chain: MarkovChain, states: Floats) -> None:
        self._chain = chain
        self._states = states
        self.arrivals = states[: chain.inner_contexts].astype(np.float64)  # as a state, or by backing off

    def rates(self) -> Iterator[tuple[int, Doubles]]:
        """Yield each order below the top, longest first, with the factors that turn its probabilities into flows.

        An n-gram's is how often its context is reached, minus what backs off from a longer context that lists its
        word. The `arrivals` of its contexts are complete by then. All orders share one buffer.
        """
        chain = self._chain
        back_off = partial(_back_off, chain.children, chain.suffixes, chain.log10_backoffs, self._states, self.arrivals)
        buffer = np.empty(max(chain.levels.sizes[:-1]))
        for order in range(chain.levels.order - 1, 0, -1):
            level = chain.levels.level(order)
            rates = buffer[: level.stop - level.start]
            rates.fill(0)
            at_root = back_off(level.start, rates)
            if order == 1:
                np.maximum(0, rates + at_root, out=rates)
            else:
                chain.run_on_order(order - 1, _add_arrivals, chain.children, self.arrivals, level.start, rates)
            yield order, rates


@kernel
def _add_dropped(suffixes: Ids, kept: Mask, values: Floats, first: int, sums: Doubles, begin: int, end: int) -> None:
    """Add the value of each node from `begin` to `end` that is not kept to its suffix's sum."""
    for node in range(begin, end):
        if not kept[node]:
            _add_to_suffix(suffixes, node, values[node], first, sums)


@kernel
def _add_dropped_of_top_order(
    children: Ids, suffixes: Ids, log10_probs: Floats, kept: Mask, states: Floats, first: int, sums: Doubles
) -> None:
    """Add the flow of each node of the top order that is not kept, or lies past `kept`, to its suffix's sum."""
    for context in range(first, len(states)):
        if states[context] > 0:
            for node in range(signed(children[context]), signed(children[context + 1])):
                if node >= len(kept) or not kept[node]:
                    _add_to_suffix(suffixes, node, states[context] * linear(log10_probs[node]), first, sums)


def _fill_flows(chain: MarkovChain, states: Floats, kept: Mask, flows: Floats) -> Doubles:
    """Write the flows below the top order, with that of each node not `kept` added to its suffix's.

    `flows` may be `states` itself. Returns the arrivals at the inner contexts.
    """

    def multiply(first: int, rates: Doubles, nodes: slice) -> None:
        rates[nodes.start - first : nodes.stop - first] *= exp10(chain.log10_probs[nodes])

    lookups = _Lookups(chain, states)
    for order, sums in lookups.rates():
        level = chain.levels.level(order)
        longer = chain.levels.level(order + 1)
        threads.each(partial(multiply, level.start, sums), chain.levels.spans(order))
        if order + 1 == chain.levels.order:
            _add_dropped_of_top_order(
                chain.children, chain.suffixes, chain.log10_probs, kept, states, level.start, sums
            )
        else:
            _add_dropped(chain.suffixes, kept, flows, level.start, sums, longer.start, longer.stop)
        flows[level] = sums
    return lookups.arrivals


def _merge_states(chain: MarkovChain, states: Floats, kept: Mask) -> None:
    """Add the probability of each context that is not `kept` to its suffix's, in place."""
    all_sums = states[: chain.inner_contexts].astype(np.float64)
    for order in range(chain.levels.order - 2, 0, -1):
        level = chain.levels.level(order)
        longer = chain.levels.level(order + 1)
        _add_dropped(chain.suffixes, kept, states, level.start, all_sums[level], longer.start, longer.stop)
        states[level] = all_sums[level]


def stationary_states(chain: MarkovChain) -> Floats:
    """The chain's stationary distribution, by power iteration.

    A word leads to the state of its n-gram, without its first word at the top order.
    """
    levels = chain.levels
    ends = np.flatnonzero(chain.of_last_words(np.arange(levels.sizes[0]) == EOS, levels.order - 1))
    below_top = np.broadcast_to(True, levels.contexts)
    states = np.zeros(levels.contexts, np.float32)
    states[levels.level(1)] = exp10(chain.log10_probs[levels.level(1)])
    for iteration in range(levels.order + _EXTRA_ITERATIONS):
        if iteration:
            _fill_flows(chain, states, below_top, flows=states)
        states[BOS] = states[ends].sum(dtype=np.float64)
        states[ends] = 0
        states /= np.float32(states.sum(dtype=np.float64) or 1)
    return states


def fill_linear(chain: MarkovChain, first: int, probs: Floats) -> None:
    """Write the probability of each node from `first` on. A float32 is precise enough to rank n-grams by."""
    threads.each(lambda span: np.copyto(probs[span], exp10(chain.log10_probs[span])), threads.spans(first, len(probs)))


@kernel
def _divide_by_histories(
    children: Ids, log10_probs: Floats, histories: Floats, probs: Floats, begin: int, end: int
) -> None:
    """Turn P(h w) into P(w | h). An n-gram that is never used gets the model's own probability."""
    for context in range(begin, end):
        for node in range(signed(children[context]), signed(children[context + 1])):
            used = probs[node] > 0 and histories[context] > 0
            probs[node] = probs[node] / histories[context] if used else linear(log10_probs[node])


def marginals(chain: MarkovChain, states: Floats) -> tuple[Floats, Floats]:
    """The true P(h) of each context and P(w | h) of each node, whatever words come before h."""
    none = np.broadcast_to(False, chain.levels.nodes)
    probs = np.empty(chain.levels.nodes, np.float32)
    _fill_flows(chain, states, none, probs)
    histories = states.copy()
    _merge_states(chain, histories, none)
    for order in range(1, chain.levels.order - 1):
        chain.run_on_order(order, _divide_by_histories, chain.children, chain.log10_probs, histories, probs)
    fill_linear(chain, chain.levels.contexts, probs)  # those of the top order are true already
    return histories, probs


@kernel
def _sum_backing_off(children: Ids, log10_probs: Floats, flows: Floats, kept: Mask, arrivals: Doubles) -> None:
    """Replace each context's arrivals by the flow of the words that it never listed, and of those that it drops."""
    for context in range(len(arrivals)):
        if kept[context]:
            seen = dropped = 0.0
            for node in range(signed(children[context]), signed(children[context + 1])):
                seen += linear(log10_probs[node])
                if not kept[node]:
                    dropped += flows[node]
            arrivals[context] = arrivals[context] * max(0.0, 1 - seen) + dropped


def after_pruning(chain: MarkovChain, states: Floats, kept: Mask) -> Flows:
    """The flows of the `kept` nodes, once each other node has left its own to its suffix. `states` is spoilt."""
    contexts = kept[: len(states)]
    ngrams = np.empty_like(states)
    arrivals = _fill_flows(chain, states, kept, ngrams)
    _sum_backing_off(chain.children, chain.log10_probs, ngrams, kept, arrivals)
    backing_off = arrivals.astype(np.float32)
    del arrivals
    backing_off = backing_off[kept[: len(backing_off)]]
    ngrams = ngrams[contexts]
    _merge_states(chain, states, kept)
    return Flows(states[contexts], ngrams, backing_off)


@kernel
def _fit_contexts(
    children: Ids,
    log10_probs: Floats,
    flows: Flows,
    arrivals: Doubles,
    first: int,
    rates: Doubles,
    begin: int,
    end: int,
) -> None:
    """P(w | h) is in proportion to flow / rate, and what backs off to its flow / arrivals. `rates` is overwritten.

    Where a ratio says nothing, as in a context that is never reached, the old value takes its place.
    """
    for context in range(begin, end):
        children_of_context = range(signed(children[context]), signed(children[context + 1]))
        seen = total = 0.0
        for node in children_of_context:
            prob = linear(log10_probs[node])
            seen += prob
            if flows.ngrams[node] > 0 and rates[node - first] > 0:
                prob = flows.ngrams[node] / rates[node - first]
            rates[node - first] = prob
            total += prob
        if flows.backing_off[context] > 0 and arrivals[context] > 0:
            total += flows.backing_off[context] / arrivals[context]
        else:
            total += max(0.0, 1 - seen)
        if total > 0:
            for node in children_of_context:
                log10_probs[node] = np.log10(rates[node - first] / total)


def fit(chain: MarkovChain, flows: Flows) -> None:
    """Set a chain's probabilities, in place, so that each n-gram carries the given flow. The top order's do already."""
    for _ in range(_FIT_ITERATIONS):
        _fit_once(chain, flows)
        normalise(chain)


def _fit_once(chain: MarkovChain, flows: Flows) -> None:
    lookups = _Lookups(chain, flows.states)
    for order, rates in lookups.rates():
        if order > 1:
            arguments = chain.children, chain.log10_probs, flows, lookups.arrivals, chain.levels.level(order).start
            chain.run_on_order(order - 1, _fit_contexts, *arguments, rates)
        else:
            words = np.flatnonzero((flows.ngrams[: len(rates)] > 0) & (rates > 0))
            chain.log10_probs[words] = np.log10(flows.ngrams[words] / rates[words])
