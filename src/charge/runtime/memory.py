"""This process's memory: its peak, and the C library's allocator."""

import ctypes
import platform
import re
import sys
from contextlib import suppress
from functools import cache
from pathlib import Path

_TRIM_THRESHOLD, _MMAP_THRESHOLD = -1, -3  # glibc's names for them


def peak_memory_mb() -> float | None:
    """The highest resident size since the process, or the latest `MemoryMeter`, began. Only on Linux."""
    return _status_mb("VmHWM")  # Not `ru_maxrss`, which starts at the size of the parent process.


class MemoryMeter:
    """What the work from here on adds to the process, whatever that has loaded or done before."""

    def __init__(self) -> None:
        _give_back_freed_memory()  # or the work would use that without growing
        with suppress(OSError):
            Path("/proc/self/clear_refs").write_text("5")  # resets the peak
        self._start_mb = _status_mb("VmRSS") or 0.0

    def held_mb(self) -> float:
        _give_back_freed_memory()
        return max((_status_mb("VmRSS") or 0.0) - self._start_mb, 0.0)

    def peak_mb(self) -> float | None:
        peak_mb = peak_memory_mb()
        return peak_mb and max(peak_mb - self._start_mb, 0.0)


@cache
def reuse_freed_memory() -> None:
    """Keep up to 256 MB for the next allocation. A loop otherwise faults the same pages in at every step."""
    if libc := _glibc():
        libc.mallopt(_TRIM_THRESHOLD, 256 << 20)
        libc.mallopt(_MMAP_THRESHOLD, 32 << 20)


def _give_back_freed_memory() -> None:
    if libc := _glibc():
        libc.malloc_trim(0)


def _status_mb(field: str) -> float | None:
    if sys.platform != "linux":
        return None
    found = re.search(rf"{field}:\s*(\d+) kB".encode(), Path("/proc/self/status").read_bytes())
    return round(int(found[1]) * 1024 / 1e6, 1) if found else None


def _glibc() -> ctypes.CDLL | None:
    return ctypes.CDLL(None) if platform.libc_ver()[0] == "glibc" else None
