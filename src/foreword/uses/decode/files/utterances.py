"""Find the utterances in a recogniser's saved output or in audio files, and read their references."""

import os
import tokenize
import zipfile
import zlib
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from itertools import takewhile
from pathlib import Path
from typing import NamedTuple

import numpy as np

from foreword.errors import ForewordError
from foreword.records.blocks import read_lines
from foreword.records.columns import read_transcripts
from foreword.runtime import files
from foreword.runtime.arrays import Array
from foreword.text.tokens import strip_markers
from foreword.uses.decode.files.audio import Clip
from foreword.uses.decode.files.manifests import Entry, is_manifest, read_manifest

AUDIO_SUFFIXES = (".wav", ".flac", ".mp3", ".ogg", ".opus", ".aiff", ".aif", ".sph")
_ARRAY_SUFFIXES = (".npy", ".npz")
_UNREAD_SUFFIXES = (".m4a", ".aac", ".wma", ".amr", ".mp4", ".mov", ".mkv", ".webm", ".avi")
_ARRAY_ERRORS = (
    *(ValueError, TypeError, OverflowError, SyntaxError, tokenize.TokenError),  # NumPy parses a header as Python
    *(EOFError, OSError, RuntimeError, zipfile.BadZipFile, zlib.error),
)

Recognize = Callable[[str], Iterable[Array]]
"""From the path of an audio file to its logits, in chunks."""


class Recording(NamedTuple):
    name: str  # with no white space, since it starts a line of words
    place: str  # for a message
    frames: Callable[[], Iterable[Array]]
    file: str = ""
    title: str = ""  # the name of its output in a folder, which the clips of one file share
    offset: float = 0.0  # in the file, in seconds
    reference: str | None = None


def find_recordings(arguments: Sequence[str], recognize: Recognize | None, encoding: str = "utf-8") -> list[Recording]:
    """The utterances of files, folders, globs and manifests."""
    entries = [entry for argument in arguments for entry in _entries_of(argument, encoding)]
    titles = _titles([entry.path for entry in entries if not _is_archive(entry.path)])
    ids = [_one_word(entry.id) for entry in entries]
    has_ids = all(ids) and len(set(ids)) == len(ids)
    recordings: dict[str, Recording] = {}
    for entry, name in zip(entries, ids, strict=True):
        if _is_archive(entry.path):
            found = _members_of(entry)
        else:
            found = [_recording(entry, name if has_ids else "", titles[entry.path], recognize)]
        for recording in found:
            if (other := recordings.setdefault(recording.name, recording)) is not recording:
                remedy = "give it once" if other.place == recording.place else "rename one"
                raise ForewordError(f"{other.place} and {recording.place} are both named {other.name!r}; {remedy}")
    return list(recordings.values())


def _entries_of(argument: str, encoding: str) -> list[Entry]:
    paths = list(map(str, files.files_of(argument)))
    if paths != [argument]:  # a folder may hold the references too
        own = [path for path in paths if Path(path).suffix.lower() in _ARRAY_SUFFIXES + AUDIO_SUFFIXES]
        _refuse_unread(paths, own)
        paths = own if own or Path(argument).is_dir() else list(filter(is_manifest, paths))
    entries = []
    for path in paths:
        files.check_readable(path)
        entries += read_manifest(path, encoding) if is_manifest(path) else [Entry(path, path)]
    if not entries:
        raise ForewordError(f"{argument} holds no utterances; they are .npy, .npz or audio files, or a manifest's rows")
    return entries


def _refuse_unread(paths: Sequence[str], readable: Sequence[str]) -> None:
    """Raise for recordings in a format that cannot be read, unless each has a converted copy beside it."""
    converted = {Path(path).with_suffix("") for path in readable}
    others = (Path(path) for path in paths if Path(path).suffix.lower() in _UNREAD_SUFFIXES)
    if unread := [path for path in others if path.with_suffix("") not in converted]:
        raise ForewordError(
            f"{unread[0]} is in a format that cannot be read ({len(unread):,} such in all); convert it to a file of "
            "the same name, as with `ffmpeg -i talk.mp4 talk.wav`, or name only the others, as in '*.wav'"
        )


def _titles(paths: Sequence[str]) -> dict[str, str]:
    """Each file's name less its suffix. Files that share that get the folders in which they differ, or the suffix."""
    namesakes = defaultdict(list)
    for path in paths:
        namesakes[Path(path).stem.casefold()].append(path)
    titles = {}
    for group in namesakes.values():
        full = {path: Path(os.path.abspath(path)) for path in group}  # noqa: PTH100
        levels = zip(*(path.parent.parts for path in full.values()), strict=False)
        shared = len(list(takewhile(lambda folders: len(set(folders)) == 1, levels)))
        names = {path: "_".join(own.parts[shared:]) for path, own in full.items()}
        stems = Counter(Path(name).stem.casefold() for name in set(names.values()))
        for path, name in names.items():
            titles[path] = name if stems[Path(name).stem.casefold()] > 1 else Path(name).stem
    return titles


def _is_archive(path: str) -> bool:
    return Path(path).suffix.lower() == ".npz"


def _members_of(entry: Entry) -> list[Recording]:
    """A key names each."""
    path = entry.path
    if entry.place != path:
        raise ForewordError(f"{entry.place}: {path} holds many utterances, and a row is one; list .npy or audio files")
    with _as_arrays(path):
        archive = zipfile.ZipFile(path)  # it closes when its last recording is gone
    keys = {member: member.removesuffix(".npy") for member in archive.namelist()}
    if not keys:
        raise ForewordError(f"{path} holds no utterances; save each one's frames under its name")
    return [
        Recording(_one_word(key), f"{path}: {key}", partial(_member, archive, member), path, key)
        for member, key in keys.items()
    ]


def _recording(entry: Entry, name: str, title: str, recognize: Recognize | None) -> Recording:
    """With no `name` it is named by its `title`, and a clip also by its offset."""
    path, span = entry.path, entry.span
    offset = span[0] if span else 0.0
    frames: Callable[[], Iterable[Array]]
    if Path(path).suffix.lower() == ".npy":
        if span:
            raise ForewordError(f"{entry.place}: an offset cuts only audio, and {path} holds frames; leave it out")
        frames = partial(_mapped, path)
    elif recognize is None:
        raise ForewordError(f"{path} is not a .npy or .npz file; for audio, pass --recognizer instead of --labels")
    else:
        frames = partial(recognize, Clip(path, *span) if span else path)
    name = name or _one_word(f"{title}@{offset:.10g}" if offset else title)
    reference = None if entry.reference is None else _cleaned(entry.reference)
    return Recording(name, path, frames, path, title, offset, reference)


def _one_word(name: str) -> str:
    return "_".join(name.split())


@contextmanager
def _as_arrays(path: str | None) -> Iterator[None]:
    """Report a file that NumPy cannot read. With no `path`, the caller puts the recording's place before it."""
    try:
        yield
    except _ARRAY_ERRORS as error:
        raise ForewordError(
            f"{path or 'it'} is damaged, or holds no plain arrays ({error!s:.100}); save it with NumPy"
        ) from None


def _mapped(path: str) -> list[Array]:
    with _as_arrays(None):
        return [np.lib.format.open_memmap(path, mode="r")]


def _member(archive: zipfile.ZipFile, member: str) -> list[Array]:
    with _as_arrays(None), archive.open(member) as file:
        return [np.lib.format.read_array(file)]


def with_references(recordings: Sequence[Recording], path: str | None, encoding: str) -> list[Recording]:
    """The references are lines of `utterance words`, in which an utterance may be named by its file."""
    if path is None:
        return list(recordings)
    wanted = {recording.name for recording in recordings}
    texts = read_transcripts(list(read_lines(path, encoding)), path, wanted, _ARRAY_SUFFIXES + AUDIO_SUFFIXES)
    if missing := [recording.name for recording in recordings if recording.name not in texts]:
        raise ForewordError(
            f"{path} has no reference for {len(missing):,} of {len(recordings):,} utterances, such as "
            f"{missing[0]!r:.60}; each line is an utterance's name, a space or a tab, and its words"
        )
    return [recording._replace(reference=_cleaned(texts[recording.name])) for recording in recordings]


def _cleaned(reference: str) -> str:
    return strip_markers(" ".join(reference.split()))
