"""Run a command, and end its standard error with its seconds and peak megabytes.

A process inherits the peak of the one that starts it, so that one must be as small as this.
"""

import os
import sys
import time

if __name__ == "__main__":
    began = time.perf_counter()
    _, status, usage = os.wait4(os.posix_spawnp(sys.argv[1], sys.argv[1:], os.environ), 0)
    peak_bytes = usage.ru_maxrss * (1 if sys.platform == "darwin" else 1024)
    print("", time.perf_counter() - began, peak_bytes / 1e6, file=sys.stderr)
    sys.exit(status != 0)
