"""Imitate a pod with child cgroups and a mount namespace that shows only them.

No container runtime is needed.
"""

import contextlib
import os
import shlex
import signal
import threading
import time
import uuid
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from lab.home import home

MIB, GIB = 2**20, 2**30
CGROUPS = Path("/sys/fs/cgroup")
CFS_PERIOD_US = 100_000  # the kernel's default
MOST_CPU_SHARES = 2**18


@dataclass(frozen=True)
class Pod:
    memory: int
    cpus: float = 2
    shm: int = 64 * MIB  # Docker's default
    uid: int | None = None
    pid_one: bool = False
    timed: bool = False  # A timed pod gets CPU priority over the machine's other work.
    # If any mounts are given, the root is read-only, and the first is also mounted at /tmp.
    mounts: tuple[Path, ...] = ()
    disk_rate: int | None = None  # the limit on reads from the lab's disk, in bytes a second


def why_no_pods() -> str | None:
    if os.geteuid() != 0:
        return "needs root, to make cgroups and namespaces"
    if not all(os.access(CGROUPS / name / "tasks", os.W_OK) for name in ("memory", "cpu")):
        return "needs writable cgroup v1 memory and cpu controllers"
    return None


def own_cgroup(controller: str) -> Path:
    for line in Path("/proc/self/cgroup").read_text().splitlines():
        _, controllers, path = line.split(":", 2)
        if controller in controllers.split(","):
            return CGROUPS / controller / path.lstrip("/")
    raise LookupError(f"this process has no v1 {controller} cgroup")


@dataclass(frozen=True)
class Cgroups:
    pod: Pod
    memory: Path
    cpu: Path
    disk: Path | None = None

    def command(self, argv: Sequence[str | Path]) -> list[str]:
        """Return a command that enters the pod and execs `argv` there."""
        folders = [shlex.quote(str(folder)) for folder in (self.memory, self.cpu)]
        steps = [f"echo $$ > {folder}/cgroup.procs" for folder in folders]
        if self.disk:
            steps += [f"echo $$ > {shlex.quote(str(self.disk))}/cgroup.procs"]
        steps += self._read_only_root()
        steps += [
            f"mount --bind {folders[0]} {CGROUPS}/memory",
            f"mount --bind {folders[1]} {CGROUPS}/cpu",
            f"mount -t tmpfs -o size={self.pod.shm},mode=1777 shm /dev/shm",
            'exec "$@"',
        ]
        command = ["unshare", "--mount", "sh", "-ec", "; ".join(steps), "pod"]
        if self.pod.pid_one:
            command += ["unshare", "--pid", "--fork", "--kill-child", "--mount-proc"]
        if self.pod.uid is not None:
            command += ["setpriv", f"--reuid={self.pod.uid}", "--regid=0", "--clear-groups"]
        return [*command, *map(str, argv)]

    def _read_only_root(self) -> list[str]:
        mounts = [shlex.quote(str(folder)) for folder in self.pod.mounts]
        if not mounts:
            return []
        steps = [f"mount --bind {folder} {folder}" for folder in mounts]
        return [*steps, f"mount --bind {mounts[0]} /tmp", "mount -o remount,bind,ro /"]

    def pids(self) -> list[int]:
        return [int(pid) for pid in (self.memory / "cgroup.procs").read_text().split()]

    def kill(self) -> None:
        while pids := self.pids():
            for pid in pids:
                with contextlib.suppress(ProcessLookupError):
                    os.kill(pid, signal.SIGKILL)
            time.sleep(0.02)

    def oom_kills(self) -> int:
        return self._counter("memory.oom_control", "oom_kill")

    def anonymous(self) -> int:
        """Return the bytes of the pod's memory that the kernel cannot reclaim."""
        return self._counter("memory.stat", "total_rss") + self._counter(
            "memory.stat", "total_shmem"
        )

    @contextlib.contextmanager
    def watching(self) -> Iterator[list[int]]:
        """Yield a growing list of samples of `anonymous`.

        The kernel's own peak figure cannot be used, because it includes the page cache.
        """
        samples, done = [self.anonymous()], threading.Event()

        def sample() -> None:
            while not done.wait(0.1):
                samples.append(self.anonymous())

        watcher = threading.Thread(target=sample)
        watcher.start()
        try:
            yield samples
        finally:
            done.set()
            watcher.join()

    def _counter(self, file: str, key: str) -> int:
        return int(dict(map(str.split, (self.memory / file).read_text().splitlines()))[key])


@contextlib.contextmanager
def limited(pod: Pod) -> Iterator[Cgroups]:
    name = f"llm-entrypoint-{uuid.uuid4().hex[:8]}"
    disk = own_cgroup("blkio") / name if pod.disk_rate else None
    cgroups = Cgroups(pod, own_cgroup("memory") / name, own_cgroup("cpu") / name, disk)
    with contextlib.ExitStack() as cleanup:
        for folder in filter(None, (cgroups.memory, cgroups.cpu, disk)):
            folder.mkdir()
            cleanup.callback(folder.rmdir)
        cleanup.callback(cgroups.kill)
        (cgroups.memory / "memory.limit_in_bytes").write_text(str(pod.memory))
        (cgroups.memory / "memory.swappiness").write_text("0")
        (cgroups.cpu / "cpu.cfs_quota_us").write_text(str(int(pod.cpus * CFS_PERIOD_US)))
        if pod.timed:
            (cgroups.cpu / "cpu.shares").write_text(str(MOST_CPU_SHARES))
        if disk:
            (disk / "blkio.throttle.read_bps_device").write_text(f"{_lab_disk()} {pod.disk_rate}")
        yield cgroups


def _lab_disk() -> str:
    """Return the device number of the lab's whole disk, because a partition cannot be throttled."""
    device = home().stat().st_dev
    block = Path(f"/sys/dev/block/{os.major(device)}:{os.minor(device)}").resolve()
    whole = block.parent if (block / "partition").exists() else block
    return (whole / "dev").read_text().strip()


def evict(paths: Iterable[Path]) -> None:
    """Drop files from the page cache.

    Pages that are already cached are charged to another cgroup, which can hide an OOM kill.
    """
    os.sync()
    for path in paths:
        for file in filter(Path.is_file, path.rglob("*") if path.is_dir() else [path]):
            with file.open("rb") as handle:
                os.posix_fadvise(handle.fileno(), 0, 0, os.POSIX_FADV_DONTNEED)
