"""The arrays of a search: its hypotheses, and the lattice of labels that they have left behind."""

from typing import NamedTuple

import numpy as np

from foreword.runtime.arrays import Array, Doubles, Ints
from foreword.uses.decode.search.text_scores import TEXT_FIELDS

NO_NODE = -1
MOST_SYMBOLS = 40  # that a frame tries

HYPOTHESIS = np.dtype(
    [
        # The probabilities of its alignments that end in a blank and in its last label. Each is multiplied by
        # exp(text_score), and divided by the best hypothesis's total.
        ("blank", np.float64),
        ("voiced", np.float64),
        ("blank_before", np.float64),  # the same, a frame earlier
        ("voiced_before", np.float64),
        ("text_score", np.float64),
        ("prefix", np.int64),  # a hash of its symbols
        ("future", np.int64),
        ("node", np.int32),  # until the frame ends, a new hypothesis has its parent's
        ("symbol", np.int32),
        ("column", np.int32),
        *TEXT_FIELDS,
    ],
    align=True,
)

NODE = np.dtype(
    [
        ("acoustic", np.float64),  # ln P that the audio's labels start with those up to this one
        ("peak", np.float64),  # the largest share of that which one frame gave
        ("parent", np.int32),
        ("symbol", np.int32),
        ("first_frame", np.int32),
        ("last_frame", np.int32),
        # Of two hypotheses with the same future, the worse becomes a rival in a list at the better one's node.
        ("first_rival", np.int32),
        ("next_rival", np.int32),
        ("lost_at", np.int32),  # a frame
        # How far it was behind, less the winner's `acoustic` then. So what the winner gains later counts against it.
        ("deficit", np.float64),
    ],
    align=True,
)

PROGRESS = np.dtype(
    [
        ("frame", np.int64),
        ("live", np.int64),  # hypotheses from the frame before
        ("candidates", np.int64),  # those, and the new ones
        ("waiting", np.int64),
        ("nodes", np.int64),
        ("best", np.float64),  # the highest total in this frame so far
        ("least_share", np.float64),  # of `best`, below which no new hypothesis is tried in this frame
        ("log_scale", np.float64),  # ln of all that the totals have been divided by
    ],
    align=True,
)

WAITING = np.dtype([("parent", np.int32), ("symbol", np.int32), ("mass", np.float64)], align=True)


class Symbols(NamedTuple):
    """A symbol is a label as the language model reads it. Label n is symbol n, and a few have a second symbol."""

    columns: Ints  # each symbol's label
    seconds: Ints  # each label's other symbol, or -1
    blank: int
    space: int  # the label that only divides words, or -1
    end: int  # the symbol that ends an utterance


class Search(NamedTuple):
    progress: Array
    hypotheses: Array
    waiting: Array  # extensions that wait for the language model
    nodes: Array
    slots: Ints  # room for a hash table of hypotheses
    totals: Doubles  # room for selecting among them
    tried: Ints  # the frame's symbols, likeliest first
    beam: int
    least_share: float  # of the best hypothesis's total, below which another is dropped
    least_prob: float  # of a label that is tried
