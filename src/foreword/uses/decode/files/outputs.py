"""Where transcripts go: to one file, or to a folder with a file for each recording."""

import os
import re
import sys
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

from foreword.errors import ForewordError
from foreword.runtime import files
from foreword.runtime.files.paths import identity
from foreword.uses.decode.files.transcripts import SUBTITLES, WRITERS, Decoded, nbest_writer
from foreword.uses.decode.files.utterances import Recording

_UNSAFE = re.compile(r'^\.|[\x00-\x1f/\\:*?"<>|]')  # in a file's name, on some system; a key of an .npz may hold any


class Output:
    """`path` is a folder if it is one already, ends in a slash, or has a `form` and no suffix."""

    def __init__(self, path: str, form: str | None, nbest: int | None) -> None:
        suffix = files.plain_suffix(path).removeprefix(".")
        named = "jsonl" if suffix == "json" else suffix if suffix in WRITERS else None
        may_be_new_folder = bool(form) and not (suffix or files.is_stream(path) or Path(path).exists())
        self._is_folder = path != files.STANDARD_STREAM and (
            Path(path).is_dir() or path.endswith(("/", os.sep)) or may_be_new_folder
        )
        if form and named not in (None, form) and not self._is_folder:
            raise ForewordError(f"{path} is named as {named}, and --format is {form}; end the name in .{form}")
        self._form = form or (None if self._is_folder else named) or ("jsonl" if nbest else "txt")
        if nbest and self._form not in ("txt", "jsonl"):
            raise ForewordError(f"{self._form} cannot hold n-best lists; end the name in .jsonl, or leave out --nbest")
        self._path = path
        self._writer = nbest_writer(nbest) if nbest else WRITERS[self._form]
        self._pending = Counter[str]()  # how many utterances each file of the folder still lacks

    def prepare(self, recordings: Sequence[Recording]) -> list[str]:
        """Make any folder, and give the files that will be written. Raises if the recordings do not fit in them."""
        titles = {recording.title for recording in recordings}
        if not self._is_folder:
            if self._form in SUBTITLES and len(titles) > 1:
                raise ForewordError(
                    f"subtitles are for one recording, and there are {len(titles):,}; name a folder, as in "
                    f"-o subtitles/ --format {self._form}"
                )
            return [self._path]
        owners: dict[str, Recording] = {}
        for recording in recordings:
            other = owners.setdefault(self._file_of(recording).casefold(), recording)
            if other.title != recording.title:
                raise ForewordError(
                    f"{other.place} and {recording.place} would share {self._file_of(other)}; rename one"
                )
        if files.is_url(self._path):
            files.check_writable(self._path)
        Path(self._path).mkdir(parents=True, exist_ok=True)
        self._pending = Counter(map(self._file_of, recordings))
        return list(self._pending)

    def write(self, utterances: Iterable[Decoded]) -> None:
        """A folder's file is written as soon as it is complete, so an interrupted run keeps those."""
        if not self._is_folder:
            _write(self._path, self._writer(utterances))
            return
        parts: dict[str, list[Decoded]] = defaultdict(list)
        for decoded in utterances:
            path = self._file_of(decoded.recording)
            parts[path].append(decoded)
            if len(parts[path]) == self._pending[path]:
                _write(path, self._writer(parts.pop(path)))

    def _file_of(self, recording: Recording) -> str:
        return str(Path(self._path, f"{_UNSAFE.sub('_', recording.title)}.{self._form}"))


def refuse_unsafe_outputs(outputs: Sequence[str], inputs: Iterable[str]) -> None:
    """The guard for files that the command line does not name, in a time that is linear in their number."""
    by_identity = {identity(path, "input"): path for path in set(inputs)}
    by_identity.pop(None, None)
    for path in outputs:
        files.refuse_unsafe_output(path, [by_identity.get(identity(path, "output"))])
    for path, count in Counter(os.path.realpath(path) for path in outputs if not files.is_stream(path)).items():
        if count > 1:
            raise ForewordError(f"two outputs would be written to {path}; give one another name")


def _write(path: str, lines: Iterator[str]) -> None:
    if path == files.STANDARD_STREAM:
        sys.stdout.writelines(f"{line}\n" for line in lines)
        return
    with files.writing(path) as stream:
        stream.writelines(f"{line}\n".encode() for line in lines)
