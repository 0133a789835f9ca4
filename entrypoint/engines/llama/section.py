"""llama-server as a machine file or a manifest describes it."""

import re
from dataclasses import replace

from entrypoint.engines.llama.install import LlamaServer, newest_flags
from entrypoint.machine.facts import Install
from entrypoint.machine.machine_file import keys_of, read_gpu
from entrypoint.section import Section

CPU_IMAGE = re.compile(r"llama\.cpp:(server|full)(-b\d+)?$")


def read_section(part: Section) -> LlamaServer:
    part.allow_only(keys_of(LlamaServer))
    lists_devices = part.raw("devices") is not None
    return LlamaServer(
        device=part.value("device", str.lower, "cpu or cuda"),
        devices=tuple(map(read_gpu, part.sections("devices"))) if lists_devices else None,
        blas=part.boolean("blas"),
        flags=part.texts("flags"),
    )


def in_image(image: str, device: str, on_node: Install | None) -> LlamaServer:
    install = on_node if isinstance(on_node, LlamaServer) else LlamaServer()
    device = "cpu" if CPU_IMAGE.search(image.lower()) else device
    return replace(install, device=install.device or device, devices=None)


def completed(install: Install) -> LlamaServer:
    assert isinstance(install, LlamaServer)
    return replace(install, flags=install.flags or newest_flags())
