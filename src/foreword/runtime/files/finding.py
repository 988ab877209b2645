"""The files that a folder or a glob stands for."""

import glob
import logging
import os
import re
from collections.abc import Iterator
from contextlib import closing, suppress
from pathlib import Path

from foreword.errors import ForewordError
from foreword.runtime.files import remote
from foreword.runtime.files.file_types import starts_a_model
from foreword.runtime.files.inputs import HEAD_BYTES, DamagedStream, check_readable, read_chunks
from foreword.runtime.files.managed_tables import refuse_managed_tables
from foreword.runtime.files.paths import STANDARD_STREAM, FilePath, display_name, is_url, plain_suffix

_WILDCARD = re.compile(r"[*?[]")
# A name that starts with a dot, or a scratch folder that `leftovers.temporary_name` named.
_HIDDEN = r"(?s)\..*|foreword-[0-9a-f]{8}-\d+-[0-9a-f]{8}(\.done)?"
_ABOUT_THE_DATA = (
    r"(?i)(readme|licen[cs]e)(\.(md|txt|rst))?|dataset_(infos?|dict)\.json|thumbs\.db|desktop\.ini|.*\.(crc|checkpoint)"
)
# What Spark, Hadoop and Python write beside the data. Any other name that starts with `_` may be a text's own.
_BOOKKEEPING = (
    r"_(SUCCESS|FAILED|DONE|MANIFEST|(common_)?metadata|(started|committed)_\w+|temporary|logs|_pycache__|_MACOSX)"
    r"|.*_\$folder\$"
)
_NEVER_MODELS = (".jsonl", ".ndjson", ".json", ".parquet", ".csv", ".tsv")
_NAMES_SHOWN = 5


def files_of(argument: FilePath, *, nested: bool = False) -> list[FilePath]:
    """The files on this machine that an argument stands for: itself, a folder's that are not hidden, or a glob's.

    The guard on outputs protects what this lists, so every way of naming several texts belongs here.
    """
    path = remote.localised(argument)
    if path == STANDARD_STREAM or is_url(path):
        return [path]
    if os.path.isdir(path):  # noqa: PTH112
        return list(_files_in(Path(path), nested, set()))
    if os.path.lexists(path) or not _WILDCARD.search(os.fspath(path)):
        return [path]
    found: list[FilePath] = []
    matches = sorted(glob.glob(os.fspath(path), recursive=True))  # noqa: PTH207
    for match in map(Path, matches):
        if match.is_file():
            found.append(os.fspath(match))
        elif match.is_dir() and nested:
            found += _files_in(match, nested, set())
    return list(dict.fromkeys(found)) or [path]


def _files_in(folder: Path, nested: bool, seen: set[Path]) -> Iterator[str]:
    """In the order of their names. A folder to which several links lead is read once."""
    seen.add(folder.resolve())
    for member in sorted(folder.iterdir()):
        if re.fullmatch(_HIDDEN, member.name):
            continue
        if member.is_file():
            yield os.fspath(member)
        elif nested and member.is_dir() and member.resolve() not in seen:
            yield from _files_in(member, nested, seen)


def texts_of(argument: FilePath, advice: str = "") -> list[FilePath]:
    """The files to read for a file, a folder, a glob or a URL. `advice` ends the message for a missing one.

    Of a folder or a glob, models are left out, and so are the files that describe a dataset, such as `_SUCCESS`.
    """
    path = remote.localised(argument)
    name = os.fspath(path)
    members = remote.members(name) if is_url(path) else files_of(path, nested=True)
    refuse_managed_tables(members)
    if members == [path]:
        if not is_url(path):
            check_readable(path, advice)
        return members
    parts = {member: _parts_below(os.fspath(member), name) for member in members}
    shown = [member for member in members if not any(re.fullmatch(_HIDDEN, part) for part in parts[member])]
    texts = [member for member in shown if not (_describes_data(parts[member]) or is_model_file(member))]
    if not texts:
        raise ForewordError(f"{display_name(path)} holds no file of text; name the files to read")
    if left_out := sorted(map(display_name, set(shown) - set(texts))):
        more = f" and {len(left_out) - _NAMES_SHOWN:,} more" if len(left_out) > _NAMES_SHOWN else ""
        logging.getLogger("foreword").info("left out, as not data: %s%s", ", ".join(left_out[:_NAMES_SHOWN]), more)
    return texts


def _parts_below(member: str, argument: str) -> list[str]:
    """The names in a member's path that the user did not spell out."""
    own = Path(argument).parts
    return [part for part in Path(member).parts if part not in own]


def _describes_data(parts: list[str]) -> bool:
    if any(re.fullmatch(_BOOKKEEPING, part) for part in parts):
        return True
    return bool(parts and re.fullmatch(_ABOUT_THE_DATA, parts[-1]))


def is_model_file(path: FilePath) -> bool:
    if plain_suffix(path) in _NEVER_MODELS:
        return False
    with suppress(DamagedStream), closing(read_chunks(path, HEAD_BYTES)) as chunks:  # its reader names the damage
        return starts_a_model(next(chunks, b""))
    return False
