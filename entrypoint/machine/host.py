"""CPUs and memory: the host's, narrowed by affinity and cgroups."""

import contextlib
import os
import re
import sys
from collections.abc import Collection
from pathlib import Path

import psutil

from entrypoint.machine.cgroups import Limits
from entrypoint.machine.facts import Cpu, Memory


def read_cpu(limits: Limits, root: Path = Path("/")) -> Cpu:
    host = psutil.cpu_count()
    allowed = psutil.Process().cpu_affinity() if sys.platform == "linux" else None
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
    host = psutil.virtual_memory()
    own = psutil.Process().memory_info()
    # Our own pages are freed by exec.
    ours = own.rss - getattr(own, "shared", 0)
    swap = _free_swap()
    return Memory(
        limit=limits.memory,
        high=limits.high,
        used=None if limits.used is None else max(0, limits.used - ours),
        cached=limits.cached,
        swap=swap if limits.swap is None else min(swap, limits.swap),
        total=host.total or None,
        available=host.available or None,
        shm=psutil.disk_usage("/dev/shm").free if os.path.isdir("/dev/shm") else None,
    )


def _free_swap() -> int:
    with contextlib.suppress(OSError):  # psutil's call warns where /proc/vmstat is masked
        if match := re.search(r"SwapFree:\s+(\d+) kB", Path("/proc/meminfo").read_text()):
            return int(match[1]) * 1024
    return 0


def cpu_list(cpus: Collection[int]) -> str:
    members = set(cpus)
    firsts = sorted(cpu for cpu in members if cpu - 1 not in members)
    lasts = sorted(cpu for cpu in members if cpu + 1 not in members)
    return ",".join(f"{a}-{b}" if a < b else str(a) for a, b in zip(firsts, lasts, strict=True))


def physical_cores(cpus: Collection[int], root: Path) -> int | None:
    folder = root / "sys/devices/system/cpu"
    try:
        return len({(folder / f"cpu{n}/topology/thread_siblings_list").read_text() for n in cpus})
    except OSError:
        return None


def cpu_flags(root: Path) -> tuple[str, ...] | None:
    """`flags` on x86-64, `Features` on aarch64."""
    with contextlib.suppress(OSError), (root / "proc/cpuinfo").open(errors="replace") as lines:
        for line in lines:
            key, _, value = line.partition(":")
            if key.strip() in ("flags", "Features"):
                return tuple(value.split())
    return None


def _thread_cap(limits: Limits) -> int | None:
    caps = [limits.pids]
    if sys.platform == "linux" and os.geteuid() != 0:  # root is exempt from RLIMIT_NPROC
        caps.append(psutil.Process().rlimit(psutil.RLIMIT_NPROC)[0])
    return min((cap for cap in caps if cap and cap > 0), default=None)
