"""CTC decoding by its definition, and made-up output of a recogniser."""

import itertools
import math
from collections import defaultdict

import numpy as np

LETTERS = ["<pad>", "|", "'", *"abcdefghijklmnopqrstuvwxyz0123456789"]


def text_probs(probs, spellings):
    """The probability of each text, as the sum over all alignments. The blank is spelt as nothing."""
    totals = defaultdict(float)
    for alignment in itertools.product(range(len(spellings)), repeat=len(probs)):
        text = "".join(spellings[column] for column, _ in itertools.groupby(alignment))
        totals[" ".join(text.split())] += math.prod(probs[frame][column] for frame, column in enumerate(alignment))
    return totals


def hotword_bonus(text, hotwords):
    words = text.split()
    phrases = (" ".join(words[begin:end]) for end in range(len(words) + 1) for begin in range(end))
    return sum(hotwords.get(phrase, 0) for phrase in phrases)


def spoken(labels, said, heard=None, doubt=0.3):
    """Log-probabilities for the labels `said`: two frames each, and a blank. Where `heard` differs, that leads."""
    rows = []
    for right, wrong in zip(said, heard or said, strict=True):
        row = np.full(len(labels), 1e-6)
        row[labels.index(right)] = doubt
        row[labels.index(wrong)] += 1 - doubt
        rows += [row, row, np.where(np.arange(len(labels)) == 0, 1.0, 1e-6)]
    return np.log(rows)


def spoken_letters(said, heard=None, labels=LETTERS, **options):
    return spoken(labels, said.replace(" ", "|"), heard and heard.replace(" ", "|"), **options)


def noisy(text, seed, noise=2.0):
    """Logits in which some letters come out wrong."""
    frames = np.maximum(spoken_letters(text), -7)
    return frames + noise * np.random.default_rng(seed).normal(size=frames.shape)
