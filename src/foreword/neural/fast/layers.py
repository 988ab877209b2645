"""Put fast products in the linear and convolutional layers of a Hugging Face network, or of a copy of it."""

import copy
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from typing import Any

import torch
from torch import Tensor, nn

from foreword.neural.fast.convolutions import fast_convolution, group_norm, windows_of
from foreword.neural.fast.products import Forward, ProductMaker, fastest_product, is_worth_converting
from foreword.runtime.pretrained import copy_weights

_SAMPLED_WINDOWS = 400


def sharing_weights(network: nn.Module) -> Any:
    """A copy of the modules, with the same parameters and the same fast products."""
    return copy.deepcopy(network, {id(weight): weight for weight in network.parameters()})


@torch.inference_mode()
def fast_copy(network: nn.Module, make_product: ProductMaker) -> Any:
    """Its layers keep their float32 `weight`, which some architectures read without calling the layer."""
    clone = sharing_weights(network)
    for layer in clone.modules():
        if forward := _fast_forward(layer, make_product):
            layer.forward = forward
    return clone


@contextmanager
def converting(*networks: nn.Module) -> Iterator[None]:
    """Each layer that runs in this block is then made fast, and gives up its float32 weight.

    So the networks are never all in memory in float32, and a layer's first input can calibrate its product. A layer
    that is not called stays as it is, since an architecture such as WavLM reads its weight instead.
    """
    with ExitStack() as hooks:
        for network in networks:
            for layer in network.modules():
                if isinstance(layer, nn.Linear | nn.Conv1d | nn.GroupNorm):
                    hooks.enter_context(layer.register_forward_hook(_convert))
        yield


def _convert(layer: Any, inputs: tuple[Tensor, ...], _: Tensor) -> None:
    if "forward" in vars(layer) or len(inputs) != 1:  # it has run before, or is unusual
        return
    (first,) = inputs
    is_convolution = isinstance(layer, nn.Conv1d)
    sample = windows_of(layer, first, _SAMPLED_WINDOWS) if is_convolution else first.reshape(-1, first.shape[-1])
    if not (make_product := fastest_product(first.device, sample)):
        return
    copy_weights(layer)
    if forward := _fast_forward(layer, make_product):
        layer.forward = forward
        if "weight" in dict(layer.named_parameters()) and not isinstance(layer, nn.GroupNorm):
            layer.weight = nn.Parameter(first.new_empty(0), requires_grad=False)


def _fast_forward(layer: Any, make_product: ProductMaker) -> Forward | None:
    from transformers.pytorch_utils import Conv1D

    own_forward = type(layer).forward  # a subclass with a forward of its own is left alone
    if own_forward is nn.Conv1d.forward:
        return fast_convolution(layer, make_product)
    if own_forward is nn.GroupNorm.forward:
        return lambda signals: group_norm(layer, signals)
    if own_forward not in (nn.Linear.forward, Conv1D.forward):  # the second is GPT-2's linear layer
        return None
    weight = layer.weight.T if own_forward is Conv1D.forward else layer.weight
    if not is_worth_converting(*weight.shape):
        return None
    product = make_product(weight, layer.bias)
    outputs = len(weight)
    return lambda inputs: product(inputs.reshape(-1, inputs.shape[-1])).view(*inputs.shape[:-1], outputs)
