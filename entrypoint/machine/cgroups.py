"""This process's cgroup limits, on v1, v2 and hybrid hosts."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path, PurePosixPath
from typing import TypeVar

from entrypoint.machine.kernel_files import counters_of, held_bytes, shared_bytes, text_of
from entrypoint.machine.mounts import read_mounts

N = TypeVar("N", int, float)

V1_UNLIMITED = 2**60  # v1 spells "none" as a number near 2^63


@dataclass(frozen=True)
class Limits:
    memory: int | None = None
    high: int | None = None
    used: int | None = None
    cached: int | None = None
    shared: int = 0  # tmpfs pages that are charged to a cgroup which we can see
    swap: int | None = None
    cpus: float | None = None
    pids: int | None = None


def read_limits(root: Path = Path("/")) -> Limits:
    memory, cpu, pids = (_lineage(root, name) for name in ("memory", "cpu", "pids"))
    limit, used, cached, shared = _tightest_memory(memory)
    return Limits(
        memory=limit,
        high=_least(_number(folder / "memory.high") for folder in memory),
        used=used,
        cached=cached,
        shared=shared,
        swap=_least(_swap(folder) for folder in memory),
        cpus=_least(_quota(folder) for folder in cpu),
        pids=_least(_number(folder / "pids.max") for folder in pids),
    )


def memory_folder(root: Path = Path("/")) -> Path | None:
    return next(iter(_lineage(root, "memory")), None)


def _lineage(root: Path, controller: str) -> list[Path]:
    """Our cgroup's folder, then its parents up to and including the mount point."""
    memberships = {
        name: fields[2]
        for line in text_of(root / "proc/self/cgroup").splitlines()
        if len(fields := line.split(":", 2)) == 3
        for name in fields[1].split(",")
    }
    is_v1 = controller in memberships
    ours = PurePosixPath(memberships.get(controller if is_v1 else "", "/"))
    # Of several mounts on one point, the last hides the others.
    mounts = dict(_mounts(root, controller if is_v1 else None))
    lineages = []
    for point, mount_root in mounts.items():
        top = root / point.lstrip("/")
        below = ours.relative_to(mount_root).parts if ours.is_relative_to(mount_root) else ()
        if ".." in below or not top.joinpath(*below).is_dir():
            below = ()  # a host path that the container cannot see; the mount is our cgroup
        lineages.append([top.joinpath(*below[:depth]) for depth in range(len(below), -1, -1)])
    return max(lineages, key=len, default=[])


def _mounts(root: Path, v1_controller: str | None) -> Iterator[tuple[str, str]]:
    for mount in read_mounts(root):
        if v1_controller is None:
            wanted = mount.kind == "cgroup2"
        else:
            wanted = mount.kind == "cgroup" and v1_controller in mount.options
        if wanted:
            yield mount.point, mount.root


def _tightest_memory(lineage: list[Path]) -> tuple[int | None, int | None, int | None, int]:
    """The least limit; the use that leaves the least room at any level; page cache; tmpfs."""
    levels, shared = [], 0
    for folder in lineage:
        stat = counters_of(folder / "memory.stat")
        own = _least([_number(folder / "memory.max"), _number(folder / "memory.limit_in_bytes")])
        limit = _least([own, stat.get("hierarchical_memory_limit")])
        if limit and limit < V1_UNLIMITED:
            levels.append((limit, held_bytes(stat), _cached(stat)))
            shared = max(shared, shared_bytes(stat))
    if not levels:
        return None, None, None, 0
    least = min(limit for limit, _, _ in levels)
    room, cached = min((limit - used, cached) for limit, used, cached in levels)
    return least, least - room, cached, shared


def _cached(stat: dict[str, int]) -> int:
    return max(0, stat.get("total_cache", stat.get("file", 0)) - shared_bytes(stat))


def _swap(folder: Path) -> int | None:
    both = _number(folder / "memory.memsw.limit_in_bytes")
    if both is not None and both < V1_UNLIMITED:
        return max(0, both - (_number(folder / "memory.limit_in_bytes") or 0))
    return _number(folder / "memory.swap.max")


def _quota(folder: Path) -> float | None:
    fields = text_of(folder / "cpu.max").split() or [
        text_of(folder / name) for name in ("cpu.cfs_quota_us", "cpu.cfs_period_us")
    ]
    if len(fields) != 2 or not all(field.isdecimal() and int(field) for field in fields):
        return None
    return int(fields[0]) / int(fields[1])


def _least(values: Iterable[N | None]) -> N | None:
    return min((value for value in values if value is not None), default=None)


def _number(path: Path) -> int | None:
    text = text_of(path)
    return int(text) if text.isdecimal() else None
