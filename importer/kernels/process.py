"""Process-wide settings that suit an import. Our commands apply them; the library leaves them alone."""

import ctypes
import gc
import os
import platform
import resource
import sys
from contextlib import suppress
from importlib import import_module
from pathlib import Path

_M_TRIM_THRESHOLD, _M_MMAP_THRESHOLD, _M_ARENA_MAX = -1, -3, -8
LARGE_BYTES = 4 * 2**20  # Such blocks would leave holes that only grow the heap.
MAX_OPEN_FILES = 2**16
CPU_QUOTA = Path("/sys/fs/cgroup/cpu.max")
MEMORY_LIMIT = Path("/sys/fs/cgroup/memory.max")


def cpu_count() -> int:
    """Of those that this process may use. A container sees all of its host's, whatever its quota."""
    count = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    with suppress(OSError, ValueError):  # The quota is "max" if there is none.
        quota_us, period_us = map(int, CPU_QUOTA.read_text().split())
        count = min(count, -(-quota_us // period_us))
    return count


def memory_bytes() -> int:
    """Of the host, or of the container."""
    size = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE")
    with suppress(OSError, ValueError):
        size = min(size, int(MEMORY_LIMIT.read_text()))
    return size


def import_numba_alone() -> None:
    """Numba takes up YAML and CFFI if it finds them, for features that we do not use, in 70 ms."""
    unused = {"yaml", "cffi"} - sys.modules.keys()
    sys.modules.update(dict.fromkeys(unused))  # type: ignore[arg-type]  # None makes an import fail.
    try:
        import_module("numba.core.typing.cffi_utils")
    finally:
        for name in unused:
            del sys.modules[name]


def tune_process() -> None:
    """Call it before NumPy is imported."""
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")  # We do no algebra, and its idle threads spin.
    os.environ.setdefault("ARROW_DEFAULT_MEMORY_POOL", "system")  # Its own would keep a second heap.
    gc.set_threshold(50_000)  # Importing makes many objects and little garbage.
    if platform.libc_ver()[0] == "glibc":
        # Let one step's buffers serve the next, on any thread: fresh pages cost more than the work in them.
        mallopt = ctypes.CDLL(None).mallopt
        mallopt(_M_ARENA_MAX, 1)
        mallopt(_M_MMAP_THRESHOLD, LARGE_BYTES)
        mallopt(_M_TRIM_THRESHOLD, 64 * 2**20)
    if hasattr(os, "SCHED_BATCH"):
        # A thread that wakes would otherwise preempt the one that holds the GIL, only to wait for it.
        with suppress(OSError):
            os.sched_setscheduler(0, os.SCHED_BATCH, os.sched_param(0))
    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    if 0 <= soft < hard:  # A merge keeps a file open for each run.
        resource.setrlimit(resource.RLIMIT_NOFILE, (max(soft, min(hard, MAX_OPEN_FILES)), hard))
