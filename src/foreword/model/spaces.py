"""The correction for leading white space (Pimentel and Meister 2024; Oh and Schuler 2024).

Most subword tokenizers put the space into the first piece of the next word. The news that a word has ended is then
charged to the word after it. The correction moves that probability back, so a sentence's score stays the same.
"""

from functools import lru_cache

import numpy as np

from foreword.model.backend import Backend
from foreword.runtime.arrays import Doubles, Ids, Mask
from foreword.text.lexicon import Lexicon
from foreword.text.wordtable import BOS, EOS, UNK


@lru_cache(maxsize=2)
def _after_a_word(lexicon: Lexicon) -> Mask:
    """The tokens which show that a word has ended, whatever comes before them."""
    tokenizer = lexicon.rules.tokenizer
    shows = np.array([tokenizer.starts_word(token, "") for token in lexicon.vocabulary])
    shows[[UNK, EOS]] = shows.any()  # a tokenizer that marks the last piece of a word needs no correction
    return shows


def corrected_scores(model: Backend, ids: Ids) -> Doubles:
    """`score_ids`, with log10 P(a word ends) moved from the first piece of each word to the last piece before it."""
    shows_end = _after_a_word(model.lexicon)
    of_ids, of_ends = model.score_with_subset(ids, shows_end)
    moves = shows_end[ids] & (np.roll(ids, 1) != BOS) & (ids != BOS) & np.isfinite(of_ends)
    moved = np.where(moves, of_ends, 0).astype(np.float64)
    return of_ids - moved + np.roll(moved, -1)
