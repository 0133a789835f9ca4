"""The limits on GPU memory that HAMi and NVIDIA's MPS take from variables."""

import re
from collections.abc import Mapping
from dataclasses import replace

from entrypoint.machine.facts import Gpu
from entrypoint.util.units import GIB, parse_boolean, parse_size

HAMI_LIMIT, MPS_LIMIT = "CUDA_DEVICE_MEMORY_LIMIT", "CUDA_MPS_PINNED_DEVICE_MEM_LIMIT"
LARGEST_RESERVE = GIB  # This is an allowance; NVML reports about half of it on large cards.


def _size(text: str) -> int | None:
    """`8192m` or `8G`, in powers of two. Zero is no limit."""
    is_valid = re.fullmatch(r"[0-9]{1,15}([kmg]b?)?", text.strip(), re.I)
    return (parse_size(text, binary=True) or None) if is_valid else None


def under_hami(gpu: Gpu, ordinal: int, env: Mapping[str, str]) -> Gpu:
    """HAMi tells CUDA's callers that its limit is the whole card. NVML may have said so already."""
    own, general = env.get(f"{HAMI_LIMIT}_{ordinal}", ""), env.get(HAMI_LIMIT, "")
    limit = _size(own) or _size(general)
    if limit is None or parse_boolean(env.get("CUDA_DISABLE_CONTROL", "")):
        return gpu
    # HAMi's NVML gives the limit as the total, and we have taken the driver's reserve off that.
    if gpu.total is None or gpu.total + LARGEST_RESERVE < limit:
        return gpu
    return replace(gpu, total=limit, free=None if gpu.free is None else min(gpu.free, limit))


def mps_limit(gpu: Gpu, ordinal: int, env: Mapping[str, str]) -> int | None:
    """From `0=8G,1=512MB`. Under MPS the card keeps its size, and allocations fail at the limit."""
    for item in env.get(MPS_LIMIT, "").strip("'\"").split(","):
        device, _, size = item.strip().partition("=")
        is_named = device.startswith("GPU-") and (gpu.uuid or "").startswith(device)
        if device == str(ordinal) or is_named:
            return _size(size)
    return None
