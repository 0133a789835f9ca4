"""Read the mounts that this process sees, and how much memory a pod's tmpfs volumes hold."""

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
# Less than this is ignored, because Secrets and tokens lie on tmpfs too, and hold 1 MiB at most.
LEAST_LEFTOVER = 4 * MIB
# These filesystems depend on no server. Any other kind may be a network filesystem, or FUSE.
LOCAL_KINDS = ("overlay", "ext4", "xfs", "btrfs", "zfs", "tmpfs", "squashfs", "erofs")
TOKEN_VOLUME = "/kubernetes.io/serviceaccount"


class MountPoint(NamedTuple):
    device: str
    root: str  # This is the folder of the filesystem that is mounted.
    point: str
    kind: str
    options: tuple[str, ...]


class Tmpfs(NamedTuple):
    point: str
    size: int
    used: int


@functools.cache
def read_mounts(root: Path) -> tuple[MountPoint, ...]:
    """Return the mounts that this process sees.

    The result is cached, because a node with many pods has thousands of mounts, and the test of
    each folder needs them.
    """
    mounts = []
    for line in text_of(root / "proc/self/mountinfo").splitlines():
        mount, _, filesystem = (part.split() for part in line.partition(" - "))
        if len(mount) >= 5 and len(filesystem) >= 3:
            top, point = _unescape(mount[3]), _unescape(mount[4])
            options = tuple(filesystem[-1].split(","))
            mounts.append(MountPoint(mount[2], top, point, filesystem[0], options))
    return tuple(mounts)


def _unescape(path: str) -> str:
    """Decode the octal escapes that mountinfo uses for spaces and the like."""
    return re.sub(r"\\([0-7]{3})", lambda match: chr(int(match[1], 8)), path)


def kind_of(path: str) -> str | None:
    """Return the kind of filesystem that holds the path, or None if it is unknown."""
    try:
        device = os.stat(path).st_dev
    except OSError:
        return None
    number = f"{os.major(device)}:{os.minor(device)}"
    return next((mount.kind for mount in read_mounts(ROOT) if mount.device == number), None)


def is_on_tmpfs(path: str) -> bool:
    return kind_of(path) == "tmpfs"


def nearest_existing(path: str) -> str:
    path = os.path.abspath(path)
    while not os.path.lexists(path):
        path = os.path.dirname(path)
    return path


def free_space(path: str) -> tuple[int, str | None] | None:
    """Return the most bytes that this user can write below a path, and the filesystem's kind.

    Return None if that is unknown. Some network and FUSE mounts report no size.
    """
    path = nearest_existing(path)
    try:
        usage = os.statvfs(path)
    except OSError:
        return None
    blocks = usage.f_bavail if os.geteuid() else usage.f_bfree  # Root may use the reserved blocks.
    return (blocks * usage.f_frsize, kind_of(path)) if usage.f_blocks else None


def may_hang(path: str, mounts: Iterable[MountPoint]) -> bool:
    """Return whether the path lies below a mount that may stop answering.

    This compares names only, because touching the path is what could hang.
    """
    above = (mount for mount in mounts if f"{path}/".startswith(os.path.join(mount.point, "")))
    return any(mount.kind not in LOCAL_KINDS for mount in above)


def tmpfs_use() -> Iterator[Tmpfs]:
    """Yield the size and the use of each tmpfs that is mounted whole.

    If only a part of a tmpfs is mounted, such as a driver's socket, then it belongs to the host.
    """
    visible = {mount.point: mount for mount in read_mounts(ROOT)}.values()
    whole = (mount for mount in visible if mount.kind == "tmpfs" and mount.root == "/")
    for mount in {mount.device: mount for mount in whole}.values():
        # The runtime hides paths in /proc and /sys behind empty tmpfs mounts.
        if not mount.point.startswith(("/proc/", "/sys/")):
            with contextlib.suppress(OSError):
                volume = os.statvfs(mount.point)
                size, free = volume.f_blocks * volume.f_frsize, volume.f_bfree * volume.f_frsize
                yield Tmpfs(mount.point, size, size - free)


def with_leftovers(memory: Memory, volumes: Iterable[Tmpfs], charged_to_us: int) -> Memory:
    """Return `memory` with the files that other containers left in tmpfs counted as used.

    What a dead container wrote stays charged to the pod's cgroup, which is not visible from here.
    `charged_to_us` gives the bytes in tmpfs that our own cgroups already count.
    """
    if not memory.limit:
        return memory
    pod_volumes = [volume for volume in volumes if not _belongs_to_host(volume, memory)]
    # The kubelet makes a tmpfs no larger than the pod's limit. A token volume that is larger than
    # this container's limit therefore shows that the pod has that much more memory.
    token_sizes = [volume.size for volume in pod_volumes if volume.point.endswith(TOKEN_VOLUME)]
    pod_limit = max([memory.limit, *token_sizes])
    # A volume that is larger than the pod's limit may be the host's, so only its use beyond that
    # excess counts.
    held = sum(max(0, volume.used - max(0, volume.size - pod_limit)) for volume in pod_volumes)
    leftover = held - charged_to_us - (pod_limit - memory.limit)
    if leftover < LEAST_LEFTOVER:
        return memory
    return replace(memory, used=(memory.used or 0) + leftover, leftover=leftover)


def _belongs_to_host(volume: Tmpfs, memory: Memory) -> bool:
    """Return whether the volume looks like the node's own /dev/shm, which hostIPC mounts.

    That volume has the kernel's default size, which is half of the host's memory.
    """
    return memory.total is not None and abs(2 * volume.size - memory.total) < MIB
