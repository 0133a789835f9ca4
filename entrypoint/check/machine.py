"""The machine that a manifest gives its container, on a node that may be described."""

import re
from dataclasses import replace

from entrypoint.check.start import Start
from entrypoint.machine.facts import Gpu, LlamaServer, Machine, Vllm
from entrypoint.request.invocation import VLLM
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
    device = _device(container)
    vllm = node.vllm or Vllm()
    llama = node.llama_server or LlamaServer()
    vllm = replace(vllm, version=vllm.version or _version(container), device=vllm.device or device)
    return replace(
        node,
        platform=container.platform,
        identity=identity,
        cpu=replace(node.cpu, limit=container.cpus or node.cpu.limit),
        memory=memory,
        gpus=_gpus(container.gpus, node.gpus),
        vllm=vllm if start.engine == VLLM else None,
        llama_server=replace(llama, device=llama.device or device, devices=None),
    )


def _gpus(count: int | None, on_node: tuple[Gpu, ...] | None) -> tuple[Gpu, ...] | None:
    if count is None:
        return on_node or None
    return ((on_node or (Gpu(),)) * count)[:count]


def _device(container: Container) -> str:
    image = (container.image or "").lower()
    named = (device for device, sign in DEVICE_NAMES.items() if re.search(sign, image))
    is_llama_cpu = re.search(r"llama\.cpp:(server|full)(-b\d+)?$", image)
    has_gpu = container.gpus != 0 and not is_llama_cpu
    return next(named, container.accelerator or ("cuda" if has_gpu else "cpu"))


def _version(container: Container) -> str | None:
    """A tag such as 1.2, or one of an image that is not named for vLLM, is the image's own."""
    name, _, tag = (container.image or "").partition("@")[0].rpartition(":")
    match = re.search(r"(?<![\d.])0\.([4-9]|\d\d)\.\d+(\.post\d+)?", tag)
    return match[0] if match and "vllm" in name + tag else None
