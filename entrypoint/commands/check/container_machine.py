"""The machine that a manifest gives its container, on a node that may be described."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import cache

from entrypoint.commands.check.manifests.container import MOST_GPUS, Container
from entrypoint.commands.check.manifests.known_engines import IMAGES, any_of
from entrypoint.commands.check.start import Start
from entrypoint.core.code_traits import Input
from entrypoint.core.finding import Finding
from entrypoint.engines.machine_source import Described
from entrypoint.engines.recognition import ENGINES
from entrypoint.machine.facts import Gpu, Install, Machine
from entrypoint.machine.gpu.catalogue import Card, cards_named, with_gpus
from entrypoint.machine.gpu.visibility import CUDA_VISIBLE
from entrypoint.planning.weighing import Doubt

# A folder of the registry may name a maker, as in rocm/vllm; one named cpu or cuda is a team's.
DEVICE_NAMES = {
    "cpu": r"(?<![a-z])cpu(?!.*/)",
    "rocm": r"rocm",
    "xpu": r"xpu|intel",
    "tpu": r"(?<![a-z])tpu",
    "gaudi": r"gaudi|habana",
    "npu": r"ascend",
    "neuron": r"neuron",
    "cuda": r"(cuda|cu1\d\d)(?!.*/)",
}
_DEVICE_SIGNS = {
    device: any_of(sign, *(images.device_patterns.get(device, "") for images in IMAGES.values()))
    for device, sign in DEVICE_NAMES.items()
}
SIZED_DEVICES = ("cpu", "cuda", "rocm")

# Where NVIDIA's runtime is the node's default, the image's own NVIDIA_VISIBLE_DEVICES=all is met.
SHOWN_TO_ALL = Doubt(
    "its node has GPUs, and may show them to a pod that asks for none", Input.VISIBLE_GPUS
)


@dataclass(frozen=True)
class Hardware:
    """What `--machine` and `--gpu` say of the nodes."""

    node: Machine = field(default_factory=Machine)
    cards: tuple[Card, ...] = ()
    count: int | None = None


class Undated(Described):
    """It does not take an engine with no version for the newest release."""

    def machine(self, programs_by_engine: Mapping[str, str]) -> tuple[Machine, list[Finding]]:
        return self.described, []


def machine_of(start: Start, hardware: Hardware, workers: int = 1) -> tuple[Machine, list[Doubt]]:
    """Where nothing counts its GPUs, it has one for each of its `workers`."""
    container, node = start.container, hardware.node
    identity = node.identity
    if container.uid not in (None, identity.uid):
        identity = replace(identity, uid=container.uid, named=None, home=None)
    if container.writable is not None:
        identity = replace(identity, writable=container.writable, unwritable=())
    memory = replace(node.memory, shm=container.shm or node.memory.shm)
    if container.memory:
        memory = replace(memory, limit=container.memory, high=None, used=None, cached=None)
    section, device = ENGINES[start.engine].section, _device(container)
    install = _in_image(start.engine, container.image or "", device, node.installs.get(section))
    machine = replace(
        node,
        platform=container.platform,
        identity=identity,
        cpu=replace(node.cpu, limit=container.cpus or node.cpu.limit),
        memory=memory,
        installs={section: install},
    )
    return _with_cards(machine, start, hardware, install.device, workers)


@cache
def _in_image(engine: str, image: str, device: str, on_node: Install | None) -> Install:
    return IMAGES[engine].install(image, device, on_node)


def _device(container: Container) -> str:
    image, devices = (container.image or "").lower(), container.devices
    named = next((device for device, sign in _DEVICE_SIGNS.items() if sign.search(image)), None)
    if devices.device and named in (None, "cuda"):  # an image's name may be its base's
        return devices.device
    return named or ("cpu" if devices.count == 0 else "cuda")


def _with_cards(
    machine: Machine, start: Start, hardware: Hardware, device: str | None, workers: int
) -> tuple[Machine, list[Doubt]]:
    """A machine file's GPUs come first, then the manifest's own card, then `--gpu`."""
    devices, on_node = start.container.devices, hardware.node.gpus
    if devices.count == 0 and device in SIZED_DEVICES:
        is_near = device != "cpu" and (devices.on_gpu_node or _selected(devices.cards))
        return replace(machine, gpus=()), [SHOWN_TO_ALL] if is_near else []
    if on_node and not hardware.cards:
        count = devices.count or len(on_node)
        return replace(machine, gpus=(on_node * count)[:count]), []
    cards = [card for card in _selected(devices.cards) or hardware.cards if card.device == device]
    if not cards:
        is_counted = devices.count and device in ("cuda", "rocm")
        return replace(machine, gpus=(Gpu(),) * (devices.count or 0) if is_counted else None), []
    doubts = []
    if len({(card.gpu.total, card.gpu.capability) for card in cards}) > 1:
        names = " or ".join(card.name for card in cards)
        doubts.append(Doubt(f"the card may be {names}, and we take the first", Input.CARD))
    stated = devices.count or hardware.count
    if stated is None:
        doubts.append(Doubt("nothing says how many GPUs it gets", Input.GPU_COUNT))
    return with_gpus(machine, [cards[0].gpu] * (stated or _fewest(start, workers))), doubts


@cache
def _selected(terms: tuple[tuple[str, ...], ...]) -> tuple[Card, ...]:
    """The cards that meet every term that we know, smallest first."""
    known = [[cards_named(name) for name in names] for names in terms]
    choices = [[card for cards in term for card in cards] for term in known if all(term)]
    slices = [[card for card in cards if card.profile] for cards in choices]
    if any(slices):  # the other terms name the card that a slice is cut from
        parents = {card.name for cards in choices for card in cards if not card.profile}
        cut = next(filter(None, reversed(slices)))
        choices = [[card for card in cut if card.parent in parents] or cut]
    met = {card for cards in choices for card in cards if all(card in each for each in choices)}
    return tuple(sorted(met, key=lambda card: (card.gpu.total or 0, card.name)))


def _fewest(start: Start, workers: int) -> int:
    """The GPUs that the host must have for the container's own numbers to exist."""
    numbers = re.findall(r"\d{1,4}", start.env.get(CUDA_VISIBLE, ""))
    return min(max([workers, *(int(number) + 1 for number in numbers)]), MOST_GPUS)
