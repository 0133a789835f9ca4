"""The machine that a manifest gives its container, on a node that may be described."""

import re
from dataclasses import replace

from entrypoint.check.start import Start
from entrypoint.engines.recognition import ENGINES
from entrypoint.machine.facts import Gpu, Machine
from entrypoint.request.manifests.container import Container

DEVICE_NAMES = {
    "cpu": r"(?<![a-z])cpu",
    "rocm": r"rocm",
    "xpu": r"xpu|intel",
    "tpu": r"(?<![a-z])tpu",
    "cuda": r"cuda|cu1\d\d|(^|/)vllm-openai(:|@|$)",
}


def machine_of(start: Start, node: Machine) -> Machine:
    container, identity = start.container, node.identity
    if container.uid not in (None, identity.uid):
        identity = replace(identity, uid=container.uid, named=None, home=None)
    if container.writable is not None:
        identity = replace(identity, writable=container.writable, unwritable=())
    memory = replace(node.memory, shm=container.shm or node.memory.shm)
    if container.memory:
        memory = replace(memory, limit=container.memory, high=None, used=None, cached=None)
    engine = ENGINES[start.engine]
    on_node = node.installs.get(engine.section)
    install = engine.in_image(container.image or "", _device(container), on_node)
    return replace(
        node,
        platform=container.platform,
        identity=identity,
        cpu=replace(node.cpu, limit=container.cpus or node.cpu.limit),
        memory=memory,
        gpus=_gpus(container.gpus, node.gpus),
        installs={engine.section: install},
    )


def _gpus(count: int | None, on_node: tuple[Gpu, ...] | None) -> tuple[Gpu, ...] | None:
    if count is None:
        return on_node or None
    return ((on_node or (Gpu(),)) * count)[:count]


def _device(container: Container) -> str:
    image = (container.image or "").lower()
    named = (device for device, sign in DEVICE_NAMES.items() if re.search(sign, image))
    return next(named, container.accelerator or ("cpu" if container.gpus == 0 else "cuda"))
