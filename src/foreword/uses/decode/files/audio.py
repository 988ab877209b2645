"""Read an audio file of any rate and length as blocks of one channel."""

import os
import re
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np

from foreword.errors import ForewordError, warn
from foreword.runtime.arrays import Floats

_BLOCK = 1 << 16  # samples of each channel
_UNKNOWN_SIZE = 0x7FFF0000  # from here up, a header was written to a pipe, before its size was known


def check_audio(path: str) -> None:
    """Raise unless the file starts as audio does. A pipe, which can be read only once, passes."""
    if Path(path).is_file():
        with _opened(path):
            pass


def read_audio(path: str, rate: int) -> Iterator[Floats]:
    """The mean of the channels, at `rate` samples a second."""
    import soxr

    with _opened(path) as file:
        resampler = soxr.ResampleStream(file.samplerate, rate, 1) if file.samplerate != rate else None
        samples = 0
        while len(block := file.read(min(_BLOCK, file.samplerate), "float32", always_2d=True)):
            if not np.isfinite(block).all():
                raise ForewordError(f"{path} is damaged: it holds samples that are not numbers; export it again")
            samples += len(block)
            mono = block.mean(axis=1)
            yield resampler.resample_chunk(mono) if resampler else mono
        if resampler:
            yield resampler.resample_chunk(np.zeros(0, np.float32), last=True)
        if _is_cut_short(file, samples):
            warn(f"{path} is cut short, so only its first {samples / file.samplerate:,.1f} seconds were decoded")


def _is_cut_short(file: Any, samples: int) -> bool:
    """Whether the header promised more. An MP3's may only estimate; of a WAV's, libsndfile just makes a note."""
    if file.format == "MP3":
        return samples < 0.9 * file.frames < _UNKNOWN_SIZE
    noted = re.search(r"^data : (\d+) \(should be (\d+)\)", file.extra_info, re.MULTILINE)
    return noted is not None and int(noted[2]) < int(noted[1]) < _UNKNOWN_SIZE


@contextmanager
def _opened(path: str) -> Iterator[Any]:
    import soundfile

    class Sequential(soundfile.SoundFile):  # type: ignore[misc]
        def seekable(self) -> bool:
            """Else soundfile seeks after each block, and an MP3's decoder loses the bits that frames share."""
            return False

    if Path(path).is_file() and not Path(path).stat().st_size:
        raise ForewordError(f"{path} is empty; record it again, or leave it out")
    with Path(path).open("rb") as stream:  # by its descriptor, so that the content decides the format
        try:
            with Sequential(os.dup(stream.fileno())) as file:
                yield file
        except soundfile.LibsndfileError as error:
            raise ForewordError(
                f"{path} is damaged, or is not WAV, FLAC, MP3 or Ogg ({error.error_string.strip(' .')}); "
                "convert it, as with: ffmpeg -i FILE out.wav"
            ) from None
