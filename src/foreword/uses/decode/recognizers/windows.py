"""Cut audio into windows at its pauses."""

from collections.abc import Iterable, Iterator
from typing import NamedTuple

import numpy as np

from foreword.runtime.arrays import Floats

_PAUSE_SECONDS = 0.3  # longer than the silence inside a word
_STEP_SECONDS = 0.01
_MIN_REST_SECONDS = 2.0  # that a cut leaves, since a recogniser hears a scrap badly


class Window(NamedTuple):
    start: int  # in samples
    samples: Floats
    is_last: bool


def cut_windows(blocks: Iterable[Floats], rate: int, max_seconds: float) -> Iterator[Window]:
    """Windows that cover the audio, and at least one. Each is cut in the quietest stretch of its second half."""
    size = int(max_seconds * rate)
    rest = min(int(_MIN_REST_SECONDS * rate), size // 4)
    start = 0
    buffer = np.zeros(0, np.float32)
    for block in blocks:
        buffer = np.concatenate([buffer, block])
        while len(buffer) > size:
            cut = size // 2 + _quietest(buffer[size // 2 : size - rest], rate)
            yield Window(start, buffer[:cut], False)
            start += cut
            buffer = buffer[cut:]
    yield Window(start, buffer, True)


def halves(window: Window, rate: int) -> list[Window]:
    """Its two parts, cut in the quietest stretch of its middle half; or none, if it is too short for that."""
    start, samples, is_last = window
    if len(samples) < 2 * _MIN_REST_SECONDS * rate:
        return []
    quarter = len(samples) // 4
    cut = quarter + _quietest(samples[quarter:-quarter], rate)
    return [Window(start, samples[:cut], False), Window(start + cut, samples[cut:], is_last)]


def _quietest(samples: Floats, rate: int) -> int:
    """The middle of the last of the quietest stretches."""
    step = round(_STEP_SECONDS * rate)
    steps = round(_PAUSE_SECONDS / _STEP_SECONDS)
    energies = samples[: len(samples) // step * step].reshape(-1, step).var(axis=1, dtype=np.float64)
    of_stretches = np.convolve(energies, np.hanning(steps), "valid")
    return (len(of_stretches) - 1 - int(of_stretches[::-1].argmin()) + steps // 2) * step
