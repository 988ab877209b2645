"""SRILM's `ngram-count`: count n-grams, and estimate a model from the counts."""

import argparse
from dataclasses import replace

import numpy as np

from foreword.compat.programs import srilm, srilm_discounts
from foreword.compat.programs.parser import Parser
from foreword.errors import ForewordError
from foreword.ngram.io.counts_reader import Counts, as_rows, read_counts, sum_counts
from foreword.ngram.io.counts_writer import write_counts
from foreword.ngram.train.counter import CountedTrie, count_ngrams
from foreword.ngram.train.estimator import Estimator, above_cut_offs, smoothed
from foreword.ngram.trie.plain import Trie
from foreword.runtime import files
from foreword.runtime.arrays import Ids, Mask
from foreword.text.corpus import Corpus
from foreword.text.readers.lines import read_lines
from foreword.text.settings import ReadSettings, VocabularySettings
from foreword.text.tokens import split_on_spaces
from foreword.text.training_text import read_training_text
from foreword.text.vocabulary import Vocabulary
from foreword.text.wordtable import BOS, UNK

_PAUSE = "-pau-"  # SRILM lists it in every vocabulary, and never predicts it


def _parser() -> Parser:
    about = "Count n-grams and train a model, with the flags of SRILM's ngram-count."
    parser = srilm.new_parser("ngram-count", "-text TEXT -lm ARPA [FLAGS]", about)
    parser.flag("-text", metavar="FILE", help="Count this text.")
    parser.flag("-read", metavar="FILE", help="Read counts, or add them to the text's.")
    parser.flag("-vocab", metavar="FILE", help="Only the first word of each line of this is known.")
    parser.switch("-limit-vocab", help="Skip the counts of -read that have such a word.")
    parser.flag("-lm", metavar="FILE", help="Write the model, in ARPA.")
    parser.flag("-write", metavar="FILE", help="Write the counts; the default, if nothing else is written.")
    parser.switch("-sort", help="Write the counts in alphabetical order.")
    parser.flag("-write-vocab", metavar="FILE", help="Write the vocabulary.")
    srilm_discounts.add_flags(parser)
    return parser


def _count(flags: argparse.Namespace, order: int) -> tuple[Vocabulary, CountedTrie]:
    text = None
    if flags.text is not None:
        text = read_training_text(Corpus(flags.text, encoding=flags.encoding), ReadSettings(), VocabularySettings())
    read_words, read = (Vocabulary.of([]), []) if flags.read is None else read_counts(flags.read, order, flags.encoding)
    if flags.vocab is not None:
        lines = read_lines(flags.vocab, flags.encoding)  # recipes pass a lexicon, with each word's phones after it
        vocabulary = Vocabulary.of(word for line in lines for word in split_on_spaces(line)[:1])
    else:
        vocabulary = Vocabulary.of([*(text.lexicon.vocabulary if text else ()), *read_words])
    (unknown,) = vocabulary.ids_of([flags.map_unk])

    def ids_of(words: Vocabulary) -> Ids:
        ids = words.ids_in(vocabulary)
        return np.where(ids == UNK, np.uint32(unknown), ids)

    if flags.limit_vocab:
        is_listed = np.array([word in vocabulary for word in read_words])
        read = [Counts(*(column[is_listed[part.ngrams].all(axis=1)] for column in part)) for part in read]
    read = [part._replace(ngrams=ids_of(read_words)[part.ngrams]) for part in read]
    if text:
        ids = ids_of(text.lexicon.vocabulary)[text.ids]
        counted = count_ngrams(ids, np.bincount(ids, minlength=len(vocabulary)), order)
        if not read:
            return vocabulary, counted
        read += as_rows(counted)
    return vocabulary, sum_counts(read, len(vocabulary), order)


def _events(vocabulary: Vocabulary, flags: argparse.Namespace) -> Mask:
    """The words that can be predicted."""
    events = np.ones(len(vocabulary), bool)
    events[[UNK, BOS, *vocabulary.ids_of([_PAUSE])]] = False
    events[vocabulary.ids_of([flags.map_unk])] = flags.unk
    return events


def _without(counted: CountedTrie, events: Mask) -> CountedTrie:
    """The counts, with 0 for each n-gram that has a word outside `events`, other than an opening `<s>`."""
    usable = events[counted.words]
    usable[BOS] = True
    counted.narrow(usable)[BOS] = False
    continuations = counted.continuations * usable[: counted.contexts]
    return replace(counted, counts=counted.counts * usable, continuations=continuations)


def _estimate(counted: CountedTrie, events: Mask, flags: argparse.Namespace) -> Trie:
    counted = _without(counted, events)
    orders = range(1, counted.order + 1)
    words = int(events.sum())
    if not counted.counts.any():
        raise ForewordError("there are no counts of known words to make a model from; check -text, -read and -vocab")
    smoothings = [srilm_discounts.smoothing(flags, n, counted.counts[counted.level(n)], words) for n in orders]
    estimator = Estimator(smoothings, [srilm_discounts.cut_off(flags, order) for order in orders], events / words)
    tested = counted.counts.copy()  # -gtNmin applies to the counts that the smoothing works on
    for level in map(counted.level, filter(estimator.uses_continuations, orders)):
        tested[level] = counted.continuations[level]
    kept = above_cut_offs(counted, tested, estimator.cut_offs)
    for order in reversed(orders[1:]):  # an n-gram needs its context and its suffix
        for nodes in counted.spans(order):
            kept[counted.parents(nodes)[kept[nodes]]] = kept[counted.suffixes[nodes][kept[nodes]]] = True
    trie = smoothed(counted, estimator, tested).subset(kept)
    estimator.warn_of_fallback()
    return trie


def run(arguments: list[str]) -> None:
    parser = _parser()
    flags = parser.parse(arguments)
    if flags.text is None and flags.read is None:
        parser.error("give -text or -read")
    if flags.lm is None and flags.write is None and flags.write_vocab is None:
        flags.write = files.STANDARD_STREAM
    for path in filter(None, (flags.lm, flags.write, flags.write_vocab)):
        files.refuse_unsafe_output(path, [flags.text, flags.read, flags.vocab], writes_model=path == flags.lm)
    vocabulary, counted = _count(flags, flags.order or srilm.DEFAULT_ORDER)
    spelt = srilm.respelt(vocabulary, flags.map_unk)
    if flags.write is not None:
        write_counts(flags.write, counted, spelt, sort=flags.sort)
    if flags.write_vocab is not None:
        with files.writing(flags.write_vocab) as stream:
            stream.writelines(sorted(spelt.spellings.splitlines(keepends=True)))
    if flags.lm is not None:
        trie = srilm.pruned(_estimate(counted, _events(vocabulary, flags), flags), flags.prune)
        srilm.write_model(flags.lm, trie, vocabulary, flags.map_unk)
