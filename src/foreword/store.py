"""The `.fw` file: named arrays and JSON metadata in the safetensors layout. See docs/file-format.md.

The safetensors library is not used because it copies arrays on loading, and these are memory-mapped.
"""

import json
import os
import re
import struct
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field
from itertools import chain
from pathlib import Path
from typing import Any

import numpy as np
import xxhash

from foreword.errors import ForewordError
from foreword.runtime import files
from foreword.runtime.arrays import Array, read_only
from foreword.runtime.disk import DiskArray, chunks
from foreword.runtime.files import FilePath
from foreword.runtime.files.file_types import MODEL_MAGIC
from foreword.runtime.files.mapping import pieces_of
from foreword.runtime.threads import Mapper

FORMAT_VERSION = 4  # the latest that can be read
SECTION_BYTES = 1 << 30  # longer data is hashed in sections, so that many machines can share the work
MAX_HEADER_BYTES = 100_000_000  # safetensors' own limit

_DTYPES = {
    "F64": "<f8", "I64": "<i8", "U64": "<u8",
    "F32": "<f4", "I32": "<i4", "U32": "<u4",
    "F16": "<f2", "U16": "<u2",
    "I8": "|i1", "U8": "|u1",
}  # fmt: skip
_DTYPE_NAMES = {code: name for name, code in _DTYPES.items()}
_OLDEST_WRITTEN_VERSION = 2
# Keys of metadata that came later.
_VERSION_OF_KEY = {"numbers_version": 3, "capital_unk": 3, "changes": 3, "ngram_cache_size": 3, "sentence_gate": 3}
_VERSION_OF_SECTIONS = 4
_NO_CHECKSUM = "0" * 16
_HEADER_CHECKSUM = re.compile(rb'(?<="header_xxh3":")[0-9a-f]{16}')

Pickled = tuple[dict[str, Any], dict[str, Array], str]


@dataclass(frozen=True)
class Bundle:
    """The metadata and arrays of a file. A bundle may nest others, each under a name."""

    metadata: dict[str, Any]
    arrays: dict[str, Array] = field(default_factory=dict)

    def __or__(self, other: "Bundle") -> "Bundle":
        return Bundle(self.metadata | other.metadata, self.arrays | other.arrays)

    def under(self, name: str) -> "Bundle":
        """A bundle that holds this one as its part `name`."""
        return Bundle({name: self.metadata}, {f"{name}/{key}": array for key, array in self.arrays.items()})

    def part(self, name: str) -> "Bundle":
        """The bundle that this one holds under `name`."""
        prefix = f"{name}/"
        arrays = {key.removeprefix(prefix): array for key, array in self.arrays.items() if key.startswith(prefix)}
        return Bundle(self.metadata[name], arrays)

    def for_pickle(self) -> Pickled:
        """The bundle in built-in types and arrays alone, so that a pickle of it names no class that might move."""
        return self.metadata, self.arrays, self._checksum()

    @classmethod
    def from_pickle(cls, metadata: dict[str, Any], arrays: dict[str, Array], checksum: str | None) -> "Bundle":
        """Earlier releases' pickles have no checksum."""
        bundle = cls(metadata, arrays)
        if checksum is not None and checksum != bundle._checksum():
            raise ForewordError("the pickle is damaged: it does not match its checksum; copy or make it again")
        return bundle

    def _checksum(self) -> str:
        return _checksum(chain([json.dumps(self.metadata).encode()], _chunks(self.arrays)))


def is_fw_file(path: FilePath) -> bool:
    return bool(MODEL_MAGIC["fw"].match(files.head_of(path)))


def checked_array(arrays: Mapping[str, Array], name: str, dtype: type, *shape: int) -> Array:
    """A stored array, read-only. Raises a `ValueError` unless it has this type and shape."""
    if arrays[name].dtype != dtype or arrays[name].shape != shape:
        raise ValueError(f"its array {name} has the wrong type or size")
    return read_only(arrays[name])


def write(path: FilePath, bundle: Bundle, *, private: bool = False) -> None:
    """Write a bundle atomically. An array may be a `DiskArray`, which is copied a chunk at a time."""
    arrays = _in_file_order(bundle)
    with files.writing_plain(path, private=private) as file:
        if files.is_stream(path):  # there is no going back to the header, so the checksum takes a pass of its own
            file.write(_header(bundle.metadata, arrays, _data_checksum(_chunks(arrays), SECTION_BYTES)))
            file.writelines(_chunks(arrays))
            return

        def written() -> Iterator[memoryview]:
            for array in arrays.values():
                for chunk in chunks(array, file.tell()):
                    file.write(chunk.data)
                    yield chunk.data

        file.write(_header(bundle.metadata, arrays, _NO_CHECKSUM))
        checksum = _data_checksum(written(), SECTION_BYTES)
        file.seek(0)
        file.write(_header(bundle.metadata, arrays, checksum))


def reserve(path: Path, bundle: Bundle) -> dict[str, DiskArray]:
    """Start a file that tasks will fill in, and `seal` will finish.

    The bundle's `DiskArray`s give only types and sizes. Returns their places in the file; the other arrays are written.
    """
    arrays = _in_file_order(bundle)
    places: dict[str, DiskArray] = {}
    with path.open("wb") as file:
        file.write(_header(bundle.metadata, arrays, _NO_CHECKSUM))
        for name, array in arrays.items():
            if isinstance(array, DiskArray):
                places[name] = DiskArray(os.fspath(path), array.dtype, file.tell() // array.itemsize, array.size)
                file.seek(array.nbytes, os.SEEK_CUR)
            else:
                file.writelines(_chunks({name: array}))
        file.truncate()
    return places


def seal(path: Path, bundle: Bundle, stream: Mapper) -> None:
    """Give a file from `reserve` its checksum. Each section is read by a task of `stream`."""
    arrays = _in_file_order(bundle)
    size = sum(array.nbytes for array in arrays.values())
    data = DiskArray(os.fspath(path), np.dtype(np.uint8), path.stat().st_size - size, size)
    sections = [data.part(begin, begin + SECTION_BYTES) for begin in range(0, size, SECTION_BYTES)]
    checksum = _combined(list(stream(_section_checksum, sections)))
    with path.open("r+b") as file:
        file.write(_header(bundle.metadata, arrays, checksum))


def _in_file_order(bundle: Bundle) -> dict[str, Array]:
    """Widest items first: the layout allows no gaps, and this keeps every array aligned."""
    return dict(sorted(bundle.arrays.items(), key=lambda item: -item[1].itemsize))


def _chunks(arrays: Mapping[str, Array]) -> Iterator[memoryview]:
    return (chunk.data for array in arrays.values() for chunk in chunks(array))


def _checksum(data: Iterable[bytes | memoryview]) -> str:
    digest = xxhash.xxh3_64()
    for chunk in data:
        digest.update(chunk)
    return digest.hexdigest()


def _section_checksum(section: DiskArray) -> str:
    return _checksum(chunk.data for chunk in chunks(section))


def _combined(sections: list[str]) -> str:
    """The checksum of the data, from those of its sections."""
    return sections[0] if len(sections) == 1 else _checksum(map(str.encode, sections))


def _data_checksum(data: Iterable[memoryview], section_bytes: int) -> str:
    """The checksum that `seal` gives, in one pass."""
    sections = []
    digest = xxhash.xxh3_64()
    room = section_bytes
    for chunk in data:
        rest = chunk.cast("B")
        while len(rest) > room:
            digest.update(rest[:room])
            sections.append(digest.hexdigest())
            digest.reset()
            rest = rest[room:]
            room = section_bytes
        digest.update(rest)
        room -= len(rest)
    return _combined([*sections, digest.hexdigest()])


def _header(metadata: Mapping[str, Any], arrays: Mapping[str, Array], data_checksum: str) -> bytes:
    entries: dict[str, Any] = {
        "__metadata__": {
            "foreword": str(_version_needed(metadata)),
            "header_xxh3": _NO_CHECKSUM,
            "data_xxh3": data_checksum,
            "model": json.dumps(metadata),
        }
    }
    if sum(array.nbytes for array in arrays.values()) > SECTION_BYTES:
        version = max(_version_needed(metadata), _VERSION_OF_SECTIONS)
        entries["__metadata__"] |= {"foreword": str(version), "section_bytes": str(SECTION_BYTES)}
    offset = 0
    for name, array in arrays.items():
        span = [offset, offset + array.nbytes]
        offset += array.nbytes
        entries[name] = {"dtype": _DTYPE_NAMES[array.dtype.str], "shape": array.shape, "data_offsets": span}
    text = json.dumps(entries, separators=(",", ":")).encode()
    wide_bytes = sum(array.nbytes for array in arrays.values() if array.itemsize == 8)
    text += b" " * (-(8 + len(text) + wide_bytes) % 64)  # a trie's words come next, and are read by the cache line
    return struct.pack("<Q", len(text)) + _with_checksum(text)


def _version_needed(metadata: Mapping[str, Any]) -> int:
    """The oldest format version that has all the keys, so that older releases refuse only what they would misread."""
    parts = (value for value in metadata.values() if isinstance(value, Mapping))
    own = (_VERSION_OF_KEY[key] for key in metadata.keys() & _VERSION_OF_KEY.keys())
    return max([_OLDEST_WRITTEN_VERSION, *own, *map(_version_needed, parts)])


def _with_checksum(header: bytes) -> bytes:
    """The header with its own checksum, which is computed with zeros in that place."""
    blank = _HEADER_CHECKSUM.sub(_NO_CHECKSUM.encode(), header, count=1)
    return _HEADER_CHECKSUM.sub(xxhash.xxh3_64_hexdigest(blank).encode(), blank, count=1)


@contextmanager
def reporting_damage(path: FilePath) -> Iterator[None]:
    """Turn any error in unpacking a stored bundle into one message that the file is damaged."""
    try:
        yield
    except ForewordError:
        raise
    except (LookupError, TypeError, ValueError, AttributeError, RecursionError, struct.error) as error:
        cause = f"it lacks {error}" if isinstance(error, KeyError) else error
        raise ForewordError(f"{os.fspath(path)} is damaged: {cause}; copy or train it again") from error


def read(path: FilePath, *, mmap: bool = False) -> Bundle:
    """Open a file, and compare it with its checksums. With `mmap` it is mapped as it is, and only its header tested."""
    with reporting_damage(path):
        content = files.mapped(path) if mmap else files.snapshot(path)
        (length,) = struct.unpack_from("<Q", content)
        if length > min(len(content) - 8, MAX_HEADER_BYTES):
            raise ValueError("its header is cut short")
        header = bytes(content[8 : 8 + length])
        data = np.frombuffer(content, np.uint8, offset=8 + length)
        if not _HEADER_CHECKSUM.search(header) or _with_checksum(header) != header:
            raise ValueError("its header does not match its checksum")
        entries = json.loads(header)
        file_metadata = entries.pop("__metadata__")
        if int(file_metadata["foreword"]) > FORMAT_VERSION:
            raise ForewordError(
                f"{os.fspath(path)} has format version {file_metadata['foreword']}, and this Foreword reads up to "
                f"{FORMAT_VERSION}; upgrade Foreword"
            )
        expected = max((entry["data_offsets"][1] for entry in entries.values()), default=0)
        if len(data) != expected:
            raise ValueError(f"it holds {len(data):,} bytes of data, and its header promises {expected:,}")
        section_bytes = max(1, int(file_metadata.get("section_bytes", expected)))
        if not mmap and _data_checksum(pieces_of(content, 8 + length), section_bytes) != file_metadata["data_xxh3"]:
            raise ValueError("its data does not match its checksum")
        arrays = {
            name: data[slice(*entry["data_offsets"])].view(_DTYPES[entry["dtype"]]).reshape(entry["shape"])
            for name, entry in entries.items()
        }
        return Bundle(json.loads(file_metadata["model"]), arrays)


def read_metadata(path: FilePath) -> dict[str, Any]:
    """A file's metadata, for which only its header is read."""
    return read(path, mmap=True).metadata
