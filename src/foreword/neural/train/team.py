"""The processes that train one model together, as `torchrun` starts them. Usually there is just one."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import TypeVar

import torch
from torch import Tensor, distributed, nn

_Value = TypeVar("_Value")


@dataclass(frozen=True)
class Team:
    rank: int = 0
    size: int = 1

    def shared(self, cell: nn.Module) -> nn.Module:
        """The cell, with its gradients averaged over the team."""
        return nn.parallel.DistributedDataParallel(cell) if self.size > 1 else cell

    def average(self, tensor: Tensor) -> Tensor:
        """Replace `tensor`, in place, by its mean over the processes."""
        if self.size > 1:
            distributed.all_reduce(tensor)
            tensor /= self.size
        return tensor

    def broadcast(self, value: _Value) -> _Value:
        """Broadcast rank 0's `value` to all processes, whose machines and disks may differ."""
        values = [value]
        if self.size > 1:
            distributed.broadcast_object_list(values, device=torch.device("cpu"))
        return values[0]

    def agree(self, value: float) -> float:
        """The mean of `value`, such as a clock reading, over the processes, so that all take the same branch."""
        return float(self.average(torch.tensor(value, dtype=torch.float64))) if self.size > 1 else value


@contextmanager
def joined(device: torch.device) -> Iterator[Team]:
    """Join the process group that `torchrun` set up, and yield this process's team. Without one, it is alone."""
    if int(os.environ.get("WORLD_SIZE", 1)) == 1 or "MASTER_ADDR" not in os.environ:
        yield Team()
        return
    started_here = not distributed.is_initialized()
    if started_here:
        if device.type == "cuda":
            torch.cuda.set_device(device)
        distributed.init_process_group("cpu:gloo,cuda:nccl" if device.type == "cuda" else "gloo")
    try:
        yield Team(distributed.get_rank(), distributed.get_world_size())
    finally:
        if started_here:
            distributed.destroy_process_group()
