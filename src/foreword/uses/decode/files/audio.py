"""Read an audio file of any rate and length as mono blocks."""

import math
import re
import shutil
import sys
import tempfile
import threading
from collections.abc import Generator, Iterator
from contextlib import contextmanager
from functools import lru_cache
from pathlib import Path
from typing import Any, BinaryIO, Self

import numpy as np

from foreword.errors import ForewordError, warn
from foreword.runtime.arrays import Floats
from foreword.runtime.files import size_and_time
from foreword.uses.decode.files.audio_headers import AudioPart

_BLOCK = 1 << 16  # samples of each channel
_UNKNOWN_SIZE = 0x7FFF0000  # from here up, a header was written to a pipe, before its size was known
_NO_TRAILER = ("FLAC", "OGG", "AU", "NIST", "MAT4", "SDS")  # formats with no metadata after the samples
_MAX_TRAILING_BYTES = 2048  # room for a stray tag, and too few for a word
_COPY_CORRELATION = 0.5  # the correlation from which on two channels count as copies
_CONVERT = "convert it, as with: ffmpeg -i FILE out.wav"
_DECODED_FILES = 16

_decoding_lock = threading.Lock()


class Clip(str):
    """The path of an audio file, of which only `duration` seconds from `offset` on are meant. None is all the rest."""

    offset: float
    duration: float | None

    def __new__(cls, path: str, offset: float, duration: float | None) -> Self:
        clip = super().__new__(cls, path)
        clip.offset = offset
        clip.duration = duration
        return clip


def check_audio(path: str) -> None:
    """Raise unless the file starts as audio does. A pipe, which can be read only once, passes."""
    if Path(path).is_file():
        with _seekable(path) as stream, _opened(AudioPart(stream, 0, path), path):
            pass


def read_audio(path: str, rate: int) -> Iterator[Floats]:
    """All the file's samples, whatever its header says, as the mean of the channels at `rate` samples a second."""
    return _read_clip(path, rate) if isinstance(path, Clip) else _read_file(path, rate)


def _read_clip(clip: Clip, rate: int) -> Iterator[Floats]:
    """Many clips of one file take linear time: it seeks in the file, or else in a decoded copy.

    The copy serves past what the header counts, and for MP3, whose decoder prints errors when it seeks.
    """
    duration = math.inf if clip.duration is None else clip.duration
    with _seekable(clip) as stream, _opened(AudioPart(stream, 0, clip), clip) as file:
        if file.format != "MP3" and (clip.offset + duration) * file.samplerate <= file.frames < _UNKNOWN_SIZE:
            file.seek(round(clip.offset * file.samplerate))
            yield from _mono_blocks(file, rate, clip, round(duration * file.samplerate))
            return
    path = Path(clip).resolve()
    with _decoding_lock:
        samples = _decoded(path, size_and_time(path), rate)
    first = round(clip.offset * rate)
    if first and first >= len(samples):
        raise ForewordError(
            f"{clip} lasts {len(samples) / rate:,.2f} seconds, and the manifest has the offset {clip.offset:.10g}; "
            "give seconds"
        )
    samples = samples[first : first + round(min(duration * rate, len(samples)))]
    yield from (np.array(samples[at : at + rate]) for at in range(0, len(samples), rate))


@lru_cache(_DECODED_FILES)
def _decoded(path: Path, stamp: object, rate: int) -> Floats:
    """All the samples, mapped from a temporary file. The `stamp` keeps a file that has changed out of the cache."""
    with tempfile.TemporaryFile() as copy:
        copy.writelines(block.astype(np.float32).tobytes() for block in _read_file(str(path), rate))
        copy.flush()
        return np.memmap(copy, np.float32, "r") if copy.tell() else np.zeros(0, np.float32)


def _read_file(path: str, rate: int) -> Iterator[Floats]:
    seconds = 0.0
    start: int | None = 0
    with _seekable(path) as stream:
        while start is not None:
            part = AudioPart(stream, start, path)
            with _opened(part, path) as file:
                samples = yield from _mono_blocks(file, rate, path)
                seconds += samples / file.samplerate
                if file.format in _NO_TRAILER and part.unread > _MAX_TRAILING_BYTES:
                    raise ForewordError(
                        f"{path} goes on after the {seconds:,.1f} seconds that its header counts; {_CONVERT}"
                    )
                if not start and _is_truncated(file, samples):
                    warn(f"{path} is cut short, so only its first {seconds:,.1f} seconds were decoded")
                start = part.start_of_next(is_mp3=file.format == "MP3")


def _mono_blocks(file: Any, rate: int, path: str, most: int = sys.maxsize) -> Generator[Floats, None, int]:
    """Returns how many samples of each channel it read."""
    import soxr

    resampler = soxr.ResampleStream(file.samplerate, rate, 1) if file.samplerate != rate else None
    polarities = np.ones(file.channels, np.float32)
    samples = 0
    while len(block := file.read(min(_BLOCK, file.samplerate, most - samples), "float32", always_2d=True)):
        if not np.isfinite(block).all():
            raise ForewordError(f"{path} is damaged: it holds samples that are not numbers; export it again")
        samples += len(block)
        _update_polarities(polarities, block)
        mono = (block * polarities).mean(axis=1)
        yield resampler.resample_chunk(mono) if resampler else mono
    if resampler:
        yield resampler.resample_chunk(np.zeros(0, np.float32), last=True)
    return samples


def _update_polarities(polarities: Floats, block: Floats) -> None:
    """An inverted channel would cancel those before it, so it gets -1. An uncorrelated one keeps its polarity."""
    channels = (block - block.mean(axis=0)).T.astype(np.float64)
    mixed = channels[0].copy()
    for index, channel in enumerate(channels[1:], 1):
        covariance = mixed @ channel
        if abs(covariance) > _COPY_CORRELATION * np.linalg.norm(mixed) * np.linalg.norm(channel):
            polarities[index] = np.sign(covariance)
        mixed += polarities[index] * channel


def _is_truncated(file: Any, samples: int) -> bool:
    """Whether the header promised more. An MP3's may be a little off; of a chunk's, libsndfile just makes a note."""
    if file.format == "MP3":
        return samples < 0.9 * file.frames < _UNKNOWN_SIZE
    noted = re.search(r"^ ?(?:data|SSND) : (\d+) \(should be (\d+)\)", file.extra_info, re.MULTILINE)
    return noted is not None and int(noted[2]) < int(noted[1]) < _UNKNOWN_SIZE


@contextmanager
def _seekable(path: str) -> Iterator[BinaryIO]:
    """A pipe is copied to a file, since only its end shows how much audio it holds."""
    with Path(path).open("rb") as stream:
        if stream.seekable():
            yield stream
            return
        with tempfile.TemporaryFile() as copy:
            shutil.copyfileobj(stream, copy)
            yield copy


@contextmanager
def _opened(part: AudioPart, path: str) -> Iterator[Any]:
    import soundfile

    class Sequential(soundfile.SoundFile):  # type: ignore[misc]
        def seekable(self) -> bool:
            """Else soundfile seeks after each block, and an MP3's decoder loses the bits that frames share."""
            return False

    if not part.unread:
        raise ForewordError(f"{path} is empty; record it again, or leave it out")
    try:
        with Sequential(part) as file:
            yield file
    except soundfile.LibsndfileError as error:
        raise ForewordError(
            f"{path} is damaged, or is not WAV, FLAC, MP3 or Ogg ({error.error_string.strip(' .')}); {_CONVERT}"
        ) from None
