import numpy as np

from foreword.jit.kernels import kernel
from foreword.ngram.io.text_fields import write_digits, write_integer


@kernel
def _write_both(out, value, digits):
    return write_digits(out, write_integer(out, 0, value), value, digits)


def test_integers_of_every_length_are_written_as_python_writes_them():
    out = np.empty(48, np.uint8)
    for digits in range(1, 17):
        for value in (0, 10 ** (digits - 1), 10**digits - 1, 9_081_726_354_453_627 % 10**digits):
            assert out[: _write_both(out, value, digits)].tobytes().decode() == f"{value}{value:0{digits}}"
