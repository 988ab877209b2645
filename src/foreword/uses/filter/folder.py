"""An output folder holds one run's result. Earlier runs' files are replaced or deleted, and nobody else's are.

Its hidden folder has a manifest of each output's size, mtime and hash. A file is ours while it matches that.
"""

import json
import logging
import os
from collections.abc import Iterable, Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass, replace
from pathlib import Path

import xxhash

from foreword.errors import ForewordError, warn
from foreword.records.formats import writing
from foreword.records.parts import FilePart
from foreword.records.writer import Writer
from foreword.runtime import files
from foreword.runtime.disk import Scratch
from foreword.runtime.files import FilePath, leftovers
from foreword.runtime.files.locks import locked
from foreword.runtime.files.paths import identity
from foreword.runtime.files.permissions import is_read_only
from foreword.uses.filter.selection import BUCKETS

STATE_FOLDER = ".foreword-filter"

_MANIFEST = ".made"
_SHARD_STATES = (".scored", ".values", ".done")
_PENDING = "being replaced"  # a manifest's content between a file's rename and its hash
_MAX_SECONDS_TO_MARKER = 60


@dataclass(frozen=True)
class OutputFolder:
    """A shard's `name` is its path below the folder, or below each bucket's."""

    path: Path  # absolute

    @property
    def state(self) -> Path:
        return self.path / STATE_FOLDER

    def state_of(self, name: Path) -> Path:
        """The start of the names of the files that the hidden folder has for `name`."""
        return self.state / xxhash.xxh3_64_hexdigest(os.fsencode(name))

    def outputs(self, name: Path, *, buckets: bool) -> list[Path]:
        return [self.path / bucket / name for bucket in BUCKETS] if buckets else [self.path / name]

    @contextmanager
    def for_run(
        self, parts: Sequence[FilePart], roots: Sequence[str], others: Iterable[FilePath], *, buckets: bool
    ) -> Iterator[list[tuple[FilePart, Path]]]:
        """Lock the folder, and yield each shard with its name. Raises if an output would replace an input.

        `roots` are the folders among the arguments, and `others` are inputs such as the models.
        """
        names = self._names_for(parts, roots, others, buckets)
        bare = (replace(part, partition={}) for part in parts)  # the output's path has the partition columns
        with self.locked_for(names, buckets=buckets):
            yield list(zip(bare, names, strict=True))

    def _names_for(
        self, parts: Sequence[FilePart], roots: Sequence[str], others: Iterable[FilePath], buckets: bool
    ) -> list[Path]:
        """A shard keeps its path below the folder that all inputs share."""
        paths = [_absolute(part.path) for part in parts]
        shared = os.path.commonpath([*map(_absolute, roots), *(path.parent for path in paths)])
        names: dict[Path, FilePart] = {}
        for part, path in zip(parts, paths, strict=True):
            if names.setdefault(path.relative_to(shared), part) is not part:
                raise ForewordError(f"{part.name} is among the inputs twice, and has only one output; name it once")
        folder = self.path.resolve()
        inside = [part.name for part, path in zip(parts, paths, strict=True) if path.resolve().is_relative_to(folder)]
        around = [root for root in roots if folder.is_relative_to(_absolute(root).resolve())]
        if inside or around:
            raise ForewordError(
                f"{[*around, *inside][0]} is an input, and the output {self.path} overlaps it; name another folder"
            )
        inputs = {identity(path, "input") for path in [*others, *(part.path for part in parts)]} - {None}
        for path in (path for name in names for path in self.outputs(name, buckets=buckets)):
            if identity(path, "output") in inputs:
                raise ForewordError(f"{path} is an input, and the output would replace it; name another folder")
        return list(names)

    @contextmanager
    def writing(self, outputs: Sequence[Path], encoding: str) -> Iterator[list[Writer]]:
        """A writer for each of a shard's outputs, on any machine, while the folder is locked."""
        with leftovers.already_cleared(), ExitStack() as stack:
            scratch = stack.enter_context(Scratch(os.fspath(self.state)))
            yield [stack.enter_context(writing(os.fspath(path), encoding, scratch)) for path in outputs]
            with self.recording(outputs):
                stack.close()  # which puts the files in place

    @contextmanager
    def writer(self, name: Path, encoding: str) -> Iterator[Writer]:
        """`writing`, for a shard that has one output."""
        with self.writing([self.path / name], encoding) as (writer,):
            yield writer

    @contextmanager
    def locked_for(self, names: Sequence[Path], *, buckets: bool) -> Iterator[None]:
        """Lock the folder for a run that writes these shards. If the run ends well, delete what earlier ones left."""
        outputs = {path for name in names for path in self.outputs(name, buckets=buckets)}
        other_layout = {path for name in names for path in self.outputs(name, buckets=not buckets)}
        self.state.mkdir(parents=True, exist_ok=True)
        with locked(self.state / "lock", f"another run is writing to {self.path}; wait for it, or name another folder"):
            leftovers.clear(self.state)
            present = sorted(filter(Path.is_file, {*self._walk(), *outputs, *other_layout}))
            with leftovers.already_cleared():
                self._adopt_unrecorded(present)
            earlier = [path for path in present if path not in outputs and self._manifest(path).exists()]
            self._refuse_foreign_files([path for path in present if path in outputs or path in other_layout] + earlier)
            for path in earlier:
                if is_read_only(path):
                    raise ForewordError(f"{path} is a read-only output of an earlier run; move or delete it")
            for folder in {path.parent for path in outputs}:
                folder.mkdir(parents=True, exist_ok=True)
            for folder in {path.parent for path in [*outputs, *earlier]}:
                leftovers.clear(folder)
            yield
            self._delete(list(filter(self._is_ours, earlier)))
            self._delete_stale_state(names, outputs)
            self._warn_of_foreign_files(outputs)

    @contextmanager
    def recording(self, outputs: Sequence[Path]) -> Iterator[None]:
        """Record the files that the block puts in place. They count as ours even if a kill comes within it."""
        for path in outputs:
            self._write_manifest(path, _PENDING)
        try:
            yield
        finally:
            for path in outputs:
                self._update_manifest(path)

    def _manifest(self, path: Path) -> Path:
        return self.state_of(path.relative_to(self.path)).with_suffix(_MANIFEST)

    def _write_manifest(self, path: Path, content: object) -> None:
        with files.writing_plain(self._manifest(path)) as file:
            file.write(json.dumps(content).encode())

    def _update_manifest(self, path: Path) -> None:
        if stamp := files.size_and_time(path):
            self._write_manifest(path, [*stamp, files.content_hash(path)])
        else:
            self._manifest(path).unlink(missing_ok=True)

    def _is_ours(self, path: Path) -> bool:
        with suppress(OSError, ValueError):
            if (manifest := json.loads(self._manifest(path).read_bytes())) == _PENDING:
                return True
            size, time, digest = manifest
            status = path.stat()
            return status.st_size == size and (status.st_mtime_ns == time or files.content_hash(path) == digest)
        return False

    def _walk(self) -> Iterator[Path]:
        for parent, folders, names in os.walk(self.path):
            folders[:] = [folder for folder in folders if folder != STATE_FOLDER]
            yield from (Path(parent, name) for name in names)

    def _adopt_unrecorded(self, present: Sequence[Path]) -> None:
        """The second release kept only a done marker for each shard, which it wrote just after the shard's outputs."""
        names = {path.relative_to(self.path) for path in present if not self._manifest(path).exists()}
        names |= {Path(*name.parts[1:]) for name in names if name.parts[0] in BUCKETS and name.parts[1:]}
        for name in names:
            marker = self.state_of(name).with_suffix(".done")
            layouts = [self.outputs(name, buckets=buckets) for buckets in (False, True)]
            if not marker.exists() or any(self._manifest(path).exists() for layout in layouts for path in layout):
                continue
            marked = marker.stat().st_mtime
            before = [[path for path in layout if path.is_file() and _mtime(path) <= marked] for layout in layouts]
            latest = max(before, key=lambda paths: max(map(_mtime, paths), default=0))
            if any(marked - _mtime(path) < _MAX_SECONDS_TO_MARKER for path in latest):
                for path in latest:
                    self._update_manifest(path)

    def _refuse_foreign_files(self, paths: Sequence[Path]) -> None:
        """Raise for a file that the run would replace, or that would pass for a part of its result."""
        if foreign := [path for path in dict.fromkeys(paths) if path.stat().st_size and not self._is_ours(path)]:
            more = f" ({len(foreign):,} files are so)" if foreign[1:] else ""
            raise ForewordError(
                f"{foreign[0]} has an output's name, but Foreword has no record of it, or it was edited{more}; "
                "move or delete it, or name another folder"
            )

    def _delete(self, earlier: Sequence[Path]) -> None:
        for path in earlier:
            path.unlink(missing_ok=True)
            with suppress(OSError):  # at the first folder that is not empty
                for folder in path.relative_to(self.path).parents[:-1]:
                    (self.path / folder).rmdir()
        if earlier:
            logging.getLogger("foreword").info(
                "deleted what an earlier run left, %s in all, such as %s", f"{len(earlier):,}", earlier[0]
            )

    def _delete_stale_state(self, names: Sequence[Path], outputs: set[Path]) -> None:
        wanted = {self.state_of(name).with_suffix(suffix) for name in names for suffix in _SHARD_STATES}
        wanted.update(map(self._manifest, outputs))
        for path in self.state.iterdir():
            if path.suffix in (_MANIFEST, *_SHARD_STATES) and path not in wanted and path.is_file():
                path.unlink()

    def _warn_of_foreign_files(self, outputs: set[Path]) -> None:
        if others := [path for path in files.files_of(self.path, nested=True) if Path(path) not in outputs]:
            warn(
                f"the output folder also holds files that Foreword has no record of, {len(others):,} in all, "
                f"such as {others[0]}"
            )


def _absolute(path: FilePath) -> Path:
    """An absolute path. A URL's is what follows its scheme, without any credentials."""
    name = os.fspath(path)
    if files.is_url(path):
        name = files.display_name(path)
        name = "/" + name.partition("://")[2].partition("::")[0].partition("?")[0].lstrip("/")
    return Path(os.path.abspath(name))  # noqa: PTH100


def _mtime(path: Path) -> float:
    return path.stat().st_mtime
