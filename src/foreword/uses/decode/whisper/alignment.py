"""The times of Whisper's tokens, by dynamic time warping over its cross-attention (Radford and others, 2022)."""

import numpy as np
from torch import Tensor

from foreword.jit.kernels import kernel
from foreword.runtime.arrays import Floats, Ints

_SMOOTHING = 7  # frames
_QUIET = 0.003  # of the loud frames' energy, or 25 dB below it
_LOUD_PERCENTILE = 90
_MIN_PAUSE = 8  # frames; a shorter silence may be inside a word


@kernel
def _warp(fit: Floats, best: Floats, starts: Ints) -> None:
    """The monotonic path through `fit`, which is [token, frame], with the highest sum.

    `best` has one more row and column, and is minus infinity but for a 0 in its corner.
    """
    tokens, frames = fit.shape
    for token in range(tokens):
        for frame in range(frames):
            before = max(best[token, frame], max(best[token, frame + 1], best[token + 1, frame]))
            best[token + 1, frame + 1] = fit[token, frame] + before
    token = tokens - 1
    frame = frames - 1
    while token >= 0 and frame >= 0:
        starts[token] = frame
        diagonal = best[token, frame]
        up = best[token, frame + 1]
        left = best[token + 1, frame]
        if diagonal >= left or up >= left:
            token -= 1
        if diagonal >= up or left > up:
            frame -= 1


def token_starts(attention: Tensor) -> Ints:
    """The first frame of each token, from the attention with which it was predicted, as [head, token, frame]."""
    standard = (attention - attention.mean(1, keepdim=True)) / (attention.std(1, correction=0, keepdim=True) + 1e-9)
    padded = np.pad(standard.mean(0).cpu().numpy(), [(0, 0), (_SMOOTHING // 2,) * 2], mode="edge")
    fit = np.median(np.lib.stride_tricks.sliding_window_view(padded, _SMOOTHING, axis=1), axis=2)
    best = np.full(np.add(fit.shape, 1), -np.inf, np.float32)
    best[0, 0] = 0
    starts = np.zeros(len(fit), np.int64)
    _warp(np.ascontiguousarray(fit), best, starts)
    return starts


def sounding_frames(samples: Floats, samples_per_frame: int) -> Ints:
    """The frames that are not quiet."""
    energies = samples[: len(samples) // samples_per_frame * samples_per_frame].reshape(-1, samples_per_frame).var(1)
    return np.flatnonzero(energies > _QUIET * np.percentile(energies, _LOUD_PERCENTILE))


def without_pauses(start: int, end: int, sounding: Ints) -> tuple[int, int]:
    """The longest stretch of these frames that has no pause, since warping gives each pause to some token."""
    frames = sounding[sounding.searchsorted(start) : sounding.searchsorted(end)]
    if not len(frames):
        return start, max(end, start + 1)
    longest = max(np.split(frames, np.flatnonzero(np.diff(frames) > _MIN_PAUSE) + 1), key=len)
    return int(longest[0]), int(longest[-1]) + 1
