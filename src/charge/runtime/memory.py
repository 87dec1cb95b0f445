"""This process's memory: its peak, and the C library's allocator."""

import ctypes
import gc
import platform
import re
import sys
from contextlib import suppress
from functools import cache
from pathlib import Path

_TRIM_THRESHOLD, _MMAP_THRESHOLD = -1, -3  # glibc's names for them


def peak_memory_mb() -> float | None:
    """The highest resident size since `forget_peak_memory`. Only Linux can tell that from an earlier peak."""
    if sys.platform != "linux":
        return None
    # Not `ru_maxrss`, which starts at the size of the parent process.
    found = re.search(rb"VmHWM:\s*(\d+) kB", Path("/proc/self/status").read_bytes())
    return round(int(found[1]) * 1024 / 1e6, 1) if found else None


def forget_peak_memory() -> None:
    """Give back what earlier work left behind, and measure the peak from here."""
    gc.collect()
    if libc := _glibc():
        libc.malloc_trim(0)
    with suppress(OSError):
        Path("/proc/self/clear_refs").write_text("5")


@cache
def reuse_freed_memory() -> None:
    """Keep up to 256 MB for the next allocation. A loop otherwise faults the same pages in at every step."""
    if libc := _glibc():
        libc.mallopt(_TRIM_THRESHOLD, 256 << 20)
        libc.mallopt(_MMAP_THRESHOLD, 32 << 20)


def _glibc() -> ctypes.CDLL | None:
    return ctypes.CDLL(None) if platform.libc_ver()[0] == "glibc" else None
