"""Inputs that a URL names, through fsspec."""

import io
import os
import re
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, BinaryIO

from foreword.credentials import redact_secrets_of, redact_url
from foreword.errors import ForewordError, require_extra
from foreword.runtime.files.paths import FilePath, is_url

_HTTP = re.compile(r"(?:^|(?<=::))https?(?=://)")
_S3 = re.compile(r"(?:^|::)s3a?://")
_LOCAL = ("file://", "local://")
_CONTENT_TAGS = ("etag", "content-md5", "digest", "blob_id")  # of HTTP and object stores, and the Hugging Face Hub


def localised(path: FilePath) -> FilePath:
    """The path on this machine for a `file://` URL. Any other comes back as it is."""
    return _locate(path)[1] if isinstance(path, str) and path.startswith(_LOCAL) else path


@contextmanager
def _errors_named(url: str) -> Iterator[None]:
    """A library's error may hold credentials, so it is left out of the traceback too."""
    try:
        yield
    except FileNotFoundError:
        raise ForewordError(f"there is no file {redact_url(url)!r:.200}") from None
    except (MemoryError, ForewordError):
        raise
    except Exception as error:  # each store's library raises classes of its own
        raise ForewordError(f"cannot read {redact_url(url)}: {redact_secrets_of(url, str(error))}") from None


def _locate(url: str) -> tuple[Any, str]:
    """The file system, and the path within it."""
    require_extra("remote", "fsspec", f"reading {redact_url(url)}")
    if _S3.search(url):  # PyTorch installs fsspec without it
        require_extra("remote", "s3fs", f"reading {redact_url(url)}")
    from fsspec.core import url_to_fs

    options = {scheme: {"get_client": _http().retrying_client} for scheme in _HTTP.findall(url)}
    with _errors_named(url):
        return url_to_fs(url, **options)


def _http() -> Any:
    require_extra("remote", "aiohttp_retry", "reading from a web server")
    from foreword.runtime.files.remote import http

    return http


def members(url: str) -> list[FilePath]:
    """The URLs of one file, of all files under a folder, or of those that match a glob."""
    system, path = _locate(url)
    first, chain, rest = url.partition("::") if "://" in url.partition("::")[0] else (url, "", "")
    with _errors_named(url):
        if _HTTP.match(url):
            return _http().members(system, url)
        if system.isfile(path):
            return [url]
        found = system.find(path) if system.isdir(path) else system.glob(path, detail=True)
    if not found:
        raise ForewordError(f"there is no file {redact_url(url)!r:.200}")
    names = sorted(name for name in found if isinstance(found, list) or found[name]["type"] == "file")
    inner = path.strip("/")
    before = first[: first.rindex(inner)] if inner in first else None  # the scheme, with any user and host
    if not before:
        return [system.unstrip_protocol(name) for name in names]
    return [before + name.lstrip("/") + chain + rest for name in names]


class _RemoteFile(io.RawIOBase):
    """fsspec's file, whose errors pass `_errors_named` wherever it is read."""

    def __init__(self, url: str, system: Any, file: Any) -> None:
        self._url = url
        self._system = system  # an archive's closes its files when it is freed
        self._file = file

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return bool(self._file.seekable())

    def readinto(self, buffer: Any) -> int:
        with _errors_named(self._url):
            data = self._file.read(len(buffer))
        buffer[: len(data)] = data
        return len(data)

    def seek(self, offset: int, whence: int = os.SEEK_SET) -> int:
        with _errors_named(self._url):
            self._file.seek(offset, whence)
        return self.tell()

    def tell(self) -> int:
        return int(self._file.tell())

    def close(self) -> None:
        super().close()
        with _errors_named(self._url):
            self._file.close()


def open_file(path: FilePath) -> BinaryIO:
    """A URL's or a local file's bytes as they are stored."""
    if not is_url(path):
        return open(path, "rb")  # noqa: PTH123
    system, inner = _locate(os.fspath(path))
    with _errors_named(os.fspath(path)):
        file = _http().open_url(system, inner) if _HTTP.match(os.fspath(path)) else system.open(inner, "rb")
        return io.BufferedReader(_RemoteFile(os.fspath(path), system, file))


def content_hash(path: FilePath) -> str:
    """A hash of a URL's or a local file's bytes as they are stored."""
    import xxhash

    digest = xxhash.xxh3_128()
    with open_file(path) as file:
        while block := file.read(1 << 22):
            digest.update(block)
    return digest.hexdigest()


def stamp(path: FilePath) -> str:
    """What changes whenever the file does.

    For a URL it is the store's tag of the content, or else a hash, for which the file is read. fsspec's `ukey` will
    not do: for HTTP and archives it depends on the name alone. Nor will a remote time, which is in whole seconds.
    """
    if is_url(path):
        system, inner = _locate(os.fspath(path))
        with _errors_named(os.fspath(path)):
            system.invalidate_cache(inner)
            about = {name.lower(): value for name, value in system.info(inner).items()}
            tags = [about[name] for name in _CONTENT_TAGS if about.get(name)]
            strong = [tag for tag in tags if not str(tag).startswith("W/")]  # a weak ETag may outlast a change
            return f"{redact_url(os.fspath(path))} {about.get('size')} {strong or content_hash(path)}"
    status = os.stat(path)  # noqa: PTH116
    return f"{os.path.realpath(path)} {status.st_size} {status.st_mtime_ns} {status.st_ctime_ns}"
