"""Text as an array of code points, for kernels."""

import numpy as np

from foreword.runtime.arrays import Ids

CODE_POINTS = 0x110000


def to_codes(text: str) -> Ids:
    return np.frombuffer(text.encode("utf-32-le", "surrogatepass"), np.uint32)


def from_codes(codes: Ids) -> str:
    return str(codes.data, "utf-32-le", "surrogatepass")
