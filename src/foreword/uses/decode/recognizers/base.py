"""What the recognisers of all families share."""

import ctypes
import sys
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, nullcontext
from threading import Lock
from typing import Any, ClassVar, NamedTuple

import numpy as np

from foreword.errors import warn
from foreword.runtime.arrays import Floats
from foreword.runtime.pretrained import Pretrained, quietly
from foreword.uses.decode.engine import Engine, Knowledge
from foreword.uses.decode.files.audio import read_audio
from foreword.uses.decode.recognizers.probe import babble

MIN_SECONDS = 0.1
_SILENCE = 1e-4  # of full scale; a model would scale such noise up, and might find words in it
_BATCH_SECONDS_PER_GB = 15.0  # of a GPU's memory
_MAX_BATCH_SECONDS = 480.0
_TRIM_SECONDS = 120  # of audio, after which free memory goes back to the system


class Samples(NamedTuple):
    """Mono audio in memory, at the recogniser's rate."""

    name: str  # for a message
    values: Floats

    def __str__(self) -> str:
        return self.name

    def blocks(self, size: int) -> Iterator[Floats]:
        return (self.values[at : at + size] for at in range(0, len(self.values), size))


class AudioRecognizer(ABC):
    """A subclass's constructor also takes a language or None, and loads the network. Threads may share it."""

    frame_rate: float  # the frames a second in which it gives times
    cpu_batch_seconds: ClassVar[float]  # of audio, with its padding, that a CPU encodes at once

    def __init__(self, model: Pretrained, device: str | None, precision: str | None) -> None:
        import torch

        from foreword.neural.devices import choose_device

        self.device = choose_device(device)
        self.extractor = model.part("AutoFeatureExtractor", "feature extractor")
        self.tokenizer = model.part("AutoTokenizer", "tokenizer")
        self.rate = int(self.extractor.sampling_rate)
        self.is_fast = precision != "exact"
        is_gpu = self.device.type == "cuda"
        self.gpu_bytes: int = torch.cuda.get_device_properties(self.device).total_memory if is_gpu else 0
        on_gpu = min(_MAX_BATCH_SECONDS, _BATCH_SECONDS_PER_GB * self.gpu_bytes / 1e9)
        self.batch_seconds = on_gpu or self.cpu_batch_seconds
        self._gpu_lock = Lock() if is_gpu else nullcontext()
        self._read_since_trim = 0  # samples

    @abstractmethod
    def engine(self, knowledge: Knowledge) -> Engine:
        """What decodes audio with this recogniser."""

    def set_precision(self, networks: Sequence[Any], run: Callable[[Floats], object]) -> None:
        """Put networks at the precision that was asked for. `run` sends a sound through them; see `converting`."""
        from foreword.neural.fast.layers import converting

        if self.is_fast:
            with quietly(), self.running(), converting(*networks):
                run(babble(self.rate))

    def batches(self, lengths: Sequence[int], min_fill: float) -> Iterator[slice]:
        """Cut sounds of these lengths, longest first, into batches. None is shorter than `min_fill` of its first."""
        first = 0
        while first < len(lengths):
            room = max(1, int(self.batch_seconds * self.rate) // lengths[first])
            count = sum(length >= min_fill * lengths[first] for length in lengths[first : first + room])
            yield slice(first, first + count)
            first += count

    @contextmanager
    def running(self) -> Iterator[None]:
        """The context in which the network runs."""
        import torch

        from foreword.neural.devices import full_float32, running

        advice = "pass --device cpu, or fewer --threads"
        with running(advice), self._gpu_lock, torch.inference_mode(), full_float32(self.device):
            yield

    def read(self, audio: str | Samples) -> Iterator[Floats]:
        """The samples in blocks. At their end it warns if they can hold no word."""
        count = 0
        has_sound = False
        for block in audio.blocks(self.rate) if isinstance(audio, Samples) else read_audio(audio, self.rate):
            count += len(block)
            self._read_since_trim += len(block)
            if self._read_since_trim > _TRIM_SECONDS * self.rate:
                self._read_since_trim = 0
                _trim_heap()
            has_sound = has_sound or not is_silent(block)
            yield block
        if count < MIN_SECONDS * self.rate:
            warn(f"{audio} holds {count / self.rate:.2f} seconds, too few for a word; its text is empty")
        elif not has_sound:
            warn(f"{audio} is silent; its text is empty")

    def can_hold_words(self, samples: Floats) -> bool:
        return len(samples) >= MIN_SECONDS * self.rate and not is_silent(samples)


def _trim_heap() -> None:
    """Tensors of ever new sizes leave holes in glibc's heap, which would grow with the length of the audio."""
    if sys.platform == "linux" and (trim := getattr(ctypes.CDLL(None), "malloc_trim", None)):
        trim(ctypes.c_size_t(0))


def is_silent(samples: Floats) -> bool:
    return not len(samples) or bool(np.ptp(samples) < 2 * _SILENCE)
