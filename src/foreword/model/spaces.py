"""The correction for leading white space (Pimentel and Meister 2024; Oh and Schuler 2024).

Most subword tokenizers put the space into the first piece of the next word. The news that a word has ended is then
charged to the word after it. The correction moves that probability back, so a sentence's score stays the same.

The first word has no word before it. It is conditioned on starting as the tokenizer starts any text, which for GPT-2 is
without a space, and `</s>` is charged for that.
"""

from functools import lru_cache

import numpy as np

from foreword.model.backend import Backend
from foreword.runtime.arrays import Doubles, Ids, Mask
from foreword.text.lexicon import Lexicon
from foreword.text.tokens import split_on_spaces
from foreword.text.wordtable import BOS, EOS, UNK


@lru_cache(maxsize=2)
def _after_a_word(lexicon: Lexicon) -> Mask:
    """The tokens which show that a word has ended, whatever comes before them."""
    tokenizer = lexicon.rules.tokenizer
    shows = np.array([tokenizer.starts_word(token, "") for token in lexicon.vocabulary])
    shows[[UNK, EOS]] = shows.any()  # a tokenizer that marks the last piece of a word needs no correction
    return shows


def _first_in_a_text(lexicon: Lexicon) -> Mask:
    """The tokens that can follow `<s>`: those with a space if the tokenizer puts one there, or else those without."""
    tokenizer = lexicon.rules.tokenizer
    has_space = any(tokenizer.starts_word(piece, "") for piece in split_on_spaces(tokenizer.split("a"))[:1])
    can_start = _after_a_word(lexicon) == has_space
    can_start[[UNK, EOS]] = True
    return can_start


def corrected_scores(model: Backend, ids: Ids) -> Doubles:
    """`score_ids`, with log10 P(a word ends) moved from the first piece of each word to the last piece before it."""
    shows_end = _after_a_word(model.lexicon)
    of_ids, of_ends = model.score_with_subset(ids, shows_end)
    moves = shows_end[ids] & (np.roll(ids, 1) != BOS) & (ids != BOS) & np.isfinite(of_ends)
    moved = np.where(moves, of_ends, 0).astype(np.float64)
    scores = of_ids - moved + np.roll(moved, -1)
    can_start = _first_in_a_text(model.lexicon)
    if (share := model.stepper.distribution(model.stepper.start) @ can_start) > 0:
        starts = np.flatnonzero(ids == BOS)
        of_starts = np.log10(share) * can_start[ids[starts + 1]]
        scores[starts + 1] -= of_starts
        scores[np.roll(starts, -1) - 1] += of_starts
    return scores
