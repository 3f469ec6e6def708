"""The cores and the memory that this process may use, within its container's limits."""

import contextlib
import ctypes
import math
import os
import sys
from pathlib import Path

import psutil

_CGROUP = Path("/sys/fs/cgroup")
_WINDOWS_AVX512F = 41  # PF_AVX512F_INSTRUCTIONS_AVAILABLE.


def host_bytes() -> int:
    limits = _numbers("memory.max") or _numbers("memory/memory.limit_in_bytes")
    return min([psutil.virtual_memory().total, *limits])


def visible_cores() -> int:
    count = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    return count or 1


def cores() -> int:
    """A container sees all of its host's cores, but may get only the time of a few."""
    match _numbers("cpu.max") or _numbers("cpu/cpu.cfs_quota_us", "cpu/cpu.cfs_period_us"):
        case [quota, period] if quota > 0:
            return min(visible_cores(), math.ceil(quota / period))
    return visible_cores()


def has_avx512() -> bool:
    if sys.platform == "win32":
        return bool(ctypes.windll.kernel32.IsProcessorFeaturePresent(_WINDOWS_AVX512F))
    with contextlib.suppress(OSError), open("/proc/cpuinfo") as description:
        return "avx512f" in description.read(2**14)
    return False


def _numbers(*names: str) -> list[int]:
    try:
        return [int(word) for name in names for word in (_CGROUP / name).read_text().split()]
    except (OSError, ValueError):  # Absent, or "max".
        return []
