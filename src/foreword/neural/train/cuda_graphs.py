"""Replay a training step on a GPU. A small network's kernels take less time than Python takes to launch them."""

from collections import Counter
from collections.abc import Callable, Sequence
from typing import NamedTuple

import torch
from torch import Tensor

Groups = Sequence[Sequence[Tensor]]
Step = Callable[..., Sequence[Tensor]]  # takes groups of tensors

_RUNS_BEFORE_CAPTURE = 2  # they load the kernels, and spare a shape that seldom comes the cost of a graph
_MOST_GRAPHS = 512  # batches of sentences come in many shapes


class _Captured(NamedTuple):
    graph: torch.cuda.CUDAGraph
    inputs: Groups
    outputs: Sequence[Tensor]


class GraphedStep:
    """Runs `step` as a CUDA graph, with one for each shape of its inputs.

    `step` must not wait for the GPU. Whatever differs between calls must come in its tensors, or from `generator`.
    """

    def __init__(self, step: Step, generator: torch.Generator) -> None:
        self._step = step
        self._generator = generator
        self._stream = torch.cuda.Stream(generator.device)
        self._pool = torch.cuda.graph_pool_handle()
        self._runs: Counter[object] = Counter()
        self._captured: dict[object, _Captured] = {}

    def __call__(self, *inputs: Sequence[Tensor]) -> Sequence[Tensor]:
        shapes = tuple(tuple((tensor.shape, tensor.dtype) for tensor in group) for group in inputs)
        if shapes not in self._captured:
            self._runs[shapes] += 1
            if self._runs[shapes] <= _RUNS_BEFORE_CAPTURE or len(self._captured) == _MOST_GRAPHS:
                return self._step(*inputs)
            self._captured[shapes] = self._capture(inputs)
        graph, places, outputs = self._captured[shapes]
        for own, given in zip(places, inputs, strict=True):
            for place, tensor in zip(own, given, strict=True):
                place.copy_(tensor)
        graph.replay()
        return [output.clone() for output in outputs]  # the graphs share their memory

    def _capture(self, inputs: Groups) -> _Captured:
        places = [[tensor.clone() for tensor in group] for group in inputs]
        # PyTorch puts the graph's copy of the seed on the current GPU, which under --device cuda:1 is not ours.
        with torch.cuda.device(self._generator.device):
            graph = torch.cuda.CUDAGraph()
            graph.register_generator_state(self._generator)
            with torch.cuda.graph(graph, self._pool, self._stream, capture_error_mode="thread_local"):
                outputs = self._step(*places)
        return _Captured(graph, places, outputs)
