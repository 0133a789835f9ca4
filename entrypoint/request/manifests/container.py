"""One container, as any kind of manifest describes it. None is unknown or unlimited."""

from collections.abc import Mapping
from dataclasses import dataclass, field

from entrypoint.request.manifests.node import Node
from entrypoint.units import MIB

DEFAULT_SHM = 64 * MIB  # in Docker and in Kubernetes alike
HIDDEN = "\0"  # stands for a value that the manifest takes from elsewhere, such as a Secret


@dataclass(frozen=True)
class Probe:
    node: Node
    port: int | str | None  # text where it names a port that is not declared
    patience: int | None = None  # seconds from the start until it kills the container
    connects_only: bool = False


@dataclass(frozen=True)
class Container:
    title: str
    platform: str
    node: Node
    image: str | None
    command: tuple[str, ...]  # in place of the image's ENTRYPOINT
    args: tuple[str, ...]
    env: Mapping[str, str]
    memory: int | None = None
    cpus: float | None = None
    shm: int | None = None
    gpus: int | None = 0
    accelerator: str | None = None  # another maker's
    uid: int | None = None
    writable: tuple[str, ...] | None = None  # known where the root is read-only
    ports: tuple[int, ...] = ()
    probes: tuple[Probe, ...] = ()
    files: Mapping[str, str] = field(default_factory=dict)  # mounted text, by path
    format: str | None = None  # KServe's modelFormat
    lacks: str | None = None  # another object that completes it, and is not in the input
