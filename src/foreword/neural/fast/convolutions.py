"""The convolutions of a recogniser, which take a third of wav2vec2's time. Signals are [batch, channel, time]."""

from functools import partial

import torch
from torch import Tensor, nn

from foreword.neural.fast.products import Forward, Product, ProductMaker, is_worth_converting

_VALUES_AT_ONCE = 1 << 20  # in a product's rows or its result, so that those stay in the cache
_MIN_FFT_KERNEL = 64


def fast_convolution(layer: nn.Conv1d, make_product: ProductMaker) -> Forward | None:
    """None for a layer that is best left to PyTorch, as all are on a GPU."""
    if not layer.weight.is_cpu or layer.dilation != (1,) or layer.padding_mode != "zeros":
        return None
    weight = layer.weight  # [output, input, tap]
    (size,), (stride,) = layer.kernel_size, layer.stride
    if layer.groups == 1 and layer.padding == (0,):
        matrix = weight.transpose(1, 2).flatten(1)
        in_float32 = partial(nn.functional.linear, weight=matrix, bias=layer.bias)
        product = make_product(matrix, layer.bias) if is_worth_converting(*matrix.shape) else in_float32
        outputs = len(matrix)
        return lambda signals: _by_windows(product, outputs, size, stride, signals)
    if size >= _MIN_FFT_KERNEL and stride == 1 and isinstance(layer.padding, tuple):
        return _by_fft(weight.unflatten(0, (layer.groups, -1)), layer.bias, layer.padding[0])
    return None


def windows_of(layer: nn.Conv1d, signals: Tensor, most: int) -> Tensor:
    """Evenly spaced windows of the first signal, as rows of the layer's product."""
    size = min(layer.kernel_size[0], signals.shape[2])
    windows = signals[0].unfold(1, size, layer.stride[0]).permute(1, 2, 0)
    return windows[:: 1 + len(windows) // most].flatten(1)


def _by_windows(product: Product, outputs: int, size: int, stride: int, signals: Tensor) -> Tensor:
    """With the channels last, each window is one stretch of memory, and so a row of a product.

    The result has its channels last too, so the next convolution need not move them.
    """
    batch, channels, length = signals.shape
    result = signals.new_empty(batch, (length - size) // stride + 1, outputs)
    at_once = max(1, _VALUES_AT_ONCE // max(size * channels, outputs))
    for signal, rows in zip(signals, result, strict=True):
        for first in range(0, len(rows), at_once):
            stretch = signal[:, first * stride : (first + at_once - 1) * stride + size]
            windows = stretch.T.flatten().unfold(0, size * channels, stride * channels)
            rows[first : first + at_once] = product(windows)
    return result.transpose(1, 2)


def group_norm(layer: nn.GroupNorm, signals: Tensor) -> Tensor:
    """The layer's own result, with the channels still last. PyTorch keeps them so only for an image."""
    if signals.ndim != 3:
        return nn.GroupNorm.forward(layer, signals)
    images = signals.transpose(1, 2)[:, None].permute(0, 3, 1, 2)
    return nn.GroupNorm.forward(layer, images)[:, :, 0]


def _by_fft(weight: Tensor, bias: Tensor | None, padding: int) -> Forward:
    """Overlap-save in float32, for a long kernel such as a positional one. `weight` is [group, output, input, tap]."""
    groups, _, _, size = weight.shape
    block = 2 * size
    spectra = torch.fft.rfft(weight, block).conj_physical().permute(3, 0, 2, 1).contiguous()[None]

    def forward(signals: Tensor) -> Tensor:
        length = signals.shape[2] + 2 * padding - size + 1
        blocks = nn.functional.pad(signals, (padding, padding + 1 + -length % size)).unfold(2, block, size)
        inputs = torch.fft.rfft(blocks).unflatten(1, (groups, -1))  # [batch, group, input, block, frequency]
        products = inputs.permute(0, 4, 1, 3, 2).contiguous() @ spectra
        outputs = products.permute(0, 2, 4, 3, 1).flatten(1, 2)  # [batch, channel, block, frequency]
        result = torch.fft.irfft(outputs, block)[..., :size].flatten(2)[..., :length]
        return result if bias is None else result + bias[:, None]

    return forward
