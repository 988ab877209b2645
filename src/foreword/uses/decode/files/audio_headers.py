"""Find all the audio in a file whose header understates it. libsndfile stops where the header says.

A recorder that crashed or wrote to a pipe leaves a size that is too small, or 0. So do files that were joined end to
end. If an MP3 does not state its length, libsndfile guesses it from the file's size and the first frame's bit rate.
"""

import io
import os
import re
from typing import Any, BinaryIO, Literal, NamedTuple

from foreword.errors import ForewordError

_NAME_SIZE = 4
_UNKNOWN_LONG_SIZE = b"\xff" * 8  # a CAF has this while it is being recorded, and libsndfile refuses it
_CHUNK_NAME = re.compile(rb"[ -~]{4}")
_METADATA = (b"LIST", b"id3 ", b"ID3")  # these are not samples, even if they are truncated
_ID3V1_SIZE = 128
_MP3_HEADER_SIZE = 4
_STATES_LENGTH = re.compile(rb"Xing|Info")  # in an MP3's first frame
_ENDLESS = 1 << 40  # a size from which no guess is too short


class _Container(NamedTuple):
    byte_order: Literal["little", "big"]
    data_chunk: bytes
    long_size_at: int = 0  # where the header has the data's size in 64 bits, if it does
    first_chunk_at: int = 12
    size_bytes: int = 4  # of a chunk's size, which follows its name


_CONTAINERS = {  # by their first bytes
    b"RIFF": _Container("little", b"data"),
    b"RF64": _Container("little", b"data", long_size_at=28),  # a WAV that may pass 4 GB
    b"RIFX": _Container("big", b"data"),
    b"FORM": _Container("big", b"SSND"),  # AIFF
    b"caff": _Container("big", b"data", first_chunk_at=8, size_bytes=8),
}


class AudioPart(io.RawIOBase):
    """The recording that starts at `start` in a file, as a file of its own whose header has the true size."""

    def __init__(self, file: BinaryIO, start: int, name: str) -> None:
        self._name = name
        self._file = file
        self._start = start
        self._file_size = self._end = file.seek(0, os.SEEK_END)
        self._position = 0
        self._patched: dict[int, int] = {}  # bytes of the header, by their offset in the file
        if container := _CONTAINERS.get(self._bytes_at(start, 4)):
            self._find_end_of_data(container)
        frame = self._mp3_frame_at(start)
        is_guessed = frame is not None and not _STATES_LENGTH.search(self._bytes_at(frame, 64))
        self._reported_size = _ENDLESS if is_guessed else self._end - start

    def _bytes_at(self, position: int, count: int) -> bytes:
        self._file.seek(position)
        return self._file.read(count)

    def _find_end_of_data(self, container: _Container) -> None:
        """Only other chunks or another recording may follow the data chunk. Anything else is more samples."""
        position = self._start + container.first_chunk_at
        while _CHUNK_NAME.fullmatch(name := self._bytes_at(position, 4)) and name != container.data_chunk:
            position = self._after_chunk(position, container)
        if name != container.data_chunk:
            return
        size_at, width = self._size_field(position, container)
        is_unknown = self._bytes_at(size_at, width) == _UNKNOWN_LONG_SIZE
        end = self._end_of_chunks(self._after_chunk(position, container), container)
        if end is not None and not is_unknown:
            self._end = end
            return
        size = self._file_size - position - _NAME_SIZE - container.size_bytes
        if size >= 256**width:
            raise ForewordError(f"{self._name} holds over 4 GB, which its header cannot count; record it in parts")
        self._patched = dict(enumerate(size.to_bytes(width, container.byte_order), size_at))

    def _size_field(self, position: int, container: _Container) -> tuple[int, int]:
        """Where the size of the chunk at `position` is written, and in how many bytes."""
        if container.long_size_at and self._bytes_at(position, 4) == container.data_chunk:
            return self._start + container.long_size_at, 8
        return position + _NAME_SIZE, container.size_bytes

    def _after_chunk(self, position: int, container: _Container) -> int:
        """A chunk of odd size is padded with a zero, though some writers leave that out."""
        size = int.from_bytes(self._bytes_at(*self._size_field(position, container)), container.byte_order)
        end = position + _NAME_SIZE + container.size_bytes + size
        end = min(end, self._file_size + 1)  # a size of 64 bits may be too large for a seek
        return end + (size % 2 and self._bytes_at(end, 1) == b"\0")

    def _end_of_chunks(self, position: int, container: _Container) -> int | None:
        """Where the chunks from `position` on end, or None if none starts there."""
        first = position
        while position + 8 <= self._file_size:
            name = self._bytes_at(position, 4)
            if name in _CONTAINERS:
                return position
            after = self._after_chunk(position, container)
            if not (_CHUNK_NAME.fullmatch(name) and after <= self._file_size):
                is_tag = name.startswith(b"TAG") and position + _ID3V1_SIZE == self._file_size
                return self._file_size if position > first or is_tag or name.startswith(_METADATA) else None
            position = after
        return self._file_size

    def start_of_next(self, *, is_mp3: bool) -> int | None:
        """Once this part has been decoded: where in the file another starts, if one does."""
        if not is_mp3:
            return self._end if self._end < self._file_size else None
        return self._mp3_frame_at(self._start + self._position) if self._position else None

    def _mp3_frame_at(self, position: int) -> int | None:
        """The start of a frame that is at this offset, or follows tags that are."""
        while (head := self._bytes_at(position, 10)).startswith((b"TAG", b"ID3")):
            id3v2_size = 10 + sum(byte << 7 * at for at, byte in enumerate(reversed(head[6:])))
            position += _ID3V1_SIZE if head.startswith(b"TAG") else id3v2_size
        return position if head[:2] >= b"\xff\xe0" else None

    @property
    def unread(self) -> int:
        """How many bytes lie past the last that was read."""
        return self._end - self._start - self._position

    def seek(self, offset: int, whence: int = os.SEEK_SET) -> int:
        origins = {os.SEEK_SET: 0, os.SEEK_CUR: self._position, os.SEEK_END: self._reported_size}
        self._position = max(0, origins[whence] + offset)
        return self._position

    def readinto(self, buffer: Any) -> int:
        position = self._start + self._position
        content = bytearray(self._bytes_at(position, max(0, min(len(buffer), self.unread))))
        if self._reported_size == _ENDLESS and len(buffer) > _MP3_HEADER_SIZE:
            # Else the decoder fails on a last frame that is truncated, and when it looks for a tag at the reported end.
            content = content.ljust(len(buffer), b"\0")
        for at, byte in self._patched.items():
            if position <= at < position + len(content):
                content[at - position] = byte
        buffer[: len(content)] = content
        self._position += len(content)
        return len(content)
