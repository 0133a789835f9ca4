"""Read the host's CPUs and memory, as the CPU affinity and the cgroups limit them.

Importing psutil for these few figures would add a tenth to a plan's time.
"""

import contextlib
import os
import sys
from collections.abc import Collection
from pathlib import Path

from entrypoint.machine.cgroups import Limits
from entrypoint.machine.facts import Cpu, Memory
from entrypoint.machine.kernel_files import sizes_of


def read_cpu(limits: Limits, root: Path = Path("/")) -> Cpu:
    host = os.cpu_count()
    allowed = os.sched_getaffinity(0) if sys.platform == "linux" else None
    return Cpu(
        visible=len(allowed) if allowed else host,
        limit=limits.cpus,
        affinity=cpu_list(allowed) if allowed else None,
        cores=physical_cores(allowed, root) if allowed else None,
        host=host,
        numa_nodes=len(list(root.glob("sys/devices/system/node/node[0-9]*"))) or None,
        flags=cpu_flags(root),
        max_threads=_thread_cap(limits),
    )


def read_memory(limits: Limits) -> Memory:
    host, own = sizes_of("/proc/meminfo"), sizes_of("/proc/self/status")
    launcher_bytes = own.get("RssAnon", 0)  # These do not count as used, because exec frees them.
    swap = host.get("SwapFree", 0)
    return Memory(
        limit=limits.memory,
        high=limits.high,
        used=None if limits.used is None else max(0, limits.used - launcher_bytes),
        cached=limits.cached,
        swap=swap if limits.swap is None else min(swap, limits.swap),
        total=host.get("MemTotal") or None,
        available=host.get("MemAvailable") or None,
        shm=_free_space("/dev/shm"),
    )


def _free_space(folder: str) -> int | None:
    if sys.platform != "linux" or not os.path.isdir(folder):
        return None
    volume = os.statvfs(folder)
    return volume.f_bavail * volume.f_frsize


def cpu_list(cpus: Collection[int]) -> str:
    """Return the CPU numbers in the kernel's list format, such as 0-3,8."""
    members = set(cpus)
    firsts = sorted(cpu for cpu in members if cpu - 1 not in members)
    lasts = sorted(cpu for cpu in members if cpu + 1 not in members)
    ranges = zip(firsts, lasts, strict=True)
    return ",".join(f"{first}-{last}" if first < last else str(first) for first, last in ranges)


def physical_cores(cpus: Collection[int], root: Path) -> int | None:
    """Return how many physical cores these CPUs belong to, or None if the kernel does not say."""
    folder = root / "sys/devices/system/cpu"
    try:
        siblings = (folder / f"cpu{cpu}/topology/thread_siblings_list" for cpu in cpus)
        return len({path.read_text() for path in siblings})
    except OSError:
        return None


def cpu_flags(root: Path) -> tuple[str, ...] | None:
    """Return the CPU's features, or None if /proc/cpuinfo does not list them.

    Their line is called `flags` on x86-64, and `Features` on aarch64.
    """
    with contextlib.suppress(OSError), (root / "proc/cpuinfo").open(errors="replace") as lines:
        for line in lines:
            key, _, value = line.partition(":")
            if key.strip() in ("flags", "Features"):
                return tuple(value.split())
    return None


def _thread_cap(limits: Limits) -> int | None:
    """Return the lower of the cgroup's and the user's thread limits, or None if neither is set."""
    caps = [limits.pids]
    if sys.platform == "linux" and os.geteuid() != 0:  # Root is exempt from RLIMIT_NPROC.
        import resource

        caps.append(resource.getrlimit(resource.RLIMIT_NPROC)[0])
    return min((cap for cap in caps if cap and cap > 0), default=None)
