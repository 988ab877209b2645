"""What a word that is still being spelt can score: as the best word that starts so, or as an unknown word.

An unknown word pays for its spelling, by a model of the bytes in the known words. So a name costs less than a jumble.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from foreword.runtime.arrays import Bytes, Floats, Ints
from foreword.text.white_space import NEWLINE
from foreword.uses.decode.search.byte_trie import NOWHERE, ByteTrie, build_trie

BYTE_CLASSES = 32  # the line end, the commonest bytes, and one for all others
WORD_END = 0
_SMOOTHING = 8.0  # counts that each context borrows from the shorter one


class Lookahead(NamedTuple):
    trie: ByteTrie
    tokens: Ints  # for each node, the model's id of the word that ends there, or `NOWHERE`
    best: Floats  # for each node, the highest log10 unigram probability of a word that starts so
    byte_classes: Bytes
    spelling: Floats  # log10 P of a class of bytes after two others, as a flat table


def build_lookahead(words: Sequence[bytes], tokens: Ints, log10_unigrams: Floats) -> Lookahead:
    """Of words that are spelt alike, the likeliest stands for all."""
    built = build_trie(b"".join(word + b"\n" for word in words))
    at_node = np.full(len(built.parents), NOWHERE)
    likeliest_first = np.argsort(-log10_unigrams, kind="stable")
    nodes, firsts = np.unique(built.ends[likeliest_first], return_index=True)
    at_node[nodes] = tokens[likeliest_first[firsts]]
    return Lookahead(built.trie, at_node, built.best_below(log10_unigrams), *_spelling_model(words))


def _spelling_model(words: Sequence[bytes]) -> tuple[Bytes, Floats]:
    """The class of each byte, and an interpolated trigram model of those classes in which each word counts once."""
    text = np.frombuffer(b"\n\n" + b"".join(word + b"\n\n" for word in words), np.uint8)
    frequencies = np.bincount(text, minlength=256)
    frequencies[NEWLINE] = len(text) + 1
    ranks = np.argsort(np.argsort(-frequencies, kind="stable"))
    byte_classes = np.minimum(ranks, BYTE_CLASSES - 1).astype(np.uint8)
    classes = byte_classes[text].astype(np.int32)
    trigrams = (classes[:-2] * BYTE_CLASSES + classes[1:-1]) * BYTE_CLASSES + classes[2:]
    counts = np.bincount(trigrams, minlength=BYTE_CLASSES**3).reshape((BYTE_CLASSES,) * 3)
    counts[:, WORD_END, WORD_END] = 0  # the second line end only clears the context
    probs = np.full(BYTE_CLASSES, 1 / BYTE_CLASSES)
    for seen in (counts.sum(axis=(0, 1)), counts.sum(axis=0), counts):
        probs = (seen + _SMOOTHING * probs) / (seen.sum(axis=-1, keepdims=True) + _SMOOTHING)
    probs[..., -1] /= max(1, np.count_nonzero(frequencies[byte_classes == BYTE_CLASSES - 1]))
    return byte_classes, np.log10(probs).astype(np.float32).reshape(-1)
