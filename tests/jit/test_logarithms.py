import numpy as np

from foreword.jit.logarithms import to_log10


def test_logarithms_are_rounded_as_those_of_doubles_are():
    any_size = np.random.default_rng(0).integers(0, 0x7F800000, 100_000, np.uint32).view(np.float32)
    values = np.concatenate([any_size, np.linspace(0.5, 2, 100_001), [0, 1, 1e-45, np.inf]], dtype=np.float32)
    with np.errstate(divide="ignore"):
        expected = np.log10(values.astype(np.float64)).astype(np.float32)
    found = to_log10(values)
    np.testing.assert_array_max_ulp(found, expected, 1)
    assert np.mean(found == expected) > 0.999
