"""Whether the installed Numba is one whose private modules `linker` has been tested with."""

import functools
import os
import re
from importlib.util import find_spec
from pathlib import Path
from typing import Any

_OLDEST_KNOWN = (0, 61)
_NEWEST_KNOWN = (0, 68)


def numba_folder() -> Path:
    spec: Any = find_spec("numba")
    return Path(spec.origin).parent


@functools.cache
def version_source() -> bytes:
    """The file in which Numba states its version, or nothing. It is read because importing Numba is slow."""
    path = numba_folder() / "_version.py"
    return path.read_bytes() if path.is_file() else b""


def can_link() -> bool:
    """False for an unknown version, and where `FOREWORD_PLAIN_NUMBA` asks for Numba's own loader."""
    found = re.search(rb'"version": "(\d+)\.(\d+)', version_source())
    if found is None or os.environ.get("FOREWORD_PLAIN_NUMBA"):
        return False
    return _OLDEST_KNOWN <= (int(found[1]), int(found[2])) <= _NEWEST_KNOWN
