"""Prune a model in place: by relative entropy (Stolcke 1998), or to a smaller vocabulary."""

import numpy as np

from foreword.jit.instructions import prefetch, signed
from foreword.jit.kernels import AHEAD, kernel
from foreword.jit.logarithms import to_log10
from foreword.ngram.edit import flows
from foreword.ngram.edit.chain import MarkovChain
from foreword.ngram.edit.context_sums import MIN_UNSEEN, normalise
from foreword.ngram.edit.size_limit import Selector
from foreword.runtime import progress
from foreword.runtime.arrays import Floats, Ids, Mask, exp10
from foreword.text.wordtable import BOS, EOS, UNK


@kernel
def _relative_entropies(children: Ids, suffixes: Ids, histories: Floats, probs: Floats, begin: int, end: int) -> None:
    """Replace the probability of each n-gram hw by the relative entropy, in nats, of the model without it:

    P(h) [ P(w | h) log(P(w | h) / P'(w | h)) + P(unlisted | h) log(backoff(h) / backoff'(h)) ]
    """
    for context in range(begin, end):
        nodes = range(signed(children[context]), signed(children[context + 1]))
        seen = seen_lower = 0.0
        for node in nodes:
            prefetch(probs, suffixes[min(node + AHEAD, len(suffixes) - 1)])
            seen += probs[node]
            seen_lower += probs[suffixes[node]]
        leftover = max(1 - seen, MIN_UNSEEN)
        leftover_lower = max(1 - seen_lower, MIN_UNSEEN)
        for node in nodes:
            prob = max(np.float64(probs[node]), 1e-100)
            lower = max(np.float64(probs[suffixes[node]]), 1e-100)
            new_backoff = (leftover + prob) / (leftover_lower + lower)
            loss = prob * np.log(prob / (new_backoff * lower))
            loss += leftover * np.log(leftover / (leftover_lower * new_backoff))
            loss *= histories[context]
            probs[node] = loss if loss > 0 else 0.0  # never NaN, which would keep an n-gram and drop its suffix


@kernel
def _propagate_importance(children: Ids, suffixes: Ids, importance: Floats) -> None:
    """Make each n-gram as important as any longer one that needs it as its context or its suffix."""
    for context in range(len(children) - 2, -1, -1):
        for node in range(signed(children[context]), signed(children[context + 1])):
            prefetch(importance, suffixes[max(node - AHEAD, 0)])
            importance[context] = max(importance[context], importance[node])
            importance[suffixes[node]] = max(importance[suffixes[node]], importance[node])


def _importance(chain: MarkovChain, histories: Floats, probs: Floats) -> Floats:
    """Each node's importance: the largest relative entropy from dropping it or an n-gram that needs it.

    It takes the place of `probs`, from the top order down, since each order needs the probabilities of the one below.
    """
    for order in range(chain.levels.order - 1, 0, -1):
        chain.run_on_order(order, _relative_entropies, chain.children, chain.suffixes, histories, probs)
    probs[chain.levels.level(1)] = np.inf  # unigrams stay
    _propagate_importance(chain.children, chain.suffixes, probs)
    return probs


@kernel
def _multiply_by_contexts(children: Ids, histories: Floats) -> None:
    for context in range(len(histories)):
        for node in range(signed(children[context]), min(signed(children[context + 1]), len(histories))):
            histories[node] *= histories[context]


def _chain_rule(chain: MarkovChain) -> tuple[Floats, Floats]:
    """P(h) of each context, as the product of its words' probabilities, and each node's own P(w | h)."""
    probs = np.empty(chain.levels.nodes, np.float32)
    flows.fill_linear(chain, 0, probs)
    histories = probs[: chain.levels.contexts].copy()
    histories[BOS] = histories[EOS]
    _multiply_by_contexts(chain.children, histories)
    return histories, probs


def _stolcke(chain: MarkovChain, select: Selector) -> None:
    """Prune with P(h) from the chain rule. The n-grams that stay keep their probabilities."""
    chain.keep(select(_importance(chain, *_chain_rule(chain))))
    normalise(chain)


def _refit(chain: MarkovChain, select: Selector) -> None:
    """Prune with the model's true marginals for P(h) and P(w | h), and fit what stays to the whole model."""
    states = flows.stationary_states(chain)
    kept = select(_importance(chain, *flows.marginals(chain, states)))
    targets = flows.after_pruning(chain, states, kept)
    del states
    chain.keep(kept)
    del kept
    normalise(chain)
    flows.fit(chain, targets)


def prune(chain: MarkovChain, method: str, select: Selector) -> None:
    """Keep the n-grams that `select` chooses, given their importance. `method` is "refit" or "stolcke"."""
    if chain.levels.order == 1:
        chain.keep(select(np.full(chain.levels.nodes, np.inf, np.float32)))
        return
    with progress.bar("Pruning"):
        normalise(chain)
        {"refit": _refit, "stolcke": _stolcke}[method](chain, select)
    chain.drop_empty_orders()


@kernel
def _drop_extensions(children: Ids, kept: Mask) -> None:
    for context in range(len(children) - 1):
        if not kept[context]:
            for node in range(signed(children[context]), signed(children[context + 1])):
                kept[node] = False


def keep_words(chain: MarkovChain, words: Mask) -> None:
    """Drop each n-gram with a word outside `words`. Such words become `<unk>`, which gets their unigram probability."""
    unigrams = exp10(chain.log10_probs[chain.levels.level(1)])
    chain.log10_probs[UNK] = to_log10(np.array([unigrams[UNK] + unigrams[~words].sum()]))[0]
    kept = chain.of_last_words(words)
    _drop_extensions(chain.children, kept)
    chain.keep(kept)
    normalise(chain)
    chain.drop_empty_orders()
