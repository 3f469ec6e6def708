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
    return "avx512f" in _processor_flags()


def has_bfloat16() -> bool:
    """Returns whether the processor multiplies in bfloat16. Only Linux is asked."""
    return not _processor_flags().isdisjoint({"avx512_bf16", "amx_bf16"})


def _processor_flags() -> set[str]:
    with contextlib.suppress(OSError), open("/proc/cpuinfo") as description:
        return set(description.read(2**14).split())
    return set()


def _numbers(*names: str) -> list[int]:
    try:
        return [int(word) for name in names for word in (_CGROUP / name).read_text().split()]
    except (OSError, ValueError):  # Absent, or "max".
        return []
