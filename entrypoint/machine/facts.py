"""What is known about a machine. None is unknown. Field names are the machine file's keys."""

import posixpath
from collections.abc import Mapping
from dataclasses import dataclass, field

PLATFORMS = ("none", "docker", "podman", "compose", "kubernetes", "kserve", "openshift")
KUBERNETES = ("kubernetes", "kserve", "openshift")


@dataclass(frozen=True)
class Cpu:
    visible: int | None = None
    limit: float | None = None  # the CFS quota
    affinity: str | None = None  # as the kernel lists it: 0-3,8
    cores: int | None = None  # physical cores among the visible CPUs
    host: int | None = None
    numa_nodes: int | None = None
    flags: tuple[str, ...] | None = None
    max_threads: int | None = None


@dataclass(frozen=True)
class Memory:
    limit: int | None = None
    high: int | None = None  # cgroup v2 throttles above this
    used: int | None = None  # under the limit, by other processes; page cache is not use
    leftover: int | None = None  # the part of `used` that other containers left in a tmpfs
    cached: int | None = None
    swap: int | None = None  # what this container may still swap out
    total: int | None = None
    available: int | None = None
    shm: int | None = None

    @property
    def host_room(self) -> int | None:
        return self.available or self.total


@dataclass(frozen=True)
class Identity:
    uid: int | None = None
    named: bool | None = None
    home: str | None = None  # from passwd
    passwd_writable: bool | None = None
    writable: tuple[str, ...] | None = None
    unwritable: tuple[str, ...] = ()  # exceptions below a writable folder
    readable: tuple[str, ...] = ()  # caches that already hold something, and files below HOME
    full: tuple[str, ...] | None = None  # writable, but with too little room for a cache
    in_memory: tuple[str, ...] | None = None  # writable, on a tmpfs
    no_exec: tuple[str, ...] | None = None  # writable, on a mount that loads no compiled code
    pid_one: bool | None = None

    def can_write(self, path: str) -> bool | None:
        return None if self.writable is None else self.tried_for(path) in self.writable

    def is_no_exec(self, path: str) -> bool:
        return self.tried_for(path) in (self.no_exec or ())

    def tried_for(self, path: str) -> str:
        """The nearest listed folder at or above `path`, which answers for it."""
        listed, path = (*(self.writable or ()), *self.unwritable), posixpath.normpath(path)
        while path not in listed and path != posixpath.dirname(path):
            path = posixpath.dirname(path)
        return path


@dataclass(frozen=True)
class Gpu:
    name: str | None = None
    capability: str | None = None
    total: int | None = None  # as CUDA reports it
    free: int | None = None
    uuid: str | None = None
    mig: bool = False
    unified: bool = False
    gfx: str | None = None  # AMD's counterpart of the capability: gfx942

    @property
    def sm(self) -> int | None:
        """8.9 as 89."""
        major, _, minor = (self.capability or "").partition(".")
        return int(major) * 10 + int(minor or 0) if major else None

    @property
    def free_bytes(self) -> int | None:
        return self.total if self.free is None else self.free


@dataclass(frozen=True)
class Compilers:
    c: bool | None = None
    cxx: bool | None = None


@dataclass(frozen=True)
class CudaLibraries:
    driver_cuda: str | None = None  # the newest CUDA that the driver runs
    compat: str | None = None  # the version of a forward-compatibility libcuda that loads first
    compat_folder: str | None = None
    home_exists: bool | None = None  # CUDA_HOME, where it is set
    plugin_mounted: bool | None = None  # GKE's device plugin mounted the driver, with its GPUs


@dataclass(frozen=True)
class Install:
    """An installed engine. Each engine's folder adds the facts that are its own."""

    device: str | None = None  # what it was built for
    devices: tuple[Gpu, ...] | None = None  # where it lists them itself, under its own names
    version: str | int | None = None


@dataclass(frozen=True)
class Machine:
    platform: str | None = None
    identity: Identity = field(default_factory=Identity)
    cpu: Cpu = field(default_factory=Cpu)
    memory: Memory = field(default_factory=Memory)
    gpus: tuple[Gpu, ...] | None = ()  # all that NVML shows; None where it would not say
    driver: str | None = None
    cuda: CudaLibraries = field(default_factory=CudaLibraries)
    tcmalloc: str | None = None
    compilers: Compilers = field(default_factory=Compilers)
    installs: Mapping[str, Install] = field(default_factory=dict)  # by the key of their section

    @property
    def driver_branch(self) -> int | None:
        return branch_of(self.driver)

    @property
    def in_container(self) -> bool:
        return self.platform not in (None, "none")


def branch_of(driver: str | None) -> int | None:
    """Return 580 for the driver version 580.65.06."""
    return int(driver.partition(".")[0]) if driver and driver[0].isdigit() else None
