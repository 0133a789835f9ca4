"""Build fixes in the terms of the platform that the container runs on."""

from entrypoint.core.edits import Fix, MountEmptyDir, SetField
from entrypoint.machine.facts import KUBERNETES, Machine
from entrypoint.util.units import GIB, MIB, ceil_div, round_up


def quantity(size: int) -> str:
    """Return a round Kubernetes quantity of at least `size` bytes."""
    if size > 4 * GIB:
        return f"{ceil_div(size, GIB)}Gi"
    mebibytes = round_up(ceil_div(size, MIB), 256)
    return f"{mebibytes // 1024}Gi" if mebibytes % 1024 == 0 else f"{mebibytes}Mi"


def _docker_size(size: int) -> str:
    return quantity(size).removesuffix("i").lower()


def more_memory(machine: Machine, size: int) -> Fix:
    """Return the fix that sets a memory limit of `size` bytes plus what is already in use."""
    size += machine.memory.used or 0
    if machine.platform in KUBERNETES:
        return Fix("set ", SetField("resources", f"{{limits: {{memory: {quantity(size)}}}}}"))
    if machine.platform == "compose":
        return Fix("set ", SetField("mem_limit", _docker_size(size)))
    if machine.in_container:
        return Fix(f"run the container with `--memory {_docker_size(size)}`")
    return Fix(f"give the engine {quantity(size)} of memory")


def reserve_memory(platform: str, size: int) -> Fix:
    """Return the fix that requests `size` bytes of memory, in Compose or in Kubernetes."""
    if platform == "compose":
        return Fix("set ", SetField("mem_reservation", _docker_size(size)))
    return Fix("set ", SetField("resources", f"{{requests: {{memory: {quantity(size)}}}}}"))


def more_shm(machine: Machine, size: int) -> Fix:
    """Return the fix that gives /dev/shm at least `size` bytes."""
    volume = MountEmptyDir("/dev/shm", f"{{medium: Memory, sizeLimit: {quantity(size)}}}")
    in_pod = Fix("mount ", volume, " at /dev/shm")
    if machine.platform in KUBERNETES:
        return in_pod
    if machine.platform == "compose":
        return Fix("set ", SetField("shm_size", _docker_size(size)))
    docker = f"run the container with `--shm-size {_docker_size(size)}`"
    return Fix(docker) if machine.in_container else Fix(docker, ", or ", in_pod)


def give_gpus(machine: Machine, count: int = 1) -> Fix:
    """Return the fix that gives the container NVIDIA GPUs.

    It always names both Docker's and Kubernetes's setting, because an image is often tried in one
    and then run in the other.
    """
    limits = SetField("resources", f"{{limits: {{nvidia.com/gpu: {count}}}}}")
    if machine.platform in KUBERNETES:
        return Fix("set ", limits, " (in Docker, --gpus all)")
    if machine.platform == "compose":
        others = " (docker run takes --gpus all, and a pod nvidia.com/gpu)"
        return Fix("set ", SetField("gpus", "all"), others)
    return Fix("run the container with `--gpus all`, or in a pod set ", limits)


def give_amd_gpus(machine: Machine, count: int) -> Fix:
    if machine.platform in KUBERNETES:
        return Fix("set ", SetField("resources", f"{{limits: {{amd.com/gpu: {count}}}}}"))
    return Fix(f"give the container /dev/kfd and {count} render devices of /dev/dri")


def writable_volume(machine: Machine, path: str) -> Fix:
    """Return the fix that mounts a writable volume at `path`.

    It asks for `exec`, because Docker mounts a tmpfs `noexec` by default, and the engine loads the
    code that it compiles there.
    """
    if machine.platform in KUBERNETES:
        return Fix("mount ", MountEmptyDir(path), f" at {path}")
    if machine.platform == "compose":
        return Fix("set ", SetField("tmpfs", f'["{path}:exec"]'))
    return Fix(f"run the container with `--tmpfs {path}:exec`")
