"""A plugin by which pytest-xdist's workers take turns at work whose result is cached on disk.

They start together, so each would compile the same modules and the same kernels. Now one compiles, and the others load.
"""

import fcntl
import zlib
from contextlib import contextmanager
from pathlib import Path

import pytest

from foreword.jit.kernels import _Kernel


class Turns:
    def __init__(self, folder):
        self._file = Path(folder, "turns").open("w")  # noqa: SIM115  (closing it would end the locks)
        load = _Kernel._load

        def load_in_turn(kernel, *arguments):
            with self._turn(kernel.__module__ + kernel.__name__):
                return load(kernel, *arguments)

        _Kernel._load = load_in_turn

    @contextmanager
    def _turn(self, name):
        """Each name locks a byte of its own in one file."""
        byte = zlib.crc32(name.encode())
        fcntl.lockf(self._file, fcntl.LOCK_EX, 1, byte)
        try:
            yield
        finally:
            fcntl.lockf(self._file, fcntl.LOCK_UN, 1, byte)

    @pytest.hookimpl(wrapper=True)
    def pytest_make_collect_report(self, collector):
        with self._turn(collector.nodeid):
            return (yield)

    def pytest_unconfigure(self):
        self._file.close()
