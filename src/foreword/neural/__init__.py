"""Neural language models: trained on PyTorch, and run without it.

A `Network` is one embedding table, a cell and a softmax. In `train/`, `plan` picks the defaults, `batches` cuts the
text, `backpropagation` takes one step, which `cuda_graphs` replays on a GPU, `loop` runs the schedule, and `job` sets
a run up. `run/` scores text, in batches sorted by length, with the softmax computed once for a prefix that sentences
share. It does so through a `Runner`: `cpu/`, on NumPy and kernels, or PyTorch.
"""
