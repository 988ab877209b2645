"""A linear layer's product, in the number format that suits the device."""

from collections.abc import Callable
from functools import partial

import torch
from torch import Tensor

from foreword.neural import devices
from foreword.neural.fast.int8 import MIN_SAMPLE_ROWS, CalibratedInt8Product, Int8Product

Forward = Callable[[Tensor], Tensor]

Product = Forward
"""Maps [row, input] to a new [row, output], both in float32."""

ProductMaker = Callable[[Tensor, Tensor | None], Product]
"""Takes an [output, input] weight, and any bias."""

_MIN_WIDTH = 128  # for a narrower matrix, converting the rows costs more than the product gains
_USUAL_ROWS = 256  # oneDNN chooses a layout of the weights for this many
_ROW_BITS = 4  # the significant bits in a product's number of rows, so at most an eighth of them are padding


def packed_bfloat16(weight: Tensor, bias: Tensor | None) -> Product:
    """The weights are kept in oneDNN's layout, which halves the time of a product with few rows.

    oneDNN compiles a kernel for each number of rows, and keeps a thousand of them, at half a megabyte each. So the
    rows are padded to one of a few numbers.
    """
    packed = torch.ops.mkldnn._reorder_linear_weight(weight.bfloat16().contiguous(), _USUAL_ROWS)
    offsets = None if bias is None else bias.bfloat16()
    linear = torch.ops.mkldnn._linear_pointwise.default

    def product(rows: Tensor) -> Tensor:
        count, width = rows.shape
        if padding := -count % 2 ** max(0, count.bit_length() - _ROW_BITS):
            inputs = torch.empty(count + padding, width, dtype=torch.bfloat16)
            inputs[:count] = rows
            inputs[count:] = 0
        else:
            inputs = rows.bfloat16()
        products: Tensor = linear(inputs, packed, offsets, "none", [], "")
        return (products[:count] if padding else products).float()

    return product


def cast_bfloat16(weight: Tensor, bias: Tensor | None) -> Product:
    """The weights are cast for each product, since a GPU has little memory for a second copy."""
    offsets = None if bias is None else bias.bfloat16()
    return lambda rows: torch.nn.functional.linear(rows.bfloat16(), weight.bfloat16(), offsets).float()


def fastest_product(device: torch.device, sample: Tensor | None = None) -> ProductMaker | None:
    """bfloat16 where it is native, and else 8 bits on x86. None where float32 is to be kept, as on ARM.

    `sample` has rows like those that the product will get, with which 8 bits round better.
    """
    has_bfloat16 = devices.fastest_precision(device) == "bfloat16"
    if device.type == "cuda":
        return cast_bfloat16 if has_bfloat16 else None
    if has_bfloat16 and torch.ops.mkldnn._is_mkldnn_bf16_supported():  # the second heeds ONEDNN_MAX_CPU_ISA
        return packed_bfloat16
    has_avx2 = torch.backends.cpu.get_cpu_capability().startswith("AVX")
    if not (has_avx2 and torch.backends.mkldnn.is_available()):
        return None
    if sample is None or len(sample) < MIN_SAMPLE_ROWS:
        return Int8Product
    return partial(CalibratedInt8Product, sample=sample)


def is_worth_converting(outputs: int, inputs: int) -> bool:
    return min(outputs, inputs) >= _MIN_WIDTH and inputs % 2 == 0  # the 8-bit rotation takes inputs in pairs
