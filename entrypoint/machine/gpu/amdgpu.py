"""Read AMD's GPUs from the kernel's compute topology, as ROCm's own runtime does."""

import os
from pathlib import Path
from typing import NamedTuple

from entrypoint.machine.facts import Gpu
from entrypoint.machine.kernel_files import counters_of, text_of

NODES = "sys/class/kfd/kfd/topology/nodes"
VRAM_HEAPS = (1, 2)  # These are HSA_HEAPTYPE_FRAME_BUFFER_PUBLIC and _PRIVATE.
# For integrated GPUs, the runtime may add host memory to the size that the kernel reports.
INTEGRATED = ("gfx902", "gfx909", "gfx90c", "gfx1033", "gfx1035", "gfx1036", "gfx1037", "gfx1103")
INTEGRATED_FAMILY = "gfx115"
MI300A = 0x74A0  # This is its device id.
# Sizes within this fraction count as equal. A partition has half of its card's memory at most.
SAME_SIZE = 0.05


class AmdReadings(NamedTuple):
    gpus: tuple[Gpu, ...] | None = ()  # None means that the GPUs could not be listed.
    is_denied: bool = False  # A device exists, but this user may not open it.


def read_gpus(root: Path = Path("/")) -> AmdReadings:
    kfd = root / "dev/kfd"
    if not kfd.exists():
        return AmdReadings(None if (root / "dev/dxg").exists() else ())  # WSL has no KFD.
    if not _can_open(kfd):
        return AmdReadings(is_denied=True)
    nodes = sorted((root / NODES).glob("[0-9]*"), key=lambda node: int(node.name))
    if not nodes:  # A sandbox may pass the devices through and hide /sys.
        return AmdReadings(None)
    gpus, is_denied = [], False
    for node in nodes:
        # /sys lists the host's GPUs. A container has those whose render device it was given.
        properties = counters_of(node / "properties")
        render = root / f"dev/dri/renderD{properties.get('drm_render_minor')}"
        if not properties.get("simd_count") or not render.exists():
            continue
        if _can_open(render):
            gpus.append(_gpu(node, properties, root / "sys/class/drm" / render.name / "device"))
        else:
            is_denied = True
    return AmdReadings(tuple(gpus), is_denied)


def _can_open(device: Path) -> bool:
    return os.access(device, os.R_OK | os.W_OK)


def _gpu(node: Path, properties: dict[str, int], card: Path) -> Gpu:
    gfx = _gfx_target(properties.get("gfx_target_version", 0))
    unique_id = properties.get("unique_id")
    banks = map(counters_of, node.glob("mem_banks/[0-9]*/properties"))
    total = sum(
        bank.get("size_in_bytes", 0) for bank in banks if bank.get("heap_type") in VRAM_HEAPS
    )
    is_integrated = gfx in INTEGRATED or gfx.startswith(INTEGRATED_FAMILY)
    if is_integrated or properties.get("device_id") == MI300A:
        total = 0
    return Gpu(
        name=text_of(card / "product_name") or f"AMD {gfx}",
        total=total or None,
        free=_free_bytes(card, total),
        uuid=f"GPU-{unique_id:016x}" if unique_id else None,
        gfx=gfx if properties.get("gfx_target_version") else None,
    )


def _gfx_target(version: int) -> str:
    """Return the name of a target version, such as gfx90a for 90010."""
    return f"gfx{version // 10000}{version // 100 % 100:x}{version % 100:x}"


def _free_bytes(card: Path, total: int) -> int | None:
    """Return the GPU's free memory, or None if it is unknown.

    The kernel reports the use of the whole card, which says nothing about one partition.
    """
    whole, used = text_of(card / "mem_info_vram_total"), text_of(card / "mem_info_vram_used")
    if not (whole.isdecimal() and used.isdecimal()) or abs(int(whole) - total) >= total * SAME_SIZE:
        return None
    return max(0, total - int(used))
