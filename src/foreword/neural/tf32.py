"""Turn off TF32, a GPU's float32 with ten bits of precision, under either of PyTorch's two ways to set it.

cuDNN uses it by default. Matrix products do so if the program asks, as many training scripts and containers do.
"""

from contextlib import ExitStack, suppress

import torch

from foreword.runtime.threads import ProcessSetting

_OPERATIONS = ("rnn", "conv", "matmul")


@ProcessSetting
def turned_off(undo: ExitStack) -> None:
    """Use `fp32_precision` where it exists, from 2.9 on: once a program has set it, reading older flags may raise."""
    with suppress(RuntimeError):  # if the older flag for products is set, PyTorch wants the newer to agree with it
        if (products := torch.get_float32_matmul_precision()) != "highest":
            undo.callback(torch.set_float32_matmul_precision, products)
            torch.set_float32_matmul_precision("highest")
    if not hasattr(torch.backends, "fp32_precision"):
        undo.callback(torch._C._set_cudnn_allow_tf32, torch._C._get_cudnn_allow_tf32())
        torch._C._set_cudnn_allow_tf32(False)
        return
    # These are behind `cudnn.rnn.fp32_precision`, a name that the submodule `cudnn.rnn` can hide once it is imported.
    read = torch._C._get_fp32_precision_getter
    write = torch._C._set_fp32_precision_setter
    if all(read("cuda", operation) != "tf32" for operation in _OPERATIONS):
        return
    # A level that inherits its value no longer does once it is set, so the level above the operations is tried first.
    inherits = read("cuda", "all") == read("generic", "all")
    undo.callback(write, "cuda", "all", "none" if inherits else read("cuda", "all"))
    write("cuda", "all", "ieee")
    for operation in _OPERATIONS:
        if read("cuda", operation) == "tf32":
            undo.callback(write, "cuda", operation, "tf32")
            write("cuda", operation, "ieee")
