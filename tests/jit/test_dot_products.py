import numpy as np
import pytest

from foreword.jit.instructions import dot_products_x32
from foreword.jit.kernels import kernel


@kernel
def compiled(weights, inputs, sums, pairs):
    dot_products_x32(weights, 3, inputs, 1, sums, 2, pairs)


@pytest.mark.parametrize("pairs", [0, 1, 7, 1000])
def test_the_instruction_equals_its_plain_twin(pairs):
    random = np.random.default_rng(pairs)
    weights = random.integers(-128, 128, 3 + 64 * pairs, np.int8)
    inputs = random.integers(-128, 128, 1 + 2 * pairs, np.int16)
    found, expected = np.full((2, 36), -1, np.int32)
    compiled(weights, inputs, found, pairs)
    dot_products_x32(weights, 3, inputs, 1, expected, 2, pairs)
    assert found.tolist() == expected.tolist()
