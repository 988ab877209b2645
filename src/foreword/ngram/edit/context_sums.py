"""Check that each context's probabilities sum to one, and compute the back-off weights that make them.

`suffixes` are those of `node_lookup.suffix_links`, and h' is the context h without its first word.
"""

import math
from functools import partial

import numpy as np

from foreword.errors import warn
from foreword.jit.instructions import prefetch, signed
from foreword.jit.kernels import AHEAD, inline, kernel
from foreword.ngram.edit.chain import MarkovChain
from foreword.ngram.trie.plain import Trie
from foreword.runtime import threads
from foreword.runtime.arrays import Doubles, Floats, Ids, exp10

MIN_LEFTOVER = 1e-6  # below this, 1 minus a sum of stored probabilities is mostly rounding error
MIN_UNSEEN = 1e-12
_LN_10 = math.log(10)


@inline
def linear(log10_value: float) -> float:
    """A stored value as a double. Linear columns would be twice as large, or else round 1 - p and underflow."""
    return np.exp(_LN_10 * log10_value)


@inline
def _seen_mass(children: Ids, suffixes: Ids, log10_probs: Floats, context: int) -> tuple[float, float]:
    """The probability of the words listed after a context h: given h, and given h'."""
    seen = seen_lower = 0.0
    for node in range(signed(children[context]), signed(children[context + 1])):
        prefetch(log10_probs, suffixes[min(node + AHEAD, len(suffixes) - 1)])
        seen += linear(log10_probs[node])
        seen_lower += linear(log10_probs[suffixes[node]])
    return seen, seen_lower


@inline
def _lower_sum(children: Ids, suffixes: Ids, unigram_sum: float, sums: Doubles, context: int) -> float:
    """sum(h'), the sum of P(w | h') over all words."""
    prefetch(sums, suffixes[min(context + AHEAD, len(suffixes) - 1)])
    return unigram_sum if context < children[0] else sums[suffixes[context]]


@kernel
def _normalise(
    children: Ids,
    suffixes: Ids,
    log10_probs: Floats,
    log10_backoffs: Floats,
    unigram_sum: float,
    sums: Doubles,
    begin: int,
    end: int,
) -> None:
    """backoff(h) = (1 - P(listed | h)) / (sum(h') - P(listed | h')).

    sum(h') is 1 but for the rounding of its stored values, which must not pass for the probability of unlisted words.
    Where either difference is next to nothing, the old weight stays, and the whole context is scaled.
    A context that lists nothing gets a log10 weight of exactly 0, since any other would keep it in a decoder's state.
    """
    for context in range(begin, end):
        seen, seen_lower = _seen_mass(children, suffixes, log10_probs, context)
        unseen_lower = max(0.0, _lower_sum(children, suffixes, unigram_sum, sums, context) - seen_lower)
        if children[context] == children[context + 1]:
            log10_backoffs[context] = 0
        elif 1 - seen > MIN_LEFTOVER and unseen_lower > MIN_UNSEEN:
            log10_backoffs[context] = np.log((1 - seen) / unseen_lower) / _LN_10
        else:
            log10_total = np.log10(seen + linear(log10_backoffs[context]) * unseen_lower)
            if log10_total > -np.inf:
                log10_backoffs[context] -= log10_total
                for node in range(signed(children[context]), signed(children[context + 1])):
                    log10_probs[node] -= log10_total
                seen, _ = _seen_mass(children, suffixes, log10_probs, context)
        if context < len(sums):
            sums[context] = seen + linear(log10_backoffs[context]) * unseen_lower


def warn_if_unnormalised(trie: Trie) -> None:
    """Warn if the unigrams do not add up to one: a quick test of a model that is about to be normalised."""
    total = exp10(trie.log10_probs[trie.level(1)]).sum()
    if not abs(total - 1) < 0.01:
        warn(f"a model's 1-grams add up to {total:.3g}; the result is scaled to add up to 1, which changes its scores")


def normalise(chain: MarkovChain) -> None:
    """Make every context add up to one, in place."""
    unigrams = chain.log10_probs[chain.levels.level(1)]
    unigrams -= np.log10(exp10(unigrams).sum() or 1)
    sums = np.empty(chain.inner_contexts)
    columns = chain.children, chain.suffixes, chain.log10_probs, chain.log10_backoffs
    unigram_sum = float(exp10(unigrams).sum())
    for order in range(1, chain.levels.order):
        chain.run_on_order(order, _normalise, *columns, unigram_sum, sums)


@kernel
def _sum_contexts(
    children: Ids,
    suffixes: Ids,
    log10_probs: Floats,
    log10_backoffs: Floats,
    unigram_sum: float,
    sums: Doubles,
    begin: int,
    end: int,
) -> None:
    """sum(h) = P(listed | h) + backoff(h) (sum(h') - P(listed | h'))."""
    for context in range(begin, end):
        seen, seen_lower = _seen_mass(children, suffixes, log10_probs, context)
        lower = _lower_sum(children, suffixes, unigram_sum, sums, context)
        sums[context] = seen + linear(log10_backoffs[context]) * (lower - seen_lower)


def context_sums(trie: Trie, suffixes: Ids) -> tuple[float, Doubles]:
    """The sum of P(w | h) over all words: for the empty context, and for each node below the top order."""
    unigram_sum = float(exp10(trie.log10_probs[trie.level(1)]).sum())
    sums = np.empty(trie.contexts)
    sum_span = partial(_sum_contexts, trie.children, suffixes, trie.log10_probs, trie.log10_backoffs, unigram_sum, sums)
    for order in range(1, trie.order):
        threads.each(lambda span: sum_span(span.start, span.stop), trie.spans(order))
    return unigram_sum, sums
