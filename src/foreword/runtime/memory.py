"""Available memory, and sizes such as 2G."""

import re
import sys
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from foreword.errors import ForewordError

_SIZE = r"(\d+\.?\d*|\.\d+) ?(b|[kmgt](?:i?b)?)"
_CGROUPS = {  # by controller in /proc/self/cgroup: the mount, the limit's file, and the usage's key
    "": ("sys/fs/cgroup", "memory.max", ("anon", "shmem")),
    "memory": ("sys/fs/cgroup/memory", "memory.limit_in_bytes", ("total_rss", "total_shmem")),
}


def parse_size(size: str) -> int:
    """The bytes in a size such as 500M or 2G. Units are powers of 1,024."""
    if not (found := re.fullmatch(_SIZE, size.strip().lower())):
        raise ForewordError(f"--memory is {size!r}; it must be a size with its unit, such as 500M or 2G")
    return int(float(found[1]) * 1024 ** "bkmgt".index(found[2][0]))


def format_size(size: float) -> str:
    """Format a number of bytes, rounded up, in the form that `parse_size` reads."""
    return f"{-(-size // 2**20):.0f}M" if size < 10 * 2**30 else f"{-(-size // 2**30):.0f}G"


def cgroup_free_bytes(root: Path = Path("/")) -> Iterator[int]:
    """Yield the bytes left under the limit of each cgroup that holds this process. Cached files count as free."""
    with suppress(OSError):  # there are none but on Linux
        for line in (root / "proc/self/cgroup").read_text().splitlines():
            _, controllers, group = line.split(":", 2)
            if controllers in _CGROUPS:
                mount, limit, usage_key = _CGROUPS[controllers]
                for folder in (root / mount / level for level in Path(group.lstrip("/"), limit).parents):
                    with suppress(OSError, ValueError):  # it is hidden from a container, or has no limit
                        rows = dict(map(str.split, (folder / "memory.stat").read_text().splitlines()))
                        yield int((folder / limit).read_text()) - sum(int(rows.get(row, 0)) for row in usage_key)


def _stated_bytes(path: str, key: str) -> int:
    """A size from one of Linux's lists under /proc, or 0 if it is not there."""
    with suppress(OSError):
        if found := re.search(rf"(?m)^{key}:\s*(\d+) kB".encode(), Path(path).read_bytes()):
            return int(found[1]) << 10
    return 0


def _free_on_machine() -> int:
    if stated := _stated_bytes("/proc/meminfo", "MemAvailable"):
        return stated
    import psutil  # it takes longer to import than a small text takes to count

    return int(psutil.virtual_memory().available)


def available() -> int:
    """The bytes that this process could still take: of the machine, of its container, and under `ulimit -v`."""
    limits = [_free_on_machine(), *cgroup_free_bytes()]
    if sys.platform == "linux":
        import resource

        if (limit := resource.getrlimit(resource.RLIMIT_AS)[0]) != resource.RLIM_INFINITY:
            limits.append(limit - _stated_bytes("/proc/self/status", "VmSize"))
    return min(limits)
