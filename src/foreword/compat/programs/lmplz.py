"""KenLM's `lmplz`: text to a Kneser-Ney model in ARPA."""

import argparse
import re
from collections.abc import Iterable, Iterator

import numpy as np

from foreword.compat.programs.lmplz_discounts import smoothings
from foreword.compat.programs.parser import Parser, between, memory_size, temp_folder
from foreword.errors import ForewordError, warn
from foreword.ngram.io.arpa_writer import write_arpa
from foreword.ngram.settings import MAX_ORDER, NgramSettings
from foreword.ngram.train.counter import count_ngrams
from foreword.ngram.train.estimator import Estimator, above_cut_offs, smoothed
from foreword.ngram.train.job import NgramJob
from foreword.ngram.trie.plain import Trie
from foreword.records.blocks import read_lines
from foreword.runtime import files
from foreword.runtime.arrays import Mask
from foreword.runtime.disk import Scratch
from foreword.runtime.files.guard import refuse_writing_to_input
from foreword.runtime.files.short_names import short_names
from foreword.text.corpus import Corpus
from foreword.text.settings import CompatVocabulary, ReadSettings
from foreword.text.tokens import split_on_spaces
from foreword.text.training.training_text import TrainingText, read_training_text
from foreword.text.wordtable import BOS, MARKERS, UNK

_MARKER = re.compile(r"<(?<!\S<)(?:/?s|unk)>(?!\S)", re.ASCII)
_BOOLEANS = {"1": True, "true": True, "yes": True, "on": True, "0": False, "false": False, "no": False, "off": False}


def _parser() -> Parser:
    parser = Parser("lmplz", "-o ORDER [FLAGS] < TEXT > ARPA", "Train a Kneser-Ney model, with the flags of lmplz.")
    flag = parser.flag
    count = between(int, 0, 2**32 - 1)
    flag("-o", "--order", required=True, type=between(int, 1, MAX_ORDER), metavar="N", help="The longest n-gram.")
    flag("--text", default="-", metavar="FILE", help="Read this, and not standard input.")
    flag("--arpa", default="-", metavar="FILE", help="Write this, and not standard output.")
    flag("-S", "--memory", type=memory_size, metavar="SIZE", help="Such as 4G or 50%%; a bare number is in KB.")
    flag("-T", "--temp_prefix", type=temp_folder, metavar="PATH", help="Where temporary files go.")
    flag("--prune", nargs="+", type=count, default=[], metavar="N", help="Drop n-grams seen this often or less.")
    flag("--limit_vocab_file", metavar="FILE", help="Drop n-grams with words that this does not list.")
    flag("--discount_fallback", nargs="*", type=float, metavar="D", help="For small texts (default: 0.5 1 1.5).")
    boolean = {"nargs": "?", "const": "1", "default": "1", "type": str.lower, "choices": _BOOLEANS}
    flag("--interpolate_unigrams", **boolean, metavar="0|1", help="0 gives the leftover mass to <unk> alone.")
    flag("--vocab_pad", type=count, default=0, metavar="N", help="Share that mass among at least this many words.")
    parser.switch("--skip_symbols", help="Read <s>, </s> and <unk> as spaces.")
    parser.switch("--verbose_header", help="Start the file with comments.")
    flag("--vocab_estimate", "--minimum_block", "--sort_block", "--block_count", metavar="N", help="Not needed here.")
    parser.add_argument("strays", nargs="*", help=argparse.SUPPRESS)
    return parser


def _parse(arguments: list[str]) -> argparse.Namespace:
    """lmplz ignores an argument that belongs to no flag, and scripts pass an empty one for a flag that they omit."""
    parser = _parser()
    flags = parser.parse([part for argument in arguments if argument for part in parser.expand(argument)])
    if strays := [stray for stray in flags.strays if stray != flags.text]:  # `-` for standard input is usual
        warn(f"as in lmplz, {' '.join(strays)!r} is ignored; the text comes from --text or standard input")
    return flags


class _Text(Corpus):
    """Text in which markers are refused, or skipped."""

    def __init__(self, flags: argparse.Namespace) -> None:
        super().__init__(flags.text, encoding=flags.encoding, field="")
        self._skips = flags.skip_symbols

    def documents(self) -> Iterator[Iterable[str]]:
        return map(self._without_markers, super().documents())

    def _without_markers(self, blocks: Iterable[str]) -> Iterator[str]:
        line = 1
        for block in blocks:
            if (found := _MARKER.search(block)) and not self._skips:
                line += block.count("\n", 0, found.start())
                raise ForewordError(
                    f"{self.name}:{line}: lmplz allows no {found[0]} in the text; pass --skip_symbols to read it as a "
                    "space, or use `foreword train`"
                )
            yield _MARKER.sub(" ", block) if found else block
            line += block.count("\n")


def _estimator(text: TrainingText, settings: NgramSettings, words: Mask, flags: argparse.Namespace) -> Estimator:
    floor = np.zeros(len(words))
    if _BOOLEANS[flags.interpolate_unigrams]:
        floor[:] = 1 / max(flags.vocab_pad, np.count_nonzero(words) - 1)
    else:
        floor[UNK] = 1
    floor[BOS] = 0
    return Estimator(smoothings(text, settings.order, flags.discount_fallback), settings.cut_offs(), floor)


def _kept_words(text: TrainingText, settings: NgramSettings, flags: argparse.Namespace) -> Mask:
    kept = text.counts > settings.cut_off(1)
    if flags.limit_vocab_file is not None:
        lines = read_lines(flags.limit_vocab_file, flags.encoding)
        ids = text.lexicon.vocabulary.ids_of(word for line in lines for word in split_on_spaces(line))
        kept &= np.isin(np.arange(len(kept)), ids)
    kept[: len(MARKERS)] = True
    return kept


def _with_words(text: TrainingText, estimator: Estimator, words: Mask) -> Trie:
    """The model of only these `words`. An n-gram with any other is counted, and then dropped as a rare one is."""
    counted = count_ngrams(text.ids, text.counts, len(estimator.cut_offs))
    kept = counted.narrow(above_cut_offs(counted, counted.counts, estimator.cut_offs) & words[counted.words])
    trie = smoothed(counted, estimator, counted.counts * kept).subset(kept)
    estimator.warn_of_fallback()
    return trie


def run(arguments: list[str]) -> None:
    flags = _parse(arguments)
    if flags.vocab_pad and not _BOOLEANS[flags.interpolate_unigrams]:
        raise ForewordError("--vocab_pad needs interpolated unigrams; leave out --interpolate_unigrams 0")
    settings = NgramSettings(order=flags.order, prune=flags.prune)
    corpus = _Text(flags)
    reading = ReadSettings(keep_blank_lines=True)
    inputs = [flags.text, flags.limit_vocab_file]
    refuse_writing_to_input(files.STANDARD_STREAM, inputs)
    files.refuse_unsafe_output(flags.arpa, inputs, writes_model=True)
    with Scratch(flags.temp_prefix, flags.arpa) as scratch:
        training = NgramJob(settings, flags.memory, scratch, None)
        drops_words = settings.cut_off(1) or flags.limit_vocab_file is not None
        read = read_training_text if drops_words else training.read
        text = read(corpus, reading, CompatVocabulary(tokenizer="whitespace"))
        words = _kept_words(text, settings, flags)
        vocabulary = text.lexicon.vocabulary
        estimator = _estimator(text, settings, words, flags)
        if drops_words:
            trie = _with_words(text, estimator, words)
            vocabulary = vocabulary.subset(words)
        else:
            trie = training.train(text, flags.arpa, estimator).plain_trie()
        tokens = text.counts[len(MARKERS) :].sum()
        name = ", ".join(short_names(corpus.arguments))
        header = f"# Input file: {name}\n# Token count: {tokens}\n# Smoothing: Modified Kneser-Ney\n"
        with training.thread_limit(len(vocabulary)):
            write_arpa(flags.arpa, trie, vocabulary, preamble=header if flags.verbose_header else "", log10_start=0)
