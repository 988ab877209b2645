"""The Shannon game: how often a model's suggestions hold the next word, and the typing that they save."""

from collections.abc import Callable, Iterable, Iterator
from functools import partial
from typing import Any

import numpy as np

from foreword.runtime import threads
from foreword.runtime.arrays import Bytes, Doubles, Ints
from foreword.runtime.jit import kernel
from foreword.text.encoding import Lexicon
from foreword.text.tokenizers import split_on_spaces
from foreword.text.wordtable import EOS, MARKERS, NEWLINE, UNK

SUGGESTIONS = 5

Distributions = Callable[[Iterable[int]], Iterator[Doubles]]
"""The distribution before each token of one sentence."""


@kernel
def _tally_rivals(probs: Doubles, target: int, spellings: Bytes, offsets: Ints, rivals: Ints) -> None:
    """rivals[n] counts the words that `predict` ranks above the target, and that share just n bytes of its start."""
    own = spellings[offsets[target] :]
    for word in range(len(MARKERS), len(probs)):
        if probs[word] >= probs[target] and (word < target or probs[word] > probs[target]):
            shared = 0
            while own[shared] != NEWLINE and spellings[offsets[word] + shared] == own[shared]:
                shared += 1
            rivals[shared] += 1


def _play(lexicon: Lexicon, distributions: Distributions, line: str) -> Ints:
    """For one sentence: its words, the hits in first place and among the suggestions, and the keys without and with."""
    _, spellings, offsets = lexicon.vocabulary.table.slots
    words, space = split_on_spaces(line), not lexicon.tokenizer.splits_words  # a piece holds its own space
    ids = [token if token > EOS else UNK for token in lexicon.vocabulary.ids_of(words)]
    totals = np.zeros(5, np.int64)
    for word, target, probs in zip(words, ids, distributions(ids), strict=True):
        rank, keys = SUGGESTIONS, len(word) + space
        if target != UNK and probs[target] > 0:
            rivals = np.zeros(len(word.encode()) + 1, np.int64)
            _tally_rivals(probs, target, spellings, offsets, rivals)
            ranks = np.cumsum(rivals[::-1])[::-1].tolist()  # after each number of bytes has been typed
            offered = (typed for typed in range(len(word)) if ranks[len(word[:typed].encode())] < SUGGESTIONS)
            rank, keys = ranks[0], next(offered, keys - 1) + 1
        totals += (1, rank == 0, rank < SUGGESTIONS, len(word) + space, keys)
    return totals


def play(lexicon: Lexicon, distributions: Distributions, lines: Iterable[str]) -> Ints:
    """The totals of some lines of tokens."""
    return sum(threads.stream(partial(_play, lexicon, distributions), lines), np.zeros(5, np.int64))


def shares(totals: Ints) -> dict[str, Any]:
    """The fields that --shannon adds to an `Evaluation`."""
    words, first, offered, all_keys, keys = totals.tolist()
    return {
        "top1_accuracy": first / max(words, 1),
        "top5_accuracy": offered / max(words, 1),
        "keystroke_savings": (all_keys - keys) / max(all_keys, 1),
    }
