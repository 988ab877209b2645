"""Make a model smaller: by relative entropy (Stolcke 1998), or by keeping only some words."""

from functools import partial

import numpy as np

from foreword.jit.instructions import prefetch, signed
from foreword.jit.kernels import AHEAD, kernel
from foreword.jit.logarithms import to_log10
from foreword.ngram.edit import flows
from foreword.ngram.edit.context_sums import LEAST_UNSEEN, normalise, seen_mass
from foreword.ngram.edit.flows import Chain
from foreword.ngram.edit.size_limit import Choice
from foreword.ngram.query import node_lookup
from foreword.ngram.trie.plain import Trie
from foreword.runtime import progress, threads
from foreword.runtime.arrays import Doubles, Floats, Ids, Mask, exp10
from foreword.text.wordtable import BOS, EOS, UNK


def _normalised_chain(trie: Trie) -> Chain:
    chain = Chain(trie, node_lookup.checked_suffix_links(trie), exp10(trie.log10_probs), exp10(trie.log10_backoffs))
    normalise(*chain)
    return chain


def _to_trie(chain: Chain) -> Trie:
    """The chain as a trie of log10 values, without its empty orders."""
    trie = Trie.on(chain.shape, to_log10(chain.probs), to_log10(chain.backoffs))
    return trie.truncated(int(np.count_nonzero(trie.sizes)))


@kernel
def _losses(
    children: Ids, suffixes: Ids, probs: Doubles, histories: Doubles, losses: Floats, begin: int, end: int
) -> None:
    """The relative entropy, in nats, between the model and the model without each n-gram hw:

    P(h) [ P(w | h) log(P(w | h) / P'(w | h)) + P(unlisted | h) log(backoff(h) / backoff'(h)) ]
    """
    for context in range(begin, end):
        seen, seen_below = seen_mass(children, suffixes, probs, context)
        rest = max(1 - seen, LEAST_UNSEEN)
        rest_below = max(1 - seen_below, LEAST_UNSEEN)
        for node in range(signed(children[context]), signed(children[context + 1])):
            own = max(probs[node], 1e-100)
            below = max(probs[suffixes[node]], 1e-100)
            new_backoff = (rest + own) / (rest_below + below)
            loss = own * np.log(own / (new_backoff * below)) + rest * np.log(rest / (rest_below * new_backoff))
            losses[node] = histories[context] * max(0.0, loss)


@kernel
def _propagate_worth(children: Ids, suffixes: Ids, worth: Floats) -> None:
    """Make each n-gram worth as much as any longer one that needs it, as its context or its suffix."""
    for context in range(len(children) - 2, -1, -1):
        for node in range(signed(children[context]), signed(children[context + 1])):
            prefetch(worth, suffixes[max(node - AHEAD, 0)])
            worth[context] = max(worth[context], worth[node])
            worth[suffixes[node]] = max(worth[suffixes[node]], worth[node])


def _worth(chain: Chain, probs: Doubles, histories: Doubles) -> Floats:
    """Each node's claim to stay: the largest loss from dropping it or an n-gram that needs it."""
    worth = np.full(len(probs), np.inf, np.float32)  # unigrams stay
    losses = partial(_losses, chain.shape.children, chain.suffixes, probs, histories, worth)
    threads.each(lambda span: losses(span.start, span.stop), threads.spans(0, len(histories), 1 << 16))
    _propagate_worth(chain.shape.children, chain.suffixes, worth)
    return worth


def _stolcke(trie: Trie, choose: Choice) -> Trie:
    """Prune with P(h) from the chain rule. The n-grams that stay keep their probabilities."""
    chain = _normalised_chain(trie)
    histories = chain.probs[: len(chain.backoffs)].copy()
    histories[BOS] = histories[EOS]
    for nodes, parents in trie.descent(trie.order - 1):
        histories[nodes] *= histories[parents]
    return _to_trie(_normalised_chain(trie.subset(choose(_worth(chain, chain.probs, histories)))))


def _refit(trie: Trie, choose: Choice) -> Trie:
    """Prune with the model's true marginals for P(h) and P(w | h), and fit what stays to the whole model."""
    chain = _normalised_chain(trie)
    steady = flows.steady_flows(chain)
    histories, marginals = flows.after_pruning(chain, steady, np.zeros(len(chain.probs), bool))
    for nodes, parents in trie.descent():
        marginals[nodes] = flows.ratio_or(marginals[nodes], histories[parents], chain.probs[nodes])
    kept = choose(_worth(chain, marginals, histories))
    del histories, marginals
    states, ngrams = flows.after_pruning(chain, steady, kept)
    pruned = _normalised_chain(trie.subset(kept))
    flows.fit(pruned, flows.Flows(states[kept[: len(states)]], ngrams[kept]))
    return _to_trie(pruned)


def prune(trie: Trie, method: str, choose: Choice) -> Trie:
    """The trie of the n-grams that `choose` keeps, given each one's worth. `method` is "refit" or "stolcke"."""
    if trie.order == 1:
        return trie.subset(choose(np.full(trie.nodes, np.inf, np.float32)))
    with progress.bar("Pruning"):
        return {"refit": _refit, "stolcke": _stolcke}[method](trie, choose)


def keep_words(trie: Trie, words: Mask) -> Trie:
    """Drop each n-gram with a word outside `words`. Such words become `<unk>`, which gets their unigram probability."""
    kept = trie.narrow(words[trie.words])
    log10_probs = trie.log10_probs.copy()
    unigrams = exp10(trie.log10_probs[trie.level(1)])
    log10_probs[UNK] = to_log10(np.array([unigrams[UNK] + unigrams[~words].sum()]))[0]
    return _to_trie(_normalised_chain(Trie.on(trie, log10_probs, trie.log10_backoffs).subset(kept)))
