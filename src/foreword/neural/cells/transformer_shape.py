"""The Transformer's constants, for all that run it. Stored models depend on them, so they never change."""

import numpy as np

from foreword.errors import ForewordError
from foreword.runtime.arrays import Doubles

INPUT_SCALE = 4.0  # the embeddings are also the output's weights, and so are small
WIDENING = 3  # units of a layer's feed-forward block, for each of its width
ROTARY_BASE = 1000.0
EPSILON = 1e-6
_SMALLEST_HEAD = 48


def heads_for(width: int) -> int:
    """The most heads that share the width evenly, in pairs of units, and are not too small."""
    if width % 2:
        raise ForewordError(f"--width is {width}, but a Transformer turns its units in pairs; give an even number")
    return max((heads for heads in range(1, width // _SMALLEST_HEAD + 1) if width % (2 * heads) == 0), default=1)


def rotary_speeds(size: int) -> Doubles:
    """The angle by which a head of that size turns each pair of units, from one position to the next."""
    return ROTARY_BASE ** (-np.arange(0, size, 2) / size)
