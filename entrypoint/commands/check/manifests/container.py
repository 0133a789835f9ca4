"""One container, as any kind of manifest describes it. None is unknown or unlimited."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace

from entrypoint.commands.check.manifests.node import Node
from entrypoint.util.masking import Secrets
from entrypoint.util.units import MIB

DEFAULT_SHM = 64 * MIB  # in Docker and in Kubernetes alike
HIDDEN = "\0"  # stands for a value that the manifest takes from elsewhere, such as a Secret
LONGEST_VALUE = 2**17  # Linux takes no longer argument or variable
MOST_GPUS = 1024


@dataclass(frozen=True)
class Probe:
    node: Node
    port: int | str | None  # text where it names a port that is not declared
    patience: int | None = None  # seconds from the start until it kills the container
    connects_only: bool = False


@dataclass(frozen=True)
class Devices:
    count: int | None = 0
    device: str | None = None  # what an engine must be built for, where they are not NVIDIA's
    # Names of the card. Each group is one term, of which a node must match any name.
    cards: tuple[tuple[str, ...], ...] = ()
    ids: tuple[str, ...] | None = ()  # on a Compose host; None is all of them
    on_gpu_node: bool = False  # it is placed there, and asks for none


@dataclass(frozen=True)
class Container:
    title: str
    platform: str
    node: Node
    image: str | None
    command: tuple[str, ...]  # in place of the image's ENTRYPOINT
    args: tuple[str, ...]
    env: Mapping[str, str]
    variables: Mapping[str, Node] = field(default_factory=dict)  # where each is written
    names: tuple[str, ...] = ()  # its own and its object's
    pod: Node | None = None
    memory: int | None = None
    shares_memory: bool = False  # the limit is the whole pod's
    reserved: int | None = None  # the memory that it requests
    cpus: float | None = None
    shm: int | None = None
    devices: Devices = field(default_factory=Devices)
    uid: int | None = None
    writable: tuple[str, ...] | None = None  # known where the root is read-only
    ports: tuple[int, ...] = ()
    other_ports: tuple[int, ...] = ()  # of sidecars, and of what runs beside the engine
    probes: tuple[Probe, ...] = ()
    files: Mapping[str, str] = field(default_factory=dict)  # mounted text, by path
    format: str | None = None  # KServe's modelFormat
    model_uri: str | None = None  # what a controller mounts at /mnt/models
    host: str | None = None  # the Compose project that it runs in
    replicas: int = 1
    unseen_env: tuple[str, ...] = ()  # sources of variables that are not in the input
    unseen_fields: tuple[str, ...] = ()
    lacks: str | None = None  # what completes it, and is not in the input
    private: Secrets = frozenset()  # its values from env files and Secrets, which are not printed

    @property
    def words(self) -> tuple[str, ...]:
        return (*self.command, *self.args)

    def open_to_gpus(self) -> "Container":
        """Where it asks for none, something that we do not see may still add some."""
        return replace(self, devices=replace(self.devices, count=self.devices.count or None))


@dataclass(frozen=True)
class Unread:
    """A part of the input that may hold an LLM server, and that cannot be checked."""

    file: str
    line: int
    reason: str
    is_broken: bool = False  # not valid, as against not understood
    names_engine: bool = True  # its file does
