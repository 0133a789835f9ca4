"""Word a fix for the platform at hand."""

from entrypoint.machine.facts import Machine
from entrypoint.units import GIB, MIB, ceil_div, round_up

KUBERNETES = ("kubernetes", "kserve", "openshift")


def quantity(size: int) -> str:
    """A round Kubernetes quantity of at least `size`."""
    if size > 4 * GIB:
        return f"{ceil_div(size, GIB)}Gi"
    mebibytes = round_up(ceil_div(size, MIB), 256)
    return f"{mebibytes // 1024}Gi" if mebibytes % 1024 == 0 else f"{mebibytes}Mi"


def _docker_size(size: int) -> str:
    return quantity(size).removesuffix("i").lower()


def more_memory(machine: Machine, size: int) -> str:
    size += machine.memory.used or 0
    if machine.platform in KUBERNETES:
        return f"set `resources: {{limits: {{memory: {quantity(size)}}}}}`"
    if machine.platform == "compose":
        return f"set `mem_limit: {_docker_size(size)}`"
    if machine.in_container:
        return f"run the container with `--memory {_docker_size(size)}`"
    return f"give it {quantity(size)} of memory"


def reserve_memory(platform: str, size: int) -> str:
    if platform == "compose":
        return f"set `mem_reservation: {_docker_size(size)}`"
    return f"set `resources: {{requests: {{memory: {quantity(size)}}}}}`"


def more_shm(machine: Machine, size: int) -> str:
    volume = f"`emptyDir: {{medium: Memory, sizeLimit: {quantity(size)}}}`"
    if machine.platform in KUBERNETES:
        return f"mount {volume} at /dev/shm"
    if machine.platform == "compose":
        return f"set `shm_size: {_docker_size(size)}`"
    docker = f"run the container with `--shm-size {_docker_size(size)}`"
    return docker if machine.in_container else f"{docker}, or mount {volume} at /dev/shm"


def give_gpus(machine: Machine, count: int = 1) -> str:
    """Both spellings always: an image is tried in Docker and then deployed, or the reverse."""
    limits = f"`resources: {{limits: {{nvidia.com/gpu: {count}}}}}`"
    if machine.platform in KUBERNETES:
        return f"set {limits} (in Docker, --gpus all)"
    if machine.platform == "compose":
        return "set `gpus: all` (docker run takes --gpus all, and a pod nvidia.com/gpu)"
    return f"run the container with `--gpus all`, or in a pod set {limits}"


def writable_volume(machine: Machine, path: str) -> str:
    if machine.platform in KUBERNETES:
        return f"mount `emptyDir: {{}}` at {path}"
    if machine.platform == "compose":
        return f"set `tmpfs: [{path}]`"
    return f"run the container with `--tmpfs {path}`"
