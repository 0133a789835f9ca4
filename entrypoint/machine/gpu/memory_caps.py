"""Read the limits on GPU memory that HAMi and NVIDIA's MPS take from variables."""

import re
from collections.abc import Mapping
from dataclasses import replace

from entrypoint.machine.facts import Gpu
from entrypoint.util.units import GIB, parse_boolean, parse_size

HAMI_LIMIT, MPS_LIMIT = "CUDA_DEVICE_MEMORY_LIMIT", "CUDA_MPS_PINNED_DEVICE_MEM_LIMIT"
# This is an allowance for the memory that the driver reserves. NVML reports about half of it on
# large cards.
LARGEST_RESERVE = GIB


def _parse_limit(text: str) -> int | None:
    """Return the bytes in a limit such as `8192m` or `8G`, whose units are powers of two.

    None means no limit, because the text is zero or invalid.
    """
    is_valid = re.fullmatch(r"[0-9]{1,15}([kmg]b?)?", text.strip(), re.I)
    return (parse_size(text, binary=True) or None) if is_valid else None


def under_hami(gpu: Gpu, ordinal: int, env: Mapping[str, str]) -> Gpu:
    """Return the GPU as CUDA shows it under HAMi, which presents its limit as the whole card.

    NVML may have reported that limit already.
    """
    for_this_gpu, for_all = env.get(f"{HAMI_LIMIT}_{ordinal}", ""), env.get(HAMI_LIMIT, "")
    limit = _parse_limit(for_this_gpu) or _parse_limit(for_all)
    if limit is None or parse_boolean(env.get("CUDA_DISABLE_CONTROL", "")):
        return gpu
    # Under HAMi, NVML reports the limit as the total, and nvml.py has subtracted the driver's
    # reserve from that.
    if gpu.total is None or gpu.total + LARGEST_RESERVE < limit:
        return gpu
    return replace(gpu, total=limit, free=None if gpu.free is None else min(gpu.free, limit))


def mps_limit(gpu: Gpu, ordinal: int, env: Mapping[str, str]) -> int | None:
    """Return this GPU's MPS limit from a value such as `0=8G,1=512MB`, or None if it has none.

    Under MPS, the card still reports its full size, and allocations fail at the limit.
    """
    for item in env.get(MPS_LIMIT, "").strip("'\"").split(","):
        device, _, size = item.strip().partition("=")
        is_named = device.startswith("GPU-") and (gpu.uuid or "").startswith(device)
        if device == str(ordinal) or is_named:
            return _parse_limit(size)
    return None
