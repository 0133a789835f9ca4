"""Read this process's cgroup limits, on v1, v2 and hybrid hosts."""

from collections.abc import Iterable, Iterator
from pathlib import Path, PurePosixPath
from typing import NamedTuple, TypeVar

from entrypoint.machine.kernel_files import counters_of, held_bytes, shared_bytes, text_of
from entrypoint.machine.mounts import read_mounts

N = TypeVar("N", int, float)

V1_UNLIMITED = 2**60  # cgroup v1 writes "no limit" as a number near 2^63.


class Limits(NamedTuple):
    """These are the tightest limits of our cgroup and its parents. None means no known limit."""

    memory: int | None = None
    high: int | None = None
    used: int | None = None
    cached: int | None = None
    shared: int = 0  # This counts the bytes in tmpfs that are charged to a visible cgroup.
    swap: int | None = None
    cpus: float | None = None
    pids: int | None = None


def read_limits(root: Path = Path("/")) -> Limits:
    memory, cpu, pids = (_own_and_parents(root, name) for name in ("memory", "cpu", "pids"))
    limit, used, cached, shared = _tightest_memory(memory)
    return Limits(
        memory=limit,
        high=_smallest(_read_number(folder / "memory.high") for folder in memory),
        used=used,
        cached=cached,
        shared=shared,
        swap=_smallest(_swap_limit(folder) for folder in memory),
        cpus=_smallest(_cpu_quota(folder) for folder in cpu),
        pids=_smallest(_read_number(folder / "pids.max") for folder in pids),
    )


def memory_folder(root: Path = Path("/")) -> Path | None:
    """Return the folder of this process's memory cgroup, or None if none is mounted."""
    return next(iter(_own_and_parents(root, "memory")), None)


def _own_and_parents(root: Path, controller: str) -> list[Path]:
    """Return the folder of this process's cgroup, then its parents up to the mount point itself."""
    memberships = {
        name: fields[2]
        for line in text_of(root / "proc/self/cgroup").splitlines()
        if len(fields := line.split(":", 2)) == 3
        for name in fields[1].split(",")
    }
    is_v1 = controller in memberships
    own_path = PurePosixPath(memberships.get(controller if is_v1 else "", "/"))
    # If several mounts share a mount point, the last one hides the others.
    mounts = dict(_mounts(root, controller if is_v1 else None))
    lineages = []
    for point, mount_root in mounts.items():
        top = root / point.lstrip("/")
        is_inside = own_path.is_relative_to(mount_root)
        below = own_path.relative_to(mount_root).parts if is_inside else ()
        if ".." in below or not top.joinpath(*below).is_dir():
            # The path is the host's and is not visible here, so the mount point is our cgroup.
            below = ()
        lineages.append([top.joinpath(*below[:depth]) for depth in range(len(below), -1, -1)])
    return max(lineages, key=len, default=[])


def _mounts(root: Path, v1_controller: str | None) -> Iterator[tuple[str, str]]:
    """Yield the mount point and the root of each mount of a v1 controller, or of v2 for None."""
    for mount in read_mounts(root):
        if v1_controller is None:
            wanted = mount.kind == "cgroup2"
        else:
            wanted = mount.kind == "cgroup" and v1_controller in mount.options
        if wanted:
            yield mount.point, mount.root


def _tightest_memory(lineage: list[Path]) -> tuple[int | None, int | None, int | None, int]:
    """Return the smallest memory limit, the bytes in use, the page cache and the bytes in tmpfs.

    A parent may have less free than its child. The use is therefore reported so that the limit
    minus the use equals the least free memory at any level.
    """
    levels, shared = [], 0
    for folder in lineage:
        stat = counters_of(folder / "memory.stat")
        own = _smallest(
            [_read_number(folder / "memory.max"), _read_number(folder / "memory.limit_in_bytes")]
        )
        limit = _smallest([own, stat.get("hierarchical_memory_limit")])
        if limit and limit < V1_UNLIMITED:
            levels.append((limit, held_bytes(stat), _page_cache(stat)))
            shared = max(shared, shared_bytes(stat))
    if not levels:
        return None, None, None, 0
    smallest_limit = min(limit for limit, _, _ in levels)
    least_free, cached = min((limit - used, cached) for limit, used, cached in levels)
    return smallest_limit, smallest_limit - least_free, cached, shared


def _page_cache(stat: dict[str, int]) -> int:
    return max(0, stat.get("total_cache", stat.get("file", 0)) - shared_bytes(stat))


def _swap_limit(folder: Path) -> int | None:
    """Return a cgroup's swap limit, or None if it has none. v1 limits memory and swap together."""
    memory_and_swap = _read_number(folder / "memory.memsw.limit_in_bytes")
    if memory_and_swap is not None and memory_and_swap < V1_UNLIMITED:
        return max(0, memory_and_swap - (_read_number(folder / "memory.limit_in_bytes") or 0))
    return _read_number(folder / "memory.swap.max")


def _cpu_quota(folder: Path) -> float | None:
    """Return a cgroup's CFS quota as a number of CPUs, or None if it has none."""
    fields = text_of(folder / "cpu.max").split() or [
        text_of(folder / name) for name in ("cpu.cfs_quota_us", "cpu.cfs_period_us")
    ]
    if len(fields) != 2 or not all(field.isdecimal() and int(field) for field in fields):
        return None
    return int(fields[0]) / int(fields[1])


def _smallest(values: Iterable[N | None]) -> N | None:
    return min((value for value in values if value is not None), default=None)


def _read_number(path: Path) -> int | None:
    text = text_of(path)
    return int(text) if text.isdecimal() else None
