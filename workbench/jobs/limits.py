"""Find out how much memory and how many CPUs this machine, or the container on it, allows.

Control groups of both versions are read, from the process's own group up to the root, since a limit
may be set at any level.
"""

import math
import os
import sys
import warnings
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import psutil

from workbench.units import GB, MB, show_bytes

CGROUP_ROOT = Path("/sys/fs/cgroup")
MEMBERSHIP = Path("/proc/self/cgroup")


@dataclass(frozen=True)
class Memory:
    total: int
    available: int

    @property
    def floor(self) -> int:
        """The available memory below which we stop a job, before the system's OOM killer picks a process itself."""
        return min(max(self.total // 25, 64 * MB), 512 * MB)

    @property
    def kept_back(self) -> int:
        """The memory that runs may not claim: the floor, and room for the kernel, maps, queries and saves."""
        return self.floor + min(self.total // 6, 2 * GB)


def memory() -> Memory:
    """Return the total and available bytes, under the tightest limit. Cached file pages count as available."""
    host = psutil.virtual_memory()
    total, available = host.total, host.available
    for group in _groups("memory"):
        limit = _read_number(group / "memory.max") or _read_number(group / "memory.limit_in_bytes")
        if limit and limit < host.total:
            used = _read_number(group / "memory.current") or _read_number(group / "memory.usage_in_bytes") or 0
            stat = _read_counts(group / "memory.stat")
            cache = sum(stat.get(f"total_{key}", stat.get(key, 0)) for key in ("inactive_file", "active_file"))
            total = min(total, limit)
            available = min(available, max(0, limit - used + cache))
    return Memory(total, min(total, available))


def warn_of_excess(cap: int | None, stacklevel: int) -> None:
    """Warn of a cap above the machine's memory. It is no error: a cap is a bound, and the job may need far less."""
    if not cap:
        return
    total = memory().total
    if cap > total:
        warnings.warn(
            f"memory= allows {show_bytes(cap)}, and this machine has {show_bytes(total)}. The run goes ahead, and is "
            "stopped if the machine runs short. If it needs that much, use a larger machine; else lower memory=.",
            stacklevel=stacklevel + 1,
        )


def cpus() -> int:
    """Return how many threads can run at once, given the affinity mask and any CPU quota."""
    count = os.cpu_count() or 1
    if sys.platform == "linux":
        count = len(os.sched_getaffinity(0))
    for group in _groups("cpu"):
        quota = _read_number(group / "cpu.max") or _read_number(group / "cpu.cfs_quota_us")
        period = _read_number(group / "cpu.max", 1) or _read_number(group / "cpu.cfs_period_us")
        if quota and period:
            count = min(count, math.floor(quota / period + 0.5))
    return max(1, count)


def oom_kills() -> int:
    """Return how many processes the system has killed for lack of memory, in the nearest group that counts them."""
    counters = [group / name for group in _groups("memory") for name in ("memory.events", "memory.oom_control")]
    for counter in [*counters, Path("/proc/vmstat")]:
        counts = _read_counts(counter)
        if "oom_kill" in counts:
            return counts["oom_kill"]
    return 0


def _groups(controller: str) -> Iterator[Path]:
    """Yield the folder of this process's control group, and those of its ancestors. Version 2 names no controllers."""
    for line in _read_text(MEMBERSHIP).splitlines():
        _, controllers, path = line.split(":", 2)
        if not controllers or controller in controllers.split(","):
            mount = CGROUP_ROOT / controller if controllers else CGROUP_ROOT
            inner = Path(path.lstrip("/"))
            yield from (mount / level for level in (inner, *inner.parents))


def _read_text(path: Path) -> str:
    try:
        return path.read_text()
    except OSError:
        return ""


def _read_number(path: Path, position: int = 0) -> int | None:
    """Read an integer from a control file. Return None if there is no limit, which is written as "max" or -1."""
    words = _read_text(path).split()
    return int(words[position]) if position < len(words) and words[position].isdigit() else None


def _read_counts(path: Path) -> dict[str, int]:
    """Read a control file whose lines each have a name and a count."""
    pairs = (line.split() for line in _read_text(path).splitlines())
    return {pair[0]: int(pair[1]) for pair in pairs if len(pair) == 2 and pair[1].isdigit()}
