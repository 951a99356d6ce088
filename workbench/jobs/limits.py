"""What this machine, or the container on it, allows: memory and processors.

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
        """With less than this available, a job is stopped before the system picks a victim of its own."""
        return min(max(self.total // 25, 64 * MB), 512 * MB)

    @property
    def kept_back(self) -> int:
        """What runs may not claim: the floor, and room for the kernel, maps, queries and saves."""
        return self.floor + min(self.total // 6, 2 * GB)


def memory() -> Memory:
    host = psutil.virtual_memory()
    total, available = host.total, host.available
    for group in _groups("memory"):
        limit = _number(group / "memory.max") or _number(group / "memory.limit_in_bytes")
        if limit and limit < host.total:
            used = _number(group / "memory.current") or _number(group / "memory.usage_in_bytes") or 0
            stat = _table(group / "memory.stat")
            cache = sum(stat.get(f"total_{k}", stat.get(k, 0)) for k in ("inactive_file", "active_file"))
            total, available = min(total, limit), min(available, max(0, limit - used + cache))
    return Memory(total, min(total, available))


def warn_of_excess(cap: int | None, stacklevel: int) -> None:
    """A cap is only a bound, and the work may need far less, so one that the machine cannot honour is no error."""
    if cap and cap > (total := memory().total):
        warnings.warn(
            f"memory= allows {show_bytes(cap)}, and this machine has {show_bytes(total)}. The run goes ahead, and is "
            "stopped if the machine runs short. If it needs that much, use a larger machine; else lower memory=.",
            stacklevel=stacklevel + 1,
        )


def cpus() -> int:
    """How many threads can run at once, given the affinity mask and any CPU quota."""
    count = os.cpu_count() or 1
    if sys.platform == "linux":
        count = len(os.sched_getaffinity(0))
    for group in _groups("cpu"):
        quota = _number(group / "cpu.max") or _number(group / "cpu.cfs_quota_us")
        period = _number(group / "cpu.max", 1) or _number(group / "cpu.cfs_period_us")
        if quota and period:
            count = min(count, math.floor(quota / period + 0.5))
    return max(1, count)


def oom_kills() -> int:
    """How many processes the system has killed for lack of memory, in the nearest group that counts them."""
    counters = [group / name for group in _groups("memory") for name in ("memory.events", "memory.oom_control")]
    for counter in [*counters, Path("/proc/vmstat")]:
        if (count := _table(counter).get("oom_kill")) is not None:
            return count
    return 0


def _groups(controller: str) -> Iterator[Path]:
    for line in _text(MEMBERSHIP).splitlines():
        _, controllers, path = line.split(":", 2)
        if not controllers or controller in controllers.split(","):
            mount = CGROUP_ROOT / controller if controllers else CGROUP_ROOT
            inner = Path(path.lstrip("/"))
            yield from (mount / level for level in (inner, *inner.parents))


def _text(path: Path) -> str:
    try:
        return path.read_text()
    except OSError:
        return ""


def _number(path: Path, position: int = 0) -> int | None:
    """A whole number in a control file. "max" and -1 both mean that there is no limit."""
    words = _text(path).split()
    return int(words[position]) if position < len(words) and words[position].isdigit() else None


def _table(path: Path) -> dict[str, int]:
    pairs = (line.split() for line in _text(path).splitlines())
    return {pair[0]: int(pair[1]) for pair in pairs if len(pair) == 2 and pair[1].isdigit()}
