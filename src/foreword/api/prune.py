"""Prune an n-gram model."""

from typing import Any, Literal

import numpy as np

from foreword.api.load import model_of
from foreword.errors import ForewordError
from foreword.model.backend import LanguageModel
from foreword.ngram.backend import BackoffModel, NgramModel
from foreword.ngram.edit import pruner, size_limit
from foreword.ngram.edit.context_sums import warn_if_unnormalised
from foreword.ngram.settings import PruneSettings
from foreword.ngram.trie.plain import Trie
from foreword.runtime import threads
from foreword.runtime.files import FilePath
from foreword.runtime.options import refuse_unknown
from foreword.text.lexicon import Lexicon
from foreword.text.readers.wordlist import read_word_list
from foreword.text.settings import InputSettings
from foreword.text.wordtable import MARKERS


def prune(model: LanguageModel | FilePath, **options: Any) -> LanguageModel:
    """A smaller copy of an n-gram model or its file. Options are the flags of `foreword prune`."""
    return prune_for("fw", model, options)


def prune_for(output: Literal["fw", "arpa"], source: LanguageModel | FilePath, options: dict[str, Any]) -> NgramModel:
    """`prune`, with a --size in bytes counted in the format `output`."""
    refuse_unknown(options, PruneSettings.names() + InputSettings.names())
    settings, reading = PruneSettings.pick(options), InputSettings.pick(options)
    with threads.limit(reading.threads):
        model = model_of(source, reading.encoding)
        if not isinstance(model, BackoffModel):
            advice = "; make it one with `foreword mix MIXTURE --merge -o OUT`" * (model.kind == "mixture")
            raise ForewordError(f"only an n-gram model can be pruned, and this is of the kind {model.kind}{advice}")
        model = model.listed("pruned")
        trie, lexicon = model.source_trie(), model.lexicon
        warn_if_unnormalised(trie)
        if settings.vocab is not None:
            trie, lexicon = _with_listed_words(trie, lexicon, settings.vocab, reading.encoding)
        made = model.settings
        if settings.threshold is not None or settings.size is not None:
            choose = size_limit.choice(settings, trie, lexicon, model.trie.nodes, output)
            trie = pruner.prune(trie, settings.method, choose)
            made = made | {"pruned_by": settings.method}
    size_limit.warn_if_bare(sum(model.trie.sizes[1:]), trie, "keep more")
    return NgramModel(lexicon, trie, made)


def _with_listed_words(trie: Trie, lexicon: Lexicon, path: str, encoding: str) -> tuple[Trie, Lexicon]:
    vocabulary, kept = lexicon.vocabulary, np.zeros(len(lexicon.vocabulary), bool)
    kept[vocabulary.ids_of([*MARKERS, *map(lexicon.tokenizer.fold, read_word_list(path, encoding))])] = True
    if not kept[len(MARKERS) :].any():
        raise ForewordError(f"no word of the model is in {path}; check that it is the right word list")
    return pruner.keep_words(trie, kept), Lexicon(lexicon.tokenizer, vocabulary.subset(kept))
