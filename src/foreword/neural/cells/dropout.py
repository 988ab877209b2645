"""Dropout, with its own source of random numbers."""

from dataclasses import dataclass

import torch
from torch import Tensor


@dataclass(frozen=True)
class Dropout:
    share: float = 0.0
    generator: torch.Generator | None = None

    def __call__(self, values: Tensor) -> Tensor:
        """Drop units of [time, stream, unit] values. One mask serves all time steps (Gal and Ghahramani 2016)."""
        if not self.share:
            return values
        kept = torch.rand(values.shape[1:], generator=self.generator, device=values.device) >= self.share
        return values * (kept / (1 - self.share)).to(values.dtype)
