"""The models that `ngram` reads, on the one vocabulary that SRILM gives them all, and their static mixture."""

import argparse
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from foreword.compat.programs.srilm import common
from foreword.compat.programs.srilm.editable_model import EditableModel
from foreword.errors import warn
from foreword.mixture.union import union_of
from foreword.model.backend import Backend
from foreword.model.storage.file_format import ReadOptions
from foreword.ngram.backend import BackoffModel, NgramModel, require_backoff
from foreword.ngram.edit import merger
from foreword.ngram.edit.builder import TrieBuilder
from foreword.ngram.edit.entries import Entries
from foreword.ngram.query import node_lookup
from foreword.ngram.trie.plain import Trie
from foreword.registry.opening import load_backend
from foreword.runtime import progress
from foreword.runtime.arrays import Ids, Mask, exp10
from foreword.text.vocabulary import Vocabulary
from foreword.text.wordtable import MARKERS


def as_ngrams(model: Backend, flag: str) -> NgramModel:
    """The model as a trie, for the work of this flag."""
    message = f"{flag} needs an n-gram model, and this one is of the kind {model.kind}"
    return require_backoff(model, message).as_trie(f"used with {flag}")


def with_trie(model: NgramModel, trie: Trie, vocabulary: Vocabulary) -> NgramModel:
    return NgramModel(replace(model.lexicon, vocabulary=vocabulary), trie, model.settings)


def opened(path: str, order: int | None, flags: argparse.Namespace) -> Backend:
    """The model in a file, as `order` (default: 3) and -tolower leave it."""
    model = load_backend(path, ReadOptions(like_srilm=True))
    longest = order or common.DEFAULT_ORDER
    if isinstance(model, BackoffModel) and model.order > longest:
        full = model.as_trie(f"cut to order {longest} (-order {model.order} keeps it whole)")
        if order is None:
            warn(f"as in SRILM, {path} is cut to order {longest}; for all of it, pass -order {model.order}")
        model = with_trie(full, full.plain_trie().truncated(longest), full.vocabulary)
    if flags.tolower and model.vocabulary.spellings != model.vocabulary.spellings.lower():
        model = _lowered(as_ngrams(model, "-tolower"), path, flags)
    return model


def _lowered(model: NgramModel, path: str, flags: argparse.Namespace) -> NgramModel:
    words = [common.cased(word, flags) for word in model.vocabulary]
    vocabulary = Vocabulary.of(words)
    if len(vocabulary) - len(MARKERS) < sum(word not in MARKERS for word in words):
        warn(f"-tolower makes some words of {path} equal, and only one of each keeps its scores; train with -tolower")
    ids = np.array(vocabulary.ids_of(words), np.uint32)
    return with_trie(model, _renumbered(model.source_trie(), ids, len(vocabulary)), vocabulary)


def limited(model: NgramModel, words: set[str]) -> NgramModel:
    """The model without the n-grams that have any other word. Nothing is renormalised."""
    trie = model.source_trie()
    known = np.array([word in words for word in model.vocabulary])
    return with_trie(model, trie.subset(trie.narrow(known[trie.words])), model.vocabulary.subset(known))


def on_one_vocabulary(models: Sequence[NgramModel], more_words: Sequence[str]) -> list[NgramModel]:
    """The models, each with the words of all and `more_words`. It gives the words that it lacked no probability."""
    vocabulary = union_of([model.lexicon for model in models]).vocabulary
    if any(word not in MARKERS and word not in vocabulary for word in more_words):
        vocabulary = Vocabulary.of([*vocabulary, *more_words])

    def extended(model: NgramModel) -> NgramModel:
        ids = model.vocabulary.ids_in(vocabulary)
        return with_trie(model, _renumbered(model.source_trie(), ids, len(vocabulary)), vocabulary)

    return [model if model.vocabulary == vocabulary else extended(model) for model in models]


def _renumbered(trie: Trie, ids: Ids, size: int) -> Trie:
    """The trie with new word ids, in a vocabulary of `size`. Of words that get one id, the likeliest stays."""
    old_size = trie.sizes[0]
    if np.array_equal(ids, np.arange(old_size)):
        return _with_unigrams(trie, size - old_size)
    _, log10_probs, log10_backoffs = Entries.of(trie, 1, trie.level(1))
    ranked = np.argsort(-log10_probs, kind="stable")
    new_ids, firsts = np.unique(ids[ranked], return_index=True)
    unigram_probs = np.full(size, -np.inf, np.float32)
    unigram_backoffs = np.zeros(size, np.float32)
    unigram_probs[new_ids] = log10_probs[ranked[firsts]]
    unigram_backoffs[new_ids] = log10_backoffs[ranked[firsts]]
    builder = TrieBuilder(unigram_probs, unigram_backoffs)
    for order in range(2, trie.order + 1):
        chunks = (Entries.of(trie, order, nodes) for nodes in trie.spans(order))
        builder.add_level(builder.partition(chunk._replace(ngrams=ids[chunk.ngrams])) for chunk in chunks)
    return builder.finish()


def _with_unigrams(trie: Trie, added: int) -> Trie:
    """The trie with more words after its own, which have no probability."""
    size = trie.sizes[0]
    positions = np.full(added, size)
    has_contexts = trie.order > 1
    children = np.insert(trie.children, positions, trie.children[size]) if has_contexts else trie.children
    return Trie(
        np.append(0, trie.level_starts[1:] + added),
        np.insert(trie.words, positions, np.arange(size, size + added)),
        children + np.uint32(added),
        np.insert(trie.log10_probs, positions, -np.inf),
        np.insert(trie.log10_backoffs, positions, 0) if has_contexts else trie.log10_backoffs,
    )


def mixed(tries: Sequence[Trie], weights: Sequence[float], events: Mask) -> Trie:
    """One model in which each n-gram that any of `tries` lists has the mixture's probability. They share their ids."""
    ids = np.arange(len(events), dtype=np.uint32)
    shares = np.array(weights) / sum(weights) if any(weights) else np.full(len(weights), 1 / len(weights))
    parts = [merger.Part(trie, share, ids, 0.0) for trie, share in zip(tries, shares.tolist(), strict=True)]
    chain = merger.interpolate(parts)
    topology = chain.to_trie()
    probs = exp10(chain.log10_probs)
    probs[probs < 10**common.LOG10_ZEROPROB] = 0
    listed = np.zeros(topology.nodes, bool)
    with progress.bar("Renormalising"):
        for trie in tries:
            listed_in_part = EditableModel.of(trie, events).listed
            for order in range(2, trie.order + 1):
                for nodes in trie.spans(order):
                    listed[node_lookup.find(topology, trie.ngrams(order, nodes)[listed_in_part[nodes]])] = True
        editable = EditableModel(topology, chain.suffixes, probs, exp10(chain.log10_backoffs), listed, events)
        editable.renormalise()
        return editable.finish()
