"""The mounts that this process sees, and what a pod's tmpfs volumes hold."""

import contextlib
import functools
import os
import re
from collections.abc import Iterable, Iterator
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

from entrypoint.machine.facts import Memory
from entrypoint.machine.kernel_files import text_of
from entrypoint.util.units import MIB

ROOT = Path("/")
LEAST_LEFTOVER = 4 * MIB  # Secrets and tokens lie on tmpfs too, and hold 1 MiB at most
# No server has to answer for these. Any other kind may be a network's, or FUSE.
LOCAL_KINDS = ("overlay", "ext4", "xfs", "btrfs", "zfs", "tmpfs", "squashfs", "erofs")
TOKEN_VOLUME = "/kubernetes.io/serviceaccount"


class MountPoint(NamedTuple):
    device: str
    root: str  # of the filesystem, the folder that is mounted
    point: str
    kind: str
    options: tuple[str, ...]


class Tmpfs(NamedTuple):
    point: str
    size: int
    used: int


@functools.cache
def read_mounts(root: Path) -> tuple[MountPoint, ...]:
    """Read once: a node with many pods has thousands, and each folder that we try asks."""
    mounts = []
    for line in text_of(root / "proc/self/mountinfo").splitlines():
        mount, _, filesystem = (part.split() for part in line.partition(" - "))
        if len(mount) >= 5 and len(filesystem) >= 3:
            top, point = _unescape(mount[3]), _unescape(mount[4])
            options = tuple(filesystem[-1].split(","))
            mounts.append(MountPoint(mount[2], top, point, filesystem[0], options))
    return tuple(mounts)


def _unescape(path: str) -> str:
    return re.sub(r"\\([0-7]{3})", lambda match: chr(int(match[1], 8)), path)


def is_on_tmpfs(path: str) -> bool:
    try:
        device = os.stat(path).st_dev
    except OSError:
        return False
    number = f"{os.major(device)}:{os.minor(device)}"
    return any(mount.device == number and mount.kind == "tmpfs" for mount in read_mounts(ROOT))


def may_hang(path: str, mounts: Iterable[MountPoint]) -> bool:
    """By its name alone, as asking is what hangs."""
    above = (mount for mount in mounts if f"{path}/".startswith(os.path.join(mount.point, "")))
    return any(mount.kind not in LOCAL_KINDS for mount in above)


def tmpfs_use() -> Iterator[Tmpfs]:
    """Of those that are mounted whole. A part of one is the host's, such as a driver's socket."""
    visible = {mount.point: mount for mount in read_mounts(ROOT)}.values()
    whole = (mount for mount in visible if mount.kind == "tmpfs" and mount.root == "/")
    for mount in {mount.device: mount for mount in whole}.values():
        if not mount.point.startswith(("/proc/", "/sys/")):  # the runtime's empty masks
            with contextlib.suppress(OSError):
                volume = os.statvfs(mount.point)
                size, free = volume.f_blocks * volume.f_frsize, volume.f_bfree * volume.f_frsize
                yield Tmpfs(mount.point, size, size - free)


def with_leftovers(memory: Memory, volumes: Iterable[Tmpfs], charged_to_us: int) -> Memory:
    """What a dead container wrote stays charged to the pod's cgroup, which we cannot see."""
    if not memory.limit:
        return memory
    of_pod = [volume for volume in volumes if not _is_hosts(volume, memory)]
    # The kubelet sizes a tmpfs as the pod's limit at most, so a larger one shows room beyond ours.
    tokens = [volume.size for volume in of_pod if volume.point.endswith(TOKEN_VOLUME)]
    room = max([memory.limit, *tokens]) - memory.limit
    held = sum(max(0, volume.used - max(0, volume.size - memory.limit - room)) for volume in of_pod)
    leftover = held - charged_to_us - room
    if leftover < LEAST_LEFTOVER:
        return memory
    return replace(memory, used=(memory.used or 0) + leftover, leftover=leftover)


def _is_hosts(volume: Tmpfs, memory: Memory) -> bool:
    """The node's own /dev/shm, under hostIPC, has the kernel's default size: half of the memory."""
    return memory.total is not None and abs(2 * volume.size - memory.total) < MIB
