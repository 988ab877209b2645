"""What the recognisers of all families share."""

from abc import ABC, abstractmethod
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from threading import Lock
from typing import Any, NamedTuple

import numpy as np

from foreword.errors import warn
from foreword.runtime.arrays import Floats
from foreword.runtime.pretrained import Pretrained
from foreword.uses.decode.engine import Engine, Knowledge
from foreword.uses.decode.files.audio import read_audio

MIN_SECONDS = 0.1
_SILENCE = 1e-4  # of full scale; a model would scale such noise up, and might find words in it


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

    def __init__(self, model: Pretrained, device: str | None, precision: str | None) -> None:
        from foreword.neural.devices import choose_device
        from foreword.neural.fast.products import fastest_product

        self.device = choose_device(device)
        self.extractor = model.part("AutoFeatureExtractor", "feature extractor")
        self.tokenizer = model.part("AutoTokenizer", "tokenizer")
        self.rate = int(self.extractor.sampling_rate)
        self._make_product = None if precision == "exact" else fastest_product(self.device, for_frames=True)
        self._gpu_lock = Lock() if self.device.type == "cuda" else nullcontext()

    @abstractmethod
    def engine(self, knowledge: Knowledge) -> Engine:
        """What decodes audio with this recogniser."""

    def at_precision(self, network: Any) -> Any:
        """A network, or a part of one, on the device and at the precision that was asked for."""
        from foreword.neural.fast.layers import fast_copy

        network = network.to(self.device)
        return fast_copy(network, self._make_product) if self._make_product else network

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
            has_sound = has_sound or not is_silent(block)
            yield block
        if count < MIN_SECONDS * self.rate:
            warn(f"{audio} holds {count / self.rate:.2f} seconds, too few for a word; its text is empty")
        elif not has_sound:
            warn(f"{audio} is silent; its text is empty")

    def can_hold_words(self, samples: Floats) -> bool:
        return len(samples) >= MIN_SECONDS * self.rate and not is_silent(samples)


def is_silent(samples: Floats) -> bool:
    return not len(samples) or bool(np.ptp(samples) < 2 * _SILENCE)
