"""What SRILM's two programs share: some flags, and how they prune and write a model."""

import argparse
import math

from foreword.compat.programs.parser import Parser, between
from foreword.ngram.edit import pruner
from foreword.ngram.io.arpa_writer import write_arpa
from foreword.ngram.settings import MAX_ORDER
from foreword.ngram.trie.plain import Trie
from foreword.runtime.arrays import LOG10_ZERO
from foreword.text.tokens import split_on_spaces
from foreword.text.vocabulary import Vocabulary, encode_utf8
from foreword.text.wordtable import MARKERS, UNK

NUMBERED = range(1, 10)  # the orders, or the models, that have flags of their own
DEFAULT_ORDER = 3


def _unknown_word(text: str) -> str:
    if split_on_spaces(text) != [text] or text in MARKERS[1:]:
        raise argparse.ArgumentTypeError(f"{text!r} cannot be the unknown word")
    return text


def new_parser(name: str, usage: str, description: str) -> Parser:
    """A parser with the flags that `ngram` and `ngram-count` share."""
    parser = Parser(name, usage, description)
    parser.flag("-order", type=between(int, 1, MAX_ORDER), metavar="N", help="The longest n-gram (default: 3).")
    parser.switch("-unk", help="Treat the unknown word as any other; by default it is left out.")
    parser.flag(
        "-map-unk", default=MARKERS[UNK], type=_unknown_word, metavar="WORD", help="How the unknown word is spelt."
    )
    parser.flag("-prune", type=between(float, 0, 1), metavar="T", help="Prune by relative entropy, as with 1e-8.")
    return parser


def respelt(vocabulary: Vocabulary, unknown: str) -> Vocabulary:
    """The vocabulary to write out, with `<unk>` spelt as `unknown` (-map-unk) unless that is a word already."""
    if unknown in vocabulary:
        return vocabulary
    return Vocabulary(encode_utf8(unknown) + vocabulary.spellings.removeprefix(MARKERS[UNK].encode()))


def pruned(trie: Trie, threshold: float | None) -> Trie:
    """`trie` pruned by relative entropy at SRILM's -prune `threshold`; unchanged if there is none."""
    return pruner.prune(trie, "stolcke", lambda worth: worth >= math.log1p(threshold)) if threshold else trie


def write_model(path: str, trie: Trie, vocabulary: Vocabulary, unknown: str) -> None:
    """Write an ARPA file, leaving `<unk>` out if it has no probability and is in no longer n-gram."""
    closed = bool(trie.log10_probs[UNK] <= LOG10_ZERO and trie.words[trie.sizes[0] :].all())
    closed = closed and (trie.order == 1 or bool(trie.children[UNK] == trie.children[UNK + 1]))
    write_arpa(path, trie, respelt(vocabulary, unknown), closed=closed)
