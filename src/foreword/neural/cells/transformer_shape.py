"""The Transformer's constants, for all that run it. Stored models depend on them, so they never change."""

import numpy as np

from foreword.runtime.arrays import Doubles

INPUT_SCALE = 4.0  # the embeddings are also the output's weights, and so are small
WIDENING = 3  # units of a layer's feed-forward block, for each of its width
ROTARY_BASE = 1000.0
EPSILON = 1e-6
_SMALLEST_HEAD = 48


def heads_for(width: int) -> int:
    """The most heads that share the width evenly and are not too small."""
    return max((heads for heads in range(1, width // _SMALLEST_HEAD + 1) if width % heads == 0), default=1)


def rotary_angles(positions: int, size: int) -> Doubles:
    """The [position, pair] angles by which a head of that size turns its pairs of units."""
    pairs = size // 2
    return np.outer(np.arange(positions), ROTARY_BASE ** (-np.arange(pairs) / max(pairs, 1)))
