"""A shared mapping that no writer of its file can change, by Linux's read leases. See fcntl(2), "Leases".

While a lease is held, the kernel makes any process that opens the file for writing wait, for 45 seconds by default.
A thread watches for that. It copies the file, maps the copy at the same address, and lets the writer go on. Renaming
another file over this one, as `save` does, needs none of that.
"""

import ctypes
import mmap
import os
import signal
import sys
import threading
import time
import weakref
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import BinaryIO

import numpy as np

from foreword.runtime.files.paths import size_and_time

if sys.platform == "linux":
    import fcntl

Copier = Callable[[BinaryIO], BinaryIO]
"""Copies an open file to one that has no name."""

_POLL_SECONDS = 0.1
_MAP_FIXED = 0x10
# From statfs(2): ext4, XFS, Btrfs, F2FS, ZFS, tmpfs and overlayfs. On a network's, other machines ignore the lease.
_LOCAL_FILE_SYSTEMS = {0xEF53, 0x58465342, 0x9123683E, 0xF2F52010, 0x2FC12FC1, 0x01021994, 0x794C7630}

_lock = threading.RLock()  # held over a move to a copy, and over a fork
_leased: "weakref.WeakSet[LeasedMapping]" = weakref.WeakSet()
_leases_for_child: dict["LeasedMapping", "_Lease"] = {}


class _Lease:
    """A read lease on a file that is open already. Making one raises an `OSError` if the kernel refuses."""

    def __init__(self, file: BinaryIO) -> None:
        descriptor = os.open(f"/proc/self/fd/{file.fileno()}", os.O_RDONLY)  # a lease belongs to one opening
        self.file = os.fdopen(descriptor, "rb", closefd=False)
        self.close = weakref.finalize(self, os.close, descriptor)
        self.close.atexit = False
        fcntl.fcntl(descriptor, fcntl.F_SETSIG, signal.SIGURG)  # unlike SIGIO, it does not end the process
        fcntl.fcntl(descriptor, fcntl.F_SETLEASE, fcntl.F_RDLCK)
        fcntl.fcntl(descriptor, fcntl.F_SETOWN, 0)
        self._stamp = size_and_time(descriptor)

    def writer_waits(self) -> bool:
        return fcntl.fcntl(self.file, fcntl.F_GETLEASE) != fcntl.F_RDLCK

    def was_overrun(self) -> bool:
        """Whether the kernel has stopped waiting, and the file has changed. `F_GETLEASE` does not tell the first."""
        locks = Path(f"/proc/self/fdinfo/{self.file.fileno()}").read_text()
        return "LEASE" not in locks and size_and_time(self.file.fileno()) != self._stamp

    def release(self) -> bool:
        """Let any writer go on. Returns False if the kernel had stopped waiting, and the file has changed."""
        try:
            fcntl.fcntl(self.file, fcntl.F_SETLEASE, fcntl.F_UNLCK)
        except OSError:
            return size_and_time(self.file.fileno()) == self._stamp
        finally:
            self.close()
        return True


class LeasedMapping(mmap.mmap):
    _lease: _Lease | None  # None once the mapping has moved to a copy
    _name: str
    _copier: Copier

    @classmethod
    def of(cls, file: BinaryIO, name: str, copier: Copier) -> "LeasedMapping | None":
        """None if there is no lease: on another system, for another user's file, or while a writer has it open."""
        if sys.platform != "linux" or _file_system_of(file) not in _LOCAL_FILE_SYSTEMS:
            return None
        with _lock:
            try:
                lease = _Lease(file)
            except OSError:
                return None
            mapping = cls(file.fileno(), 0, access=mmap.ACCESS_READ)
            mapping._name = name
            mapping._copier = copier
            mapping._hold(lease)
        return mapping

    def _hold(self, lease: _Lease) -> None:
        self._lease = lease
        _leased.add(self)
        threading.Thread(target=_watch, args=(weakref.ref(self),), name="foreword lease", daemon=True).start()

    def _still_leased(self) -> bool:
        """Move to a copy if a writer waits."""
        with _lock:
            if self._lease is not None and self._lease.writer_waits():
                self._move_to_copy(self._lease)
            return self._lease is not None

    def _move_to_copy(self, lease: _Lease) -> None:
        too_late = f"{self._name} was written over while it was in use, before it could be copied"
        try:
            if lease.was_overrun():  # other threads would give wrong scores for as long as the copy takes
                _stop(too_late)
            with self._copier(lease.file) as copy:
                _map_over(self, copy)
        except (OSError, ValueError) as error:
            _stop(f"{self._name} is being written over while it is in use, and cannot be copied ({error})")
        if not lease.release():
            _stop(too_late)
        self._lease = None
        _leased.discard(self)


def _watch(reference: "weakref.ref[LeasedMapping]") -> None:
    while (mapping := reference()) is not None and mapping._still_leased():
        del mapping  # so that it can be freed meanwhile
        time.sleep(_POLL_SECONDS)


def _stop(cause: str) -> None:
    """Running kernels cannot be told, and would give wrong scores or crash. So the process ends, with the cause."""
    with suppress(OSError):
        os.write(2, f"error: {cause}; replace a model by renaming the new file to it\n".encode(errors="replace"))
    os._exit(1)


def _map_over(mapping: mmap.mmap, file: BinaryIO) -> None:
    """Put the file's pages at the mapping's address, in one step that other threads do not notice."""
    address = np.frombuffer(mapping, np.uint8).ctypes.data
    call = ctypes.CDLL(None, use_errno=True).mmap
    call.restype = ctypes.c_void_p
    call.argtypes = [ctypes.c_void_p, ctypes.c_size_t, ctypes.c_int, ctypes.c_int, ctypes.c_int, ctypes.c_long]
    if call(address, len(mapping), mmap.PROT_READ, mmap.MAP_SHARED | _MAP_FIXED, file.fileno(), 0) != address:
        raise OSError(ctypes.get_errno(), os.strerror(ctypes.get_errno()))


def _file_system_of(file: BinaryIO) -> int:
    statfs = (ctypes.c_ulong * 32)()  # more than the struct takes; its first field is the type
    return statfs[0] if ctypes.CDLL(None).fstatfs(file.fileno(), statfs) == 0 else 0


def _before_fork() -> None:
    """A child inherits the mappings but not the threads. Its leases are taken now, so that there is no gap."""
    _lock.acquire()
    for mapping in list(_leased):
        if lease := mapping._lease:
            try:
                _leases_for_child[mapping] = _Lease(lease.file)
            except OSError:
                mapping._move_to_copy(lease)


def _after_fork_in_parent() -> None:
    _leases_for_child.clear()
    _lock.release()


def _after_fork_in_child() -> None:
    global _lock
    _lock = threading.RLock()
    while _leases_for_child:
        mapping, lease = _leases_for_child.popitem()
        mapping._hold(lease)


if sys.platform == "linux":
    os.register_at_fork(before=_before_fork, after_in_parent=_after_fork_in_parent, after_in_child=_after_fork_in_child)
