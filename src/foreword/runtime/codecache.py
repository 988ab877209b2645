"""Compiled kernels on disk, in the place of Numba's own files.

Numba's cache misses an edit to a step in another module, and two processes that compile at once can file one's code
under the other's signature. Here each file is named for all that went into it, so no index is needed.
"""

import functools
import pickle
import secrets
import sys
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any

import numba
import xxhash
from numba.core import caching, serialize

_CHECKED_NUMBA = (0, 68)

STEP_MODULES = {"foreword.runtime.jit"}
"""Those whose code may be merged into the kernels of others."""


@functools.cache
def _source_digest(name: str) -> str:
    """Of a module, and of those from which it takes steps."""
    module = sys.modules[name]
    used = {getattr(value, "__module__", "") for value in vars(module).values()} & STEP_MODULES - {name}
    return xxhash.xxh3_64_hexdigest(
        Path(str(module.__file__)).read_bytes() + "".join(map(_source_digest, sorted(used))).encode()
    )


class _Files:
    """With the methods of Numba's `IndexDataCacheFile`."""

    def __init__(self, folder: str, function: Callable[..., Any]) -> None:
        self._folder, self._function = folder, function

    def _path(self, key: Any) -> Path:
        module, name = self._function.__module__, self._function.__name__
        digest = xxhash.xxh3_64_hexdigest(repr((key, _source_digest(module), numba.__version__, sys.version)).encode())
        return Path(self._folder, f"{module.rpartition('.')[2]}.{name}.{digest}.nbc")

    def load(self, key: Any) -> Any:
        with suppress(OSError, EOFError, pickle.UnpicklingError):
            return pickle.loads(self._path(key).read_bytes())
        return None

    def save(self, key: Any, code: Any) -> None:
        temporary = Path(self._folder, f"{secrets.token_hex(8)}.part")
        with suppress(OSError):  # a full disk costs only another compilation
            try:
                temporary.write_bytes(serialize.dumps(code))
                temporary.replace(self._path(key))
            finally:
                temporary.unlink(missing_ok=True)


class CodeCache(caching.FunctionCache):  # type: ignore[misc]
    def __init__(self, function: Callable[..., Any]) -> None:
        super().__init__(function)
        self._cache_file = _Files(self.cache_path, function)

    def load_overload(self, signature: Any, context: Any) -> Any:
        """Numba imports its whole compiler before it loads cached code, which is a third of a command's start-up.

        Code that does without Numba's runtime needs none of that, in the version that has been checked.
        """
        if numba.version_info.short == _CHECKED_NUMBA:
            return self._load_overload(signature, context)
        return super().load_overload(signature, context)
