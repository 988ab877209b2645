"""Prune an n-gram model."""

from collections.abc import Mapping
from typing import Any, Unpack

import numpy as np

from foreword.api.language_model import LanguageModel
from foreword.api.load import verified_backend
from foreword.errors import ForewordError, warn
from foreword.model.storage.file_format import Format
from foreword.ngram.backend import NgramModel, require_backoff
from foreword.ngram.edit import pruner, size_limit
from foreword.ngram.edit.chain import MarkovChain
from foreword.ngram.edit.context_sums import warn_if_unnormalised
from foreword.ngram.settings import PruneSettings
from foreword.registry.formats import FW
from foreword.registry.opening import open_named_models
from foreword.registry.options import PruneOptions
from foreword.runtime import threads
from foreword.runtime.arrays import Mask
from foreword.runtime.files import FilePath
from foreword.runtime.options import takes_options
from foreword.text.lexicon import Lexicon
from foreword.text.settings import InputSettings
from foreword.text.spelling import usual
from foreword.text.training.training_text import listed_words, wrong_word_list
from foreword.text.wordtable import MARKERS

_UNIGRAM_SHARE = 0.5


@takes_options(PruneSettings, InputSettings)
def prune(model: LanguageModel | FilePath, **options: Unpack[PruneOptions]) -> LanguageModel:
    """A smaller copy of an n-gram model or its file."""
    return prune_for(FW, model, options)


def prune_for(output: Format, source: LanguageModel | FilePath, options: Mapping[str, Any]) -> LanguageModel:
    """`prune`, with a --size in bytes counted in the format `output`."""
    settings = PruneSettings.pick(open_named_models(options))
    reading = InputSettings.pick(options)
    with threads.limit(reading.threads):
        chain, lexicon, model_settings = _editable(source, reading.encoding)
        before = chain.levels
        if settings.vocab is not None:
            lexicon = _keep_listed_words(chain, lexicon, settings.vocab, reading.encoding)
        if settings.size is not None and settings.limit()[1] == "bytes":
            lexicon = _keep_words_that_fit(chain, lexicon, settings, output)
        if settings.threshold is not None or settings.size is not None:
            select = size_limit.node_selector(settings, chain, lexicon, before.nodes, output)
            pruner.prune(chain, settings.method, select)
            model_settings = model_settings | {"pruned_by": settings.method}
        trie = chain.to_trie()
    size_limit.warn_if_overpruned(sum(before.sizes[1:]), trie, "keep more")
    return LanguageModel(NgramModel(lexicon, trie, model_settings))


def _editable(source: LanguageModel | FilePath, encoding: str) -> tuple[MarkovChain, Lexicon, dict[str, Any]]:
    """A copy of the model's n-grams, its lexicon and its settings. A model that is opened here is freed on return."""
    given = verified_backend(source, encoding)
    message = f"only an n-gram model can be pruned, and this is of the kind {given.kind}{given.ngram_advice}"
    model = require_backoff(given, message).as_trie("pruned")
    trie = model.source_trie()
    warn_if_unnormalised(trie)
    return MarkovChain.of(trie), model.lexicon, model.settings


def _keep_words_that_fit(chain: MarkovChain, lexicon: Lexicon, settings: PruneSettings, output: Format) -> Lexicon:
    """If the words alone are over a --size in bytes, keep the likeliest that take about half of it."""
    allowed = settings.limit()[0]
    before = words = len(lexicon.vocabulary) - len(MARKERS)
    while (needed := size_limit.unigram_bytes(chain, lexicon, output)) > allowed:
        if words <= 1:
            raise ForewordError(
                f"--size is {settings.size}, and even a model of one word needs {needed:,.0f} bytes; give a larger size"
            )
        words = max(1, int(words * _UNIGRAM_SHARE * allowed / needed))
        kept = np.arange(len(lexicon.vocabulary)) < len(MARKERS)
        ranked = np.argsort(-chain.log10_probs[len(MARKERS) : len(kept)], kind="stable")
        kept[ranked[:words] + len(MARKERS)] = True
        lexicon = _keep_words(chain, lexicon, kept)
    if words < before:
        warn(f"the 1-grams alone are larger than --size, so only the {words:,} likeliest of {before:,} words stay")
    return lexicon


def _keep_words(chain: MarkovChain, lexicon: Lexicon, kept: Mask) -> Lexicon:
    """Drop the other words from the chain, and return the lexicon without them."""
    pruner.keep_words(chain, kept)
    vocabulary = lexicon.vocabulary.subset(kept)
    words = set(map(str.lower, vocabulary))
    stored = usual.unpack(lexicon.usual_spellings).items()
    spellings = {word: form for word, form in stored if lexicon.rules.tokenizer.can_encode(word, words)}
    return Lexicon(lexicon.rules, vocabulary, usual.pack(spellings))


def _keep_listed_words(chain: MarkovChain, lexicon: Lexicon, path: str, encoding: str) -> Lexicon:
    """Keep only the words that the file at `path` lists."""
    vocabulary = lexicon.vocabulary
    kept = np.zeros(len(vocabulary), bool)
    listed = listed_words(path, encoding, lexicon.rules)
    kept[vocabulary.ids_of([*MARKERS, *listed])] = True
    if not kept[len(MARKERS) :].any():
        raise wrong_word_list("model", path, listed)
    return _keep_words(chain, lexicon, kept)
