"""Whether a model's probabilities add up to one."""

from typing import NamedTuple

import numpy as np

from foreword.class_model.backend import ClassModel
from foreword.mixture.backend import Mixture
from foreword.model.backend import LanguageModel
from foreword.ngram.backend import NgramModel
from foreword.ngram.edit.context_sums import context_sums
from foreword.ngram.kenlm.backend import KenlmModel
from foreword.ngram.query.node_lookup import whole_suffix_links
from foreword.runtime.arrays import Array, Doubles, exp10
from foreword.text.wordtable import BOS, EOS, MARKERS

TOLERANCE = 1e-3  # ARPA files with four decimals stay within it
COMPACT_TOLERANCE = 0.1
_SAMPLED_CONTEXTS = 200


class Sums(NamedTuple):
    """The sums over all words, for the contexts of one model."""

    kind: str
    contexts: int
    tolerance: float
    wrong: int  # contexts whose sum is further than that from 1
    worst_sum: float
    worst_context: str


def _errors(sums: Array) -> Doubles:
    return np.nan_to_num(np.abs(sums - 1), nan=np.inf)


def _every_context(model: NgramModel, tolerance: float | None) -> Sums:
    """The empty context, and each node below the top order but those that end a sentence."""
    trie = model.plain_trie()
    of_unigrams, of_nodes = context_sums(trie, whole_suffix_links(trie))
    nodes = np.flatnonzero(trie.words[: trie.contexts] != EOS)
    sums = np.append(of_unigrams, of_nodes[nodes])
    errors, words = _errors(sums), []
    if worst := int(errors.argmax()):
        node = int(nodes[worst - 1])
        order = int(trie.level_starts.searchsorted(node, side="right"))
        words = [model.vocabulary[word] for word in trie.ngrams(order, slice(node, node + 1))[0].tolist()]
    tolerance = tolerance or (COMPACT_TOLERANCE if model.compact else TOLERANCE)
    return Sums(model.kind, len(sums), tolerance, int((errors > tolerance).sum()), float(sums[worst]), " ".join(words))


def _every_class(model: ClassModel, tolerance: float | None) -> Sums:
    sums, tolerance = np.bincount(model.classes, exp10(model.log10_shares)), tolerance or TOLERANCE
    errors = _errors(sums)
    worst, wrong = int(errors.argmax()), int((errors > tolerance).sum())
    return Sums("words in classes", len(sums), tolerance, wrong, float(sums[worst]), model.ngram.vocabulary[worst])


def _sampled_contexts(model: LanguageModel, tolerance: float) -> Sums:
    """The contexts of text that the model writes itself."""
    random, found, words = np.random.default_rng(0), [], [MARKERS[BOS]]
    state = model.first_state()
    for _ in range(_SAMPLED_CONTEXTS):
        running = model.next_probs(state).cumsum()
        found.append((float(running[-1]), " ".join(words)))
        token = int(running[:-1].searchsorted(random.random() * running[-1], side="right"))
        if token == EOS:
            state, words = model.first_state(), words[:1]
        else:
            state, words = model.next_state(state, token), [*words, model.vocabulary[token]]
    errors = _errors(np.array([total for total, _ in found]))
    return Sums(model.kind, len(found), tolerance, int((errors > tolerance).sum()), *found[errors.argmax()])


def check_sums(model: LanguageModel, tolerance: float | None = None) -> list[Sums]:
    """One result for a model, or one for each of its parts."""
    if isinstance(model, Mixture):
        return [sums for part in model.parts for sums in check_sums(part, tolerance)]
    if isinstance(model, ClassModel):
        return [_every_context(model.ngram, tolerance)._replace(kind="class n-grams"), _every_class(model, tolerance)]
    if isinstance(model, NgramModel):
        return [_every_context(model, tolerance)]
    rounded = isinstance(model, KenlmModel) and model.file_kind.quantised
    return [_sampled_contexts(model, tolerance or (COMPACT_TOLERANCE if rounded else TOLERANCE))]
