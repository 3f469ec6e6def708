"""Reports the cores, memory and CPU features that this process may use, even in a container."""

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
    """Returns the machine's total memory in bytes, or the container's limit if that is lower."""
    limits = _read_cgroup_numbers("memory.max")
    if not limits:  # cgroup v1 has other file names than v2.
        limits = _read_cgroup_numbers("memory/memory.limit_in_bytes")
    return min([psutil.virtual_memory().total, *limits])


def visible_cores() -> int:
    """Returns the number of cores that this process can be scheduled on."""
    if hasattr(os, "sched_getaffinity"):
        return len(os.sched_getaffinity(0)) or 1
    return os.cpu_count() or 1


def cores() -> int:
    """Returns the number of cores that this process can keep busy, within its cgroup's CPU quota.

    A container sees all of its host's cores, but may get the CPU time of only a few.
    """
    limit = _read_cgroup_numbers("cpu.max")
    if not limit:  # cgroup v1 has other file names than v2.
        limit = _read_cgroup_numbers("cpu/cpu.cfs_quota_us", "cpu/cpu.cfs_period_us")
    match limit:
        case [quota, period] if quota > 0:
            return min(visible_cores(), math.ceil(quota / period))
    return visible_cores()


def has_avx512() -> bool:
    """Returns whether the CPU has AVX-512. Always false outside Linux and Windows."""
    if sys.platform == "win32":
        return bool(ctypes.windll.kernel32.IsProcessorFeaturePresent(_WINDOWS_AVX512F))
    return "avx512f" in _processor_flags()


def has_bfloat16() -> bool:
    """Returns whether the CPU has bfloat16 multiplication instructions. False outside Linux."""
    return not _processor_flags().isdisjoint({"avx512_bf16", "amx_bf16"})


def _processor_flags() -> set[str]:
    """Returns a set of strings that includes the CPU's feature flags, such as "avx512f".

    The set holds every word in the first 16 KiB of /proc/cpuinfo. It is empty if that file cannot
    be read.
    """
    with contextlib.suppress(OSError), open("/proc/cpuinfo") as description:
        return set(description.read(2**14).split())
    return set()


def _read_cgroup_numbers(*names: str) -> list[int]:
    """Returns the integers in the named cgroup files, or an empty list if any cannot be read."""
    try:
        return [int(word) for name in names for word in (_CGROUP / name).read_text().split()]
    except (OSError, ValueError):  # The file is absent, or says "max" for no limit.
        return []
